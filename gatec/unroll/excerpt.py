"""Cut a piece out of a block's logic."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gatec.support.digraph import Digraph, Edges, Nodes, joined
from gatec_runtime.bundle.logic import AND, INPUT, READ, STATE, Literals, Logic, Read


def logic_edges(logic: Logic) -> list[Edges]:
    gates = np.flatnonzero(logic.kind >= AND)
    edges: list[Edges] = [(np.stack([logic.a[gates], logic.b[gates]]) >> 1, gates)]
    bits = np.flatnonzero(logic.kind == READ)
    bits = bits[np.argsort(logic.a[bits], kind="stable")]
    by_read = np.split(bits, np.searchsorted(logic.a[bits], np.arange(1, len(logic.reads))))
    return edges + [(read.address[:, None] >> 1, nodes) for read, nodes in zip(logic.reads, by_read, strict=False)]


def logic_graph(logic: Logic) -> Digraph:
    return Digraph(len(logic.kind), logic_edges(logic))


@dataclass(frozen=True, eq=False)
class Excerpt:
    logic: Logic
    borrowed: Nodes
    """The node of the whole that each input of the excerpt stands for."""
    nodes: Nodes
    """The node of the whole that each node of the excerpt stands for, in rising order."""

    def literals(self, literals: Literals) -> Literals:
        """The excerpt's literals for those of the whole."""
        return _renumber(self.nodes, literals)


def excerpt(
    logic: Logic,
    graph: Digraph,
    inside: Nodes,
    roots: Literals,
    slots: Nodes | None = None,
    memories: Nodes | None = None,
) -> Excerpt:
    """The nodes `inside`, with an input for each other node that they or the roots read.

    `slots` and `memories`, in rising order, are the only ones at hand, and are numbered anew. By default all are.
    A slot that is at hand is always read directly.
    """
    nodes = np.unique(joined([[0], inside, graph.read_by(inside), roots >> 1]))
    kind, a, b = logic.kind[nodes], logic.a[nodes], logic.b[nodes]
    is_slot = (kind == STATE) if slots is None else (kind == STATE) & np.isin(a, slots)
    is_input = (nodes > 0) & ~is_slot & ((kind == INPUT) | ~np.isin(nodes, inside))
    kind[is_input], a[is_input], b[is_input] = INPUT, np.arange(np.count_nonzero(is_input)), 0

    gates = kind >= AND
    a[gates], b[gates] = _renumber(nodes, a[gates]), _renumber(nodes, b[gates])
    if slots is not None:
        a[is_slot] = np.searchsorted(slots, a[is_slot])
    used, a[kind == READ] = np.unique(a[kind == READ], return_inverse=True)
    reads = tuple(
        Read(local_memory(read.memory, memories), _renumber(nodes, read.address))
        for read in (logic.reads[number] for number in used)
    )
    return Excerpt(Logic(kind, a, b, reads), nodes[is_input], nodes)


def local_memory(memory: int, memories: Nodes | None) -> int:
    return memory if memories is None else int(np.searchsorted(memories, memory))


def _renumber(nodes: Nodes, literals: Literals) -> Literals:
    return (np.searchsorted(nodes, literals >> 1) << 1 | literals & 1).astype(np.int32)
