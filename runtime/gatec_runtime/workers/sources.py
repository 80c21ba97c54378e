"""Where a port's values come from. Each source gives any window of data sets and cycles, and holds none of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.engine import Expected, Random
from gatec_runtime.support.bands import BandReader
from gatec_runtime.support.randomness import random_bits
from gatec_runtime.support.values import Values, convert, from_bits, top_bits, truncate, word_axis


@dataclass(frozen=True, eq=False)
class Vector:
    """An array of shape (datasets, cycles) or (datasets, cycles, words) whose values are known to fit."""

    array: NDArray[Any]
    width: int
    first_dataset: int = 0

    def window(self, datasets: range, cycles: range) -> Values:
        return convert(self.view(datasets, cycles), self.width)

    def view(self, datasets: range, cycles: range) -> NDArray[Any]:
        rows = range(datasets.start - self.first_dataset, datasets.stop - self.first_dataset)
        shape = self.array.shape
        return self._reader.view(rows if shape[0] > 1 else range(1), cycles if shape[1] > 1 else range(1))

    @cached_property
    def _reader(self) -> BandReader:
        return BandReader(self.array)


class Mask(Vector):
    """The bits to compare. Bits past the port's width mean nothing, and True stands for every bit."""

    def window(self, datasets: range, cycles: range) -> Values:
        view = self.view(datasets, cycles)
        if view.dtype.kind == "b":
            return truncate(-view.astype(np.int8), self.width)
        return convert(view, self.width) if top_bits(self.width) == 8 * view.itemsize else truncate(view, self.width)

    def narrowed(self, other: Mask | None, is_inverted: bool) -> Mask:
        """The bits of this one, or all but those, that the other has too."""
        if not (other or is_inverted):
            return self
        own, *others = (each.window(*map(range, each.array.shape[:2])) for each in filter(None, (self, other)))
        own = ~own if is_inverted else own
        return Mask(own & others[0] if others else own, self.width)


@dataclass(frozen=True)
class Pulse:
    """A reset: at `level` for the first cycles, then at the other."""

    level: int
    cycles: int
    width: int

    def window(self, datasets: range, cycles: range) -> Values:
        values = np.zeros((1, len(cycles), *word_axis(self.width)), np.uint8)
        lowest = values[0, :, 0] if self.width > 64 else values[0]
        lowest[:] = (np.arange(cycles.start, cycles.stop) < self.cycles) == self.level
        return convert(values, self.width)


@dataclass(frozen=True)
class Noise:
    key: int
    width: int

    def window(self, datasets: range, cycles: range) -> Random:
        return Random(self.key)


class Source(Protocol):
    @property
    def width(self) -> int: ...

    def window(self, datasets: range, cycles: range) -> Values | Random: ...


class Compared(Protocol):
    def window(self, datasets: range, cycles: range) -> Expected: ...


def host_values(source: Source, datasets: range, cycles: range) -> Values:
    """A window at its full shape, with random values made here as the devices make them."""
    window = source.window(datasets, cycles)
    if isinstance(window, Random):
        bits = random_bits(window.key, np.arange(cycles.start, cycles.stop), np.arange(source.width), datasets)
        return from_bits(bits, len(datasets))
    return np.broadcast_to(window, (len(datasets), len(cycles), *word_axis(source.width)))


@dataclass(frozen=True, eq=False)
class Repeated:
    """Some data sets of a source, as many others: each has one of those as its row."""

    source: Source
    datasets: range
    rows: NDArray[np.int64]
    width: int

    def window(self, datasets: range, cycles: range) -> Values:
        values = host_values(self.source, self.datasets, cycles)
        return values[self.rows[datasets.start : datasets.stop]] if len(values) > 1 else values


@dataclass(frozen=True, eq=False)
class Reference:
    """What an output is compared with."""

    values: Vector
    mask: Mask | None

    def window(self, datasets: range, cycles: range) -> Expected:
        return Expected(self.values.window(datasets, cycles), self.mask.window(datasets, cycles) if self.mask else None)

    def compares_any(self, datasets: range, cycles: int) -> bool:
        if self.mask is None:
            return True
        rows, columns = self.mask.array.shape[:2]
        every_window = windows(datasets[:rows], min(cycles, columns), 64)
        return any(self.mask.window(*window).any() for window in every_window)

    def compared_bits(self, datasets: range, lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """How many bits of each data set are compared, when it runs for its number of cycles in `lengths`."""
        if self.mask is None:
            return lengths * self.values.width
        if self.mask.array.shape[1] == 1:
            return lengths * _bits_set(self.mask.window(datasets, range(1)))[:, 0]
        counts = np.zeros(len(datasets), np.int64)
        is_shared = self.mask.array.shape[0] == 1
        for some, cycles in windows(datasets[:1] if is_shared else datasets, int(lengths.max()), 64):
            rows = slice(None) if is_shared else slice(some.start - datasets.start, some.stop - datasets.start)
            bits = _bits_set(self.mask.window(some, cycles))
            inside = np.clip(lengths[rows] - cycles.start, 0, len(cycles))
            if (inside == len(cycles)).all():
                counts[rows] += bits.sum(axis=1, dtype=np.int64)
            else:
                so_far = np.pad(bits.cumsum(axis=1, dtype=np.int64), ((0, 0), (1, 0)))
                counts[rows] += so_far[0 if is_shared else np.arange(len(some)), inside]
        return counts


def windows(datasets: range, cycles: int, width: int) -> Iterator[tuple[range, range]]:
    """Cover data sets and cycles with windows that stay small even at a byte for each bit."""
    values = max(64, (1 << 23) // max(width, 64))
    cycles_at_once = min(cycles, values // 64)
    datasets_at_once = values // cycles_at_once // 64 * 64
    for first in range(0, len(datasets), datasets_at_once):
        for cycle in range(0, cycles, cycles_at_once):
            yield datasets[first : first + datasets_at_once], range(cycle, min(cycle + cycles_at_once, cycles))


def _bits_set(values: Values) -> NDArray[Any]:
    counts = np.bitwise_count(values)
    return counts.sum(axis=2, dtype=np.int64) if values.ndim == 3 else counts
