"""The text of a dump after its header, scanned a piece at a time with array operations.

    BODY = { #TIME | DIGIT+CODE | bDIGITS CODE | rREAL CODE | sTEXT CODE | $dumpvars | $end | ... }

In an extended dump, a change is `pLETTERS STRENGTHS STRENGTHS CODE`, whose letters also say which side drives.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.formats.digits import NOT_A_DIGIT, Bytes, Offsets, digit_table, split
from gatec_runtime.formats.text import Cursor, decoded, shown
from gatec_runtime.support.guard import log

UNKNOWN = 2

_LEVELS = digit_table({"0l": 0, "1h": 1, "xzuw-": UNKNOWN})
_PORT_LEVELS = digit_table({"0dl": 0, "1uh": 1, "nzxt?fabc": UNKNOWN})
_WRONG, _SCALAR, _VECTOR, _TIME, _KEYWORD = NOT_A_DIGIT, 1, 2, 3, 4
_KINDS = np.frombuffer(digit_table({"01lhxzuw-": _SCALAR, "brs": _VECTOR, "#": _TIME, "$": _KEYWORD}), np.uint8)
_REMARK = re.compile(rb"\$(?:comment|vcdclose|attrbegin)\s.*?(\$end|\Z)", re.DOTALL)
_PORT_CHANGE = re.compile(rb"(?<!\S)p([^\s2-7]+) [0-7]+ [0-7]+ ")
_PAUSE = re.compile(rb"\$dump(?:ports)?(on|off)\b")
_DECIMAL = re.compile(rb"[0-9]{1,40}(?:\.[0-9]{0,40})?(?:[eE][+-]?[0-9]{1,2})?")
_LONGEST_CODE = 32
_LONGEST_TIME = 18
_CODE_BASE = 131


@dataclass(frozen=True, eq=False)
class Found:
    """The wanted changes in one piece. A *moment* is a time's place among the different times of the dump."""

    signals: NDArray[np.intp]
    moments: NDArray[np.int64]
    starts: Offsets
    ends: Offsets
    levels: Bytes
    """Each character of the piece as 0, 1 or `UNKNOWN`."""
    times: NDArray[np.float64]
    """Of each moment, from the last of the piece before up to `last_moment`."""
    last_moment: int


