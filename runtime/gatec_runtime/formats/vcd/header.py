"""The declarations at the start of a Value Change Dump (IEEE 1364-2005, clause 18).

    HEADER = { $scope KIND NAME $end | $upscope $end | $var KIND WIDTH CODE NAME [RANGE] $end | $OTHER ... $end }
             $enddefinitions $end

A dump of gates may declare millions of signals, so only those that may be the design's ports are kept.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from gatec_runtime.errors import InputError
from gatec_runtime.formats.text import Cursor, decoded

Scope = tuple[str, ...]

_COMMAND = re.compile(rb"\$(dumpvars)|\$(enddefinitions)\s+\$end|\$(\w+)(.*?)(?:\s\$end(?!\S)|\Z)", re.DOTALL)
_SIZE = re.compile(r"([0-9]{1,9})|\[(-?[0-9]{1,9}):(-?[0-9]{1,9})\]")
_MOST_SCOPES = 20_000

CYCLE_SCOPE, CYCLE_NAME = "gatec$run", "cycle"
"""In its own dump of a design with no clock, gatec counts the cycles, since two in a row may have the same inputs."""


@dataclass(frozen=True)
class Variable:
    code: str
    width: int
    name: str
    """Without a backslash, and with any range or index after it: `data[7:0]`."""


@dataclass
class Header:
    scopes: dict[Scope, list[Variable]] = field(default_factory=dict)
    is_extended: bool = False
    """Whether `$dumpports` wrote it."""
    timescale: str = ""
    version: str = ""


def stem(name: str) -> str:
    """What all spellings of a port, and of its bits, have in common."""
    return name.partition("[")[0].partition("(")[0].casefold()


def scope_matches(scope: Scope, name: str) -> bool:
    return f".{'.'.join(scope)}".casefold().endswith(f".{name}".casefold())


def read_header(cursor: Cursor, ports: Collection[str], scope_name: str | None, all_scopes: bool = False) -> Header:
    """Leaves the cursor at the changes."""
    header, stems = Header(), {*map(stem, ports), CYCLE_NAME}
    scope: Scope = ()
    most = 0
    for place, keyword, words in _commands(cursor):
        if keyword == b"var":
            if len(words) < 4 or not (size := _SIZE.fullmatch(words[1])):
                raise cursor.error(place, "expected '$var KIND WIDTH CODE NAME $end'")
            header.is_extended |= words[0] == "port"
            if words[0].startswith(("real", "shortreal")) or words[0] in ("string", "event"):
                continue
            variables = header.scopes.setdefault(scope, [])
            if stem(name := "".join(words[3:]).removeprefix("\\")) in stems:
                width = int(size[1]) if size[1] else abs(int(size[2]) - int(size[3])) + 1
                variables.append(Variable(words[2], width, name))
        elif keyword == b"scope":
            scope = (*scope, "".join(words[1:]).removeprefix("\\"))
        elif keyword == b"upscope":
            count = len({stem(variable.name) for variable in header.scopes.get(scope, ())})
            is_wanted = scope_matches(scope, scope_name) if scope_name else count >= max(most, 2)
            if len(header.scopes) > _MOST_SCOPES and not (is_wanted or (all_scopes and count)):
                header.scopes.pop(scope, None)
            scope, most = scope[:-1], max(most, count)
        elif keyword == b"timescale":
            header.timescale = "".join(words)
        elif keyword == b"version":
            header.version = " ".join(words)
    return header


def _commands(cursor: Cursor) -> Iterator[tuple[int, bytes, list[str]]]:
    while True:
        used = cursor.text.rfind(b"\n") + 1
        for command in _COMMAND.finditer(cursor.text):
            if command.end() == len(cursor.text) and not cursor.is_last:
                used = command.start()
                break
            if not command[3]:  # Migen starts its values with no $enddefinitions
                cursor.advance(command.end())
                return
            yield command.start(), command[3], decoded(command[4]).split()
            used = command.end()
        if cursor.is_last:
            raise InputError(f"{cursor.path}: there is no $enddefinitions; is this a whole VCD file?")
        cursor.advance(used)
