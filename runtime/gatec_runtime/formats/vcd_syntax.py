"""The syntax of Value Change Dump files.

    HEADER = { $scope KIND NAME $end | $upscope $end | $var KIND WIDTH CODE NAME [RANGE] $end | $OTHER ... $end }
             $enddefinitions $end
    BODY   = { #TIME | DIGIT+CODE | bDIGITS CODE | rREAL CODE | $dumpvars | $end | ... }

The body may be very large, so it is scanned with array operations, and only the changes of some signals are kept.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError
from gatec_runtime.formats.digits import NOT_A_DIGIT, Bytes, Offsets, digit_table, numbers, split, words_of
from gatec_runtime.formats.text import FilePath, decoded, read_text, shown

Scope = tuple[str, ...]

_HEADER_END = re.compile(rb"\$enddefinitions\s+\$end")
_COMMENT = re.compile(rb"\$comment\s.*?(?:\$end|\Z)", re.DOTALL)
_PIECE_BYTES = 1 << 23
_LONGEST_CODE = 32
_LONGEST_TIME = 18
_UNKNOWN = 2
_LEVELS = np.frombuffer(digit_table({"0l": 0, "1h": 1, "xzuw-": _UNKNOWN}), np.uint8)
_CODE_BASE = 131


@dataclass(frozen=True)
class Variable:
    code: str
    width: int
    name: str
    """Without a backslash, and with any range or index after it: `data[7:0]`."""


@dataclass(frozen=True, eq=False)
class Changes:
    """When one signal was given a value, and where in the text the value's digits are."""

    times: NDArray[np.int64]
    starts: Offsets
    ends: Offsets


