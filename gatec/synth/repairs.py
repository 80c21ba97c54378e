"""What `read_slang` loses on the way: the order of ports, the signs of parameters, a plain `z`, and a wrong `-G`."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.text import decoded, read_text

_REMARK = re.compile(r'"(?:[^"\\\n]|\\.)*"|//[^\n]*|/\*.*?\*/', re.DOTALL)
_PARAMETERS = re.compile(r"(?:#\s*\(|\bparameter\b)((?:(?!\b(?:localparam|input|output|inout)\b)[^;])*)")
_ONLY_NAMES = re.compile(r"(?:\s*import[^;]*;)*(?:[^;]*\))?\s*\(((?:(?!\b(?:in|out)put\b|\binout\b)[\w$`\s,])*)\)\s*;")
_UNKNOWN_BUFFER = re.compile(r"^  cell \$buf .*\n.*\n    connect \\A \d+'x+\n.*\n  end$", re.MULTILINE)
_UNKNOWN_ASSIGNMENT = re.compile(r"^  assign (?!_\d+_|gatec\$).* = \d+'[bh]x+;\n", re.MULTILINE)
_INTEGER = re.compile(r"^(    \.\S+ ?\(32')d", re.MULTILINE)


def source_of(module: str, files: Iterable[Path]) -> str:
    """The module's text after its name, without comments. It is empty if the module lies in an included file."""
    pattern = re.compile(rf"\bmodule\s+(?:automatic\s+)?{re.escape(module)}(?![\w$])(.*?)\bendmodule\b", re.DOTALL)
    texts = (_REMARK.sub(" ", decoded(read_text(file))) for file in files)
    return next((found[1] for found in map(pattern.search, texts) if found), "")


def check_parameters(top: str, source: str, names: Iterable[str]) -> None:
    """slang passes over a parameter that the top does not have."""
    lists = ",".join(_PARAMETERS.findall(source))
    declared = re.findall(r"([A-Za-z_][\w$]*)\s*(?:\[[^]]*\]\s*)*[=,)]", lists)
    for name in names:
        if source and name not in declared and "`include" not in source and "`" not in lists:
            raise InputError(f"-G {name}: module '{top}' has no such parameter{nearest(name, declared)}")


def port_order(source: str, wires: str) -> list[str]:
    """The names in a header that only lists them, and then the ports as Yosys dumped them, in order of declaration."""
    header = _ONLY_NAMES.match(source)
    listed = re.findall(r"[\w$]+", header[1]) if header else []
    return [*listed, *re.findall(r"(?m)^ *wire .*\\(\S+)$", wires)]


def with_ports_in_order(module: str, order: Sequence[str]) -> str:
    header, end, body = module.partition(");\n")
    place = {name: index for index, name in enumerate(dict.fromkeys(order))}
    ports = [port.strip() for port in re.findall(r"\\\S+ |[\w$]+", header)]
    ports.sort(key=lambda port: place.get(port.removeprefix("\\"), len(place)))
    return "(" + ", ".join(port + " " * port.startswith("\\") for port in ports) + end + body


def rtlil(text: str) -> str:
    """Leave undriven what is only ever `x`: that is how slang gives `assign pad = 'z`, and the outputs of a stub."""
    return _UNKNOWN_BUFFER.sub("", text)


def netlist(text: str) -> str:
    """The same for Verilog. The 32-bit parameters of cells are integers again."""
    return _INTEGER.sub(r"\1sd", _UNKNOWN_ASSIGNMENT.sub("", text))
