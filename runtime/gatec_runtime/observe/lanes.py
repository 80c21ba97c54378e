"""Steps and data sets side by side in the lanes of a cone's values, as native/observe_lanes.c lays them out."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices
from gatec_runtime.support import ffi
from gatec_runtime.support.values import Words, pack_datasets, word_count

_Lanes = ffi.structure("observe_lanes.c:lanes", "values words steps datasets stride")


def stride_for(datasets: int) -> int:
    """The lanes that one step takes."""
    return 1 << (datasets - 1).bit_length() if datasets < 64 else 64 * word_count(datasets)


class Lanes:
    def __init__(self, library: ffi.Library, nodes: int) -> None:
        self.library = library
        self.values: Words = np.zeros((nodes, 0), np.uint64)
        """A row of words for each node."""
        self.record = _Lanes()
        self._room = self.values.ravel()

    def resize(self, steps: int, datasets: int) -> None:
        nodes, stride = len(self.values), stride_for(datasets)
        words = word_count(steps * stride)
        if len(self._room) < nodes * words:
            self._room = np.empty(nodes * words, np.uint64)
        self.values = self._room[: nodes * words].reshape(nodes, words)
        self.values[0], self.values[1] = 0, ~np.uint64(0)
        self.record = _Lanes(self.values.ctypes.data, words, steps, datasets, stride)

    def load(self, nodes: Indices, rows: Words, places: NDArray[Any], step: int) -> None:
        """From a row for each step, in the form of a `History`."""
        rows = np.ascontiguousarray(rows, np.uint64).reshape(len(rows), -1)
        self.library.load(self.record, rows, rows.shape[1], places.astype(np.int64), step, nodes, len(nodes))

    def marking(self, marks: NDArray[np.bool_]) -> Words:
        """From shape (steps, datasets) to a row."""
        return pack_datasets(np.pad(marks, ((0, 0), (0, self.record.stride - marks.shape[1]))).ravel())
