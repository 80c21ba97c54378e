"""Ever smaller likenesses of a connected graph, made by merging the nodes that are most strongly tied."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec.partition.nets import Indices, Nets, noise, run_starts

COARSEST_NODES = 160
CLUSTER_NODES = 4


@dataclass(frozen=True, eq=False)
class Level:
    """A plain graph, whose edge `k` joins `one[k]` and `other[k]`."""

    mass: NDArray[np.float64]
    one: Indices
    other: Indices
    strength: NDArray[np.float64]
    holder: Indices
    """For each node of the level before, the node of this level that holds it."""

    def sum_at_nodes(self, at_one: NDArray[np.float64], at_other: NDArray[np.float64]) -> NDArray:
        return np.bincount(self.one, at_one, len(self.mass)) + np.bincount(self.other, at_other, len(self.mass))


def coarsen(nets: Nets, weight: NDArray[np.float64]) -> list[Level]:
    """The levels, finest first. A net's cost is shared among its readers, so a broadcast ties each one loosely."""
    mass = weight + weight.mean() / 1000
    strength = (nets.cost / np.bincount(nets.net))[nets.net]
    nodes = np.arange(nets.node_count)
    levels = [_merge(Level(mass, nets.driver[nets.net], nets.reader, strength, nodes), nodes)]
    size = np.ones(nets.node_count)
    while len(size) > COARSEST_NODES:
        cluster = _clusters(_favourites(levels[-1], size))
        levels.append(_merge(levels[-1], cluster))
        size = np.bincount(cluster, size).astype(np.float64)
    return levels


def _merge(level: Level, cluster: Indices) -> Level:
    one, other = cluster[level.one], cluster[level.other]
    apart = one != other
    ends = (np.minimum(one, other).astype(np.int64) << 32 | np.maximum(one, other))[apart]
    ends, edge = np.unique(ends, return_inverse=True)
    mass = np.bincount(cluster, level.mass).astype(np.float64)
    strength = np.bincount(edge, level.strength[apart]).astype(np.float64)
    return Level(mass, ends >> 32, ends & 0xFFFFFFFF, strength, cluster)


def _favourites(level: Level, size: NDArray[np.float64]) -> Indices:
    """Each node's best neighbour. Small ones are preferred, and noise keeps a regular graph from choosing in step."""
    rating = level.strength / (size[level.one] * size[level.other]) * (1 + noise(np.arange(len(level.one))))
    best = np.zeros(len(size))
    np.maximum.at(best, level.one, rating)
    np.maximum.at(best, level.other, rating)
    favourite = np.zeros(len(size), np.int64)
    for node, neighbour in ((level.one, level.other), (level.other, level.one)):
        chosen = rating == best[node]
        np.maximum.at(favourite, node[chosen], neighbour[chosen])
    return favourite


def _clusters(favourite: Indices) -> Indices:
    """A node that is nobody's favourite joins its own favourite, or a few others that share it."""
    nodes = np.arange(len(favourite))
    admirers = np.bincount(favourite, minlength=len(nodes))
    only_admired_back = (favourite[favourite] == nodes) & (admirers == 1)
    gives_way = only_admired_back & ~(only_admired_back[favourite] & (nodes < favourite))
    joins = (admirers == 0) | gives_way
    centre = np.where(joins, favourite, nodes)
    order = np.argsort(2 * centre + joins, kind="stable")
    starts = run_starts(centre[order])
    place = nodes - np.repeat(starts, np.diff(starts, append=len(nodes)))
    cluster = np.empty_like(nodes)
    cluster[order] = np.cumsum(place % CLUSTER_NODES == 0) - 1
    return cluster
