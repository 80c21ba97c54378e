"""Resets: inputs and slots that, at one level, make much of the next state constant.

They are at the other level in nearly every cycle. Code that may count on that saves an operation for each flip-flop,
or two where the reset is asynchronous.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gatec.kernel import Kernel
from gatec.optimise.mapped import OPERATION
from gatec.optimise.network import Network, call
from gatec_runtime.bundle.logic import INPUT, STATE, Literals

_CANDIDATES = 32  # each at both levels, in one 64-bit mask
_DEEPEST = 3  # operations between a reset's source and its flip-flops' logic
_LEAST_SHARE = 0.015  # the next values that it decides, over the operations
_LEAST_DECIDED = 64  # fewer would not pay for looking at it


@dataclass(frozen=True, eq=False)
class Resets:
    """Twice the number of each, plus 1 if it resets while it is 1."""

    inputs: Literals
    slots: Literals

    def __bool__(self) -> bool:
        return bool(len(self.inputs) or len(self.slots))


def find_resets(network: Network, kernel: Kernel) -> Resets:
    reach = _reach(network) * np.isin(network.kind, (INPUT, STATE))
    sources = np.argsort(-reach, kind="stable")[: min(_CANDIDATES, np.count_nonzero(reach))]
    candidates = (2 * sources[:, None] + [0, 1]).astype(np.int32)
    constant = np.empty(len(network.kind), np.uint64)
    call("find_constant", network, candidates, candidates.size, constant)
    next_values = network.roots[len(kernel.outputs) :][: len(kernel.next_slots)] >> 1
    masks = constant[next_values[network.kind[next_values] == OPERATION]]
    decided = np.array([np.count_nonzero(masks & np.uint64(1 << bit)) for bit in range(candidates.size)]).reshape(-1, 2)
    margin = decided - decided[:, ::-1]
    found = candidates[margin >= max(_LEAST_SHARE * np.count_nonzero(network.kind == OPERATION), _LEAST_DECIDED)]
    numbered = 2 * network.operands[found >> 1, 0] + (found & 1)
    return Resets(*(numbered[network.kind[found >> 1] == kind] for kind in (INPUT, STATE)))


def _reach(network: Network) -> NDArray[np.int64]:
    """For each node, the most users that it has, or that any node shortly after it has."""
    nodes = np.flatnonzero(network.kind == OPERATION)
    reach = np.bincount(network.operands[nodes].ravel(), minlength=len(network.kind))
    for _ in range(_DEEPEST):
        np.maximum.at(reach, network.operands[nodes].ravel(), reach[nodes].repeat(3))
    return reach


def without_resets(network: Network, resets: Resets) -> Network:
    """The network while they are off. Their nodes become constant operations, for `resubstitute` to fold."""
    kind, operands, table = network.kind.copy(), network.operands.copy(), network.table.copy()
    for source, literals in ((INPUT, resets.inputs), (STATE, resets.slots)):
        for literal in literals.tolist():
            node = (network.kind == source) & (network.operands[:, 0] == literal >> 1)
            kind[node], operands[node], table[node] = OPERATION, 0, 0 if literal & 1 else 0xFF
    return replace(network, kind=kind, operands=operands, table=table)
