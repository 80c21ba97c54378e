"""The CRC-32 of an `.npy` file, as a zip archive records it."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.support import ffi, mapped

_LINE = 64
_NO_PRESET = 0xFFFFFFFF  # makes zlib start from a remainder of 0


def checksum(header: bytes, array: NDArray[Any], library: ffi.Library | None = None) -> int:
    """`library` is native/crc.c, which makes it faster."""
    crc = zlib.crc32(header)
    rest = np.empty(_LINE, np.uint8)
    for piece in mapped.contents(array):
        lines = len(piece) // _LINE
        if library and library.fold_crc(piece, lines, crc, rest):
            crc, piece = zlib.crc32(rest.data, _NO_PRESET), piece[lines * _LINE :]
        crc = zlib.crc32(piece.data, crc)
    return crc
