"""Programs: bytes at byte addresses, from ELF files, Intel HEX, raw binaries and objcopy's Verilog text."""

from __future__ import annotations

import dataclasses
import itertools
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Memory
from gatec_runtime.errors import InputError
from gatec_runtime.formats.foreign import refuse_foreign
from gatec_runtime.formats.text import byte_pieces, read_bytes, read_text, suffix_of
from gatec_runtime.inputs.elf import MAGIC, Elf
from gatec_runtime.support.files import FileName
from gatec_runtime.support.guard import log
from gatec_runtime.support.values import Words, top_bits, word_count

_DATA, _END, _SEGMENT_BASE, _SEGMENT_START, _LINEAR_BASE, _LINEAR_START = range(6)
_BYTE_TEXT = re.compile(rb"\s*(?:@[0-9a-f]{1,16}(?:\s+[0-9a-f]{2}\b)++\s*)++", re.IGNORECASE)
_WORD_TEXT = re.compile(rb"(?:(?:[0-9a-f_@ \t]|//.*)*+\r?\n){2,}+[0-9a-f]*", re.IGNORECASE)
_OTHER_FORMATS = {
    "a Motorola S-record file": re.compile(rb"\s*S[0-3][0-9A-F]{8}"),
    "a Xilinx COE file": re.compile(rb"^\s*memory_initialization_\w+\s*=", re.IGNORECASE | re.MULTILINE),
    "a MIF file": re.compile(rb"^\s*(?:width|depth)\s*=\s*\d+\s*;", re.IGNORECASE | re.MULTILINE),
}


