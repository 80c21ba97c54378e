"""Nets, gates and flip-flops that are added to a module, many at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.inline import join, roots
from gatec.netlist.module import ZERO, A, B, C, Gates, Module, Nets, Storage
from gatec.netlist.new_gates import NewGates
from gatec.support.digraph import joined

WORD = 64


class Additions(NewGates):
    """All the flip-flops are on `clock`."""

    def __init__(self, module: Module) -> None:
        super().__init__(module.net_count, module.gates)
        self._storage = [Storage()]
        self.clock = self.new_nets(1)

    def any_of(self, nets: Nets) -> Nets:
        while len(nets) != 1:
            nets = self.gate(A | B | C, *padded(nets, 3).reshape(3, -1))
        return nets

    def flip_flops(self, output: Nets, data: Nets, initial: NDArray[np.int8] | int = 0) -> None:
        none = np.zeros_like(output)
        self._storage.append(
            Storage(none != 0, none + self.clock, data, none, none, output, (none + initial).astype(np.int8))
        )

    def all_gates(self) -> Gates:
        return join(self.gates)

    def all_flip_flops(self) -> Storage:
        return join(self._storage)


def padded(nets: Nets, multiple: int = WORD) -> Nets:
    """With zeros up to a multiple, and never empty."""
    return joined([nets, np.zeros(-len(nets) % multiple if len(nets) else multiple)])


def representatives(module: Module) -> Nets:
    """For each net, the first that buffers and inverters make equal to it. A clock tree then is one clock."""
    gates = module.gates
    source = np.arange(2 * module.net_count, dtype=np.int32).reshape(-1, 2)
    for column, table in enumerate((A, B, C)):
        for inverts, rows in enumerate((gates.table == table, gates.table == table ^ 0xFF)):
            source[gates.output[rows]] = 2 * gates.inputs[rows, column, None] + [inverts, 1 - inverts]
    _, first, which = np.unique(roots(source.ravel(), ZERO)[::2], return_index=True, return_inverse=True)
    return first[which].astype(np.int32)
