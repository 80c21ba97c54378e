"""The static schedule of a matrix product, with one element of each matrix at each site of the mesh.

With N sites a side, the operands stream in for N steps, 5 N steps multiply, and the product leaves in the last N.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

FROM_NORTH, FROM_EAST, FROM_SOUTH, FROM_WEST, FROM_A, FROM_B, FROM_SUM = range(1, 8)
TO_NORTH, TO_EAST, TO_SOUTH, TO_WEST, TO_X, TO_Y = range(0, 18, 3)
"""Where each destination's source stands in a word."""
LOAD, MULTIPLY = 1 << 18, 1 << 19


def matrix_product(size: int) -> NDArray[np.uint32]:
    """The words, of shape (row, column, step)."""
    words = np.zeros((size, size, 7 * size), np.uint32)
    words[..., : size - 1] = FROM_WEST << TO_EAST | FROM_NORTH << TO_SOUTH
    words[..., size - 1] = FROM_WEST << TO_X | FROM_NORTH << TO_Y | LOAD

    # Term k spreads from the site (k, k): column k of A goes along the rows, and row k of B along the columns. Both
    # reach a site after as many steps as it is far from there. Starting 3 steps apart, no two terms ever meet.
    row, column = np.indices((size, size))
    for k in range(size):
        a = np.select([column > k, column < k], [FROM_WEST, FROM_EAST], FROM_A)
        b = np.select([row > k, row < k], [FROM_NORTH, FROM_SOUTH], FROM_B)
        along_row = (a * (column >= k)) << TO_EAST | (a * (column <= k)) << TO_WEST
        along_column = (b * (row >= k)) << TO_SOUTH | (b * (row <= k)) << TO_NORTH
        step = size + 3 * k + abs(row - k) + abs(column - k)
        words[row, column, step] = along_row | along_column | a << TO_X | b << TO_Y | MULTIPLY

    words[..., 6 * size - 1] = FROM_SUM << TO_EAST
    words[..., 6 * size :] = FROM_WEST << TO_EAST
    return words