class Scanner:
    def __init__(self, cursor: Cursor, codes: Sequence[str], is_extended: bool) -> None:
        self._cursor, self._is_extended = cursor, is_extended
        text = np.frombuffer(" ".join(codes).encode(), np.uint8)
        keys = _keys(text, *split(text))
        self._by_key = np.argsort(keys)
        self._keys = keys[self._by_key]
        self._time: int | Decimal = 0
        self._moment = 0
        self._pause: Exception | None = None
        self.is_cut = False
        """Whether the file ended in the middle of a change."""

    def pieces(self) -> Iterator[Found]:
        cursor = self._cursor
        while True:
            found, used = self._scan(self._whole_items())
            yield found
            if cursor.is_last:
                return
            cursor.advance(used)

    def refuse(self, wrong: NDArray[np.bool_], places: Offsets, problem: str) -> None:
        if wrong.any():
            place, text = int(places[wrong.argmax()]), self._cursor.text
            line_start = max(text.rfind(b"\n", 0, place) + 1, place - 200)
            line = text[line_start : line_start + 80].partition(b"\n")[0]
            raise self._cursor.error(place, f"{shown(decoded(line).strip())} {problem}")

    def _whole_items(self) -> int:
        """Take the remarks out of the cursor's text, and give the length that can be scanned now."""
        cursor = self._cursor
        if self._is_extended:
            cursor.text = _PORT_CHANGE.sub(rb"b\1 ", cursor.text)
        if b"b0b" in cursor.text:  # PyMTL writes Python's own prefix after the b
            cursor.text = re.sub(rb"(?m)^b0b(?=[01])", b"b", cursor.text)
        unfinished = b""
        if b"$" in cursor.text:

            def blank(remark: re.Match[bytes]) -> bytes:
                nonlocal unfinished
                unfinished = b"" if remark[1] or cursor.is_last else remark[0]
                return unfinished or b" " + b"\n" * remark[0].count(b"\n")

            cursor.text = _REMARK.sub(blank, cursor.text)
        text, end = cursor.text, len(cursor.text) - len(unfinished)
        last_line = text.rfind(b"\n", 0, end) + 1
        if cursor.is_last:
            end = last_line if self._is_half_a_line(text[last_line:].split()) else end
        elif not unfinished:
            end = last_line if last_line or self._is_extended else text.rfind(b" ") + 1
        for switch in _PAUSE.finditer(text, 0, end):
            if switch[1] == b"on" and self._pause:
                raise self._pause
            if switch[1] == b"off":
                self._pause = cursor.error(switch.start(), "cycles are missing after this $dumpoff; dump the whole run")
        return end

    def _is_half_a_line(self, words: list[bytes]) -> bool:
        """A simulator that was stopped may leave one. A time that ends the file tells nothing, whole or not."""
        if len(words) != 1 or words[0] == b"$end":
            return False
        kind = _KINDS[words[0][0]]
        if kind == _SCALAR and len(words[0]) > 1:
            return False
        if kind != _TIME:
            self.is_cut = True
            log.warning("%s ends in the middle of a line", self._cursor.path)
        return True

    def _scan(self, end: int) -> tuple[Found, int]:
        characters = np.frombuffer(self._cursor.text, np.uint8, end)
        starts, ends = split(characters)
        kinds = _KINDS[characters[starts]]
        # A vector's code may itself look like anything. In a run of tokens like vectors, every second one is a code.
        like = np.flatnonzero(kinds == _VECTOR)
        first_of_run = np.maximum.accumulate(like * (np.diff(like, prepend=-2) > 1))
        vectors = like[(like - first_of_run) & 1 == 0]
        if len(vectors) and vectors[-1] == len(starts) - 1:
            self.refuse(np.array([self._cursor.is_last]), starts[-1:], "is not followed by the code of a signal")
            return self._scan(int(starts[-1]))
        kinds[vectors + 1] = _KEYWORD
        is_lone = (kinds == _SCALAR) & (ends - starts < 2)
        self.refuse((kinds == _WRONG) | is_lone, starts, "is not a change of value")

        stamps = np.flatnonzero(kinds == _TIME)
        moments, times = self._moments(characters, starts[stamps] + 1, ends[stamps])
        changes = np.flatnonzero(kinds <= _VECTOR)
        vector = kinds[changes] == _VECTOR
        keys = _keys(characters, starts[changes + vector] + ~vector, ends[changes + vector])
        places = np.searchsorted(self._keys, keys).clip(max=len(self._keys) - 1)
        wanted = np.flatnonzero(self._keys[places] == keys)
        changes, vector = changes[wanted], vector[wanted]
        found = Found(
            self._by_key[places[wanted]],
            moments[np.cumsum(kinds == _TIME, dtype=np.int32)[changes]],
            starts[changes] + vector,
            np.where(vector, ends[changes], starts[changes] + 1),
            np.frombuffer(self._cursor.text.translate(_PORT_LEVELS if self._is_extended else _LEVELS), np.uint8),
            times,
            self._moment,
        )
        return found, end

    def _moments(self, characters: Bytes, starts: Offsets, ends: Offsets) -> tuple[NDArray[np.int64], NDArray[Any]]:
        """The moment before these time stamps and that of each, and the different times among them."""
        stamps = self._times(characters, starts, ends)
        times = np.concatenate([np.array([self._time]), stamps])
        self.refuse(times[1:] < times[:-1], starts, "is earlier than the time before it")
        is_new = np.concatenate([[False], times[1:] != times[:-1]])
        moments = self._moment + np.cumsum(is_new)
        self._time, self._moment = times[-1:].tolist()[0], int(moments[-1])
        is_new[0] = True
        return moments, times[is_new].astype(np.float64)

    def _times(self, characters: Bytes, starts: Offsets, ends: Offsets) -> NDArray[Any]:
        """Whole numbers or, if any has a decimal point, exact decimals."""
        lengths = ends - starts
        wrong = (lengths < 1) | (lengths > _LONGEST_TIME)
        times = np.zeros(len(starts), np.int64)
        for place in range(min(int(lengths.max(initial=0)), _LONGEST_TIME)):
            digit = (characters.take(ends - (place + 1), mode="clip") - ord("0")) * (place < lengths)
            wrong |= digit > 9
            times += digit.astype(np.int64) * 10**place
        if not wrong.any():
            return times
        texts = [self._cursor.text[start:end] for start, end in zip(starts.tolist(), ends.tolist(), strict=True)]
        self.refuse(np.array([not _DECIMAL.fullmatch(text) for text in texts]), starts, "is not a time")
        return np.array([Decimal(text.decode()) for text in texts], object)


def _keys(characters: Bytes, starts: Offsets, ends: Offsets) -> NDArray[np.int64]:
    """Codes as numbers. Those of up to nine characters, which is all that simulators write, never collide."""
    lengths = ends - starts
    keys = characters[starts].astype(np.int64)
    for place in range(1, min(int(lengths.max(initial=0)), _LONGEST_CODE)):
        keys = np.where(place < lengths, keys * _CODE_BASE + characters.take(starts + place, mode="clip"), keys)
    return keys
