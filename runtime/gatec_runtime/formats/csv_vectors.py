"""Vectors as CSV: a header of port names and a row for each cycle, with optional `dataset` and `cycle` columns.

Files are read as spreadsheets save them. The header is the row that names the most ports, and the separator is the
one under which it does. What stands above it, empty rows, and rows that start with `#` are skipped.
"""

from __future__ import annotations

import csv
import io
import logging
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError, RunError, nearest
from gatec_runtime.formats.csv_values import BadValue, parse_value
from gatec_runtime.formats.digits import as_port_array, words_of
from gatec_runtime.formats.text import FilePath, decoded, read_text, shown

_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 100
_DATASET, _CYCLE = "dataset", "cycle"
_DATA_SET = "data set"  # the same column, under a title that no port can have
_COUNTERS = {_DATASET: _DATASET, _DATA_SET: _DATASET, _CYCLE: _CYCLE}
_COUNTER_BITS = 62
_WIDEST_DECIMAL = 49  # spreadsheets round numbers of more than 15 digits
_FORMULA_STARTS = ("=", "+", "-", "@")
_LIKE_A_VALUE = re.compile(r"\W*\d\S*|'\w+|[xz]+|true|false", re.IGNORECASE)

_log = logging.getLogger("gatec")


@dataclass(frozen=True)
class _Row:
    line: int
    cells: list[str]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class _Sheet:
    path: FilePath
    header: _Row
    rows: list[_Row]

    def error(self, row: _Row, column: int, problem: str) -> InputError:
        title = self.header.cell(column)
        under = f" (column {shown(title)})" if title and row is not self.header else ""
        cell = f"cell {_column_letters(column)}{row.line}{under}"
        return InputError(f"{self.path}:{row.line}: {shown(row.cell(column))} in {cell} {problem}")

    def values(self, column: int, width: int) -> tuple[NDArray[np.uint64], NDArray[np.uint64]]:
        """A column's words, and which of their bits are known."""
        places: dict[str, int] = {}
        order = [places.setdefault(row.cell(column), len(places)) for row in self.rows]
        parsed = []
        for text, place in places.items():
            try:
                parsed.append(parse_value(text, width))
            except BadValue as problem:
                raise self.error(self.rows[order.index(place)], column, str(problem)) from None
        values = words_of([value for value, _ in parsed], width)
        known = words_of([unknown ^ ((1 << width) - 1) for _, unknown in parsed], width)
        return values[order], known[order]

    def counter(self, column: int) -> NDArray[np.int64]:
        values, known = self.values(column, _COUNTER_BITS)
        wrong = (known[:, 0] != (1 << _COUNTER_BITS) - 1) | (values[:, 0] >> np.uint64(_COUNTER_BITS - 1) != 0)
        if wrong.any():
            raise self.error(self.rows[wrong.argmax()], column, "is not a number from 0 up")
        return values[:, 0].astype(np.int64)


class _Names:
    """Finds a name in a header despite letter case, escapes and a range after it."""

    def __init__(self, names: Collection[str]) -> None:
        self._exact = set(names)
        self._folded: dict[str, list[str]] = {}
        for name in sorted(self._exact):
            self._folded.setdefault(name.casefold(), []).append(name)

    def matching(self, title: str) -> list[str]:
        bare = re.sub(r"^(?:[\\']|#\s*)", "", title)
        spellings = (title, bare, re.sub(r"\s*\[\d+:0\]$", "", bare))
        exact = [[spelling] for spelling in spellings if spelling in self._exact]
        folded = [self._folded[spelling.casefold()] for spelling in spellings if spelling.casefold() in self._folded]
        return next(iter(exact + folded), [])


def read_csv(
    path: FilePath, widths: Mapping[str, int], clocks: Sequence[str], expected: bool, ignored: Collection[str] = ()
) -> dict[str, NDArray[np.uint64]]:
    """The arrays of the ports in `widths` that the file has. Columns for the ports in `ignored` are passed over.

    In `expected` values, a port with `x` bits also gets a `PORT.mask`.
    """
    ports = {*widths, *ignored, *clocks}
    sheet = _read_sheet(path, _Names({*ports, *_COUNTERS}), widths)
    columns, counters = _columns(sheet, ports, clocks)
    layout = _layout(sheet, counters)
    arrays = {}
    for port, column in columns.items():
        if port not in widths:
            continue
        values, known = sheet.values(column, widths[port])
        arrays[port] = as_port_array(values[layout])
        if (known != words_of([(1 << widths[port]) - 1], widths[port])).any():
            if expected:
                arrays[f"{port}.mask"] = as_port_array(known[layout])
            else:
                _log.warning("%s: '%s' has x or z bits, which are applied as 0", path, port)
    if not arrays:
        raise InputError(f"{path}:{sheet.header.line}: no column is an {'output' if expected else 'input'}")
    return arrays


def write_csv(
    path: FilePath,
    arrays: Mapping[str, NDArray[Any]],
    widths: Mapping[str, int],
    first_dataset: int = 0,
    ports: Collection[str] = (),
) -> None:
    """Write arrays of shape (data sets, cycles[, words]). There is a `dataset` column unless there is only number 0.

    `ports` are all those of the design, since a reader would take that column for any of them that has its name.
    """
    datasets, cycles = np.broadcast_shapes((1, 1), *(array.shape[:2] for array in arrays.values()))
    is_numbered = datasets > 1 or first_dataset > 0
    counter = _DATA_SET if _Names({*arrays, *ports}).matching(_DATASET) else _DATASET
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    titles = [f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in arrays]
    whole = {name: np.broadcast_to(array, (datasets, cycles, *array.shape[2:])) for name, array in arrays.items()}
    try:
        with open(path, "w", newline="", encoding="utf-8") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([counter] * is_numbered + titles)
            for dataset in range(datasets):
                columns = [_formatted(array[dataset], widths[name]) for name, array in whole.items()]
                numbers = [[first_dataset + dataset] * cycles] * is_numbered
                writer.writerows(zip(*numbers, *columns, strict=True))
    except OSError as error:
        raise RunError(f"cannot write {path}: {error.strerror}") from error