@dataclass(frozen=True, eq=False)
class Program:
    path: FileName
    pieces: list[tuple[int, bytes]]
    """Each has its address, and the later wins where they overlap."""
    zeros: list[range] = dataclasses.field(default_factory=list)
    """Addresses that are cleared if they lie in a memory."""
    elf: Elf | None = None

    @property
    def lowest(self) -> int:
        return min((address for address, _ in self.pieces), default=0)

    def words(self, memory: Memory, base: int) -> tuple[NDArray[np.int64], Words]:
        """The rows that get any byte, rising, and their words. Bytes fill a word from its least significant end."""
        size, room = word_bytes(memory), addresses(memory, base)
        spans = [*self.zeros, *(range(address, address + len(data)) for address, data in self.pieces)]
        inside = [range(max(span.start, base) - base, min(span.stop, room.stop) - base) for span in spans]
        runs = _merged(range(span.start // size, -(-span.stop // size)) for span in inside if span)
        rows = np.concatenate([np.zeros(0, np.int64), *(np.arange(run.start, run.stop) for run in runs)])
        filled = np.zeros(len(rows) * size, np.uint8)
        for (address, data), span in zip(self.pieces, inside[len(self.zeros) :], strict=True):
            if span:
                start = int(np.searchsorted(rows, span.start // size)) * size + span.start % size
                filled[start : start + len(span)] = np.frombuffer(data, np.uint8, len(span), base + span[0] - address)
        words = as_words(filled.reshape(-1, size), memory)
        if (too_wide := words[:, -1] > np.uint64((1 << top_bits(memory.width)) - 1)).any():
            raise InputError(
                f"{self.path}: the {size} bytes at {base + size * int(rows[too_wide.argmax()]):#x} are too wide for "
                f"a word of '{memory.name}', which has {memory.width} bits; give its words as $readmemh text"
            )
        return rows, words

    def first_outside(self, rooms: Iterable[range]) -> int | None:
        """The address of a byte that none of these holds."""
        rooms = _merged(rooms)
        for address, data in self.pieces:
            first_free = next((room.stop for room in rooms if address in room), address)
            if first_free < address + len(data):
                return first_free
        return None


def word_bytes(memory: Memory) -> int:
    return -(-memory.width // 8)


def addresses(memory: Memory, base: int) -> range:
    return range(base, base + memory.depth * word_bytes(memory))


def as_words(rows: NDArray[np.uint8], memory: Memory) -> Words:
    """From a last axis of each word's bytes."""
    padded = np.zeros((*rows.shape[:-1], 8 * word_count(memory.width)), np.uint8)
    padded[..., : rows.shape[-1]] = rows
    return padded.view(np.uint64)


def read_program(path: FileName, base: int | None) -> Program | None:
    """None for `$readmemh` text. `base` is where a raw binary starts, and makes objcopy's text a program too."""
    if suffix_of(path) == ".bin":
        data = read_bytes(path)
        return _from_elf(path, data) if data.startswith(MAGIC) else _from_binary(path, data, base or 0)
    if not os.path.isfile(path) and suffix_of(path) != ".elf":
        return None  # a pipe can be read only once
    if suffix_of(path) == ".elf" or next(byte_pieces(path), b"").startswith(MAGIC):
        return _from_elf(path, b"".join(byte_pieces(path)))
    text = _text(path)
    if text.lstrip().startswith(b":"):
        return _from_intel_hex(path, text)
    if base is not None and _BYTE_TEXT.fullmatch(text):
        sections = (section.decode().split(None, 1) for section in text.split(b"@")[1:])
        return Program(path, [(int(address, 16), bytes.fromhex(digits)) for address, digits in sections])
    return None


def holds_bytes(path: FileName) -> bool:
    """Whether a text file has the form that `objcopy -O verilog` gives by default."""
    return os.path.isfile(path) and bool(_BYTE_TEXT.fullmatch(read_text(path)))


def _text(path: FileName) -> bytes:
    start = next(byte_pieces(path), b"")[:4096]
    refuse_foreign(path, start)
    for name, pattern in _OTHER_FORMATS.items():
        if pattern.match(start) or (pattern.flags & re.MULTILINE and pattern.search(start)):
            raise InputError(f"{path} is {name}, which gatec does not read; give ELF, Intel HEX or $readmemh text")
    if b"\0" in start and not start.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise InputError(f"{path}: this is not a text file or an ELF file; the name of a raw binary ends in .bin")
    return read_text(path)


def _from_elf(path: FileName, data: bytes) -> Program:
    if not data.startswith(MAGIC):
        raise InputError(f"{path}: this is not an ELF file")
    elf = Elf(path, data)
    return Program(path, list(elf.contents()), elf.zeros(), elf)


def _from_binary(path: FileName, data: bytes, address: int) -> Program:
    if not data:
        log.warning("%s has no bytes", path)
    elif _WORD_TEXT.fullmatch(data):
        log.warning("%s is loaded as raw bytes, but looks like text; name that .hex, or .memb for binary digits", path)
    return Program(path, [(address, data)] if data else [])


def _from_intel_hex(path: FileName, text: bytes) -> Program:
    pieces = _joined(sorted(set(_intel_records(path, text))))
    for (start, data), (following, _) in itertools.pairwise(pieces):
        if following < start + len(data):
            raise InputError(
                f"{path}: two Intel HEX records give the byte at {following:#x}; gatec takes addresses to count bytes, "
                "so convert a file whose addresses count words, as Quartus writes them, to $readmemh text"
            )
    return Program(path, pieces)


def _intel_records(path: FileName, text: bytes) -> Iterator[tuple[int, bytes]]:
    base, has_ended = 0, False
    for number, line in enumerate(map(bytes.strip, text.splitlines()), 1):
        if not line:
            continue
        place = f"{path}:{number}: this Intel HEX record"
        record = bytes.fromhex(line[1:].decode()) if re.fullmatch(rb":(?:[0-9A-Fa-f]{2}){5,}", line) else b""
        if not record or len(record) != 5 + record[0] or record[3] > _LINEAR_START:
            raise InputError(f"{place} is damaged")
        if sum(record) % 256:
            raise InputError(f"{place} has a wrong checksum")
        if has_ended:
            raise InputError(f"{place} comes after the one that ends the file")
        kind, data = record[3], record[4:-1]
        has_ended = kind == _END
        if kind == _DATA and data:
            yield base + int.from_bytes(record[1:3]), data
        elif kind in (_SEGMENT_BASE, _LINEAR_BASE):
            base = int.from_bytes(data) << (4 if kind == _SEGMENT_BASE else 16)
    if not has_ended:
        raise InputError(f"{path}: this Intel HEX file is cut short: it has no end record (:00000001FF)")


def _joined(records: Iterable[tuple[int, bytes]]) -> list[tuple[int, bytes]]:
    pieces: list[tuple[int, bytearray]] = []
    for address, data in records:
        if not pieces or address != pieces[-1][0] + len(pieces[-1][1]):
            pieces.append((address, bytearray()))
        pieces[-1][1].extend(data)
    return [(address, bytes(data)) for address, data in pieces]


def _merged(spans: Iterable[range]) -> list[range]:
    merged: list[range] = []
    for span in sorted(spans, key=lambda span: span.start):
        if merged and span.start <= merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged
