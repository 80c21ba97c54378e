"""Declarations of library cells for slang, which needs their ports and would refuse many of their bodies."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from gatec.cells import Cell, Library, read_liberty
from gatec.verilog import Sources
from gatec.verilog.source.preprocess import preprocess

_MODULE = re.compile(r"\b(?:macro)?module\s+\\?([^\s(#;]+)([^;]*;)(.*?)\bendmodule\b", re.DOTALL)
_INNER = re.compile(r'"[^"\n]*"|\b(function|task|specify|generate)\b.*?\bend\1\b', re.DOTALL)
_DECLARATION = re.compile(r"\b(?:input|output|inout|parameter|localparam)\b[^;]*;")
_REAL = re.compile(r"\b(?:real(?:time)?\s+\w+\s*=|\w+\s*=\s*-?\d+\.\d)(?:[^,;()]|\([^()]*\))*")
_LEFT_OVER = re.compile(r",\s*(?:parameter\s*)?(?=[,;)])|\b(?:parameter|localparam)[\s,]*(?=[;)]|parameter\b)")


class Stubs:
    def __init__(self, cells: Sources) -> None:
        self._cells = cells

    def find(self, name: str, file: Path | None = None) -> str | None:
        """From the libraries, or else from `file`. A header in Verilog comes first, since it orders the pins."""
        modules = self._modules if file is None else self._read([*self._cells.libraries, file])
        if name in modules:
            header, body = modules[name]
            body = _INNER.sub(lambda found: "" if found[1] else found[0], body)
            return _without_reals(f"module \\{name} {header} {' '.join(_DECLARATION.findall(body))} endmodule")
        cell = self._liberty.get(name)
        return _from_liberty(name, cell) if cell else None

    @cached_property
    def _modules(self) -> dict[str, tuple[str, str]]:
        return self._read(self._cells.libraries)

    @cached_property
    def _liberty(self) -> Library:
        return read_liberty(self._cells.liberty)

    def _read(self, files: Sequence[Path]) -> dict[str, tuple[str, str]]:
        text = preprocess(files, self._cells.defines, self._cells.includes).text.text
        return {name: (header, body) for name, header, body in reversed(_MODULE.findall(text))}


def _without_reals(module: str) -> str:
    """slang hands every parameter on to the instance, and cannot do so with a real number."""
    return re.sub(r"\b(parameter|localparam)\s*,", r"\1 ", _LEFT_OVER.sub("", _REAL.sub("", module)))


def _from_liberty(name: str, cell: Cell) -> str:
    pins = []
    for pin in cell.pins:
        sides = [port for port in cell.module.ports if port.name == pin]
        direction = "inout" if len(sides) > 1 else sides[0].direction if sides else "input"
        pins.append(f"{direction} [{len(sides[0].nets) - 1 if sides else 0}:0] \\{pin} ")
    return f"module \\{name} ({', '.join(pins)}); endmodule"
