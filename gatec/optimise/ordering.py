"""The order of a kernel's operations, which decides how many values must wait in memory."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec.kernel import Kernel
from gatec.optimise.guards import Guards
from gatec.optimise.mapped import OPERATION, Nodes
from gatec.optimise.network import Network, call, listed, renumbered
from gatec_runtime.bundle.logic import STATE

_SHORT_STRETCH = 48  # operations; within so few, going depth first does as well as dividing further
_MOST_FOR_THOROUGH = 150_000  # nodes; looking further ahead takes three times as long, and saves a few stores in 100


def find_replaced(network: Network, kernel: Kernel) -> Nodes:
    """For each node, the STATE node of a slot that it is written to, or 0."""
    state = np.flatnonzero(network.kind == STATE)
    node_of_slot = np.zeros(kernel.slot_count, np.int32)
    node_of_slot[network.operands[state, 0]] = state
    next_values = network.roots[len(kernel.outputs) :][: len(kernel.next_slots)] >> 1
    replaces = np.zeros(len(network.kind), np.int32)
    replaces[next_values] = node_of_slot[kernel.next_slots]
    return replaces


def order(network: Network, replaces: Nodes, guards: Guards) -> tuple[Network, Guards]:
    """A sorted network in an order that keeps few values alive, each class in few stretches and each read together.

    The stretches are first cut into short ones that share few values. Going depth first alone takes a
    wide sum bit by bit, and so meets every term again for each bit.
    """
    stretch = _stretches(network, guards)
    call("divide", network, replaces, stretch, _SHORT_STRETCH)
    stretch[network.kind != OPERATION] = stretch.max() + 1
    depth = np.zeros(len(network.kind), np.int32)
    call("measure_depth", network, depth)
    goals = _goals(network, guards, stretch, depth)
    nodes = listed(
        "order", network, replaces, depth, stretch, goals, len(goals), len(network.kind) <= _MOST_FOR_THOROUGH
    )
    number = np.zeros(len(network.kind), np.int32)
    number[nodes] = np.arange(len(nodes))
    literals = tuple(2 * number[some >> 1] + (some & 1) for some in guards.literals)
    return renumbered(network, nodes), Guards(guards.class_of[nodes], literals)


def _stretches(network: Network, guards: Guards) -> NDArray[np.int32]:
    """Number the stretches of nodes of one class, each as late as its users allow.

    Between those that could go in either order, the larger is first: the small ones mostly just overwrite slots.
    """
    changes = np.zeros(len(network.kind), np.int32)
    if len(guards.literals) == 1:
        return changes
    call("count_changes", network, guards.class_of, changes)
    rank = np.argsort(np.argsort(-np.bincount(guards.class_of), kind="stable"))
    return np.unique(rank[guards.class_of] - changes.astype(np.int64) * len(rank), return_inverse=True)[1].astype(
        np.int32
    )


def _goals(network: Network, guards: Guards, stretch: NDArray[np.int32], depth: NDArray[np.int32]) -> Nodes:
    """What to compute, in turn: the guards, and then the results of each stretch.

    The deepest goes first. It draws in each structure, such as a multiplier, whole; the lowest bit of a sum would
    start all of them and finish none.
    """
    users = np.flatnonzero(network.kind == OPERATION)
    operands = network.operands[users]
    passed_on = np.unique(operands[(stretch[operands] != stretch[users, None]) & (network.kind[operands] == OPERATION)])
    results = np.concatenate([network.roots >> 1, passed_on])
    results = results[np.lexsort((-depth[results], stretch[results]))]
    stretches = np.split(results, np.flatnonzero(np.diff(stretch[results])) + 1) if len(results) else []
    guarded = [part for nodes in stretches for part in (guards.literals[guards.class_of[nodes[0]]] >> 1, nodes)]
    return np.concatenate([np.empty(0, np.int32), *guarded])
