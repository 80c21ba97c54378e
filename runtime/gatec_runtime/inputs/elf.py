"""What loading needs of an ELF executable of 32 or 64 bits: its segments, and where one symbol lies."""

from __future__ import annotations

import struct
from collections.abc import Iterator
from typing import NamedTuple

from gatec_runtime.errors import InputError
from gatec_runtime.support.files import FileName

MAGIC = b"\x7fELF"

_LOAD = 1
_SYMBOL_TABLE, _NO_BITS = 2, 8
_ALLOCATED = 2

# Each record in 32 and in 64 bits, with padding for the fields that are not needed.
_HEADER = ("28x I I 6x H H H H", "32x Q Q 6x H H H H")
_SEGMENT = ("I I I I I I", "I 4x Q Q Q Q Q")
_SECTION = ("4x I I 4x I I I", "4x I Q 8x Q Q I")


class _Segment(NamedTuple):
    kind: int
    offset: int
    virtual: int
    physical: int
    file_size: int
    memory_size: int


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int


class Elf:
    def __init__(self, path: FileName, data: bytes) -> None:
        self._path, self._data = path, data
        kind, order = self._bytes(4, 2)
        if kind not in (1, 2) or order not in (1, 2):
            raise self._damaged()
        self._is_wide, self._order = kind == 2, "<>"[order - 1]
        segments, sections, segment_size, segment_count, section_size, section_count = self._record(_HEADER, 0)
        listed = (_Segment(*self._record(_SEGMENT, segments + i * segment_size)) for i in range(segment_count))
        self._segments = [segment for segment in listed if segment.kind == _LOAD]
        self._sections = [_Section(*self._record(_SECTION, sections + i * section_size)) for i in range(section_count)]
        if not self._segments:
            raise InputError(f"{path}: this ELF file has nothing to load; link it into an executable first")

    def contents(self) -> Iterator[tuple[int, bytes]]:
        """Bytes at their load addresses. A segment often starts with the file's own headers, which are left out."""
        filled = [s for s in self._sections if s.flags & _ALLOCATED and s.kind != _NO_BITS and s.size]
        for segment in self._segments:
            whole = (segment.offset, segment.file_size)
            for offset, size in [(section.offset, section.size) for section in filled] or [whole]:
                if size and 0 <= offset - segment.offset <= segment.file_size - size:
                    yield segment.physical + offset - segment.offset, self._bytes(offset, size)

    def zeros(self) -> list[range]:
        """The addresses that start as 0 and take no room in the file, such as `.bss`."""
        return [range(s.virtual + s.file_size, s.virtual + s.memory_size) for s in self._segments]

    def word_at(self, name: bytes) -> range | None:
        """The addresses of a symbol's first word. One with no size has the file's, or ends at the next symbol."""
        symbols = list(self._symbols(name))
        for is_named, address, size in reversed(symbols):  # global symbols come last
            if is_named:
                gaps = [other - address for _, other, _ in symbols if other > address]
                return range(address, address + min(size or min([8 if self._is_wide else 4, *gaps]), 8))
        return None

    def _symbols(self, name: bytes) -> Iterator[tuple[bool, int, int]]:
        """For each defined symbol: whether it has this name, its address and its size."""
        record = struct.Struct(self._order + ("I 2x H Q Q" if self._is_wide else "I I I 2x H"))
        for table in self._sections:
            if table.kind == _SYMBOL_TABLE:
                if table.link >= len(self._sections) or table.size % record.size:
                    raise self._damaged()
                names = self._bytes(self._sections[table.link].offset, self._sections[table.link].size)
                for start, *rest in record.iter_unpack(self._bytes(table.offset, table.size)):
                    section, address, size = rest if self._is_wide else (rest[2], rest[0], rest[1])
                    if section:
                        yield names.startswith(name + b"\0", start), address, size

    def _record(self, forms: tuple[str, str], offset: int) -> tuple[int, ...]:
        form = self._order + forms[self._is_wide]
        return struct.unpack(form, self._bytes(offset, struct.calcsize(form)))

    def _bytes(self, offset: int, size: int) -> bytes:
        if offset + size > len(self._data):
            raise self._damaged()
        return self._data[offset : offset + size]

    def _damaged(self) -> InputError:
        return InputError(f"{self._path}: this ELF file is damaged or cut short")