def _formatted(values: NDArray[Any], width: int) -> list[Any]:
    words = values.astype("<u8").reshape(len(values), *(values.shape[1:] or [1]))
    if width <= _WIDEST_DECIMAL:
        return list(words[:, 0].tolist())
    return [hex(int.from_bytes(row.tobytes(), "little")) for row in words]


def _read_sheet(path: FilePath, names: _Names, wanted: Collection[str]) -> _Sheet:
    text = decoded(read_text(path))
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 1 << 30)))
    candidates = []
    for separator in _SEPARATORS:
        with suppress(csv.Error):
            for row in islice(_rows(text, separator), _HEADER_WITHIN_ROWS):
                named = sum(bool(names.matching(cell)) for cell in row.cells)
                candidates.append((named, -row.line, len(row.cells), separator, row))
    if not candidates:
        raise InputError(f"{path}: the file is empty")
    named, _, _, separator, header = max(candidates, key=lambda candidate: candidate[:3])
    if not named:
        listed = ", ".join(islice(wanted, 8)) + (", ..." if len(wanted) > 8 else "")
        hint = nearest(header.cells[0], wanted)
        raise InputError(f"{path}: no row is a header of port names ({listed}); {shown(header.cells[0])} is none{hint}")
    try:
        rows = [row for row in _rows(text, separator) if row.line > header.line and not _is_comment(row)]
    except csv.Error as error:
        raise InputError(f"{path}: this is not CSV ({error})") from error
    if not rows:
        raise InputError(f"{path}:{header.line}: there are no rows under the header")
    return _Sheet(path, header, rows)


def _rows(text: str, separator: str) -> Iterator[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        stripped = [cell.strip() for cell in cells]
        if any(stripped):
            yield _Row(reader.line_num, stripped)


def _is_comment(row: _Row) -> bool:
    """Not `####`, `#N/A` or `#REF!`, which a spreadsheet writes in place of a value."""
    return row.cells[0].startswith("#") and not re.fullmatch(r"#{2,}|#N/A|#[A-Z/0]+[!?]", row.cells[0])


def _columns(sheet: _Sheet, ports: Collection[str], clocks: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The column of each port, and those of `dataset` and `cycle`."""
    port_names, counter_names = _Names(ports), _Names(_COUNTERS)
    header = sheet.header
    columns: dict[str, int] = {}
    counters: dict[str, int] = {}
    for column in range(max(len(row.cells) for row in (header, *sheet.rows))):
        title = header.cell(column)
        if not title:
            if stray := next((row for row in sheet.rows if row.cell(column)), None):
                raise sheet.error(stray, column, "has no port name above it")
            continue
        matches, found = port_names.matching(title), columns
        # A port that is itself called `dataset` has the second column of that name.
        if not matches or (title == _DATASET and title in header.cells[column + 1 :]):
            matches, found = [_COUNTERS[name] for name in counter_names.matching(title)], counters
        if not matches and _is_remarks(sheet, column):
            _log.warning(
                "%s: the column %s is not a port and has no numbers, so it is skipped", sheet.path, shown(title)
            )
            continue
        if not matches:
            raise sheet.error(header, column, f"is not a port{nearest(title, ports)}")
        if len(matches) > 1:
            raise sheet.error(header, column, f"could be any of the ports {', '.join(matches)}; use the exact case")
        if matches[0] in clocks:
            raise sheet.error(header, column, "is a clock, which has no column; a row is a whole cycle")
        if found.setdefault(matches[0], column) != column:
            raise sheet.error(header, column, f"is a second column for '{matches[0]}'")
    return columns, counters


def _is_remarks(sheet: _Sheet, column: int) -> bool:
    return not any(_LIKE_A_VALUE.fullmatch(row.cell(column)) for row in sheet.rows)


def _layout(sheet: _Sheet, counters: Mapping[str, int]) -> NDArray[np.int64]:
    """The row for each data set and cycle."""
    layout = np.arange(len(sheet.rows)).reshape(1, -1)
    if _DATASET in counters:
        dataset = sheet.counter(counters[_DATASET])
        numbers, lengths = np.unique(dataset, return_counts=True)
        if (gaps := np.diff(numbers) != 1).any():
            raise InputError(f"{sheet.path}: data set {numbers[gaps.argmax()] + 1} has no rows")
        if (uneven := lengths != lengths[0]).any():
            first, other = (f"data set {numbers[index]} has {lengths[index]}" for index in (0, uneven.argmax()))
            raise InputError(f"{sheet.path}: data sets need the same number of rows, but {first} and {other}")
        if numbers[0]:
            _log.warning("%s: data sets count from 0, so the file's number %d is data set 0", sheet.path, numbers[0])
        layout = np.argsort(dataset, kind="stable").reshape(len(numbers), -1)
    if _CYCLE in counters:
        skips = np.diff(sheet.counter(counters[_CYCLE])[layout]) != 1
        if skips.any():
            raise sheet.error(sheet.rows[layout[:, 1:][skips][0]], counters[_CYCLE], "does not follow the cycle before")
    return layout


def _column_letters(column: int) -> str:
    more, letter = divmod(column, 26)
    return (_column_letters(more - 1) if more else "") + chr(ord("A") + letter)
