"""Liberty's `statetable` group.

    statetable ("INPUT ...", "NODE ...") { table : "INPUTS : NODES NOW : NODES NEXT, ..." }

An input is L, H, - (any), R, F, ~R or ~F (an edge, or anything but that edge). A next value is L, H, N (no change),
X, or - (left to a later row). A row with L/H or H/L stands for two. The first row that matches counts.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gatec.cells import transitions
from gatec.cells.cell import CannotModel
from gatec.cells.circuit import Table
from gatec.cells.liberty.syntax import Group
from gatec.cells.transitions import UNKNOWN, UNMATCHED, Transitions

_SYMBOLS = ({"L", "H", "-", "R", "F", "~R", "~F"}, {"L", "H", "-"}, {"L", "H", "-", "N", "X"})


@dataclass(frozen=True)
class _Row:
    inputs: list[str]
    now: list[str]
    next: list[str]


class StateTable:
    def __init__(self, group: Group) -> None:
        if len(group.arguments) != 2:
            raise CannotModel("its statetable needs a list of inputs and a list of nodes")
        self.inputs, self.nodes = (names.split() for names in group.arguments)
        lines = group.attributes.get("table", "").replace("\\", " ").split(",")
        self._rows = [row for line in lines if line.strip() for row in self._parse(line)]
        if not self._rows:
            raise CannotModel("its statetable has no rows")

    def inverse_of(self, node: int) -> int | None:
        """An earlier node that this one is always the inverse of, as IQN is of IQ."""
        allowed = {"LH", "HL", "NN", "XX", "--"}
        return next((other for other in range(node) if self._pairs(other, node) <= allowed), None)

    def starts_high(self, node: int) -> bool:
        """Whether the node is the inverse of an earlier one, except where one row gives both the same level."""
        allowed = {"LH", "HL", "NN", "XX", "--", "LL", "HH"}
        return any({"LH", "HL"} <= self._pairs(other, node) <= allowed for other in range(node))

    def transitions(self, node: int, inverted: bool) -> Transitions:
        """How a node, or its inverse, changes. The inputs are the table's and then all the nodes."""
        table = transitions.no_transitions(len(self.inputs) + len(self.nodes))
        state, *columns = transitions.variables(table.ndim - 1)
        nodes = columns[len(self.inputs) :]
        nodes[node] = state ^ inverted
        for index in range(len(nodes)):
            if (source := self.inverse_of(index)) is not None:
                nodes[index] = ~nodes[source]
        changed = np.arange(len(table)).reshape(-1, *[1] * state.ndim)
        values = [*columns[: len(self.inputs)], *nodes]

        for row in self._rows:
            if row.next[node] == "-":
                continue
            matches = table == UNMATCHED
            for index, symbol in enumerate(row.inputs + row.now):
                matches &= _matches(symbol, values[index], changed == index)
            result = {"L": inverted, "H": not inverted, "N": state, "X": UNKNOWN}[row.next[node]]
            table = np.where(matches, np.asarray(result, np.int8), table)
        return table

    def _pairs(self, first: int, second: int) -> set[str]:
        return {row.next[first] + row.next[second] for row in self._rows}

    def _parse(self, line: str) -> list[_Row]:
        rows = []
        for low_first, high_first in ("LH", "HL") if "/" in line else ("LH",):
            text = line.upper().replace("L/H", low_first).replace("H/L", high_first)
            fields = [field.split() for field in text.split(":")]
            fits = [len(field) for field in fields] == [len(self.inputs), len(self.nodes), len(self.nodes)]
            if not fits or not all(set(field) <= known for field, known in zip(fields, _SYMBOLS, strict=True)):
                raise CannotModel(f"the row '{' '.join(line.split())}' of its statetable is malformed")
            if sum(symbol in ("R", "F") for symbol in fields[0]) > 1:
                raise CannotModel(f"the row '{' '.join(line.split())}' of its statetable needs two edges at once")
            rows.append(_Row(*fields))
        return rows


def _matches(symbol: str, value: Table, changed: Table) -> Table:
    if symbol == "-":
        return np.ones_like(value)
    if symbol.startswith("~"):
        return ~_matches(symbol[1:], value, changed)
    level = value if symbol in ("H", "R") else ~value
    return level & changed if symbol in ("R", "F") else level
