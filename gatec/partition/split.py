"""Split a chip into parts of equal weight, so that few signals cross between them.

The chip is halved again and again. Each time its nodes are put in order (`ordering`), both ends of the order are
pinned to their sides, and networkx finds the minimum cut of what lies between (`flow`).
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec.partition.bisection import Goal, bisect
from gatec.partition.hypergraph import Hypergraph
from gatec.partition.nets import Nets, nets_of

TOLERANCE = 0.049
"""How far a part may be from an equal share."""


def split(graph: Hypergraph, parts: int) -> NDArray[np.int32]:
    """The part of each node, numbered from 0 along the flow of signals.

    Every part holds some weight, so there are fewer than `parts` when fewer nodes than that have any.
    """
    parts = min(parts, int(np.count_nonzero(graph.weight)))
    if parts <= 1:
        return np.zeros(len(graph.weight), np.int32)
    nets = nets_of(graph)
    part = _split(nets, graph.weight, parts, share=float(graph.weight.sum()) / parts)
    return _numbers_along_flow(nets, part, parts)[part]


def _split(nets: Nets, weight: NDArray[np.float64], parts: int, share: float) -> NDArray[np.int32]:
    part = np.zeros(len(weight), np.int32)
    if parts == 1:
        return part
    left = bisect(nets, weight, _goal(float(weight.sum()), parts, share))
    # A side cannot make more parts than it has nodes with weight.
    most, fewest = int(np.count_nonzero(weight[left])), parts - int(np.count_nonzero(weight[~left]))
    left_parts = min(max(parts // 2, fewest), most)
    part[left] = _split(nets.within(left), weight[left], left_parts, share)
    part[~left] = left_parts + _split(nets.within(~left), weight[~left], parts - left_parts, share)
    return part


def _goal(total: float, parts: int, share: float) -> Goal:
    """The weight for the first half of the parts. What is left of the tolerance is shared among the cuts to come."""
    left_parts = parts // 2
    unspent = TOLERANCE * share - abs(total / parts - share)
    if unspent <= 0:
        unspent = TOLERANCE * total / parts / 2
    cuts_to_come = (parts - 1).bit_length()
    return Goal(weight=total * left_parts / parts, slack=unspent * left_parts / cuts_to_come)


def _numbers_along_flow(nets: Nets, part: NDArray[np.int32], parts: int) -> NDArray[np.int32]:
    """New numbers for the parts: next comes the one that hears least from those still to be numbered."""
    between = nets.merged(part, parts)
    heard = np.zeros((parts, parts), np.int64)
    np.add.at(heard, (between.driver[between.net], between.reader), between.cost[between.net])
    waiting = np.argsort(np.unique(part, return_index=True)[1]).tolist()
    number = np.zeros(parts, np.int32)
    for place in range(parts):
        chosen = waiting.pop(int(heard[:, waiting].sum(axis=0).argmin()))
        number[chosen] = place
        heard[chosen] = 0
    return number
