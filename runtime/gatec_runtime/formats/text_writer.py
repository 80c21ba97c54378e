"""Results as text. A run fills arrays in a temporary file, and they are written out when it is done."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import Matches
from gatec_runtime.bundle.plan import Plan
from gatec_runtime.formats.npy_writer import Layout
from gatec_runtime.formats.unknowns import binary_digits
from gatec_runtime.formats.vcd.header import CYCLE_NAME, CYCLE_SCOPE
from gatec_runtime.support import mapped
from gatec_runtime.support.files import Draft, writing
from gatec_runtime.support.values import Values, to_int

_DIGITS = np.frombuffer(b"0123456789abcdef", np.uint8)
_PERIOD = 10
_CYCLES_AT_ONCE = 1 << 12


class TextWriter:
    def __init__(
        self, draft: Draft, layouts: Mapping[str, Layout], write: Callable[[Mapping[str, Values]], None]
    ) -> None:
        self._draft, self._write = draft, write
        self.arrays = {name: mapped.scratch(layout.shape, layout.dtype) for name, layout in layouts.items()}

    def finish(self) -> None:
        with writing(self._draft.path):
            self._write(self.arrays)


def write_memories(file: BinaryIO, dump: Values, matches: Matches, datasets: range) -> None:
    """`$readmemh` text, a word a line. If there are several memories or data sets, each has a heading."""
    memory = matches.found[0].memory
    for rank, path in enumerate(matches.paths):
        for row, dataset in enumerate(datasets):
            if len(matches.paths) * len(datasets) > 1:
                file.write(f"// {path}, data set {dataset}\n".encode(errors="replace"))
            file.write(_hex_lines(mapped.visit(dump[rank, row]), memory.width))


def _hex_lines(words: NDArray[Any], width: int) -> bytes:
    high_first = np.ascontiguousarray(words).reshape(len(words), -1).view(np.uint8)[:, ::-1]
    nibbles = np.stack([high_first >> 4, high_first & 15], axis=2).reshape(len(words), -1)
    text = _DIGITS[nibbles[:, -((width + 3) // 4) :]]
    return np.pad(text, ((0, 0), (0, 1)), constant_values=ord("\n")).tobytes()


def write_waveform(
    file: BinaryIO,
    arrays: Mapping[str, Values],
    unknowns: Mapping[str, Values],
    widths: Mapping[str, int],
    plan: Plan,
    cycles: int,
) -> None:
    """One data set's ports as a VCD. They change as the clock falls, so it reads back as the same vectors."""
    codes = {name: f"p{number}" for number, name in enumerate(arrays)}
    header = ["$timescale 1ns $end", f"$scope module {_identifier(plan.top)} $end"]
    header += [f"$var wire 1 c {_identifier(clock)} $end" for clock in plan.clocks]
    header += [f"$var wire {widths[name]} {code} {_identifier(name)} $end" for name, code in codes.items()]
    header.append("$upscope $end")
    if not plan.clocks:
        header += [f"$scope module {CYCLE_SCOPE} $end", f"$var integer 64 c {CYCLE_NAME} $end", "$upscope $end"]
    file.write("\n".join([*header, "$enddefinitions $end", ""]).encode(errors="replace"))
    low, high = ("0c\n", "1c\n") if plan.clocks else ("", "")
    for start in range(0, cycles, _CYCLES_AT_ONCE):
        changes = dict.fromkeys(some := range(start, min(start + _CYCLES_AT_ONCE, cycles)), "")
        for name, code in codes.items():
            for cycle, digits in _changes(arrays[name], unknowns.get(name), widths[name], some):
                changes[cycle] += f"b{digits} {code}\n"
        for cycle, text in changes.items():
            mark = f"#{_PERIOD * cycle + _PERIOD // 2}\n{high}" if high else f"b{cycle:b} c\n"
            file.write(f"#{_PERIOD * cycle}\n{low}{text}{mark}".encode())
    file.write(f"#{_PERIOD * cycles}\n{low}".encode())


def _changes(values: Values, unknown: Values | None, width: int, cycles: range) -> Iterator[tuple[int, str]]:
    """Those of these cycles in which a port is not as in the one before, with its digits there."""
    rows = np.arange(cycles.start, cycles.stop)
    differs = rows == 0
    for plane in (values,) if unknown is None else (values, unknown):
        differs |= (plane[0, rows] != plane[0, rows - 1]).reshape(len(rows), -1).any(axis=1)
    for cycle in rows[differs].tolist():
        value, doubt = to_int(values[0, cycle]), unknown is not None and to_int(unknown[0, cycle])
        yield cycle, binary_digits(value, doubt, width) if doubt else f"{value:b}"


def _identifier(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_][\w$]*", name) else f"\\{name}"
