"""Connections with a cost: all the signals that join the same nodes are one net."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gatec.partition.hypergraph import Hypergraph

Indices = NDArray[np.integer]
Mask = NDArray[np.bool_]

COMBINATIONAL_COST = 16
"""In registered signals. Each level of logic that crosses between parts needs one more exchange in every cycle."""


@dataclass(frozen=True, eq=False)
class Nets:
    """Node `reader[k]` reads `net[k]`, in order of nets. Each net has a reader other than its driver."""

    node_count: int
    cost: NDArray[np.int64]
    """Paid once if the net's nodes are not all in one part."""
    driver: Indices
    net: Indices
    reader: Indices

    @cached_property
    def starts(self) -> Indices:
        """Where each net's readers begin."""
        return run_starts(self.net)

    def span(self, value: NDArray) -> tuple[NDArray, NDArray]:
        """For each net, the least and the greatest value among its nodes."""
        at_driver, at_readers = value[self.driver], value[self.reader]
        least = np.minimum(at_driver, np.minimum.reduceat(at_readers, self.starts))
        return least, np.maximum(at_driver, np.maximum.reduceat(at_readers, self.starts))

    def cut_cost(self, side: Mask) -> int:
        least, greatest = self.span(side)
        return int(self.cost[least != greatest].sum())

    def only(self, kept: Mask) -> Nets:
        """Some of the nets, among the same nodes."""
        pins = kept[self.net]
        net = (np.cumsum(kept) - 1)[self.net[pins]]
        return Nets(self.node_count, self.cost[kept], self.driver[kept], net, self.reader[pins])

    def within(self, nodes: Mask) -> Nets:
        """The nets among some of the nodes, which are numbered anew. A net that leaves them is already paid for."""
        inner = self.only(self.span(nodes)[0])
        number = np.cumsum(nodes) - 1
        return Nets(int(nodes.sum()), inner.cost, number[inner.driver], inner.net, number[inner.reader])

    def merged(self, cluster: Indices, clusters: int) -> Nets:
        """The nets between clusters of nodes."""
        return _tidy(clusters, self.cost, cluster[self.driver], self.net, cluster[self.reader])

    def components(self) -> Indices:
        """For each node, the number of its connected component."""
        root = np.arange(self.node_count)
        one, other = self.driver[self.net], self.reader
        while len(one):
            np.minimum.at(root, np.maximum(one, other), np.minimum(one, other))
            while not np.array_equal(above := root[root], root):
                root = above
            one, other = root[one], root[other]
            apart = one != other
            one, other = one[apart], other[apart]
        return renumber(root)


def nets_of(graph: Hypergraph) -> Nets:
    cost = np.where(graph.registered, 1, COMBINATIONAL_COST)
    return _tidy(len(graph.weight), cost, graph.driver, graph.signal, graph.reader)


def _tidy(node_count: int, cost: NDArray[np.int64], driver: Indices, net: Indices, reader: Indices) -> Nets:
    """Drop repeated readers and nets that stay in one node, and join nets that have the same driver and readers."""
    pins = (net.astype(np.int64) << 32 | reader)[reader != driver[net]]
    pins.sort()
    pins = pins[run_starts(pins)]
    net, reader = (pins >> 32).astype(np.int32), pins.astype(np.int32)
    del pins
    starts = run_starts(net)
    read = net[starts]
    as_reader, as_driver = scramble(np.arange(2 * node_count)).reshape(2, node_count)
    fingerprint = np.add.reduceat(as_reader[reader], starts) + as_driver[driver[read]]
    _, first, kind = np.unique(fingerprint, return_index=True, return_inverse=True)
    joint_cost = np.zeros(len(cost), np.int64)
    joint_cost[read[first]] = np.bincount(kind, cost[read])
    return Nets(node_count, joint_cost, driver, net, reader).only(joint_cost > 0)


def run_starts(values: NDArray) -> Indices:
    """Where each run of equal values begins."""
    changes = np.ones(len(values), bool)
    changes[1:] = values[1:] != values[:-1]
    return np.flatnonzero(changes)


def renumber(labels: Indices) -> Indices:
    """The labels in the same order, from 0 and without gaps."""
    return (np.cumsum(np.bincount(labels) > 0) - 1)[labels]


def scramble(values: Indices) -> NDArray[np.uint64]:
    """Bits that look random and, unlike those of NumPy's generators, are the same in every release (SplitMix64)."""
    bits = (values.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ bits >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return bits ^ bits >> np.uint64(31)


def noise(values: Indices) -> NDArray[np.float64]:
    """A number from 0 to 1 for each value."""
    return scramble(values) / 2.0**64
