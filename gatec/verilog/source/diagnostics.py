"""Places in the source, and messages about them.

A *position* is an offset into the preprocessed text of all the sources, end to end.
"""

from __future__ import annotations

import logging
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

_SHOWN_COLUMNS = 160
_WARNINGS_OF_A_KIND = 8


class Problem(Exception):
    """A fault in the Verilog. `note` points at a second place that is involved."""

    def __init__(self, position: int, message: str, note: tuple[int, str] | None = None) -> None:
        super().__init__(message)
        self.position, self.message, self.note = position, message, note


class Unsupported(Problem):
    """Legal Verilog that gatec cannot model, which matters only in a module that is used."""


def quote(file: str, text: str, line: int, column: int, message: str) -> str:
    """`message` at a place in `text`, followed by that line with a caret under it. Lines and columns count from 1."""
    start = 0
    for _ in range(line - 1):
        start = text.find("\n", start) + 1 or len(text)
    first = max(0, column - _SHOWN_COLUMNS // 2) if column > _SHOWN_COLUMNS - 20 else 0
    shown = text[start : start + first + _SHOWN_COLUMNS].partition("\n")[0][first:]
    shown = "".join(character if character.isprintable() else " " for character in shown)
    return f"{file}:{line}:{column}: {message}\n    {shown}\n    {' ' * min(column - 1 - first, len(shown))}^"


@dataclass(frozen=True)
class Stretch:
    """From `position` on, the text comes from `files[file]`, starting at `line`."""

    position: int
    file: int
    line: int


@dataclass(frozen=True)
class Text:
    """The preprocessed sources. Lines and columns are those of the files, except after a macro on the same line."""

    text: str
    files: tuple[str, ...]
    originals: tuple[str, ...]
    stretches: tuple[Stretch, ...]

    def places(self, positions: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
        """The file and the line of each position."""
        starts, files, lines = self._stretch_table
        which = np.searchsorted(starts, positions, side="right") - 1
        first_lines = lines - np.searchsorted(self._newlines, starts)
        return files[which], (first_lines[which] + np.searchsorted(self._newlines, positions)).astype(np.int32)

    def place(self, position: int) -> tuple[str, int]:
        file, line = self.places(np.array([position], np.int32))
        return self.files[file[0]], int(line[0])

    def describe(self, position: int, message: str) -> str:
        file, line = self.place(position)
        column = position - self.text.rfind("\n", 0, position)
        return quote(file, self.originals[self.files.index(file)], line, column, message)

    def explain(self, problem: Problem) -> str:
        note = f"\n{self.describe(problem.note[0], f'note: {problem.note[1]}')}" if problem.note else ""
        return self.describe(problem.position, problem.message + self._stray_character(problem)) + note

    def _stray_character(self, problem: Problem) -> str:
        """A no-break space or a curly quote looks right on the line that is shown."""
        near = self.text[problem.position : problem.position + _SHOWN_COLUMNS].partition("\n")[0]
        stray = next((character for character in near if not character.isascii()), None)
        if not stray or not problem.message.startswith("syntax error"):
            return ""
        return f"; this line holds U+{ord(stray):04X} {unicodedata.name(stray, '')}".rstrip() + ", which is not ASCII"

    @cached_property
    def _newlines(self) -> NDArray[np.intp]:
        return np.flatnonzero(np.frombuffer(self.text.encode("latin-1", "replace"), np.uint8) == ord("\n"))

    @cached_property
    def _stretch_table(self) -> NDArray[np.int32]:
        return np.array([(item.position, item.file, item.line) for item in self.stretches], np.int32).T


class Warnings:
    """Collects warnings, each once and only a few of a kind, and counts the nets and constants that read as 0."""

    def __init__(self, text: Text) -> None:
        self.text = text
        self.unknown_constants: set[int] = set()
        self.undriven_count = 0
        self.undriven_names: list[str] = []
        self._seen: dict[tuple[str, int], str] = {}

    def add(self, kind: str, position: int, message: str) -> None:
        self._seen.setdefault((kind, position), message)

    @property
    def count(self) -> int:
        return len(self._seen)

    def absorb(self, other: Warnings, with_counts: bool) -> None:
        """Take on a library module's warnings. Idle notifiers and `x` are normal in a cell, so counts are optional."""
        self._seen |= other._seen
        if with_counts:
            self.unknown_constants |= other.unknown_constants
            self.undriven_count += other.undriven_count
            self.undriven_names += other.undriven_names

    def report(self, keeps_unknowns: bool = False) -> None:
        log = logging.getLogger("gatec")
        kinds: Counter[str] = Counter()
        for (kind, position), message in self._seen.items():
            kinds[kind] += 1
            if kinds[kind] <= _WARNINGS_OF_A_KIND:
                log.warning("%s:%d: %s", *self.text.place(position), message)
        for kind, count in kinds.items():
            if count > _WARNINGS_OF_A_KIND:
                log.warning("%d more warnings about %s are not shown", count - _WARNINGS_OF_A_KIND, kind)
        if self.undriven_count:
            count, names = self.undriven_count, self.undriven_names[:_WARNINGS_OF_A_KIND]
            listed = f": {', '.join(names)}{', ...' if count > len(names) else ''}" if names else ""
            log.warning(
                "%d undriven %s as %s%s",
                count,
                "net reads" if count == 1 else "nets read",
                "x" if keeps_unknowns else 0,
                listed,
            )
        if self.unknown_constants and not keeps_unknowns:
            count, first = len(self.unknown_constants), self.text.place(min(self.unknown_constants))
            subject = "constant reads" if count == 1 else "constants read"
            log.warning("%d x %s as 0, the first at %s:%d", count, subject, *first)
