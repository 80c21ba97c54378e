"""Tables of `struct Limb` (templates/cuda/support.cu), which tell the GPU how to turn values into words and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import LIMB_BITS
from gatec_runtime.support.values import value_size


def record_type(fields: str) -> np.dtype[Any]:
    """For a structure of 64-bit numbers and addresses. `name:2` is an array."""
    parts = (field.partition(":") for field in fields.split())
    return np.dtype([(name, np.uint64, (int(count),) if count else ()) for name, _, count in parts])


LIMB = record_type(
    "values dataset_stride step_stride value_bytes packed packed_bit_stride packed_step_stride first_bit bits key"
)

Limbs = NDArray[Any]


def limb_count(width: int) -> int:
    return -(-8 * value_size(width) // LIMB_BITS)


def cut_into_limbs(wholes: Limbs) -> Limbs:
    """From rows that describe whole values, with their widths in `bits`.

    The limbs cover every byte of a port's value, so that unpacking leaves none unwritten. The last may have no bits.
    """
    widths = wholes["bits"].astype(np.int64)
    counts = np.where(widths <= LIMB_BITS, 1, 2 * -(-widths // 64))
    limbs = np.repeat(wholes, counts)
    first_bit = ((np.arange(len(limbs)) - np.repeat(np.cumsum(counts) - counts, counts)) * LIMB_BITS).astype(np.uint64)
    limbs["first_bit"] = first_bit
    limbs["values"] += first_bit // 8
    limbs["packed"] += first_bit * limbs["packed_bit_stride"]
    limbs["bits"] = np.minimum(np.maximum(limbs["bits"], first_bit) - first_bit, LIMB_BITS)
    limbs["value_bytes"] = np.minimum(limbs["value_bytes"], LIMB_BITS // 8)
    return limbs
