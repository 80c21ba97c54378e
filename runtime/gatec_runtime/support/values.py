"""Numbers of a given width: checking that they fit, and moving between their forms.

Up to 64 bits, a value is the smallest unsigned type that fits. A wider one is a last axis of 64-bit words, least
significant first. Arrays from outside may have any integer or boolean type, with negatives as two's complement.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError
from gatec_runtime.support import mapped
from gatec_runtime.support.names import counted

Values = NDArray[np.unsignedinteger[Any]]
"""A port's values: (datasets, cycles) in the smallest unsigned type that fits, or (datasets, cycles, words) of
uint64 past 64 bits. Going in, either of the first two axes may have length 1, and their strides are free."""

Words = NDArray[np.uint64]


def word_count(bits: int) -> int:
    return -(-bits // 64)


def value_type(width: int) -> np.dtype[Any]:
    return np.dtype(np.uint8 if width <= 8 else np.uint16 if width <= 16 else np.uint32 if width <= 32 else np.uint64)


def word_axis(width: int) -> tuple[int, ...]:
    """What a value of this width adds to an array's shape."""
    return (word_count(width),) if width > 64 else ()


def value_size(width: int) -> int:
    return value_type(width).itemsize * word_count(width)


def top_bits(width: int) -> int:
    """How many bits of a value lie in its last word."""
    return (width - 1) % 64 + 1


def to_int(value: Any) -> int:
    """One value, as a scalar or as words."""
    return int.from_bytes(np.asarray(value).astype("<u8").tobytes(), "little")


