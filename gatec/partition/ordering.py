"""Ways to line nodes up so that a good cut falls between neighbours in the line.

Nothing here calls BLAS or LAPACK: their rounding differs between machines, and so would the parts.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gatec.partition.coarsening import Level
from gatec.partition.nets import Indices, noise

Vector = NDArray[np.float64]

_INVERSE_ITERATIONS = 24
_SMOOTHING_WORK = 4_000_000
"""Edges visited at one level."""
_PACKING_UNITS = 1 << 14


def coordinates(levels: Sequence[Level]) -> list[Vector]:
    """Two coordinates for each node, such that strongly tied nodes lie close: the graph's slowest vibrations.

    They are found on the coarsest level, and smoothed on each finer one.
    """
    axes = _slowest_modes(levels[-1])
    for coarse, fine in zip(levels[:0:-1], levels[-2::-1], strict=True):
        axes = _orthonormal([_smooth(fine, axis[coarse.holder]) for axis in axes], fine.mass)
    return axes


def _slowest_modes(level: Level) -> list[Vector]:
    count = len(level.mass)
    laplacian = np.diag(level.sum_at_nodes(level.strength, level.strength))
    laplacian[level.one, level.other] = laplacian[level.other, level.one] = -level.strength
    laplacian[0, 0] *= 2  # Tying one node down makes the matrix regular, and only shifts the solutions.
    inverse = _invert(laplacian)
    axes = _orthonormal(list(noise(np.arange(2 * count)).reshape(2, count)), level.mass)
    for _ in range(_INVERSE_ITERATIONS):
        axes = _orthonormal([(inverse * (axis * level.mass)).sum(axis=1) for axis in axes], level.mass)
    return axes


def _invert(matrix: NDArray[np.floating]) -> NDArray[np.floating]:
    """Gauss-Jordan elimination, which needs no pivoting on a positive definite matrix."""
    count = len(matrix)
    both = np.hstack([matrix, np.eye(count)])
    for index in range(count):
        row = both[index] / both[index, index]
        both -= both[:, index, None] * row
        both[index] = row
    return both[:, count:]


def _orthonormal(axes: Sequence[Vector], mass: Vector) -> list[Vector]:
    basis = [np.full(len(mass), 1 / np.sqrt(mass.sum()))]
    for axis in axes:
        for earlier in basis:
            axis = axis - earlier * (axis * earlier * mass).sum()
        basis.append(axis / (np.sqrt((axis * axis * mass).sum()) or 1))
    return basis[1:]


def _smooth(level: Level, axis: Vector) -> Vector:
    """Move each node towards the mean of its neighbours, several times."""
    step = 0.7 / level.sum_at_nodes(level.strength, level.strength)
    for _ in range(min(max(_SMOOTHING_WORK // len(level.one), 3), 16)):
        pull = level.strength * (axis[level.other] - axis[level.one])
        axis = axis + step * level.sum_at_nodes(pull, -pull)
    return axis


def packing_order(weight: Vector, wanted: float, slack: float) -> Indices:
    """An order with a beginning that weighs about `wanted`, whatever the connections.

    First comes a choice of the items too heavy for the slack, then the light ones, then the other heavy ones.
    """
    is_heavy = weight > slack
    heavy, light = np.flatnonzero(is_heavy), np.flatnonzero(~is_heavy)
    unit = weight.sum() / _PACKING_UNITS
    sizes = np.rint(weight[heavy] / unit).astype(int).tolist()
    chosen = _subset_near(sizes, (wanted - weight[light].sum() / 2) / unit)
    return np.concatenate([heavy[chosen], light, heavy[~chosen]])


def _subset_near(sizes: Sequence[int], wanted: float) -> NDArray[np.bool_]:
    reachable = [1]  # Bit s of entry i says that some of the first i sizes add up to s.
    for size in sizes:
        reachable.append(reachable[-1] | reachable[-1] << size)
    sums = np.flatnonzero(np.frombuffer(f"{reachable[-1]:b}"[::-1].encode(), np.uint8) == ord("1"))
    remaining = int(sums[np.abs(sums - wanted).argmin()])
    chosen = np.zeros(len(sizes), bool)
    for index in reversed(range(len(sizes))):
        if not reachable[index] >> remaining & 1:
            chosen[index] = True
            remaining -= sizes[index]
    return chosen
