"""Move a window of cycles along an array of shape (datasets, cycles, ...) that may lie in a file.

A window touches every row, and the kernel maps up to 2 MB around each place that is touched. With many data sets the
mapping is used all the same, since a copy would cost as much as the simulation. With few, a band of cycles is read or
written explicitly, and memory stays small.
"""

from __future__ import annotations

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import RunError
from gatec_runtime.support import mapped

_ROW_BYTES = 1 << 13


class BandReader:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self._place = mapped.place_in_file(array)
        self._bands: dict[range, tuple[range, NDArray[Any]]] = {}

    def view(self, rows: range, cycles: range) -> NDArray[Any]:
        if self._place is None:
            return mapped.visit(self._array[rows.start : rows.stop, cycles.start : cycles.stop])
        held, band = self._bands.get(rows, (range(0), self._array))
        if cycles[0] not in held or cycles[-1] not in held:
            held, band = self._bands[rows] = _new_band(self._array, rows, cycles)
            file, start = self._place
            for row, offset in zip(band, _offsets(self._array, start, rows, held), strict=True):
                if os.preadv(file, [row.data], offset) < row.nbytes:
                    raise RunError("a file of vectors was cut short while the run was reading it")
        return band[:, cycles.start - held.start : cycles.stop - held.start]


class BandWriter:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = self._band = array
        self._place = mapped.place_in_file(array)
        self._rows = self._held = self._filled = range(0)

    def view(self, rows: range, cycles: range) -> NDArray[Any]:
        """Room for these values, all of which must be set. They are in the array after `flush`."""
        if self._place is None:
            return mapped.visit(self._array[rows.start : rows.stop, cycles.start : cycles.stop])
        if rows != self._rows or cycles.start != self._filled.stop or cycles[-1] not in self._held:
            self.flush()
            self._rows = rows
            self._held, self._band = _new_band(self._array, rows, cycles)
        self._filled = range(self._held.start, cycles.stop)
        return self._band[:, cycles.start - self._held.start : cycles.stop - self._held.start]

    def flush(self) -> None:
        if self._place and self._rows:
            file, start = self._place
            for row, offset in zip(self._band, _offsets(self._array, start, self._rows, self._held), strict=True):
                write_at(file, row[: len(self._filled)].data.cast("B"), offset)
            self._rows = range(0)


def write_at(file: int, data: memoryview, offset: int) -> None:
    """A short write means trouble, and the next one says which."""
    while data:
        count = os.pwrite(file, data, offset)
        data, offset = data[count:], offset + count


def _new_band(array: NDArray[Any], rows: range, cycles: range) -> tuple[range, NDArray[Any]]:
    held = range(cycles.start, min(max(cycles.stop, cycles.start + _ROW_BYTES // array.strides[1]), array.shape[1]))
    return held, np.empty((len(rows), len(held), *array.shape[2:]), array.dtype)


def _offsets(array: NDArray[Any], start: int, rows: range, cycles: range) -> list[int]:
    return [start + row * array.strides[0] + cycles.start * array.strides[1] for row in rows]
