"""Verilog's user-defined primitives.

    primitive NAME (OUTPUT, INPUT, ...); DECLARATIONS [initial OUTPUT = VALUE;] table ROW; ... endtable endprimitive
    ROW    = SYMBOL ... : NEXT  |  SYMBOL ... : STATE : NEXT
    SYMBOL = 0 1 x ? b  |  r f p n * (vw)

Nets are never `x`, so rows that need one never match. Where a table without state gives `x`, the output is 0. Where a
table with state does, the output is whatever the plainest latch or flip-flop that fits the other rows gives.
With `keeps_unknowns` it is unknown in the first case, and as `transitions.build` says in the second.
"""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from gatec.cells import transitions
from gatec.cells.cell import SUPPLY_NAME, CannotModel, Cell, refused
from gatec.cells.circuit import Circuit, Function, Table
from gatec.cells.transitions import UNKNOWN, UNMATCHED, Transitions
from gatec.netlist.module import NO_INITIAL, Port
from gatec_runtime.formats.text import shown

MOST_INPUTS = 16

_LEVELS = {"0": (0,), "1": (1,), "x": (), "?": (0, 1), "b": (0, 1)}
_EDGES = {"r": "(01)", "f": "(10)", "p": "(01)", "n": "(10)", "*": "(??)"}
_SYMBOL = r"[01x?brfpn*]|\([01x?b]{2}\)"
_ROW = re.compile(rf"(?P<inputs>(?:{_SYMBOL})+)(?::(?P<state>[01x?b]))?:(?P<next>[01x-])")
_NAME = r"\\\S+|[A-Za-z_][\w$]*"
_COMMENT = re.compile(r"(\\\S+)|//[^\n]*|/\*.*?\*/|\(\*\s*[A-Za-z_].*?\*\)", re.DOTALL)
_HEADER = re.compile(rf"\s*primitive\s+({_NAME})")
_BODY = re.compile(r"\s*\(((?:\\\S+|[^)\\])*+)\)\s*;(.*?)\btable\b(.*)endtable\s*(?:endprimitive\s*)?", re.DOTALL)
_INITIAL = re.compile(r"=\s*(?:\d*\s*'\s*[bdho]\s*)?([01x])", re.IGNORECASE)


@dataclass(frozen=True)
class _Row:
    inputs: tuple[tuple[int, ...], ...]
    """The values that each input may have, after the change if it is the one with the edge."""
    edge: int | None
    state: tuple[int, ...] | None
    next: str


def udp_cell(text: str, file: str, line: int, keeps_unknowns: bool = False) -> Cell:
    """The cell for preprocessed text from `primitive` to `endprimitive`, which starts at that line of that file."""
    text = _COMMENT.sub(lambda found: found[1] or " ", text)
    header = _HEADER.match(text)
    name = header[1].removeprefix("\\") if header else ""
    try:
        body = _BODY.fullmatch(text, header.end()) if header else None
        if not body:
            raise CannotModel("it is not of the form 'primitive NAME (PORTS); ... table ... endtable endprimitive'")
        return _cell(name, body[1], body[2], body[3], file, line, keeps_unknowns)
    except CannotModel as reason:
        return refused(name, str(reason), f"{file}:{line}")


def _cell(name: str, port_list: str, declarations: str, table: str, file: str, line: int, keeps_unknowns: bool) -> Cell:
    words = re.findall(_NAME, _INITIAL.sub("", port_list))
    pins = [word.removeprefix("\\") for word in words if word not in ("input", "output", "reg", "wire")]
    if not 1 <= len(pins) - 1 <= MOST_INPUTS or len(set(pins)) < len(pins):
        raise CannotModel(f"it must have one output and 1 to {MOST_INPUTS} inputs, with different names")
    rows = [_row(text, len(pins) - 1) for text in "".join(table.lower().split()).split(";") if text]
    has_state = "reg" in re.findall(_NAME, f"{port_list} {declarations}")
    if not rows or any((row.state is not None) != has_state for row in rows):
        raise CannotModel("its table needs rows, with a column for the state if and only if the output is a 'reg'")

    circuit = Circuit()
    inputs = [circuit.variable() for _ in pins[1:]]
    if has_state:
        output = circuit.variable()
        found = _INITIAL.search(port_list + declarations)
        initial = int(found[1]) if found and found[1] in "01" else NO_INITIAL
        steps = _transitions(rows, len(inputs))
        known = _with_power(steps < UNKNOWN, pins[1:]) if keeps_unknowns else None
        transitions.build(circuit, transitions.fit(steps), output, inputs.__getitem__, initial, known)
    else:
        output = _combinational(circuit, rows, pins[1:], inputs, keeps_unknowns)
    ports = [Port(pins[0], "output", circuit.port_nets([output]))]
    ports += [Port(pin, "input", circuit.port_nets([bit])) for pin, bit in zip(pins[1:], inputs, strict=True)]
    return Cell(circuit.module(name, ports, file, line), tuple(pins), origin=f"{file}:{line}")