def to_array(value: object, width: int, what: str, axes: int) -> NDArray[Any]:
    """An array as it is, or Python's numbers as values. Those with more than `axes` axes are words already."""
    if isinstance(value, np.ndarray) and value.dtype != object and value.ndim:
        if value.dtype.kind not in "biu":
            raise InputError(f"{what} has type {value.dtype}; save it as integers, as with .astype(numpy.uint64)")
        return np.asarray(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        value = value.item()
    try:
        objects = np.array(value, dtype=object)
        numbers = [int(item) if isinstance(item, np.bool_) else operator.index(item) for item in objects.flat]
    except (TypeError, ValueError) as error:
        raise InputError(f"{what} must be integers, in rows of equal length") from error
    return _from_numbers(numbers, objects.shape, 64 if objects.ndim > axes else width, what)


def from_python(value: object, width: int, what: str) -> Values:
    """One number, or one for each data set, as values of shape (1 or datasets,), with words past 64 bits."""
    if width > 64 and isinstance(value, np.ndarray) and value.ndim == 1:
        value = value.tolist()
    array = to_array(value, width, what, axes=1)
    if array.shape == word_axis(width):
        array = array[None]
    if array.shape[1:] != word_axis(width) or not len(array):
        shape = f"(datasets, {word_count(width)})" if width > 64 else "(datasets,)"
        raise InputError(f"{what} has shape {array.shape}; give one number, or an array of shape {shape}")
    check_fit(array, width, what, ("data set",))
    return np.array(convert(array, width))


def _from_numbers(numbers: Sequence[int], shape: tuple[int, ...], width: int, what: str) -> Values:
    size, limit = value_size(width), 1 << width
    for number in numbers:
        if not -limit <= 2 * number < 2 * limit:
            raise InputError(f"{what}: {_too_wide(number, width)}")
    data = b"".join((number % limit).to_bytes(size, "little") for number in numbers)
    return np.frombuffer(data, value_type(width)).reshape(shape + word_axis(width))


def _too_wide(number: int, width: int) -> str:
    shown = f"{number} ({number:#x})" if abs(number) < 1 << 64 else f"{number:#x}"
    return f"the value {shown} is too wide for {counted(width, 'bit')}; correct it, or mask it to that width"


def check_fit(array: NDArray[Any], width: int, what: str, axes: Sequence[str]) -> None:
    """Refuse a value that has more bits than `width`. `axes` names the axes before the words."""
    bits = top_bits(width)
    if array.dtype.kind == "b" or 8 * array.itemsize <= bits:
        return
    lowest, highest = -(1 << bits - 1), (1 << bits) - 1
    tops = array[..., -1] if width > 64 else array
    for index in mapped.portions(array, len(axes)):
        mapped.visit(array[index])
        piece = tops[index]
        if int(piece.max()) > highest or (array.dtype.kind == "i" and int(piece.min()) < lowest):
            inside = np.argwhere((piece > highest) | (piece < lowest))[0]
            at = tuple(int(offset) + cut.start for offset, cut in zip(inside, index, strict=True))
            place = ", ".join(f"{axis} {number}" for axis, number in zip(axes, at, strict=True))
            raise InputError(
                f"{what}, {place}: {_too_wide(to_int(array[at]) if width > 64 else int(array[at]), width)}"
            )
    mapped.release(array)


def convert(array: NDArray[Any], width: int) -> Values:
    """An array that is known to fit, as values. It is not copied if it has that form already."""
    wanted = value_type(width)
    if array.dtype.kind == "i" and (top_bits(width) < 8 * wanted.itemsize or array.itemsize != wanted.itemsize):
        return truncate(array, width)
    if array.dtype.kind == "i" and array.dtype.isnative:
        array = array.view(wanted)
    if width > 64 and array.strides[-1] != array.itemsize:
        return array.astype(wanted, order="C")
    return array.astype(wanted, copy=False)


def truncate(array: NDArray[Any], width: int) -> Values:
    """A copy as values, without the bits past `width`."""
    values = array.astype(value_type(width), order="C")
    tops = values[..., -1] if width > 64 else values
    tops &= values.dtype.type((1 << top_bits(width)) - 1)
    return values


def pack_datasets(bits: NDArray[Any]) -> Words:
    """From a last axis of one 0 or 1 for each data set, to words of 64 data sets."""
    packed = np.zeros((*bits.shape[:-1], 8 * word_count(bits.shape[-1])), np.uint8)
    packed[..., : -(-bits.shape[-1] // 8)] = np.packbits(bits, axis=-1, bitorder="little")
    return packed.view(np.uint64)


def unpack_datasets(words: Words, datasets: int) -> NDArray[np.uint8]:
    return np.unpackbits(np.ascontiguousarray(words).view(np.uint8), axis=-1, count=datasets, bitorder="little")


def slice_datasets(words: Words, start: int, count: int) -> Words:
    """The words that hold `count` data sets from bit `start` on, moved down to bit 0."""
    first, shift = divmod(start, 64)
    low = words[..., first : first + word_count(count)]
    if not shift:
        return low
    high = words[..., first + 1 : first + 1 + word_count(count)]
    moved = low >> np.uint64(shift)
    moved[..., : high.shape[-1]] |= high << np.uint64(64 - shift)
    return moved


def to_bits(values: Values, width: int) -> Words:
    """From values of shape (datasets, ...) to words of data sets, of shape (..., width, words)."""
    words = np.ascontiguousarray(values if width > 64 else values[..., None])
    bits = np.unpackbits(words.view(np.uint8), axis=-1, count=width, bitorder="little")
    return pack_datasets(np.moveaxis(bits, 0, -1))


def from_bits(words: Words, datasets: int) -> Values:
    """The reverse of `to_bits`."""
    *others, width, length = words.shape
    dtype, count = value_type(width), word_count(width)
    side = 8 * dtype.itemsize
    padded = np.zeros((count * side, *others, length), np.uint64)
    padded[:width] = np.moveaxis(words, -2, 0)
    squares = padded.view(dtype).reshape(count, side, -1)
    _transpose_squares(squares)
    groups = length * 64 // side
    by_dataset = squares.reshape(count, side, math.prod(others), groups).transpose(3, 1, 2, 0)
    return by_dataset.reshape(64 * length, *others, *word_axis(width))[:datasets]


def _transpose_squares(squares: NDArray[Any]) -> None:
    """Swap the second axis with the bits of each element, by swapping ever smaller off-diagonal blocks."""
    count, side, length = squares.shape
    step = side // 2
    while step:
        mask = squares.dtype.type(((1 << side) - 1) // ((1 << step) + 1))
        low, high = squares.reshape(count * side // (2 * step), 2, step * length).swapaxes(0, 1)
        differing = ((low >> step) ^ high) & mask
        high ^= differing
        low ^= differing << step
        step //= 2
