"""Rebuild a network's sums and products for a simulator.

Synthesis makes them shallow: with lookahead, with sign bits repeated, and with the rows of all products in one tree.
To a simulator depth is free. It pays for each gate, and for each value that must wait in memory.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from gatec.optimise.mapped import OPERATION
from gatec.optimise.network import NOT, Network, in_order, is_in_order
from gatec.optimise.sums.accumulate import accumulate
from gatec.optimise.sums.adders import THIRD, find_adders, with_plain_xors
from gatec.optimise.sums.lookahead import find_hidden_adders
from gatec.optimise.sums.trace import Sum, Trees

_FEWEST_BITS = 4
_COPY = 0xF0


def rebuild_sums(network: Network) -> Network:
    """The same functions, for a sorted network of two-input operations."""
    plain = with_plain_xors(network)
    adders, lone_sums = find_adders(plain)
    if not adders[:, THIRD].any():
        return network
    trees = Trees(plain, np.concatenate([adders, find_hidden_adders(plain, adders, lone_sums)]))
    editor = _Editor(plain)
    for top in trees.tops(np.array(editor.uses)):
        if editor.is_untouched(top) and len((found := trees.sum_below(top)).bits) >= _FEWEST_BITS:
            editor.rebuild_unless_larger(found)
    if not editor.rebuilt:
        return network
    rebuilt = in_order(editor.network())
    return rebuilt if is_in_order(rebuilt) else network  # a sum that reads its own low bits can close a loop


class _Editor:
    """Counts each node's uses, and so knows which gates a change would leave dead."""

    def __init__(self, network: Network) -> None:
        self._network = network
        operands = network.operands[:, :2] * (network.kind == OPERATION)[:, None]
        self._operands = list(zip(*operands.T.tolist(), strict=True))
        self._table = network.table.tolist()
        self.uses = np.bincount(np.append(operands, network.roots >> 1), minlength=len(operands)).tolist()
        self.rebuilt: set[int] = set()

    def is_untouched(self, node: int) -> bool:
        return self.uses[node] > 0 and node not in self.rebuilt

    def rebuild_unless_larger(self, found: Sum) -> None:
        nodes = [bit >> 1 for bit in found.bits]
        if len(set(nodes)) < len(nodes) or any(node in found.weights for node in nodes):
            return
        first = len(self._operands)
        gates, results = accumulate(found, self._operands, first)
        self._operands += [(a, b) for a, b, _ in gates]
        self.uses += [0] * len(gates)
        old = {node: self._operands[node] for node in nodes}
        copies = {node: (result >> 1, 0) for node, result in zip(nodes, results, strict=True)}
        if self._rewire(copies) > 0:
            self._rewire(old)
            del self._operands[first:], self.uses[first:]
            return
        self._table += [table for _, _, table in gates]
        for bit, result in zip(found.bits, results, strict=True):
            self._table[bit >> 1] = NOT if (bit ^ result) & 1 else _COPY
        self.rebuilt.update(nodes)

    def _rewire(self, operands: dict[int, tuple[int, int]]) -> int:
        """Gives the change in the number of live gates."""
        change = 0
        for node, new in operands.items():
            old, self._operands[node] = self._operands[node], new
            if self.uses[node]:
                change += self._count(new, 1) - self._count(old, -1) + bool(new[1]) - bool(old[1])
        return change

    def _count(self, used: Iterable[int], step: int) -> int:
        """Add or drop one use of each node. Gives the number of gates that come alive or die."""
        uses, operands, stack, gates = self.uses, self._operands, list(used), 0
        turning_point = 1 if step > 0 else 0
        while stack:
            node = stack.pop()
            uses[node] += step
            first, second = operands[node]  # a source has neither, and a copy only the first
            if uses[node] == turning_point and first:
                stack += first, second
                gates += second != 0
        return gates

    def network(self) -> Network:
        old = self._network
        kind = np.pad(old.kind, (0, len(self._table) - len(old.kind)), constant_values=OPERATION)
        operands = np.pad(np.array(self._operands, np.int32), ((0, 0), (0, 1)))
        operands[kind != OPERATION] = old.operands[old.kind != OPERATION]
        return replace(old, kind=kind, operands=operands, table=np.array(self._table, np.uint8))
