"""Text files as editors and other systems save them: compressed, with a byte-order mark, with any line ending."""

from __future__ import annotations

import codecs
import gzip
import os
import zlib
from pathlib import Path

from gatec_runtime.errors import InputError

FilePath = str | os.PathLike[str]

LARGEST_TEXT = 4 << 30
"""Bytes, after decompression."""

_GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 1 << 24
_DOS_END_OF_FILE = b"\x1a"


def read_text(path: FilePath) -> bytes:
    """The text of a file, with lines that end in LF, in an encoding that agrees with ASCII."""
    try:
        data = _decompressed(Path(path))
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            data = data.decode("utf-16").encode()
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{path}: the file is damaged or cut short ({error})") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if b"\0" in data:
        raise InputError(f"{path}: this is not a text file; save it as UTF-8 text")
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    return data.removeprefix(codecs.BOM_UTF8).removesuffix(_DOS_END_OF_FILE)


def decoded(data: bytes) -> str:
    """UTF-8, or else Latin-1, in which any bytes are text."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def shown(text: str) -> str:
    """A piece of a file, quoted and cut to a length that suits a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _decompressed(path: Path) -> bytes:
    pieces: list[bytes] = []
    with path.open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(_GZIP_MAGIC) else file
        while piece := stream.read(_PIECE):
            pieces.append(piece)
            if len(pieces) * _PIECE > LARGEST_TEXT:
                raise InputError(f"{path}: the text is longer than the limit of {LARGEST_TEXT >> 30} GiB")
    return b"".join(pieces)
