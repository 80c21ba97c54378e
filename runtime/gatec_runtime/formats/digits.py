"""Words and numbers in large texts, found and converted a whole array at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.support.values import Values, value_type, word_count

Bytes = NDArray[np.uint8]
Offsets = NDArray[np.int64]

WORD_BITS = 64
NOT_A_DIGIT = 255


def digit_table(values: dict[str, int]) -> bytes:
    """A table for `bytes.translate` that gives each of some characters, in either case, its value."""
    table = bytearray([NOT_A_DIGIT] * 256)
    for characters, value in values.items():
        for code in (characters.lower() + characters.upper()).encode():
            table[code] = value
    return bytes(table)


def split(text: Bytes) -> tuple[Offsets, Offsets]:
    """Where each run of characters between white space starts and ends."""
    inside = np.concatenate([[False], text > ord(" "), [False]])
    edges = np.flatnonzero(inside[1:] != inside[:-1])
    return edges[0::2], edges[1::2]


def numbers(digits: Bytes, starts: Offsets, ends: Offsets, digit_bits: int, width: int) -> NDArray[np.uint64]:
    """The numbers `digits[start:end]`, as words with the least significant first. Digits past `width` are left out."""
    words = np.zeros((word_count(width), len(starts)), np.uint64)
    lengths = ends - starts
    for place in range(min(int(lengths.max(initial=0)), -(-width // digit_bits))):
        word, shift = divmod(place * digit_bits, WORD_BITS)
        digit = digits.take(ends - (place + 1), mode="clip") * (place < lengths)
        words[word] |= digit.astype(np.uint64) << np.uint64(shift)
    return np.ascontiguousarray(words.T)


def words_of(values: list[int], width: int) -> NDArray[np.uint64]:
    """Numbers that fit in `width` bits, as rows of words."""
    size = word_count(width) * 8
    data = bytearray().join(value.to_bytes(size, "little") for value in values)
    return np.frombuffer(data, "<u8").reshape(len(values), word_count(width))


def as_values(words: NDArray[np.uint64], width: int) -> Values:
    """Rows of words in a port's own type. Only a port wider than a word keeps the axis of words."""
    return words if width > WORD_BITS else words[..., 0].astype(value_type(width))


def every_bit(width: int) -> NDArray[np.uint64]:
    return words_of([(1 << width) - 1], width)
