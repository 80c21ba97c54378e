"""What the tensor cores must compute: the product of two square matrices."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec.designs.workload import Workload, packed, random_bytes, skewed


def workload(size: int, datasets: int, random: np.random.Generator) -> Workload:
    left, right = random_bytes(random, 2, datasets, 4 * size, 4 * size)
    product = left @ right

    # One drain clears the array, three times `size` cycles multiply, and a second drain shows the product.
    cycle = np.arange(5 * size)
    shown = cycle >= 4 * size
    south = np.zeros((datasets, len(cycle), size, 4, 4), np.int32)
    south[:, shown] = _pieces(product)[:, ::-1]
    return Workload(
        stimulus={
            "drain": ((cycle < size) | shown)[None],
            "west": packed(skewed(_pieces(left).swapaxes(1, 2), size, len(cycle)), 8),
            "north": packed(skewed(_pieces(right), size, len(cycle)), 8),
        },
        expected={
            "south": packed(south, 24),
            "south.mask": packed(np.repeat(np.where(shown, -1, 0)[None, :, None], 16 * size, axis=2), 24),
        },
    )


def _pieces(matrices: NDArray[np.int32]) -> NDArray[np.int32]:
    """Of shape (datasets, row of pieces, column of pieces, 4, 4)."""
    datasets, rows, columns = matrices.shape
    return matrices.reshape(datasets, rows // 4, 4, columns // 4, 4).swapaxes(2, 3)
