"""What the systolic array must compute: a layer of a neural network, on a stream of vectors."""

from __future__ import annotations

import numpy as np

from gatec.designs.workload import Workload, packed, random_bytes, skewed

VECTORS = 32


def workload(size: int, datasets: int, random: np.random.Generator) -> Workload:
    weights = random_bytes(random, datasets, size, size)
    activations = random_bytes(random, datasets, VECTORS, size)
    biases = random.integers(-(1 << 20), 1 << 20, (datasets, VECTORS, size), np.int32)
    sums = activations @ weights + biases

    cycles = 3 * size + VECTORS
    north = skewed(biases, size, cycles)
    north[:, :size] = weights[:, ::-1]
    return Workload(
        stimulus={
            "load": (np.arange(cycles) < size)[None],
            "west": packed(skewed(activations, size, cycles), 8),
            "north": packed(north, 24),
        },
        expected={
            "south": packed(skewed(sums, 2 * size, cycles), 24),
            "south.mask": packed(skewed(np.full_like(sums[:1], -1), 2 * size, cycles), 24),
        },
    )
