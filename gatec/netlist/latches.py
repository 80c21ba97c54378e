"""Turn the loops of plain gates that are latches into storage: keepers, cross-coupled gates, multiplexers that hold.

A loop qualifies if one of its nets lies on every way round it, and that net never inverts itself. Then, for any values
of the nets that the loop reads, the net is either given a value or holds the one that it has.

Where the logic between latches closes a larger loop, as it does round flip-flops made of gates, the smallest loops in
it are taken one by one. Other loops stay as they are, to be refused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from graphlib import CycleError, TopologicalSorter

import numpy as np

from gatec.netlist.inline import join
from gatec.netlist.module import MUX, NO_INITIAL, ONE, ZERO, A, B, Gates, Module, Storage, look_up
from gatec.netlist.paths import combinational_edges
from gatec.support.digraph import Digraph

_MOST_GATES = 200
_MOST_INPUTS = 18
_LONGEST_INNER_LOOP = 4

_Loop = dict[int, tuple[int, list[int]]]
"""The table and the inputs of the gate behind each net."""


@dataclass(frozen=True)
class _Cut:
    net: int
    order: list[int]
    """The loop's nets, each after those that it reads. `net` is the last."""
    holds: bool


def with_latches(module: Module) -> Module:
    """Only the module's own gates are looked at, so inline first."""
    graph, gates = Digraph(module.net_count, combinational_edges(module)), module.gates
    if not graph.in_loop.any():
        return module
    rows = {int(gates.output[row]): row for row in np.flatnonzero(graph.in_loop[gates.output]).tolist()}
    loops: dict[int, _Loop] = {}
    for net, row in rows.items():
        loops.setdefault(int(graph.component[net]), {})[net] = int(gates.table[row]), gates.inputs[row].tolist()
    sizes, added = np.bincount(graph.component), _Additions(module.net_count)
    for component, loop in loops.items():
        if len(loop) == sizes[component] <= _MOST_GATES and (cut := _cut(loop)):
            added.open(loop, cut, rows[cut.net], alone=True)
            continue
        for inner in _inner_loops(loop):
            if len(inner) < len(loop) and (cut := _cut(inner)) and cut.holds:
                added.open(inner, cut, rows[cut.net], alone=False)
    if not added.gates:
        return module
    table, *inputs, output, origin = np.array(added.gates, np.int32).T
    new = Gates(table.astype(np.uint8), np.stack(inputs, axis=1), output, gates.file[origin], gates.line[origin])
    stays = ~np.isin(gates.output, output)
    old = Gates(*(getattr(gates, column.name)[stays] for column in fields(Gates)))
    control, data, held = np.array(added.latches, np.int32).reshape(-1, 3).T
    none = np.zeros_like(held)
    latches = Storage(none == 0, control, data, none, none, held, np.full(len(held), NO_INITIAL, np.int8))
    return replace(module, net_count=added.net_count, gates=join([old, new]), storage=join([module.storage, latches]))


def _inner_loops(loop: _Loop) -> Iterator[_Loop]:
    """Short loops with no gate in common, the shortest first. Each starts with the nets that are read outside it."""
    free, readers = set(loop), Counter(net for _, inputs in loop.values() for net in set(inputs))
    for length in range(1, _LONGEST_INNER_LOOP + 1):
        for start in loop:
            paths = [[start]] if start in free else []
            for _ in range(length - 1):
                paths = [[*path, net] for path in paths for net in loop[path[-1]][1] if net in free and net not in path]
            if ring := next((path for path in paths if start in loop[path[-1]][1]), None):
                free.difference_update(ring)
                yield {net: loop[net] for net in sorted(ring, key=lambda net: -readers[net])}


def _cut(loop: _Loop) -> _Cut | None:
    outside = sorted({net for _, inputs in loop.values() for net in inputs if net > ONE and net not in loop})
    if len(outside) > _MOST_INPUTS:
        return None
    for net in loop:
        reads = {key: [each for each in inputs if each in loop and each != net] for key, (_, inputs) in loop.items()}
        try:
            order = list(TopologicalSorter(reads).static_order())
        except CycleError:
            continue
        every = (1 << (1 << len(outside))) - 1
        low, high = (_next_value(loop, order, _truth_tables(outside) | {net: held}, every) for held in (0, every))
        # Gates that cannot set, clear and hold are taken for a mistake, unless one is a multiplexer.
        is_meant = (low and high != every and low != high) or any(table == MUX for table, _ in loop.values())
        return _Cut(net, order, low != high) if is_meant and not low & ~high else None
    return None


def _truth_tables(nets: list[int]) -> dict[int, int]:
    tables, size = {ZERO: 0, ONE: 1}, 1
    for net in nets:
        tables = {other: table | table << size for other, table in tables.items()} | {net: (1 << size) - 1 << size}
        size *= 2
    return tables


def _next_value(loop: _Loop, order: list[int], values: dict[int, int], every: int) -> int:
    for net in order:
        table, inputs = loop[net]
        values[net] = look_up(table, *(values[each] for each in inputs)) & every
    return values[order[-1]]


class _Additions:
    def __init__(self, net_count: int) -> None:
        self.net_count = net_count
        self.gates: list[tuple[int, ...]] = []  # table, three inputs, output, the row that it comes from
        self.latches: list[tuple[int, int, int]] = []  # control, data, output

    def open(self, loop: _Loop, cut: _Cut, origin: int, alone: bool) -> None:
        """A latch that is `alone` is bypassed while it is open, so that a clock on a kept net is not late."""

        def gate(table: int, inputs: list[int], output: int | None = None) -> int:
            output = output or self._new_net()
            self.gates.append((table, *inputs, output, origin))
            return output

        def next_value(held: int) -> int:
            copies = {cut.net: held}
            for net in cut.order:
                table, inputs = loop[net]
                copies[net] = gate(table, [copies.get(each, each) for each in inputs])
            return copies[cut.net]

        low = next_value(ZERO)
        if not cut.holds:
            gate(A, [low, ZERO, ZERO], cut.net)
            return
        is_driven = gate(A | 0xFF ^ B, [low, next_value(ONE), ZERO])
        stored = {cut.net: low}
        if not alone and len(loop) == 2:  # both sides of a cross-coupled pair are outputs
            table, inputs = loop[cut.order[0]]
            stored[cut.order[0]] = gate(table, [stored.get(each, each) for each in inputs])
        for net, data in stored.items():
            self.latches.append((is_driven, data, held := self._new_net()))
            gate(*((MUX, [is_driven, data, held]) if alone else (A, [held, ZERO, ZERO])), net)

    def _new_net(self) -> int:
        self.net_count += 1
        return self.net_count - 1
