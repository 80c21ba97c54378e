"""Rebuild a cell so that its gates, taken one by one, lose nothing that is known.

Where an input reaches an output by two ways, as a multiplexer's select does, gate by gate is too gloomy. The sum of all
the function's prime implicants is exact, for 0 as well as for 1.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from gatec.netlist.inline import inline, join
from gatec.netlist.module import ONE, ZERO, A, B, Gates, Module, look_up
from gatec.netlist.paths import combinational_edges
from gatec.support.digraph import Digraph, joined

_MOST_GATES = 400
_MOST_LEAVES = 14
_MOST_PRIMES = 600

_Cube = tuple[int, int]
"""Masks of the leaves that must be 1, and of those that must be 0."""


def exact(cell: Module) -> Module:
    """A macro, or an output of very many inputs, stays as it is."""
    cell = inline(cell, lambda _: False)
    gates, storage = cell.gates, cell.storage
    graph = Digraph(cell.net_count, combinational_edges(cell))
    if not 1 < len(gates.table) <= _MOST_GATES or graph.in_loop.any():
        return cell
    order = np.argsort(graph.component[gates.output])
    rows = np.column_stack([gates.table, gates.inputs, gates.output])[order]
    new, sums = np.arange(cell.net_count, dtype=np.int32), _Sums(cell.net_count)
    for root in np.unique(joined([cell.outputs, storage.control, storage.data, storage.set, storage.clear])).tolist():
        cone = rows[graph.cone([root])[rows[:, 4]]]
        reads = cone[:, 1:4][cone[:, 1:4] > ONE]
        leaves = np.setdiff1d(reads, cone[:, 4]).tolist()
        is_tree = len(np.unique(reads)) == len(reads)
        if not is_tree and len(leaves) <= _MOST_LEAVES:
            cubes = _primes(_truth_table(cone.tolist(), leaves), len(leaves))
            new[root] = sums.add(sorted(cubes), leaves) if len(cubes) <= _MOST_PRIMES else root
    table, *inputs, output = np.array(sums.rows, np.int32).reshape(-1, 5).T
    return replace(
        cell,
        net_count=sums.net_count,
        ports=tuple(replace(port, nets=new[port.nets]) for port in cell.ports),
        gates=join(
            [
                replace(gates, file=0 * gates.output, line=0 * gates.output),
                Gates(table.astype(np.uint8), np.stack(inputs, axis=1), output, 0 * output, 0 * output),
            ]
        ),
        storage=replace(storage, **{pin: new[getattr(storage, pin)] for pin in ("control", "data", "set", "clear")}),
    )


def _truth_table(rows: list[list[int]], leaves: list[int]) -> int:
    """Of the last gate. Leaf `k` is bit `k` of a row's number."""
    every = (1 << (1 << len(leaves))) - 1
    values = {ZERO: 0, ONE: every} | {net: every // ((1 << (1 << k)) + 1) << (1 << k) for k, net in enumerate(leaves)}
    for table, *reads, output in rows:
        values[output] = look_up(table, *(values[net] for net in reads)) & every
    return values[rows[-1][-1]]


@cache
def _primes(table: int, leaves: int) -> frozenset[_Cube]:
    if not table or not leaves:
        return frozenset([(0, 0)] if table else [])
    last = 1 << leaves - 1
    low, high = table & (1 << last) - 1, table >> last
    both = _primes(low & high, leaves - 1)
    with_low = {(ones, zeros | last) for ones, zeros in _primes(low, leaves - 1) - both}
    return both | with_low | {(ones | last, zeros) for ones, zeros in _primes(high, leaves - 1) - both}


class _Sums:
    def __init__(self, net_count: int) -> None:
        self.net_count = net_count
        self.rows: list[tuple[int, ...]] = []

    def add(self, cubes: list[_Cube], leaves: list[int]) -> int:
        total = ZERO
        for ones, zeros in cubes:
            product = ONE
            for k, net in enumerate(leaves):
                if (ones | zeros) >> k & 1:
                    product = self._gate(A & (B if ones >> k & 1 else 0xFF ^ B), product, net)
            total = self._gate(A | B, total, product)
        return total

    def _gate(self, table: int, a: int, b: int) -> int:
        self.rows.append((table, a, b, ZERO, self.net_count))
        self.net_count += 1
        return self.net_count - 1
