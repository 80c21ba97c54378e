"""Random values that are a pure function of the seed and of where they go, so that no way of running changes them.

`engine.Random` states the formula for inputs, which the devices repeat.
"""

from __future__ import annotations

import hashlib

import numpy as np
from numpy.typing import ArrayLike

from gatec_runtime.support.values import Words, slice_datasets, word_count

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


def key_for(seed: int, name: str) -> int:
    """The first 8 bytes, little-endian, of the SHA-256 of `SEED:NAME`. This never changes."""
    return int.from_bytes(hashlib.sha256(f"{seed}:{name}".encode(errors="surrogatepass")).digest()[:8], "little")


def random_words(key: int, *axes: ArrayLike) -> Words:
    """A word for every combination of the numbers in `axes`."""
    words = np.array(key, np.uint64)
    for numbers in axes:
        words = _mix(words[..., None] + _GOLDEN * (np.asarray(numbers).astype(np.uint64) + np.uint64(1)))
    return words


def random_bits(key: int, times: ArrayLike, bits: ArrayLike, datasets: range) -> Words:
    """A bit for each data set, of shape (times, bits, words)."""
    words = np.arange(datasets.start // 64, word_count(datasets.stop), dtype=np.uint64)
    places = (np.asarray(bits).astype(np.uint64)[:, None] << np.uint64(32)) + words
    drawn = random_words(key, times, places.ravel()).reshape(-1, *places.shape)
    return slice_datasets(drawn, datasets.start % 64, len(datasets))


def _mix(words: Words) -> Words:
    words ^= words >> np.uint64(30)
    words *= np.uint64(0xBF58476D1CE4E5B9)
    words ^= words >> np.uint64(27)
    words *= np.uint64(0x94D049BB133111EB)
    words ^= words >> np.uint64(31)
    return words
