"""Guards: signals, such as enables, that leave many operations idle while they are 0.

An idle operation may give any value without changing the kernel's results, and an idle next value need not be stored.
So code can jump over the operations of a *class*, which share their guards, when one of those is 0 in every lane.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec.optimise.mapped import OPERATION, Mapped, Nodes
from gatec.optimise.network import Network, call
from gatec_runtime.bundle.logic import Literals
from gatec_runtime.support import ffi

Masks = NDArray[np.uint64]

_MASK_BITS = 64
_CANDIDATES = 4 * _MASK_BITS
_MOST_CLASSES = 256
_WORTH_A_CLASS = 192  # operations
_ANY = np.empty(0, np.uint64)
_STORE = 2  # operations that skipping a store is worth
_OPERAND_TABLES = (0xF0, 0xCC, 0xAA)
_Question = ffi.structure("idle.c:question", "guard_count guards replaces class_count classes idle together")


@dataclass(frozen=True, eq=False)
class Guards:
    class_of: NDArray[np.int32]
    """For each node. A next value is stored by the class that computes it."""
    literals: tuple[Literals, ...]
    """The guards of each class. Class 0 has none, and holds the guards and all other results."""


def no_guards(network: Network | Mapped) -> Guards:
    return Guards(np.zeros(len(network.kind), np.int32), (np.empty(0, np.int32),))


def find_guards(network: Network, replaces: Nodes) -> Guards:
    """For a sorted network without inverted roots. `replaces` gives the STATE node that each overwrites, or 0."""
    if np.count_nonzero(network.kind == OPERATION) < _WORTH_A_CLASS:
        return no_guards(network)
    replaces = replaces * (np.bincount(network.roots >> 1, minlength=len(replaces)) == 1)
    weight = 1 + _STORE * (replaces != 0)
    candidates = _candidates(network, replaces)
    groups = np.split(candidates, range(_MASK_BITS, len(candidates), _MASK_BITS))
    savings = np.concatenate([_savings(network, replaces, some, weight) for some in groups])
    guards = candidates[_best(savings, _MASK_BITS, _WORTH_A_CLASS)]
    if not len(guards):
        return no_guards(network)
    masks, sizes = _sizes(_idle_masks(network, replaces, guards), weight)
    classes = masks[_best(sizes * (masks != 0), _MOST_CLASSES, _WORTH_A_CLASS)]
    most_guards_first = classes[np.argsort(-np.bitwise_count(classes).astype(int), kind="stable")]
    idle = _idle_masks(network, replaces, guards, np.append(most_guards_first, np.uint64(0)))
    masks, class_of = np.unique(idle, return_inverse=True)
    return Guards(class_of.astype(np.int32), tuple(guards[bits[: len(guards)]] for bits in _bits(masks)))


def _best(scores: NDArray[np.float64], count: int, least: int) -> NDArray[np.intp]:
    enough = np.flatnonzero(scores >= least)
    return enough[np.argsort(-scores[enough], kind="stable")[:count]]


def _bits(masks: Masks) -> NDArray[np.bool_]:
    return masks[:, None] >> np.arange(_MASK_BITS, dtype=np.uint64) & np.uint64(1) == 1


def _sizes(idle: Masks, weight: NDArray[np.int64]) -> tuple[Masks, NDArray[np.float64]]:
    masks, index = np.unique(idle, return_inverse=True)
    return masks, np.bincount(index, weight).astype(np.float64)


def _savings(network: Network, replaces: Nodes, guards: Literals, weight: NDArray[np.int64]) -> NDArray[np.float64]:
    """What each guard would save, if it is an enable: one that lets some slot keep its value.

    Grouping operations by class costs loads and stores, and a reset or a select is seldom 0 in every lane for long.
    """
    idle = _idle_masks(network, replaces, guards, together=False)
    masks, sizes = _sizes(idle, weight)
    is_enable = _bits(np.unique(idle[weight > 1])).any(axis=0)
    return ((_bits(masks) * sizes[:, None]).sum(axis=0) * is_enable)[: len(guards)]


def _candidates(network: Network, replaces: Nodes) -> Literals:
    """The literals that, when 0, directly hide the most operations from their users, or anything from a next value."""
    nodes = np.flatnonzero(network.kind == OPERATION)
    operands, table = network.operands[nodes], network.table[nodes]
    near_store = replaces != 0
    for _ in range(2):
        near_store[operands[near_store[nodes]]] = True
    scores = np.zeros(2 * len(network.kind))
    for hidden, hidden_table in enumerate(_OPERAND_TABLES):
        matters = (table ^ table >> (4 >> hidden)) & (hidden_table ^ 0xFF)
        worth = (matters != 0) * (4 * near_store[nodes] + (network.kind[operands[:, hidden]] == OPERATION))
        for guard in {0, 1, 2} - {hidden}:
            for value, rows in enumerate((_OPERAND_TABLES[guard] ^ 0xFF, _OPERAND_TABLES[guard])):
                scores += np.bincount(2 * operands[:, guard] + value, worth * (matters & rows == 0), len(scores))
    return _best(scores, _CANDIDATES, 4).astype(np.int32)


def _idle_masks(
    network: Network, replaces: Nodes, guards: Literals, classes: Masks = _ANY, together: bool = True
) -> Masks:
    """For each node, a bit for each guard that leaves it idle.

    With `classes`, only the first of those that fits. Unless `together`, each guard is judged as if it were alone.
    """
    idle = np.empty(len(network.kind), np.uint64)
    question = [len(guards), guards.ctypes.data, replaces.ctypes.data, len(classes), classes.ctypes.data]
    call("find_idle", network, _Question(*question, idle.ctypes.data, together))
    return idle & np.uint64((1 << len(guards)) - 1)
