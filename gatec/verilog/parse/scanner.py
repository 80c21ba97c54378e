"""Read a module, taking the forms that netlists repeat by the million with regular expressions.

An assign, an always block or an instance is split into its operands and the text between them, its *shape*. Statements
of one shape become rows of one table, and the shape is looked at only once. All else goes to the grammar.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from gatec.verilog.parse.operands import BIT, IDENTIFIER, LIST, LITERAL, SIMPLE, integer, number, operand, plain
from gatec.verilog.parse.specify import read_specify
from gatec.verilog.parse.syntax import (
    Assignment,
    Connection,
    Declaration,
    Defparam,
    InstanceSeries,
    Instantiation,
    ModuleSyntax,
    Name,
    Node,
    Process,
    StatementSeries,
    Words,
    walk,
)
from gatec.verilog.parse.tokens import DIRECTIONS, KEYWORDS, PRIMITIVES, Item
from gatec.verilog.source.diagnostics import Problem

Shape = tuple[str, ...]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.ASCII)


_REST = r"(?:[^;\\]++|\\\S*+)*+;"
_NAMES = rf"{IDENTIFIER}(?:\s*+,\s*+{IDENTIFIER})*+"
_WORD = _pattern(rf"\s*+({IDENTIFIER})?")
_NAME = _pattern(IDENTIFIER)
_HEADER = _pattern(rf"module\s++({IDENTIFIER})\s*+\(\s*+({_NAMES})\s*+\)\s*+;")
_DECLARATION = _pattern(
    rf"(\w+)\s++(?:(wire|reg)\s++)?+(?:\[(\d{{1,9}}):(\d{{1,9}})\]\s*+)?+({_NAMES})\s*+(?:=\s*+({LITERAL})\s*+)?;"
)
_WIRES = _pattern(rf"(?:wire\s++{IDENTIFIER}\s*+;\s*+){{2,4096}}+")
_WIRE = _pattern(rf"wire\s++({IDENTIFIER})\s*+;")
_ASSIGN = _pattern(rf"assign({_REST})")
_CONNECTION = _pattern(rf"\s*+({SIMPLE}|{LIST})\s*+=\s*+({SIMPLE}|{LIST})\s*+;")
_ALWAYS = _pattern(rf"always({_REST}(?:\s*+else(?![\w$]){_REST})*+)")
_INSTANCE = _pattern(rf"\s*+({IDENTIFIER})?\s*+(\({_REST})")
_INITIAL = _pattern(rf"initial\s++({SIMPLE})\s*+=\s*+({LITERAL})\s*+;")
_MEMORY_LINE = rf"\s*+\[(\d{{1,9}})\]\s*+=\s*+({LITERAL})\s*+;"
_MEMORY_LINES = _pattern(rf"initial\s++begin\s++(?=({IDENTIFIER}))((?:(?:(?!\\)\1|\1\s){_MEMORY_LINE}\s*+)+)end\s")
_MEMORY_WORD = _pattern(rf"{IDENTIFIER}{_MEMORY_LINE}")

_STATEMENT_OPERAND = _pattern(rf"(?<![\w$'])(?!(?:posedge|negedge|if|else|or)(?![\w$]))({BIT})")
_STATEMENT_SHAPE = _pattern(r"(?:[\s~!&|^?:(),;@*]|<?=|1'[bhd][01](?!\w)|(?:posedge|negedge|if|else|or|p\d+)\b)*+")
_ASSIGNED = _pattern(r"\s*<?=(?!=)")
_PIN_OPERAND = _pattern(rf"(?<![\w$'.])({SIMPLE}|{LIST})")
_NAMED_PINS = _pattern(r"\(\.[A-Za-z_][\w$]*\(\0?\)(?:,\.[A-Za-z_][\w$]*\(\0?\))*+\);")
_NAMED_PIN = _pattern(r"\.([\w$]+)\((\0?)")
_ORDERED_PINS = _pattern(r"\(\0(?:,\0)*+\);")
_SPLIT_WORD = _pattern(r"[\w$]\s+[\w$]")
_MOST_OPERANDS = 16


def parse_item(text: str, start: int, stop: int, fast: bool = True) -> tuple[Any, Item]:
    """What the grammar makes of the header or item at `start`."""
    from gatec.verilog.parse.grammar import parse

    item = Item(text, start, stop, whole_lists=fast)
    return parse(item), item


def read_module(text: str, start: int, stop: int, fast: bool = True) -> tuple[ModuleSyntax, int]:
    """The module at `start`, and where it ends. Unless `fast`, all of it goes through the grammar."""
    module, end = read_header(text, start, stop, fast)
    return module, _Scanner(text, stop, module, fast).read_items(end)


def read_header(text: str, start: int, stop: int, fast: bool) -> tuple[ModuleSyntax, int]:
    header = _HEADER.match(text, start, stop) if fast else None
    names = _names(header[2]) if header else None
    if header and names:
        ports = [Connection(start, None, Name(start, name)) for name in names]
        return ModuleSyntax(start, plain(header[1]), ports, []), header.end()
    module, item = parse_item(text, start, stop, fast)
    return module, item.end


def _names(text: str) -> list[str] | None:
    return _plain_names(_NAME.findall(text))


def _plain_names(names: list[str]) -> list[str] | None:
    return [plain(name) for name in names] if KEYWORDS.keys().isdisjoint(names) else None


def _reached(nodes: list[Node]) -> set[str]:
    """The path of a defparam is handed down, and reaches into nothing."""
    every = list(walk(nodes))
    handed_down = {id(part) for node in every if isinstance(node, Defparam) for part in walk(node.target)}
    names = (node for node in every if isinstance(node, Name) and id(node) not in handed_down)
    return {name.within.identifier for name in names if name.within}


class _Scanner:
    """Each method for a form takes where it starts, and returns where it ends, or `None` to leave it to the grammar."""

    def __init__(self, text: str, stop: int, module: ModuleSyntax, fast: bool) -> None:
        self.text, self.stop, self.module, self.fast = text, stop, module, fast
        self.number_of = module.bulk.operands.__getitem__
        self.assign_shapes: dict[Shape, StatementSeries | None] = {}
        self.always_shapes: dict[tuple[Shape, tuple[int, ...]], StatementSeries | None] = {}
        self.instance_shapes: dict[Shape, InstanceSeries | None] = {}

    def read_items(self, at: int) -> int:
        forms: dict[str, Callable[[int], int | None]] = dict.fromkeys((*DIRECTIONS, "reg"), self._declaration)
        forms |= {"wire": self._wires, "assign": self._assign, "always": self._always, "initial": self._initial}
        while found := _WORD.match(self.text, at, self.stop):
            word, end = found[1], None
            start = found.start(1) if word else found.end()
            if word == "endmodule":
                return found.end()
            if word in ("module", "macromodule", "primitive") or start == self.stop:
                break
            if word in ("generate", "endgenerate"):
                end = found.end()
            elif word == "specify":
                assignments, end = read_specify(self.text, start, self.stop)
                self.module.items += assignments
                self.module.has_timing = True
            elif self.fast and word in forms:
                end = forms[word](start)
            elif self.fast and word and (word not in KEYWORDS or word in PRIMITIVES):
                end = self._instance(word, start, found.end())
            at = end or self._other(start)
        raise Problem(self.module.position, f"syntax error: the module '{self.module.name}' has no 'endmodule'")

    def _other(self, start: int) -> int:
        nodes, item = parse_item(self.text, start, self.stop, self.fast)
        if not isinstance(nodes, list):
            raise Problem(start, "syntax error: a module cannot be declared inside another")
        self.module.items += nodes
        self.module.first_delay = self.module.first_delay or item.first_delay
        self.module.delays += item.delays
        self.module.has_timing |= bool(item.delays)
        if item.has_path:
            self.module.reached |= _reached(nodes)
        return item.end

    def _wires(self, start: int) -> int | None:
        run = _WIRES.match(self.text, start, self.stop)
        if run and (names := _plain_names(_WIRE.findall(run[0]))):
            self.module.items.append(Declaration(start, ("wire",), None, names))
            return run.end()
        return self._declaration(start)

    def _declaration(self, start: int) -> int | None:
        found = _DECLARATION.match(self.text, start, self.stop)
        names = _names(found[5]) if found else None
        if not found or not names or (found[6] and len(names) > 1):
            return None
        kinds = (found[1], found[2]) if found[2] else (found[1],)
        bounds = (integer(int(found[3]), start), integer(int(found[4]), start)) if found[3] else None
        value = number(found[6], found.start(6)) if found[6] else None
        self.module.items.append(Declaration(found.start(5), kinds, bounds, names, (), value))
        return found.end()

    def _assign(self, start: int) -> int | None:
        found = _ASSIGN.match(self.text, start, self.stop)
        if not found:
            return None
        parts = _STATEMENT_OPERAND.split(found[1], _MOST_OPERANDS)
        shape = tuple(parts[::2])
        try:
            series = self.assign_shapes[shape]
        except KeyError:
            series = self.assign_shapes[shape] = self._statement_series("assign", shape, tuple(range(len(shape) - 1)))
        if series:
            series.positions.append(start)
            series.operands.extend(map(self.number_of, parts[1::2]))
        elif sides := _CONNECTION.fullmatch(self.text, found.start(1), found.end()):
            target, value = operand(sides[1], sides.start(1)), operand(sides[2], sides.start(2))
            self.module.items.append(Assignment(target.position, target, value))
        else:
            return None
        return found.end()

    def _always(self, start: int) -> int | None:
        found = _ALWAYS.match(self.text, start, self.stop)
        if not found:
            return None
        parts = _STATEMENT_OPERAND.split(found[1], _MOST_OPERANDS)
        distinct = list(dict.fromkeys(parts[1::2]))
        if not KEYWORDS.keys().isdisjoint(distinct):
            return None
        key = tuple(parts[::2]), tuple(map(distinct.index, parts[1::2]))
        if key not in self.always_shapes:
            self.always_shapes[key] = self._statement_series("always", *key)
        series = self.always_shapes[key]
        if not series:
            return None
        series.positions.append(start)
        series.operands.extend(map(self.number_of, distinct))
        return found.end()

    def _statement_series(self, keyword: str, shape: Shape, columns: tuple[int, ...]) -> StatementSeries | None:
        """The table for a shape whose operands go to `columns`, if it has one target and only operators on bits."""
        gaps = list(zip(columns, shape[1:], strict=True))
        body = shape[0] + "".join(f" p{column} {gap}" for column, gap in gaps)
        assigned = {column for column, gap in gaps if _ASSIGNED.match(gap)}
        if len(assigned) != 1 or len(columns) >= _MOST_OPERANDS or not _STATEMENT_SHAPE.fullmatch(body):
            return None
        pattern = " ".join([keyword, *body.split()])
        return self.module.bulk.statements.setdefault(pattern, StatementSeries(pattern=pattern, target=assigned.pop()))

    def _initial(self, start: int) -> int | None:
        if found := _INITIAL.match(self.text, start, self.stop):
            value = number(found[2], found.start(2))
            self.module.items.append(Process(start, True, Assignment(start, operand(found[1], found.start(1)), value)))
        elif found := _MEMORY_LINES.match(self.text, start, self.stop):
            words = Words(found.start(1), plain(found[1]), _MEMORY_WORD.findall(found[2]))
            self.module.items.append(Process(start, True, words))
        return found.end() if found else None

    def _instance(self, kind: str, start: int, at: int) -> int | None:
        found = _INSTANCE.match(self.text, at, self.stop)
        if not found or found[1] in KEYWORDS:
            return None
        parts = _PIN_OPERAND.split(found[2])
        shape = (kind, *parts[::2])
        try:
            series = self.instance_shapes[shape]
        except KeyError:
            series = self.instance_shapes[shape] = self._instance_series(kind, shape[1:])
        if not series:
            return None
        series.positions.append(start)
        series.names.append(found[1] and plain(found[1]))
        series.operands.extend(map(self.number_of, parts[1::2]))
        return found.end()

    def _instance_series(self, kind: str, shape: Shape) -> InstanceSeries | None:
        spaced = "\0".join(shape)
        text = "".join(spaced.split())
        pins: tuple[tuple[str | None, bool], ...]
        if _ORDERED_PINS.fullmatch(text):
            pins = ((None, True),) * (len(shape) - 1)
        elif text == "();":
            pins = ()
        elif _NAMED_PINS.fullmatch(text) and not _SPLIT_WORD.search(spaced):
            pins = tuple((name, bool(connected)) for name, connected in _NAMED_PIN.findall(text))
        else:
            return None
        series = InstanceSeries(type=plain(kind), is_primitive=kind in PRIMITIVES, pins=pins)
        return self.module.bulk.instances.setdefault((kind, pins), series)


def instantiation(series: InstanceSeries, row: int, operands: list[str]) -> Instantiation:
    """One row of a series, as the grammar would have given it. `operands` holds the texts by number."""
    position, each = series.positions[row], len(series.operands) // len(series.positions)
    texts = (operands[index] for index in series.operands[row * each : (row + 1) * each])
    connections = [
        Connection(position, name, operand(next(texts), position) if connected else None)
        for name, connected in series.pins
    ]
    return Instantiation(position, series.type, series.names[row], connections, is_primitive=series.is_primitive)