class Dump:
    def __init__(self, path: FilePath) -> None:
        self.path = path
        text = read_text(path)
        header_end = _HEADER_END.search(text)
        if not header_end:
            raise InputError(f"{path}: there is no $enddefinitions; is this a whole VCD file?")
        self._body_start = header_end.end()
        if text.find(b"$comment", self._body_start) >= 0:
            body = _COMMENT.sub(lambda found: b"\n" * found[0].count(b"\n"), text[self._body_start :])
            text = text[: self._body_start] + body
        self._text = text
        self.scopes = self._read_header(decoded(text[: header_end.start()]))
        self._characters = np.frombuffer(text, np.uint8)
        paused = text.find(b"$dumpoff", self._body_start)
        if paused >= 0 and text.find(b"$dumpon", paused) >= 0:
            raise self._error(paused, "cycles are missing after this $dumpoff; dump the whole run")

    def changes(self, codes: Collection[str]) -> dict[str, Changes]:
        """The changes of some signals, with only the last of several at one time."""
        keys = {code: _key(code) for code in codes}
        wanted = np.array(list(keys.values()), np.int64)
        kept = [np.zeros((4, 0), np.int64)]
        time = 0
        for start, end in self._pieces():
            found, time = self._scan(start, end, time)
            kept.append(found[:, np.isin(found[0], wanted)])
        table = np.concatenate(kept, axis=1)
        table = table[:, np.argsort(table[0], kind="stable")]
        is_last = np.diff(table[:2], append=-1).any(axis=0)
        table = table[:, is_last]
        return {
            code: Changes(*table[1:, np.searchsorted(table[0], key) : np.searchsorted(table[0], key, "right")])
            for code, key in keys.items()
        }

    def values(self, starts: Offsets, ends: Offsets, width: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """The words at some places in the text, and which of their bits are known."""
        lengths = ends - starts
        self._refuse((lengths > width) | (lengths < 1), starts, f"is not a value of {width} bits")
        new_ends = np.cumsum(lengths)
        new_starts = new_ends - lengths
        places = np.repeat(starts - new_starts, lengths) + np.arange(lengths.sum())
        levels = _LEVELS[self._characters[places]]
        self._refuse(levels == NOT_A_DIGIT, places, "is not a binary value")
        ones, unknown = (
            numbers((levels == level).view(np.uint8), new_starts, new_ends, 1, width) for level in (1, _UNKNOWN)
        )
        # A short value is filled out on the left with x if it starts with one, and else with 0.
        limits, which = np.unique(np.where(levels[new_starts] == _UNKNOWN, lengths, width), return_inverse=True)
        return ones, words_of([(1 << int(limit)) - 1 for limit in limits], width)[which] & ~unknown

    def _read_header(self, header: str) -> dict[Scope, list[Variable]]:
        scopes: dict[Scope, list[Variable]] = {}
        scope: Scope = ()
        for command in re.finditer(r"\$(\w+)(.*?)(?:\s\$end(?!\S)|\Z)", header, re.DOTALL):
            keyword, words = command[1], command[2].split()
            if keyword == "scope":
                scope = (*scope, "".join(words[1:]).removeprefix("\\"))
            elif keyword == "upscope":
                scope = scope[:-1]
            elif keyword == "var":
                if len(words) < 4 or not re.fullmatch(r"[0-9]{1,9}", words[1]):
                    raise self._error(command.start(), "expected '$var KIND WIDTH CODE NAME $end'")
                if not words[0].startswith("real") and words[0] not in ("string", "event"):
                    name = "".join(words[3:]).removeprefix("\\")
                    scopes.setdefault(scope, []).append(Variable(words[2], int(words[1]), name))
        return scopes

    def _pieces(self) -> Iterator[tuple[int, int]]:
        start, stop = self._body_start, len(self._text)
        last_line = max(self._text.rfind(b"\n"), start)
        if self._text[last_line:].strip() not in (b"", b"$end") and self._text.count(b"\n", start) > 1:
            # A simulator that was stopped may leave half a line. Only a line that can be whole is kept.
            codes = {variable.code for variables in self.scopes.values() for variable in variables}
            words = decoded(self._text[last_line:]).split()
            if (words[-1] if len(words) > 1 else words[0][1:]) not in codes:
                stop = last_line
                if not words[0].startswith("#"):
                    logging.getLogger("gatec").warning("%s ends in the middle of a line", self.path)
        while start < stop:
            end = self._text.find(b"\n#", start + _PIECE_BYTES, stop)
            end = stop if end < 0 else end
            yield start, end
            start = end

    def _scan(self, start: int, end: int, time: int) -> tuple[NDArray[np.int64], int]:
        """A column of code, time, and start and end of the value for each change in a piece, and the last time."""
        starts, ends = (offsets + start for offsets in split(self._characters[start:end]))
        first = self._characters[starts]
        # A vector's code may itself look like anything. In a run of tokens like vectors, every second one is a code.
        like_vector = np.isin(first, list(b"bBrRsS"))
        index = np.arange(len(starts))
        is_vector = like_vector & ((index - np.maximum.accumulate(np.where(like_vector, -1, index))) % 2 == 1)
        self._refuse(is_vector[-1:], starts[-1:], "is not followed by the code of a signal")
        is_code = np.roll(is_vector, 1)
        is_time = (first == ord("#")) & ~is_code
        is_scalar = (_LEVELS[first] != NOT_A_DIGIT) & ~is_code & (ends - starts > 1)
        is_keyword = first == ord("$")
        self._refuse(~(is_vector | is_code | is_time | is_scalar | is_keyword), starts, "is not a change of value")

        times = np.concatenate([[time], self._times(starts[is_time] + 1, ends[is_time])])
        self._refuse(np.diff(times) < 0, starts[is_time], "is earlier than the time before it")
        changes = np.flatnonzero(is_vector | is_scalar)
        vector = is_vector[changes]
        keys = _keys(self._characters, starts[changes + vector] + ~vector, ends[changes + vector])
        value_starts, value_ends = starts[changes] + vector, np.where(vector, ends[changes], starts[changes] + 1)
        return np.stack([keys, times[np.cumsum(is_time)[changes]], value_starts, value_ends]), int(times[-1])

    def _times(self, starts: Offsets, ends: Offsets) -> NDArray[np.int64]:
        lengths = ends - starts
        wrong = (lengths < 1) | (lengths > _LONGEST_TIME)
        times = np.zeros(len(starts), np.int64)
        for place in range(min(int(lengths.max(initial=0)), _LONGEST_TIME)):
            digit = (self._characters.take(ends - (place + 1), mode="clip") - ord("0")) * (place < lengths)
            wrong |= digit > 9
            times += digit.astype(np.int64) * 10**place
        self._refuse(wrong, starts - 1, "is not a time")
        return times

    def _refuse(self, wrong: NDArray[np.bool_], places: Offsets, problem: str) -> None:
        if wrong.any():
            place = int(places[wrong.argmax()])
            line_start = self._text.rfind(b"\n", 0, place) + 1
            line = self._text[line_start : line_start + 80].partition(b"\n")[0]
            raise self._error(place, f"{shown(decoded(line).strip())} {problem}")

    def _error(self, place: int, message: str) -> InputError:
        line = self._text.count(b"\n", 0, place) + 1
        return InputError(f"{self.path}:{line}: {message}")


def _keys(characters: Bytes, starts: Offsets, ends: Offsets) -> NDArray[np.int64]:
    """Codes as numbers. Those of up to nine characters, which is all that simulators write, never collide."""
    lengths = ends - starts
    keys = np.zeros(len(starts), np.int64)
    for place in range(min(int(lengths.max(initial=0)), _LONGEST_CODE)):
        keys = np.where(place < lengths, keys * _CODE_BASE + characters.take(starts + place, mode="clip"), keys)
    return keys


def _key(code: str) -> int:
    characters = np.frombuffer(code.encode(), np.uint8)
    return int(_keys(characters, np.array([0]), np.array([len(characters)]))[0])
