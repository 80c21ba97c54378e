"""The text that `$readmemh` and `$readmemb` read.

    FILE = { WORD | @ADDRESS }, with white space or comments (//, /* */ and #) between

Words fill rising addresses from the lowest, and `@` jumps to a hexadecimal address in either direction. Underscores
are ignored, `x`, `z` and `?` digits are 0 and unknown, and where an address is given twice the later word counts.
"""

from __future__ import annotations

import logging
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError
from gatec_runtime.formats.digits import (
    NOT_A_DIGIT,
    WORD_BITS,
    Offsets,
    digit_table,
    every_bit,
    numbers,
    split,
    words_of,
)
from gatec_runtime.formats.text import FilePath, decoded, read_text, shown

_COMMENT = re.compile(rb"//[^\n]*|#[^\n]*|/\*.*?(?:\*/|(\Z))", re.DOTALL)
_SPACE = "".join(map(chr, range(ord(" ") + 1)))
_UNKNOWN = "xz?"
_DIGITS = {
    radix: digit_table({f"{digit:x}": digit for digit in range(radix)} | {f"{_UNKNOWN}@{_SPACE}": 0})
    for radix in (2, 16)
}
_ADDRESS_BITS = 60


@dataclass(frozen=True)
class _Tokens:
    path: FilePath
    text: bytes
    starts: Offsets
    ends: Offsets

    def only(self, chosen: NDArray[np.bool_]) -> _Tokens:
        return _Tokens(self.path, self.text, self.starts[chosen], self.ends[chosen])

    def refuse(self, wrong: NDArray[np.bool_], problem: str) -> None:
        if wrong.any():
            start, end = self.starts[wrong.argmax()], self.ends[wrong.argmax()]
            line = self.text.count(b"\n", 0, start) + 1
            raise InputError(f"{self.path}:{line}: {shown(decoded(self.text[start:end]))} {problem}")

    def values(self, radix: int, width: int, too_wide: str) -> NDArray[np.uint64]:
        digit_bits = radix.bit_length() - 1
        digits = np.frombuffer(self.text.translate(_DIGITS[radix]), np.uint8)
        kind = "hexadecimal" if radix == 16 else "binary"
        self.refuse(self._holding(digits == NOT_A_DIGIT, self.ends), f"is not a {kind} number")
        excess_ends = self.ends - -(-width // digit_bits)
        if (excess_ends > self.starts).any():
            self.refuse(self._holding(digits != 0, excess_ends), too_wide)
        words = numbers(digits, self.starts, self.ends, digit_bits, width)
        if width % WORD_BITS:
            self.refuse(words[:, -1] >> np.uint64(width % WORD_BITS) != 0, too_wide)
        return words

    def unknown(self, radix: int, width: int) -> NDArray[np.uint64]:
        """As in a literal, a leading `x` stands for all the bits above it."""
        digit_bits = radix.bit_length() - 1
        marks = np.frombuffer(self.text.translate(digit_table({_UNKNOWN: 0})), np.uint8) == 0
        words = numbers(marks * np.uint8(radix - 1), self.starts, self.ends, digit_bits, width)
        lengths = (self.ends - self.starts) * marks[self.starts]
        for length in np.unique(lengths[(lengths > 0) & (digit_bits * lengths < width)]).tolist():
            words[lengths == length] |= words_of([(1 << width) - (1 << digit_bits * length)], width)
        return words & every_bit(width)

    def _holding(self, marked: NDArray[np.bool_], ends: Offsets) -> NDArray[np.bool_]:
        """Which tokens have a marked character before their entry in `ends`."""
        places = np.flatnonzero(marked)
        return np.searchsorted(places, self.starts) < np.searchsorted(places, ends)


def read_memory_text(
    path: FilePath, width: int, depth: int, first_address: int, radix: int = 16, falling: bool = False
) -> tuple[NDArray[np.int64], NDArray[np.uint64]]:
    """The rows that a file gives, rising and counted from `first_address`, and their words of 64 bits."""
    return read_with_unknowns(path, width, depth, first_address, radix, falling)[:2]


def read_with_unknowns(
    path: FilePath, width: int, depth: int, first_address: int, radix: int = 16, falling: bool = False
) -> tuple[NDArray[np.int64], NDArray[np.uint64], NDArray[np.uint64] | None]:
    """Also gives the words' unknown bits, if there are any."""
    text = _without_comments(read_text(path), path).replace(b"_", b"").replace(b"@", b" @")
    characters = np.frombuffer(text, np.uint8)
    tokens = _Tokens(path, text, *split(characters))
    is_jump = characters[tokens.starts] == ord("@")
    data = tokens.only(~is_jump)
    words = data.values(radix, width, f"is too wide for the memory's words of {width} bits")
    has_unknowns = any(digit in text for digit in (_UNKNOWN + _UNKNOWN.upper()).encode())
    unknown = data.unknown(radix, width) if has_unknowns else None

    step = -1 if falling else 1
    rows, starts = step * np.arange(len(words)), [depth - 1 if falling else 0]
    extent = f"the memory, whose addresses are @{first_address:x} to @{first_address + depth - 1:x}"
    if is_jump.any():
        jumps = tokens.only(is_jump)
        jumps.refuse(jumps.ends - jumps.starts == 1, "needs an address straight after it")
        targets = jumps.values(16, _ADDRESS_BITS, f"is outside {extent}")[:, 0].astype(np.int64) - first_address
        words_before = np.flatnonzero(is_jump) - np.arange(len(targets))
        starts += (targets - step * words_before).tolist()
    rows += np.array(starts)[np.cumsum(is_jump)[~is_jump]]
    data.refuse((rows < 0) | (rows >= depth), f"falls outside {extent}")

    if not len(rows):
        logging.getLogger("gatec").warning("%s has no words", path)
    if (np.diff(rows) <= 0).any():
        rows, last = np.unique(rows[::-1], return_index=True)
        words, unknown = words[::-1][last], None if unknown is None else unknown[::-1][last]
    return rows, words, unknown


def _without_comments(text: bytes, path: FilePath) -> bytes:
    def blank(comment: re.Match[bytes]) -> bytes:
        if comment[1] is not None:
            line = text.count(b"\n", 0, comment.start()) + 1
            raise InputError(f"{path}:{line}: this comment is never closed")
        return b" " + b"\n" * comment[0].count(b"\n")

    return _COMMENT.sub(blank, text) if b"/" in text or b"#" in text else text
