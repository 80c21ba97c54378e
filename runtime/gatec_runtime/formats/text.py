"""Files as editors and other systems save them: compressed, with a byte-order mark, with any line ending."""

from __future__ import annotations

import codecs
import contextlib
import gzip
import io
import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path

from gatec_runtime.errors import InputError
from gatec_runtime.formats.foreign import refuse_foreign
from gatec_runtime.support.files import reading

FilePath = str | os.PathLike[str]

LARGEST_FILE = 4 << 30
"""Bytes, after decompression."""
LONGEST_ITEM = 16 << 20
"""The bytes of one row, value or comment in a file that is read in pieces."""

_GZIP_MAGIC = b"\x1f\x8b"
_PIECE = 1 << 20
_DOS_END_OF_FILE = b"\x1a"


def suffix_of(path: FilePath) -> str:
    """What a name says that the file holds: `.memb` for `ROM.MEMB.gz`."""
    return Path(os.fspath(path).lower().removesuffix(".gz")).suffix


def read_bytes(path: FilePath) -> bytes:
    """The bytes of a file, decompressed if its name ends in `.gz`. Raw bytes may look like gzip by chance."""
    return _joined(byte_pieces(path, may_be_gzip=os.fspath(path).lower().endswith(".gz")), path)


def read_text(path: FilePath) -> bytes:
    """The text of a file, with lines that end in LF, in an encoding that agrees with ASCII."""
    return _joined(text_pieces(path), path)


def byte_pieces(path: FilePath, may_be_gzip: bool = True) -> Iterator[bytes]:
    """The bytes of a file, decompressed, about a megabyte at a time."""
    with reading(path), _naming_damage(path), open(path, "rb") as file:
        _check_size(os.fstat(file.fileno()).st_size, path)
        stream = gzip.GzipFile(fileobj=file) if may_be_gzip and file.peek(2).startswith(_GZIP_MAGIC) else file
        size = 0
        while piece := stream.read(_PIECE):
            size += len(piece)
            _check_size(size, path)
            yield piece


def text_pieces(path: FilePath, pieces: Iterable[bytes] | None = None) -> Iterator[bytes]:
    """What `read_text` gives, in pieces that end anywhere. `pieces` are the file's bytes, if it is open already."""
    utf16 = None
    held = b""  # what the next piece may change the meaning of
    for number, piece in enumerate(pieces or byte_pieces(path)):
        if not number:
            refuse_foreign(path, piece)
            if piece.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                utf16 = codecs.getincrementaldecoder("utf-16")()
        with _naming_damage(path):
            text = held + (utf16.decode(piece).encode() if utf16 else piece)
        if b"\0" in text:
            raise InputError(f"{path}: this is not a text file; save it as UTF-8 text")
        held = text[-1:] if text.endswith((b"\r", _DOS_END_OF_FILE)) else b""
        text = text.removesuffix(held)
        if b"\r" in text:
            text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        yield text if number else text.removeprefix(codecs.BOM_UTF8)
    if utf16:
        with _naming_damage(path):
            utf16.decode(b"", final=True)
    if held == b"\r":
        yield b"\n"


class Cursor:
    """The stretch of a long text that a reader is looking at."""

    def __init__(self, path: FilePath, pieces: Iterable[bytes]) -> None:
        self.path, self._pieces = path, iter(pieces)
        self.text = b""
        self.line = 1
        """The number of its first line."""
        self.is_last = False
        self.advance(0)

    def advance(self, used: int) -> None:
        """Drop the first `used` bytes, and read on."""
        if len(self.text) - used > LONGEST_ITEM:
            raise self.error(used, f"what starts here is longer than the limit of {LONGEST_ITEM >> 20} MiB")
        self.drop(used)
        more = next(self._pieces, None)
        self.is_last = more is None
        self.text += more or b""

    def drop(self, used: int) -> None:
        self.line += self.text.count(b"\n", 0, used)
        self.text = self.text[used:]

    def error(self, place: int, message: str) -> InputError:
        line = self.line + self.text.count(b"\n", 0, place)
        return InputError(f"{self.path}:{line}: {message}")


def decoded(data: bytes) -> str:
    """UTF-8, or else Latin-1, in which any bytes are text."""
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data.decode("latin-1")


def shown(text: str) -> str:
    """A piece of a file, quoted and cut to a length that suits a message."""
    return repr(text if len(text) <= 40 else text[:37] + "...")


def _joined(pieces: Iterable[bytes], path: FilePath) -> bytes:
    whole = io.BytesIO()
    try:
        whole.writelines(pieces)
        return whole.getvalue()
    except MemoryError:
        whole.close()
        raise InputError(f"{path}: the file is too large for the memory that is free") from None


def _check_size(size: int, path: FilePath) -> None:
    if size > LARGEST_FILE:
        raise InputError(f"{path}: the file is longer than the limit of {LARGEST_FILE >> 30} GiB")


@contextlib.contextmanager
def _naming_damage(path: FilePath) -> Iterator[None]:
    try:
        yield
    except (gzip.BadGzipFile, EOFError, zlib.error, UnicodeError) as error:
        raise InputError(f"{path}: the file is damaged or cut short ({error})") from error
