"""Arrays that live in files, so that a run's memory does not grow with its cycles.

The pages of a mapped file count as the process's memory until they are handed back, which `visit` does now and then.
"""

from __future__ import annotations

import ctypes
import math
import mmap
import os
import tempfile
import weakref
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from gatec_runtime.support.files import reserve

SMALL = 1 << 16
"""Arrays below this many bytes are simply held in memory."""

_PORTION = 1 << 21
_KEPT = 1 << 21
_KEPT_A_ROW = 1 << 16  # handing pages back costs a page fault a row, since each row goes on where it was
_FEW_ROWS = 256
_SHORT_ROW = 1 << 17
_MOST_DESCRIPTORS = 200

# Python's own mmap keeps a file descriptor for each mapping, and a chip can have more ports than a process has those.
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mmap.restype = ctypes.c_void_p
_libc.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]
_libc.madvise.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


class _Mapping:
    def __init__(self, file: int, offset: int, size: int, writable: bool, rows: int) -> None:
        lead = offset % mmap.PAGESIZE
        protection = mmap.PROT_READ | (mmap.PROT_WRITE if writable else 0)
        self.length = lead + size
        self.address = _libc.mmap(None, self.length, protection, mmap.MAP_SHARED, file, offset - lead)
        if self.address == ctypes.c_void_p(-1).value:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
        weakref.finalize(self, _libc.munmap, self.address, self.length).atexit = False
        self.kept = _KEPT if rows <= _FEW_ROWS else rows * _KEPT_A_ROW
        self.size = size
        self.place = self._keep_file(file, offset) if 1 < rows <= _FEW_ROWS and size > _KEPT // 4 else None
        self.visited = 0
        data = (self.address + lead, not writable)
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (size,), "data": data}

    def _keep_file(self, file: int, offset: int) -> tuple[int, int] | None:
        own = os.dup(file)
        if own > _MOST_DESCRIPTORS:
            os.close(own)
            return None
        weakref.finalize(self, os.close, own).atexit = False
        return own, offset

    def visit(self, size: int) -> None:
        if self.visited > self.kept and self.size > self.kept:
            self.release()
        self.visited += size

    def release(self) -> None:
        _libc.madvise(self.address, self.length, mmap.MADV_DONTNEED)
        self.visited = 0


def map_array(file: int, offset: int, shape: tuple[int, ...], dtype: DTypeLike, writable: bool = False) -> NDArray[Any]:
    """The array that lies at `offset` in an open file. It outlives the file descriptor."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    rows = shape[0] if len(shape) > 1 else 1
    return np.asarray(_Mapping(file, offset, size, writable, rows)).view(dtype).reshape(shape)


def is_kept_whole(shape: tuple[int, ...], size: int) -> bool:
    """Whether an array has so many and so short rows that a burst of cycles maps most of it anyway."""
    return len(shape) > 1 and shape[0] > _FEW_ROWS and size <= shape[0] * _SHORT_ROW


def map_whole(file: int, size: int) -> NDArray[np.uint8]:
    """A new file's bytes, to be filled in any order. In huge pages, that costs the kernel least."""
    mapping = _Mapping(file, 0, size, writable=True, rows=1)
    mapping.kept = size
    _libc.madvise(mapping.address, mapping.length, mmap.MADV_HUGEPAGE)
    return np.asarray(mapping)


def scratch(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """An array of zeros, in a nameless temporary file unless it is small."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if size < SMALL:
        return np.zeros(shape, dtype)
    with tempfile.TemporaryFile() as file:
        reserve(file.fileno(), size, f"a temporary file in {tempfile.gettempdir()} (TMPDIR chooses the folder)")
        return map_array(file.fileno(), 0, shape, dtype, writable=True)


def visit(view: NDArray[Any]) -> NDArray[Any]:
    """Note that this view is about to be used. Pages that earlier views used may be handed back."""
    if mapping := _mapping_of(view):
        mapping.visit(view.nbytes)
    return view


def release(array: NDArray[Any]) -> None:
    """Hand back the pages of an array that was read through, if it will be read from its file from now on."""
    if (mapping := _mapping_of(array)) and mapping.place:
        mapping.release()


def place_in_file(array: NDArray[Any]) -> tuple[int, int] | None:
    """A file descriptor and an offset, for a whole mapped array that has few and long rows."""
    mapping = _mapping_of(array)
    return mapping.place if mapping and array.flags.c_contiguous and array.nbytes == mapping.size else None


def _mapping_of(array: NDArray[Any]) -> _Mapping | None:
    owner: object = array
    while isinstance(owner, np.ndarray):
        owner = owner.base
    return owner if isinstance(owner, _Mapping) else None


def portions(array: NDArray[Any], axes: int | None = None) -> Iterator[tuple[slice, ...]]:
    """Indices that cover an array in small portions, in its stored order. Only the first `axes` are cut."""
    axes = array.ndim if axes is None else axes
    order = sorted(range(axes), key=lambda axis: -abs(array.strides[axis]))

    def cut(index: tuple[slice, ...], size: int, left: list[int]) -> Iterator[tuple[slice, ...]]:
        if size <= _PORTION or not left:
            yield index
            return
        axis, length = left[0], array.shape[left[0]]
        step = max(1, _PORTION * length // size)
        for start in range(0, length, step):
            narrower = (*index[:axis], slice(start, min(start + step, length)), *index[axis + 1 :])
            yield from cut(narrower, size // length * step, left[1:])

    return cut(tuple(slice(0, length) for length in array.shape[:axes]), array.nbytes, order)


def contents(array: NDArray[Any]) -> Iterator[NDArray[np.uint8]]:
    """An array's bytes, portion by portion."""
    for index in portions(array):
        yield np.ascontiguousarray(visit(array[index] if index else array)).reshape(-1).view(np.uint8)
    release(array)
