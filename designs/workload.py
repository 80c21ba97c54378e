"""A job for one of the matrix chips: what goes in, and what must come out."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Workload:
    stimulus: dict[str, NDArray]
    expected: dict[str, NDArray]
    images: dict[str, NDArray] = field(default_factory=dict)
    """By the pattern of the memories that they load."""


def random_bytes(random: np.random.Generator, *shape: int) -> NDArray[np.int32]:
    return random.integers(-128, 128, shape, np.int32)


def packed(fields: NDArray, bits: int) -> NDArray[np.uint64]:
    """A port's values from fields of shape (datasets, cycles, ...), lowest first. `bits` is 8, 16, 24 or 32."""
    frame = fields.shape[:2]
    as_bytes = np.ascontiguousarray(fields, "<i4").reshape(*frame, -1, 1).view(np.uint8)
    as_bytes = as_bytes[..., : bits // 8].reshape(*frame, -1)
    words = np.pad(as_bytes, [(0, 0), (0, 0), (0, -as_bytes.shape[2] % 8)]).view(np.uint64)
    return words[..., 0] if words.shape[2] == 1 else words


def skewed(values: NDArray, first_cycle: int, cycles: int) -> NDArray:
    """Values of shape (datasets, steps, lines, ...) laid out in time, with each line a cycle behind the one before."""
    datasets, steps, lines = values.shape[:3]
    timed = np.zeros((datasets, cycles, *values.shape[2:]), values.dtype)
    for line in range(lines):
        timed[:, first_cycle + line : first_cycle + line + steps, line] = values[:, :, line]
    return timed
