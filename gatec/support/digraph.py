"""Directed graphs of millions of edges, as arrays. networkx would need an object for each."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gatec.support.toolchain import native

Nodes = NDArray[np.int32]
Mask = NDArray[np.bool_]
Edges = tuple[ArrayLike, ArrayLike]
"""Tails and heads, which are broadcast against each other. A head reads its tail."""

NO_NODE = -1


def joined(arrays: Iterable[ArrayLike]) -> Nodes:
    """Any number of integer arrays, flat and end to end."""
    return np.concatenate([np.zeros(0, np.int32), *(np.ravel(np.asarray(array, np.int32)) for array in arrays)])


def mask_of(count: int, nodes: ArrayLike) -> Mask:
    mask = np.zeros(count, np.bool_)
    mask[np.asarray(nodes, np.int32)] = True
    return mask


def without_repeats(table: Nodes) -> Mask:
    """Where a row differs from the one above. Wiring is regular, so this thins edges far more cheaply than a sort."""
    fresh = np.ones(table.shape, np.bool_)
    fresh[1:] = table[1:] != table[:-1]
    return fresh


def edges_from(table: Nodes, heads: Nodes) -> Edges:
    """`table` has a column of tails for each head, in which `NO_NODE` stands for none."""
    wanted = without_repeats(table) & (table != NO_NODE)
    return table[wanted], heads[wanted.nonzero()[1]]


class Digraph:
    def __init__(self, count: int, edges: Iterable[Edges]) -> None:
        pairs = [np.broadcast_arrays(tails, heads) for tails, heads in edges]
        heads = joined(pair[1] for pair in pairs)
        by_head = np.argsort(heads, kind="stable")
        self.count = count
        self.heads = heads[by_head]
        self.tails = joined(pair[0] for pair in pairs)[by_head]
        self._start = np.concatenate([[0], np.cumsum(np.bincount(heads, minlength=count))]).astype(np.int64)

    def reversed(self) -> Digraph:
        return Digraph(self.count, [(self.heads, self.tails)])

    def read_by(self, nodes: Nodes) -> Nodes:
        """The tails of all edges into these nodes."""
        first, counts = self._start[nodes], self._start[nodes + 1] - self._start[nodes]
        return self.tails[np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())]

    def cone(self, roots: ArrayLike, stop: Mask | None = None) -> Mask:
        """The roots and all that they read, directly or not, without looking behind a stop."""
        marked = mask_of(self.count, roots)
        self._call("cone", np.zeros_like(marked) if stop is None else stop, marked, np.empty(self.count, np.int32))
        return marked

    @cached_property
    def component(self) -> Nodes:
        """Each node's strongly connected component, numbered after all those that it reads."""
        component = np.empty(self.count, np.int32)
        self._call("components", component, np.empty(5 * self.count, np.int64))
        return component

    @cached_property
    def in_loop(self) -> Mask:
        return mask_of(self.count, self.heads[self.component[self.heads] == self.component[self.tails]])

    def a_loop(self) -> list[int]:
        """The nodes of one loop, each read by the next."""
        seen: dict[int, int] = {}
        node = int(self.in_loop.argmax())
        while node not in seen:
            seen[node] = len(seen)
            tails = self.tails[self._start[node] : self._start[node + 1]]
            node = int(tails[self.component[tails] == self.component[node]][0])
        return list(seen)[seen[node] :][::-1]

    def by_support(self, inputs: Nodes, outputs: Nodes) -> list[tuple[Nodes, Nodes]]:
        """Group outputs by the inputs that they depend on, in a graph without loops. Groups hold places in the two."""
        between = self.cone(outputs) & self.reversed().cone(inputs)
        edges = np.flatnonzero(between[self.heads] & between[self.tails])
        edges = edges[np.argsort(self.component[self.heads[edges]], kind="stable")]
        support = defaultdict(int, {node: 1 << bit for bit, node in enumerate(inputs.tolist())})
        for tail, head in zip(self.tails[edges].tolist(), self.heads[edges].tolist(), strict=True):
            support[head] |= support[tail]

        groups = defaultdict(list)
        for place, node in enumerate(outputs.tolist()):
            groups[support[node]].append(place)
        return [(_set_bits(bits), joined([places])) for bits, places in groups.items()]

    def levels(self, length: Mask, at_least: ArrayLike = 0) -> Nodes:
        """The longest path to each node of a graph without loops. `length` is 0 or 1 for each of `heads`."""
        level = np.array(np.broadcast_to(at_least, self.count), np.int32)
        self._call("longest", length, np.argsort(self.component).astype(np.int32), level)
        return level

    def _call(self, function: str, *arrays: NDArray[Any]) -> None:
        getattr(native(Path(__file__).with_suffix(".c")), function)(self.count, self._start, self.tails, *arrays)


def _set_bits(number: int) -> Nodes:
    octets = np.frombuffer(number.to_bytes(number.bit_length() // 8 + 1, "little"), np.uint8)
    return joined([np.flatnonzero(np.unpackbits(octets, bitorder="little"))])