def _row(text: str, input_count: int) -> _Row:
    found = _ROW.fullmatch(text)
    symbols = [_EDGES.get(symbol, symbol) for symbol in re.findall(_SYMBOL, found["inputs"])] if found else []
    if not found or len(symbols) != input_count:
        raise CannotModel(f"the row {shown(text)} is not {input_count} input symbols and a result")
    edges = [index for index, symbol in enumerate(symbols) if symbol not in _LEVELS]
    if len(edges) > 1:
        raise CannotModel(f"the row {shown(text)} has more than one edge")
    if not found["state"] and (edges or found["next"] == "-"):
        raise CannotModel(f"the row {shown(text)} needs a column for the state")
    state = _LEVELS[found["state"]] if found["state"] else None
    return _Row(tuple(map(_values, symbols)), edges[0] if edges else None, state, found["next"])


def _values(symbol: str) -> tuple[int, ...]:
    if symbol in _LEVELS:
        return _LEVELS[symbol]
    old, new = _LEVELS[symbol[1]], _LEVELS[symbol[2]]
    return tuple(value for value in new if 1 - value in old)


def _transitions(rows: list[_Row], input_count: int) -> Transitions:
    """Levels win over edges. Among rows of one kind, one that gives a value wins over one that gives `x`."""
    table = transitions.no_transitions(input_count)
    for row in sorted(rows, key=lambda row: (row.edge is not None, row.next == "x", row.next == "-")):
        changed = range(input_count) if row.edge is None else [row.edge]
        for state in row.state or ():
            where = np.ix_(changed, [state], *row.inputs)
            value = {"0": 0, "1": 1, "x": UNKNOWN, "-": state}[row.next]
            table[where] = np.where(table[where] == UNMATCHED, value, table[where])
    return table


def _with_power(known: Table, names: list[str]) -> Table:
    """Where a table gives 0 or 1, at either level of its power pins. Its last axes are those of the inputs."""
    axes = tuple(axis - len(names) for axis, name in enumerate(names) if SUPPLY_NAME.fullmatch(name))
    return np.broadcast_to(known.any(axis=axes, keepdims=True), known.shape)


def _combinational(
    circuit: Circuit, rows: list[_Row], names: list[str], inputs: list[Function], keeps_unknowns: bool
) -> Function:
    def matched(result: str) -> Table:
        table = np.zeros([2] * len(inputs), np.bool_)
        for row in rows:
            table[np.ix_(*row.inputs)] |= row.next == result
        return table

    ones, zeros = matched("1"), matched("0")
    if (ones & zeros).any():
        values = " ".join(map(str, np.argwhere(ones & zeros)[0]))
        raise CannotModel(f"its table gives both 0 and 1 for the inputs {values}")
    known = ones | zeros
    # A power pin is taken to be at the one level that gives results, whatever it is connected to.
    for axis, name in enumerate(names):
        works_at = [level for level in (0, 1) if (ones | zeros).take(level, axis).any()]
        if SUPPLY_NAME.fullmatch(name) and len(works_at) == 1:
            ones, known = ones.take(works_at * 2, axis), known.take(works_at * 2, axis)
    output = circuit.look_up(ones, inputs)
    return circuit.unknown_while(circuit.look_up(~known, inputs), output) if keeps_unknowns else output
