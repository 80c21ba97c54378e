"""The header and the cells of a CSV file, a piece at a time, as spreadsheets save them.

The header is the row that names the most ports, and the separator is the one under which it does. What stands above
it, empty rows, and rows that start with `#` are skipped, but never without a word if they may have held a cycle.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.csv_values import is_value
from gatec_runtime.formats.digits import Offsets
from gatec_runtime.formats.text import LONGEST_ITEM, Cursor, FilePath, decoded, shown, text_pieces
from gatec_runtime.support.guard import log

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 100
_HEADER_WITHIN_BYTES = 1 << 20
_PIECE = 1 << 19  # as Python's lists, its cells can take a hundred times as much
_PLAIN = bytes(code for code in range(ord("!"), ord("~")) if code not in b'"#') + b"\n"
_SPREADSHEET_ERROR = re.compile(r"#{2,}|#N/[AD]|#N[BV]|#[¡¿]?[A-Z/0]+[!?]")


class Names:
    """Finds a name in a header despite letter case, escapes and a range after it."""

    def __init__(self, names: Collection[str]) -> None:
        self._exact = set(names)
        self._folded: dict[str, list[str]] = {}
        for name in sorted(self._exact):
            self._folded.setdefault(name.casefold(), []).append(name)

    def matching(self, title: str) -> list[str]:
        bare = re.sub(r"^(?:[\\']|#\s*)", "", title)
        spellings = (title, bare, re.sub(r"\s*\[(?:\d+:0|0:\d+)\]$", "", bare))
        exact = [[spelling] for spelling in spellings if spelling in self._exact]
        folded = [self._folded[spelling.casefold()] for spelling in spellings if spelling.casefold() in self._folded]
        return next(iter(exact + folded), [])


class _Row(NamedTuple):
    line: int
    """Its last."""
    cells: list[str]


@dataclass(frozen=True, eq=False)
class Cells:
    """Some rows. A cell is `text[starts[row, column] : ends[row, column]]`, with a column for each title."""

    text: bytes
    starts: Offsets
    ends: Offsets
    lines: Offsets

    def texts(self, column: int, rows: slice | Offsets = slice(None)) -> list[bytes]:
        bounds = zip(self.starts[rows, column].tolist(), self.ends[rows, column].tolist(), strict=True)
        return [self.text[start:end] for start, end in bounds]


class Sheet:
    def __init__(self, path: FilePath, names: Names, wanted: Collection[str]) -> None:
        """`names` are all that a header may hold, and `wanted` those to suggest."""
        self.path, self._names = path, names
        self._cursor = cursor = Cursor(path, chain(text_pieces(path), [b"\n"]))
        self._warned: set[str] = set()
        self._empty_line = 0
        csv.field_size_limit(max(csv.field_size_limit(), 2 * LONGEST_ITEM))
        while not cursor.is_last and (len(cursor.text) < _HEADER_WITHIN_BYTES or b"\n" not in cursor.text):
            cursor.advance(0)
        self._separator, (self.header_line, self.titles) = self._find_header(wanted)
        cursor.advance(self._length_of(self.header_line))

    def error(self, line: int, column: int, text: str, problem: str) -> InputError:
        title = self.titles[column] if column < len(self.titles) and line != self.header_line else ""
        cell = f"cell {_column_letters(column)}{line}" + (f" (column {shown(title)})" if title else "")
        return InputError(f"{self.path}:{line}: {shown(text)} in {cell} {problem}")

    def pieces(self) -> Iterator[Cells]:
        cursor = self._cursor
        while cursor.text or not cursor.is_last:
            used = cursor.text.rfind(b"\n", 0, _PIECE) + 1 or cursor.text.find(b"\n") + 1
            cells = self._plain_cells(cursor.text[:used])
            if cells is None:
                cells, used = self._any_cells(used)
            if len(cells.lines):
                yield cells
            if used and len(cursor.text) - used > _PIECE:
                cursor.drop(used)
            else:
                cursor.advance(used)

    def _find_header(self, wanted: Collection[str]) -> tuple[str, _Row]:
        text = decoded(self._cursor.text[: self._cursor.text.rfind(b"\n") + 1])
        starts = {separator: list[_Row]() for separator in _SEPARATORS}
        for separator, rows in starts.items():
            with suppress(csv.Error):
                rows += islice((row for row in _rows(text, separator, 0) if any(row.cells)), _HEADER_WITHIN_ROWS)
        candidates = [(self._named(row), -row.line, len(row.cells), s, row) for s in starts for row in starts[s]]
        if not candidates:
            raise InputError(f"{self.path}: the file is empty")
        named, _, _, separator, header = max(candidates, key=lambda candidate: candidate[:3])
        if not named:
            listed = ", ".join(islice(wanted, 8)) + (", ..." if len(wanted) > 8 else "")
            none = f"{shown(header.cells[0])} is none{nearest(header.cells[0], wanted)}"
            raise InputError(f"{self.path}: no row is a header of port names ({listed}); {none}")
        for other, rows in sorted(starts.items(), key=lambda item: item[0] == separator):
            self._check_above([row for row in rows if row.line < header.line], header.line, other == separator)
        return separator, header

    def _named(self, row: _Row) -> int:
        return sum(bool(self._names.matching(cell)) for cell in row.cells)

    def _check_above(self, rows: list[_Row], header_line: int, may_warn: bool) -> None:
        for before, row in zip([None, *rows], rows, strict=False):
            filled = list(filter(None, row.cells))
            if 2 * sum(map(is_value, filled)) <= len(filled):
                continue
            if before and self._named(before) == sum(map(bool, before.cells)):
                raise InputError(
                    f"{self.path}:{header_line}: this is a second header, after that in line {before.line}; "
                    "put all the rows under one"
                )
            if may_warn:
                self._warn(row.line, f"this row has values but is above the header, in line {header_line}")

    def _plain_cells(self, text: bytes) -> Cells | None:
        """Those of whole rows with no quotes, spaces or comments, which need no work for each cell."""
        separator, columns = self._separator.encode(), len(self.titles)
        if self._empty_line or not text or text.translate(None, _PLAIN + separator):
            return None
        characters = np.frombuffer(text, np.uint8)
        stops = np.flatnonzero((characters == separator[0]) | (characters == ord("\n")))
        if len(stops) != columns * text.count(b"\n") or (characters[stops[columns - 1 :: columns]] != ord("\n")).any():
            return None
        starts, ends = np.append(0, stops[:-1] + 1).reshape(-1, columns), stops.reshape(-1, columns)
        if (ends[:, -1] - starts[:, 0] < columns).any():  # an empty row
            return None
        return Cells(text, starts, ends, self._cursor.line + np.arange(len(ends)))

    def _any_cells(self, length: int) -> tuple[Cells, int]:
        """The rows that end in the first `length` bytes, or else the first row, and the bytes that they take."""
        cursor, columns = self._cursor, len(self.titles)
        try:  # a last line of our own comes out as a row unless a quote is open
            *rows, ours = _rows(decoded(cursor.text[:length]) + "end", self._separator, cursor.line - 1)
        except csv.Error as error:
            raise InputError(f"{self.path}: this is not CSV ({error})") from error
        if ours.line - (rows[-1].line if rows else cursor.line - 1) > 1:
            if not rows and length < (whole := cursor.text.rfind(b"\n") + 1):
                return self._any_cells(whole)
            if not rows and cursor.is_last:
                raise cursor.error(0, "a quote in this row is never closed")
            length = self._length_of(rows[-1].line) if rows else 0
        rows = list(filter(self._is_cycle, rows))
        cells = [cell.encode() for row in rows for cell in (row.cells + [""] * (columns - len(row.cells)))[:columns]]
        lengths = np.fromiter(map(len, cells), np.int64, len(cells)).reshape(-1, columns)
        ends = np.cumsum(lengths + 1).reshape(-1, columns) - 1
        return Cells(
            b"\n".join([*cells, b""]), ends - lengths, ends, np.array([r.line for r in rows], np.int64)
        ), length

    def _is_cycle(self, row: _Row) -> bool:
        line, cells = row
        if not any(cells):
            if sum(map(bool, self.titles)) == 1:
                self._empty_line = self._empty_line or line
                if cells:
                    self._warn(line, "this row's only cell is empty")
            return False
        if "\n" in (joined := self._separator.join(cells)):
            for hidden in _rows(joined.partition("\n")[2], self._separator, 0):
                if len(hidden.cells) >= len(self.titles) and any(map(is_value, hidden.cells)):
                    self._warn(line, "a quoted cell that ends here holds what looks like a row")
        if cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0]):
            is_put_aside = self._names.matching(self.titles[0]) and is_value(cells[0].lstrip("#"))
            if not is_put_aside and len(cells) >= len(self.titles) and any(map(is_value, cells[1:])):
                self._warn(line, "this row has values but starts with #")
            return False
        if self._empty_line:
            self._warn(self._empty_line, "this row's only cell is empty")
            self._empty_line = 0
        for column in range(len(self.titles), len(cells)):
            if cells[column]:
                raise self.error(line, column, cells[column], "has no port name above it")
        return True

    def _warn(self, line: int, what: str) -> None:
        if what not in self._warned:
            self._warned.add(what)
            log.warning("%s:%d: %s; it is skipped, and so is any other like it", self.path, line, what)

    def _length_of(self, last_line: int) -> int:
        """The bytes of the cursor's text up to the end of a line."""
        breaks = np.flatnonzero(np.frombuffer(self._cursor.text, np.uint8) == ord("\n"))
        return int(breaks[last_line - self._cursor.line]) + 1


def _rows(text: str, separator: str, lines_before: int) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        yield _Row(lines_before + reader.line_num, list(map(str.strip, cells)))


def _column_letters(column: int) -> str:
    more, letter = divmod(column, 26)
    return (_column_letters(more - 1) if more else "") + chr(ord("A") + letter)
