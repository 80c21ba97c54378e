"""Tables of `struct Piece` (templates/cuda/support.cu), which tell the GPU how to turn values into words and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.cuda.program import PIECE_BITS
from gatec_runtime.values import value_size

_FIELDS = (
    *("values", "dataset_stride", "step_stride", "value_bytes"),
    *("packed", "packed_bit_stride", "packed_step_stride"),
    *("first_bit", "bits", "key"),
)
PIECE = np.dtype([(name, np.uint64) for name in _FIELDS])

Pieces = NDArray[Any]


def piece_count(width: int) -> int:
    return -(-8 * value_size(width) // PIECE_BITS)


def cut_into_pieces(wholes: Pieces) -> Pieces:
    """From rows that describe whole values, with their widths in `bits`.

    The pieces cover every byte of a port's value, so that unpacking leaves none unwritten. The last may have no bits.
    """
    widths = wholes["bits"].astype(np.int64)
    counts = np.where(widths <= PIECE_BITS, 1, 2 * -(-widths // 64))
    pieces = np.repeat(wholes, counts)
    first_bit = ((np.arange(len(pieces)) - np.repeat(np.cumsum(counts) - counts, counts)) * PIECE_BITS).astype(
        np.uint64
    )
    pieces["first_bit"] = first_bit
    pieces["values"] += first_bit // 8
    pieces["packed"] += first_bit * pieces["packed_bit_stride"]
    pieces["bits"] = np.minimum(np.maximum(pieces["bits"], first_bit) - first_bit, PIECE_BITS)
    pieces["value_bytes"] = np.minimum(pieces["value_bytes"], PIECE_BITS // 8)
    return pieces
