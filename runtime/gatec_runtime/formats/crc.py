"""The CRC-32 of an `.npy` file, as a zip archive records it."""

from __future__ import annotations

import ctypes
import zlib
from typing import Any

from numpy.typing import NDArray

from gatec_runtime import mapped

_LINE = 64
_NO_PRESET = 0xFFFFFFFF  # makes zlib start from a remainder of 0


def checksum(header: bytes, array: NDArray[Any], library: ctypes.CDLL | None = None) -> int:
    """`library` is native/crc.c, which makes it faster."""
    crc = zlib.crc32(header)
    rest = ctypes.create_string_buffer(_LINE)
    for piece in mapped.contents(array):
        lines = len(piece) // _LINE
        data = ctypes.c_void_p(piece.ctypes.data)
        if library and library.gatec_fold_crc(data, ctypes.c_size_t(lines), ctypes.c_uint32(crc), rest):
            crc, piece = zlib.crc32(rest.raw, _NO_PRESET), piece[lines * _LINE :]
        crc = zlib.crc32(piece.data, crc)
    return crc
