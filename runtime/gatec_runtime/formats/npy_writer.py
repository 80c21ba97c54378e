"""Write `.npy` files, `.npz` files and folders of `.npy` files in place: the run fills arrays that lie in the file.

An `.npz` file is a zip archive, here uncompressed and always with the 64-bit fields:

    archive = (local header, .npy file)... directory entry... end records
"""

from __future__ import annotations

import math
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.formats.crc import checksum
from gatec_runtime.support import ffi, mapped
from gatec_runtime.support.bands import write_at
from gatec_runtime.support.files import Draft, FileName, FolderDraft, reserve, writing

_ALIGNMENT = 64
_ZIP64 = 45  # the version of the zip format that brought it
_UTF8_NAMES = 0x800
_FIRST_DATE = 0x21  # 1 January 1980: the same outputs give the same bytes
_SEE_ZIP64 = 0xFFFFFFFF


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def header(self, offset: int = 0) -> bytes:
        """The start of an `.npy` file, padded so that the array is aligned when the file lies at `offset`."""
        text = repr({"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}).encode()
        text += b" " * (-(offset + 11 + len(text)) % _ALIGNMENT) + b"\n"
        return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text


class ArrayWriter(Protocol):
    @property
    def arrays(self) -> Mapping[str, NDArray[Any]]:
        """The arrays to fill, which start as zeros."""

    def finish(self) -> None:
        """Complete the draft."""


class NpyWriter:
    def __init__(self, draft: Draft, name: str, layout: Layout) -> None:
        self._draft, self._header = draft, layout.header()
        self.arrays = _place(draft.file.fileno(), {name: (len(self._header), layout)}, draft.path)

    def finish(self) -> None:
        with writing(self._draft.path):
            _store(self._draft.file.fileno(), 0, self._header, *self.arrays.values())


class FolderWriter:
    def __init__(self, draft: FolderDraft, layouts: Mapping[str, Layout]) -> None:
        self._draft, self._layouts = draft, layouts
        self.arrays: dict[str, NDArray[Any]] = {}
        for name, layout in layouts.items():
            with writing(draft.path), open(self._path(name), "w+b") as file:
                self.arrays |= _place(file.fileno(), {name: (len(layout.header()), layout)}, draft.path)

    def finish(self) -> None:
        for name, layout in self._layouts.items():
            with writing(self._draft.path), open(self._path(name), "r+b") as file:
                _store(file.fileno(), 0, layout.header(), self.arrays[name])

    def _path(self, name: str) -> Path:
        return self._draft.folder / file_name(name)


def file_name(array_name: str) -> str:
    """An array's file in a folder. A port's name may hold a slash, which must not lead out of the folder."""
    return array_name.replace("%", "%25").replace("/", "%2F") + ".npy"


class NpzWriter:
    def __init__(self, draft: Draft, layouts: Mapping[str, Layout], crc_library: ffi.Library) -> None:
        self._draft, self._crc_library = draft, crc_library
        self._members: dict[str, tuple[int, bytes]] = {}
        places = {}
        self._end = 0
        for name, layout in layouts.items():
            npy_start = self._end + len(_zip_entry(name, 0, 0))
            header = layout.header(npy_start)
            self._members[name] = (self._end, header)
            places[name] = (npy_start + len(header), layout)
            self._end = npy_start + len(header) + layout.size
        self.arrays = _place(draft.file.fileno(), places, draft.path)

    def finish(self) -> None:
        directory = bytearray()
        with writing(self._draft.path):
            for name, (offset, header) in self._members.items():
                array = self.arrays[name]
                crc, size = checksum(header, array, self._crc_library), len(header) + array.nbytes
                _store(self._draft.file.fileno(), offset, _zip_entry(name, crc, size) + header, array)
                directory += _zip_entry(name, crc, size, offset)
            self._draft.file.seek(self._end)
            self._draft.write(bytes(directory) + _zip_end(len(self._members), len(directory), self._end))


def _place(file: int, places: Mapping[str, tuple[int, Layout]], path: FileName) -> dict[str, NDArray[Any]]:
    """Make room for arrays at these offsets. A small one is held in memory until `_store`."""
    size = max((offset + layout.size for offset, layout in places.values()), default=1)
    reserve(file, size, path)
    large = [layout for _, layout in places.values() if layout.size >= mapped.SMALL]
    is_one_piece = large and all(mapped.is_kept_whole(layout.shape, layout.size) for layout in large)
    whole = mapped.map_whole(file, size) if is_one_piece else None

    def array(offset: int, layout: Layout) -> NDArray[Any]:
        if layout.size < mapped.SMALL:
            return np.zeros(layout.shape, layout.dtype)
        if whole is None:
            return mapped.map_array(file, offset, layout.shape, layout.dtype, writable=True)
        return whole[offset : offset + layout.size].view(layout.dtype).reshape(layout.shape)

    return {name: array(*place) for name, place in places.items()}


def _store(file: int, offset: int, header: bytes, array: NDArray[Any]) -> None:
    write_at(file, memoryview(header + (array.tobytes() if array.nbytes < mapped.SMALL else b"")), offset)


def _zip_entry(name: str, crc: int, size: int, offset: int | None = None) -> bytes:
    """A member's local header or, given the offset of that, its entry in the directory."""
    encoded = f"{name}.npy".encode(errors="replace")
    large = [size, size] if offset is None else [size, size, offset]
    extra = struct.pack(f"<HH{len(large)}Q", 1, 8 * len(large), *large)
    shared = struct.pack("<5H3I", _ZIP64, _UTF8_NAMES, 0, 0, _FIRST_DATE, crc, _SEE_ZIP64, _SEE_ZIP64)
    shared += struct.pack("<HH", len(encoded), len(extra))
    if offset is None:
        return b"PK\x03\x04" + shared + encoded + extra
    return b"PK\x01\x02" + struct.pack("<H", _ZIP64) + shared + struct.pack("<10xI", _SEE_ZIP64) + encoded + extra


def _zip_end(count: int, size: int, offset: int) -> bytes:
    """What follows a directory of `count` entries. NumPy knows an empty archive only by the plain record."""
    short = min(count, 0xFFFF)
    plain = struct.pack("<4s4xHHII2x", b"PK\x05\x06", short, short, size, min(offset, _SEE_ZIP64))
    record = struct.pack("<4sQHH8x4Q", b"PK\x06\x06", 44, _ZIP64, _ZIP64, count, count, size, offset)
    locator = struct.pack("<4s4xQI", b"PK\x06\x07", offset + size, 1)
    return record + locator + plain if count else plain
