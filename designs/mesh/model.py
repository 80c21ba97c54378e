"""What the mesh must compute: the products of pairs of square matrices, one pair in each round of its schedule."""

from __future__ import annotations

import numpy as np

from gatec.designs.mesh.schedule import matrix_product
from gatec.designs.workload import Workload, packed, random_bytes

ROUNDS = 2


def workload(size: int, datasets: int, random: np.random.Generator) -> Workload:
    left, right = random_bytes(random, 2, datasets, ROUNDS, size, size)
    product = left @ right

    # What has the furthest to go enters first, and what has the least far leaves first.
    west, north, east, shown = np.zeros((4, datasets, ROUNDS, 7 * size, size), np.int32)
    west[:, :, :size] = left.swapaxes(2, 3)[:, :, ::-1]
    north[:, :, :size] = right[:, :, ::-1]
    east[:, :, -size:] = product.swapaxes(2, 3)[:, :, ::-1]
    shown[:, :, -size:] = -1

    def after_reset(rounds: np.ndarray) -> np.ndarray:
        return packed(np.pad(rounds.reshape(datasets, -1, size), [(0, 0), (1, 0), (0, 0)]), 24)

    reset = np.arange(1 + ROUNDS * 7 * size) == 0
    return Workload(
        stimulus={"rst": reset[None], "west": after_reset(west), "north": after_reset(north)},
        expected={"east": after_reset(east), "east.mask": after_reset(shown)},
        images={"*.schedule": matrix_product(size).reshape(size * size, -1)},
    )
