"""Nets, gates and flip-flops that are added to a module, many at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gatec.netlist.inline import join, roots
from gatec.netlist.module import ZERO, A, B, C, Gates, Module, Nets, Storage
from gatec.support.digraph import joined

WORD = 64


class Additions:
    """All the flip-flops are on `clock`."""

    def __init__(self, module: Module) -> None:
        self.net_count = module.net_count
        self._gates, self._storage = [module.gates], [Storage()]
        self.clock = self.nets(1)

    def nets(self, count: int) -> Nets:
        self.net_count += count
        return np.arange(self.net_count - count, self.net_count, dtype=np.int32)

    def gates(self, table: int, a: ArrayLike, b: ArrayLike, c: ArrayLike = ZERO, output: Nets | None = None) -> Nets:
        inputs = np.stack(np.broadcast_arrays(a, b, c), axis=1).astype(np.int32)
        output, nowhere = self.nets(len(inputs)) if output is None else output, np.zeros(len(inputs), np.int32)
        self._gates.append(Gates(np.full(len(inputs), table & 0xFF, np.uint8), inputs, output, nowhere, nowhere))
        return output.copy()

    def any_of(self, nets: Nets) -> Nets:
        while len(nets) != 1:
            nets = self.gates(A | B | C, *padded(nets, 3).reshape(3, -1))
        return nets

    def flip_flops(self, output: Nets, data: Nets, initial: NDArray[np.int8] | int = 0) -> None:
        none = np.zeros_like(output)
        self._storage.append(
            Storage(none != 0, none + self.clock, data, none, none, output, (none + initial).astype(np.int8))
        )

    def all_gates(self) -> Gates:
        return join(self._gates)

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
