"""The values of some signals of a dump, a window of time after another, so that memory does not grow with the file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gatec_runtime.formats.digits import NOT_A_DIGIT, Bytes, Offsets
from gatec_runtime.formats.text import Cursor
from gatec_runtime.formats.vcd.scan import UNKNOWN, Scanner
from gatec_runtime.support.values import Words, word_count

Moments = NDArray[np.int64]

_DIGITS_AT_ONCE = 1 << 22


@dataclass(frozen=True, eq=False)
class Changes:
    """A signal in a window: the value that it had before, and then one for each moment at which it changed."""

    moments: Moments
    values: Words
    """Of shape (moments, words). An `x` or `z` is 0 here, and 0 in `known`."""
    known: Words

    def __getitem__(self, rows: slice | NDArray[np.intp] | NDArray[np.bool_]) -> Changes:
        return Changes(self.moments[rows], self.values[rows], self.known[rows])

    def before(self, moments: Moments) -> Changes:
        return self[np.searchsorted(self.moments, moments) - 1]

    def settled(self) -> Changes:
        """With only the last of several changes at one moment, and none that changes nothing."""
        last = self[np.append(self.moments[1:] != self.moments[:-1], True)]
        differs = (last.values[1:] != last.values[:-1]) | (last.known[1:] != last.known[:-1])
        return last[np.append(True, differs.any(axis=1))]

    def followed_by(self, other: Changes) -> Changes:
        return Changes(*map(np.concatenate, zip(vars(self).values(), vars(other).values(), strict=True)))


@dataclass(frozen=True, eq=False)
class Window:
    """In the first window, the value "before" is the first that the dump gives, if it gives one as it starts."""

    changes: Mapping[str, Changes]
    start: int
    times: NDArray[np.float64]
    """Of each of its moments."""
    is_first: bool
    is_last: bool
    is_cut: bool


def windows(cursor: Cursor, widths: Mapping[str, int], is_extended: bool) -> Iterator[Window]:
    """`widths` goes by code. A piece's last moment may go on in the next, so its changes wait for that."""
    scanner = Scanner(cursor, list(widths), is_extended)
    waiting = {
        code: Changes(np.array([-1]), *np.zeros((2, 1, word_count(width)), np.uint64)) for code, width in widths.items()
    }
    unseen = set(widths)
    first = start = -1
    for found in scanner.pieces():
        if first < 0 and not len(found.moments):
            continue
        if first < 0:
            first = start = int(found.moments[0])
        order = np.argsort(found.signals.astype(np.min_scalar_type(len(widths))), kind="stable")
        groups = np.split(order, np.cumsum(np.bincount(found.signals, minlength=len(widths)))[:-1])
        for (code, width), rows in zip(widths.items(), groups, strict=True):
            if len(rows):
                planes = _planes(scanner, found.levels, found.starts[rows], found.ends[rows], width)
                new = Changes(found.moments[rows], *planes)
                if code in unseen and new.moments[0] == first:
                    waiting[code] = Changes(np.array([-1]), new.values[:1], new.known[:1])
                unseen.discard(code)
                waiting[code] = waiting[code].followed_by(new).settled()
        stop = found.last_moment + cursor.is_last
        if start < stop:
            times = found.times[start - found.last_moment - 1 :][: stop - start]
            counts = {code: int(changes.moments.searchsorted(stop)) for code, changes in waiting.items()}
            done = {code: waiting[code][:count] for code, count in counts.items()}
            yield Window(done, start, times, start == first, cursor.is_last, scanner.is_cut)
            waiting = {code: waiting[code][count - 1 :] for code, count in counts.items()}
            start = stop


def _planes(scanner: Scanner, levels: Bytes, starts: Offsets, ends: Offsets, width: int) -> NDArray[np.uint64]:
    """The words at some places in the text, and which of their bits are known."""
    lengths = ends - starts
    scanner.refuse((lengths > width) | (lengths < 1), starts, f"is not a value of {width} bits")
    planes = np.zeros((2, len(starts), 8 * word_count(width)), np.uint8)
    step = max(1, _DIGITS_AT_ONCE // width)
    for rows in (slice(first, first + step) for first in range(0, len(starts), step)):
        digits = levels[starts[rows], None] if width == 1 else _digits(levels, starts[rows], ends[rows], width)
        if digits.max() == NOT_A_DIGIT:
            scanner.refuse((digits == NOT_A_DIGIT).any(axis=1), starts[rows], "is not a binary value")
        for plane, bits in zip(planes, (digits == 1, digits != UNKNOWN), strict=True):
            plane[rows, : -(-width // 8)] = bits if width == 1 else np.packbits(bits, axis=1, bitorder="little")
    return planes.view(np.uint64)


def _digits(levels: Bytes, starts: Offsets, ends: Offsets, width: int) -> Bytes:
    """A row for each value, bit 0 first. A short one is filled out with x if it starts with one, and else with 0."""
    backwards = levels[::-1] if ends[0] >= width else np.pad(levels, (width, 0))[::-1]
    digits = sliding_window_view(backwards, width)[len(levels) - ends]
    fill = (levels[starts] == UNKNOWN) * np.uint8(UNKNOWN)
    return np.where(np.arange(width, dtype=np.int32) < (ends - starts).astype(np.int32)[:, None], digits, fill[:, None])
