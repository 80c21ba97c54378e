"""Room for what a reader has found, while it does not know yet how large its arrays will be."""

from __future__ import annotations

import os
import tempfile
import weakref
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.support.bands import write_at
from gatec_runtime.support.files import writing

Kept = Callable[[], NDArray[Any]]
"""Gives an array back."""

_IN_MEMORY = 16 << 20


class Spool:
    """Keeps the first arrays in memory, and the rest in a nameless temporary file."""

    def __init__(self) -> None:
        self._held = self._written = 0

    def keep(self, array: NDArray[Any]) -> Kept:
        if self._held + array.nbytes <= _IN_MEMORY or not array.size:
            self._held += array.nbytes
            own = array.copy()
            return lambda: own
        shape, dtype, size, offset = array.shape, array.dtype, array.nbytes, self._written
        with writing(f"a temporary file in {tempfile.gettempdir()} (TMPDIR chooses the folder)"):
            write_at(self._file, np.ascontiguousarray(array).data.cast("B"), offset)
        self._written += size
        return lambda: np.frombuffer(os.pread(self._file, size, offset), dtype).reshape(shape)

    @cached_property
    def _file(self) -> int:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor)
        return descriptor
