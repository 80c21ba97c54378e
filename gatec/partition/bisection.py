"""One cut: two sides of the wanted weights, with the cheapest nets between them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gatec.partition.coarsening import coarsen
from gatec.partition.flow import recut
from gatec.partition.nets import Indices, Mask, Nets
from gatec.partition.ordering import Vector, coordinates, packing_order

_TURNS = 4
"""How often the angle between the directions tried is halved."""
_BANDS = (1.0, 0.25)
"""The weight that is free to change sides in each minimum cut, as a share of the slack."""


@dataclass(frozen=True)
class Goal:
    """What the left side should weigh, and by how much it may miss."""

    weight: float
    slack: float

    def rate(self, weight: ArrayLike, cost: ArrayLike) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """How far cuts lie outside the slack, and their price. To use up the slack, a cut must cost half as much."""
        miss = np.abs(np.subtract(weight, self.weight)) / self.slack
        return np.maximum(miss - 1, 0), np.add(cost, 1) * (1 + miss * miss)


@dataclass(frozen=True, eq=False)
class Cut:
    """The first `count` nodes of `order` are on the left."""

    order: Indices
    count: int
    rating: tuple[float, float]

    @property
    def left(self) -> Mask:
        left = np.zeros(len(self.order), bool)
        left[self.order[: self.count]] = True
        return left


def bisect(nets: Nets, weight: Vector, goal: Goal) -> Mask:
    """The left side. Both sides get some weight. Components stay whole, except for one if the balance needs it."""
    component = nets.components()
    weights = np.bincount(component, weight).astype(np.float64)
    order = packing_order(weights, goal.weight, goal.slack)
    filled = np.cumsum(weights[order])
    middle = int(np.searchsorted(filled, goal.weight))
    before, inside = np.isin(component, order[:middle]), component == order[middle]
    choices = [left for left in (before, before | inside) if _divides(weight, left)]

    def miss(left: Mask) -> float:
        return abs(float(weight[left].sum()) - goal.weight)

    if all(miss(left) > goal.slack for left in choices) and np.count_nonzero(weight[inside]) > 1:
        rest = replace(goal, weight=goal.weight - float(weight[before].sum()))
        divided = before.copy()
        divided[inside] = _bisect_connected(nets.within(inside), weight[inside], rest)
        choices.append(divided)
    return min(choices, key=miss)


def _divides(weight: Vector, left: Mask) -> bool:
    return bool(weight[left].any() and weight[~left].any())


def _bisect_connected(nets: Nets, weight: Vector, goal: Goal) -> Mask:
    levels = coarsen(nets, weight)
    across, up = coordinates(levels)
    cut, goal = _best_order(nets, weight, goal, across, up)

    def rating(left: Mask) -> tuple[float, ...]:
        return tuple(map(float, goal.rate(weight[left].sum(), nets.cut_cost(left))))

    choices = [cut.left]
    for share in _BANDS:
        free = _band(cut, weight, share * goal.slack)
        if free.any():
            choices.append(recut(nets, levels, cut.left, free))
    return min((left for left in choices if _divides(weight, left)), key=rating)


def _best_order(nets: Nets, weight: Vector, goal: Goal, across: Vector, up: Vector) -> tuple[Cut, Goal]:
    """The best cut in any order tried, and the goal, with more slack if the nodes are too heavy to meet it."""
    as_given = _sweep(nets, weight, goal, np.arange(len(weight)))
    turned = _best_direction(lambda x, y: _sweep(nets, weight, goal, np.argsort(x * across + y * up, kind="stable")))
    cut = min(as_given, turned, key=lambda cut: cut.rating)
    if cut.rating[0] == 0:
        return cut, goal
    packed = _sweep(nets, weight, goal, cut.order[packing_order(weight[cut.order], goal.weight, goal.slack)])
    outside = min(cut.rating[0], packed.rating[0])
    if outside:
        goal = replace(goal, slack=goal.slack * (outside + 1.25))
    cuts = [_sweep(nets, weight, goal, tried.order) for tried in (as_given, turned, packed)]
    return min(cuts, key=lambda cut: cut.rating), goal


def _best_direction(cut_along: Callable[[float, float], Cut]) -> Cut:
    """Search the directions of the plane, since the coordinates of a square array can come out at any angle."""
    best = (1.0, 0.0)
    cut = cut_along(*best)
    directions = [(0.0, 1.0), (1.0, 1.0), (1.0, -1.0)]
    for turn in range(_TURNS + 1):
        for direction in directions:
            tried = cut_along(*direction)
            if tried.rating < cut.rating:
                best, cut = direction, tried
        (x, y), tangent = best, 0.4 / 2**turn
        directions = [(x - tangent * y, y + tangent * x), (x + tangent * y, y - tangent * x)]
    return cut


def _sweep(nets: Nets, weight: Vector, goal: Goal, order: Indices) -> Cut:
    """The best of the cuts between neighbours in an order, with either end as the left."""
    count = len(order)
    place = np.empty(count, np.int32)
    place[order] = np.arange(count)
    first, last = nets.span(place)
    cost = np.cumsum(np.bincount(first, nets.cost, count) - np.bincount(last, nets.cost, count))
    filled = np.cumsum(weight[order])
    weighty = np.flatnonzero(weight[order])
    gaps = slice(weighty[0], weighty[-1])
    cuts = []
    for backwards in (False, True):
        outside, price = goal.rate(filled[-1] - filled[gaps] if backwards else filled[gaps], cost[gaps])
        best = int(np.where(outside == outside.min(), price, np.inf).argmin())
        ahead, rating = int(weighty[0]) + best + 1, (float(outside[best]), float(price[best]))
        cuts.append(Cut(order[::-1], count - ahead, rating) if backwards else Cut(order, ahead, rating))
    return min(cuts, key=lambda cut: cut.rating)


def _band(cut: Cut, weight: Vector, budget: float) -> Mask:
    """The nodes that may change sides: on each side those nearest the cut, and light ones from further away."""
    free = np.zeros(len(weight), bool)
    for side in (cut.order[: cut.count][::-1], cut.order[cut.count :]):
        side = side[weight[side] <= budget]
        reluctance = (weight[side] + weight.mean() / 1000) * np.arange(1, len(side) + 1)
        side = side[np.argsort(reluctance, kind="stable")]
        free[side[np.cumsum(weight[side]) <= budget]] = True
    return free
