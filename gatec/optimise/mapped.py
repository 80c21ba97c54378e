"""A kernel as a list of the operations that a target has."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.logic import Read, Write

Nodes = NDArray[np.int32]

OPERATION = 6
"""A kind of node, beside the `CONSTANT`, `INPUT`, `STATE` and `READ` of `gatec_runtime.bundle.logic`."""


@dataclass(frozen=True, eq=False)
class Mapped:
    """A kernel with every inversion folded into a table: all arrays here, in `reads` and in `writes` too, hold plain
    node numbers, not literals.

    Nodes 0 and 1 are the constants. Every node comes after those that it reads, and a `READ` node after its address.
    No node is dead, but for the constants, and no input, slot or bit of a read has two nodes.
    """

    kind: NDArray[np.uint8]
    operands: Nodes
    """Of shape (nodes, 3). An operation's operands differ and come first; the rest are 0, and its table does not depend
    on them. An `INPUT`, `STATE` or `READ` node has the `a` and `b` of `Logic` in the first two places."""
    table: NDArray[np.uint8]
    """An operation's truth table over the operands 0xF0, 0xCC and 0xAA, as `lop3` and `vpternlog` take it."""
    reads: tuple[Read, ...]
    """The kernel's reads, under the same numbers."""
    outputs: Nodes
    next_slots: NDArray[np.int32]
    next_values: Nodes
    writes: tuple[Write, ...]

    @property
    def operation_count(self) -> int:
        return int(np.count_nonzero(self.kind == OPERATION))
