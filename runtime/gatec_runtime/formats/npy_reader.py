"""Read `.npy` files, `.npz` files and folders of `.npy` files, without unpickling and without holding them in memory.

A large array is mapped where it lies. One that is compressed is first inflated into a temporary file.
"""

from __future__ import annotations

import contextlib
import math
import os
import struct
import tokenize
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError
from gatec_runtime.formats.crc import checksum
from gatec_runtime.support import mapped
from gatec_runtime.support.files import FileName, reading

_FAULTS = (
    *(ValueError, TypeError, SyntaxError, EOFError, OverflowError, RuntimeError, IndexError),
    *(zipfile.BadZipFile, zlib.error, struct.error, tokenize.TokenError),
)
_MOST_INFLATION = 1100  # deflate cannot shrink anything further


@dataclass(frozen=True)
class _Header:
    stored_shape: tuple[int, ...]
    transposed: bool
    dtype: np.dtype[Any]
    length: int

    def orient(self, stored: NDArray[Any]) -> NDArray[Any]:
        return stored.T if self.transposed else stored


def read_npy(path: FileName) -> NDArray[Any]:
    with _understanding(path, ".npy"), open(path, "rb") as file:
        size = os.fstat(file.fileno()).st_size
        header = _read_header(file, size, str(path))
        if size - header.length < mapped.SMALL:
            return header.orient(_copy_out(file, header))
        return header.orient(mapped.map_array(file.fileno(), header.length, header.stored_shape, header.dtype))


def read_folder(path: FileName) -> dict[str, NDArray[Any]]:
    with reading(path):
        files = sorted(entry for entry in Path(path).iterdir() if entry.suffix == ".npy")
    if not files:
        raise InputError(f"the folder {path} holds no PORT.npy files")
    return {unquote(file.stem): read_npy(file) for file in files}


def read_npz(path: FileName) -> dict[str, NDArray[Any]]:
    arrays = {}
    with _understanding(path, ".npz"), open(path, "rb") as file, zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            name = member.filename.removesuffix(".npy")
            if name in arrays:
                raise InputError(f"{path} holds two arrays called '{name}'; keep one")
            arrays[name] = _read_member(archive, member, file.fileno(), f"{path}: array '{name}'")
    return arrays


def _read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo, file: int, what: str) -> NDArray[Any]:
    file_size = os.fstat(file).st_size
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is compressed by a method that NumPy does not use")
    if member.file_size > _MOST_INFLATION * file_size:
        raise ValueError("an array is larger than the file could hold")
    with archive.open(member) as stream:
        header = _read_header(stream, member.file_size, what)
        if member.compress_type == zipfile.ZIP_DEFLATED or member.file_size - header.length < mapped.SMALL:
            return header.orient(_copy_out(stream, header))
    name_length, extra_length = struct.unpack("<HH", os.pread(file, 4, member.header_offset + 26))
    start = member.header_offset + 30 + name_length + extra_length
    if start + member.file_size > file_size:
        raise EOFError("it is cut short")
    stored = mapped.map_array(file, start + header.length, header.stored_shape, header.dtype)
    if checksum(os.pread(file, header.length, start), stored) != member.CRC:
        raise ValueError(f"the checksum of {member.filename} is wrong")
    return header.orient(stored)


def _read_header(stream: IO[bytes], size: int, what: str) -> _Header:
    major, _ = np.lib.format.read_magic(stream)
    read = np.lib.format.read_array_header_1_0 if major == 1 else np.lib.format.read_array_header_2_0
    with warnings.catch_warnings(action="ignore"):
        shape, transposed, dtype = read(stream)
    if dtype.kind not in "biu":
        raise InputError(f"{what} has type {dtype}; save it as integers, as with .astype(numpy.uint64)")
    if min(shape, default=0) < 0 or stream.tell() + math.prod(shape) * dtype.itemsize != size:
        raise ValueError(f"its size does not suit the shape {shape}")
    return _Header(shape[::-1] if transposed else shape, transposed, dtype, stream.tell())


def _copy_out(stream: IO[bytes], header: _Header) -> NDArray[Any]:
    array = mapped.scratch(header.stored_shape, header.dtype)
    for piece in mapped.contents(array):
        data = stream.read(len(piece))
        if len(data) < len(piece):
            raise EOFError("it is cut short")
        piece[:] = np.frombuffer(data, np.uint8)
    return array


@contextlib.contextmanager
def _understanding(path: FileName, kind: str) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except _FAULTS as error:
        if os.fspath(path).lower().endswith(".gz"):
            raise InputError(f"{path}: NumPy files are not read from gzip; decompress it") from error
        maker = "numpy.savez" if kind == ".npz" else "numpy.save"
        raise InputError(f"{path} is damaged, or is not an {kind} file ({error}); write it with {maker}") from error
