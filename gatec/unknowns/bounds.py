"""The gates that work out each net's bounds, built many at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from gatec.netlist.module import ONE, ZERO, A, B, C, Gates, Module, Nets, look_up
from gatec.netlist.new_gates import NewGates
from gatec.netlist.paths import gate_edges
from gatec.support.digraph import Digraph, joined, mask_of

_ALL = 0xFF


class Bounds(NewGates):
    """`upper` has each net's upper bound, which is the net itself if only constants and clocks reach it."""

    def __init__(self, module: Module, never_unknown: Nets) -> None:
        gates, count = module.gates, module.net_count
        super().__init__(count, Gates())
        leaves = ~mask_of(count, joined([gates.output, never_unknown, [ZERO, ONE]]))
        varies = Digraph(count, gate_edges(module)).reversed().cone(np.flatnonzero(leaves))
        self.upper = np.arange(count, dtype=np.int32)
        self.upper[varies] = self.new_nets(int(varies.sum()))

        rows = varies[gates.output]
        self.gates.append(Gates(*(column[~rows] for column in vars(gates).values())))
        for table in np.unique(gates.table[rows]).tolist():
            own = rows & (gates.table == table)
            self._places, reads = (gates.file[own], gates.line[own]), gates.inputs[own].T
            self.give(gates.output[own], *(self._bound(table, reads, is_upper) for is_upper in (False, True)))
        self._places = (0, 0)

    def give(self, nets: Nets, lower: Nets, upper: Nets) -> None:
        """Drive the bounds of these nets."""
        self.gate(A, lower, output=nets)
        self.gate(A, upper, output=self.upper[nets])

    def unknown(self, nets: Nets) -> Nets:
        return self.and_not(self.upper[nets], nets)

    def and_(self, a: ArrayLike, b: ArrayLike) -> Nets:
        return self.gate(A & B, a, b)

    def and_not(self, a: ArrayLike, b: ArrayLike) -> Nets:
        return self.gate(A & ~B, a, b)

    def or_(self, a: ArrayLike, b: ArrayLike) -> Nets:
        return self.gate(A | B, a, b)

    def any_of(self, nets: Nets) -> Nets:
        """One net."""
        nets = np.unique(joined([nets, [ZERO]]))
        while len(nets) > 1:
            nets = self.gate(A | B | C, *np.pad(nets, (0, -len(nets) % 3)).reshape(3, -1))
        return nets[0]

    def _bound(self, table: int, reads: Nets, is_upper: bool) -> Nets:
        """A table that only rises or only falls with each input takes one gate. Any other is split on an input."""
        picked = []
        for place, nets in enumerate(reads):
            low, high = (
                look_up(table, *[*(A, B, C)[:place], level, *(A, B, C)[place + 1 :]]) & _ALL for level in (0, _ALL)
            )
            if low & ~high and high & ~low:
                when_low, when_high = (self._bound(each, reads, is_upper) for each in (low, high))
                if is_upper:
                    return self.gate(A | ~B & C, self.and_(self.upper[nets], when_high), nets, when_low)
                return self.gate(A & (~B | C), self.or_(nets, when_low), self.upper[nets], when_high)
            picked.append(ZERO * nets if low == high else self.upper[nets] if is_upper == bool(high & ~low) else nets)
        return self.gate(table, *picked)
