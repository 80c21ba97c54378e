"""Vectors as CSV: a header of port names and a row for each cycle, with optional `dataset` and `cycle` columns.

The columns are converted piece by piece and put aside. Only when all rows are counted are the arrays made and filled.
"""

from __future__ import annotations

import csv
import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import UNKNOWN
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.csv_rows import Cells, Names, Sheet
from gatec_runtime.formats.csv_values import BadValue, parse_value, plain_values
from gatec_runtime.formats.digits import Offsets, as_values, every_bit, words_of
from gatec_runtime.formats.spool import Kept, Spool
from gatec_runtime.formats.text import FilePath, shown
from gatec_runtime.formats.unknowns import binary_digits
from gatec_runtime.support import mapped
from gatec_runtime.support.guard import log
from gatec_runtime.support.values import Values, Words, to_int, value_type, word_axis

_DATASET, _CYCLE = "dataset", "cycle"
_DATA_SET = "data set"  # a title that no port can have
_COUNTERS = Names([_DATASET, _CYCLE])
_COUNTER_BITS = 62
_WIDEST_DECIMAL = 49  # spreadsheets round numbers of more than 15 digits
_CELLS_AT_ONCE = 1 << 18
_FORMULA_STARTS = ("=", "+", "-", "@")
_LIKE_A_VALUE = re.compile(r"\W*\d\S*|'\w+|[xz]+|true|false", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class _Piece:
    rows: int
    values: dict[str, Kept]
    known: dict[str, Kept]
    """Only for the ports that have `x` bits here."""
    counters: dict[str, Kept]
    lines: Kept | None
    """If there are cycles' numbers to check."""


def read_csv(
    path: FilePath,
    widths: Mapping[str, int],
    clocks: Sequence[str],
    expected: bool,
    ignored: Collection[str] = (),
    has_unknowns: bool = False,
) -> dict[str, Values]:
    """The arrays of the ports in `widths` that the file has. Columns for the ports in `ignored` are passed over.

    In `expected` values, a port with `x` bits also gets a `PORT.mask`. In a stimulus for a chip that
    `has_unknowns`, it gets a `PORT.unknown`.
    """
    ports = {*widths, *ignored, *clocks}
    sheet = Sheet(path, Names({*ports, _DATASET, _DATA_SET, _CYCLE}), widths)
    columns, counters = _columns(sheet, ports, clocks)
    others = sorted(set(range(len(sheet.titles))).difference(columns.values(), counters.values()))
    wanted = {port: (column, widths[port]) for port, column in columns.items() if port in widths}
    spool, pieces = Spool(), []
    for cells in sheet.pieces():
        for column in others:
            _check_remarks(sheet, cells, column, ports)
        pieces.append(_converted(sheet, cells, wanted, counters, spool))
    if not pieces:
        raise InputError(f"{path}:{sheet.header_line}: there are no rows under the header")
    for title in filter(None, (sheet.titles[column] for column in others)):
        log.warning("%s: the column %s is not a port and has no numbers, so it is skipped", path, shown(title))
    if not wanted:
        raise InputError(f"{path}:{sheet.header_line}: no column is an {'output' if expected else 'input'}")
    unknown = [port for port in wanted if any(port in piece.known for piece in pieces)]
    masked = unknown if expected or has_unknowns else []
    for port in () if masked else unknown:
        log.warning("%s: '%s' has x or z bits, which are applied as 0", path, port)
    arrays = _arrays(sheet, pieces, {port: widths[port] for port in wanted}, masked, counters)
    for port in () if expected else masked:
        arrays[port + UNKNOWN] = arrays.pop(f"{port}.mask")
        arrays[port + UNKNOWN] ^= as_values(every_bit(widths[port]), widths[port])
    return arrays


def _columns(sheet: Sheet, ports: Collection[str], clocks: Sequence[str]) -> tuple[dict[str, int], dict[str, int]]:
    """The column of each port, and those of `dataset` and `cycle`.

    A port takes the last column of its name. One that no port takes may be a counter, with or without spaces.
    """
    names = Names(ports)
    columns: dict[str, int] = {}
    counters: dict[str, int] = {}
    for column, title in reversed(list(enumerate(sheet.titles))):
        matches, found = names.matching(title), columns
        if columns.keys() >= set(matches) and (counter := _COUNTERS.matching(title.replace(" ", ""))):
            matches, found = counter, counters
        problem = None
        if len(matches) > 1:
            problem = f"could be any of the ports {', '.join(matches)}; use the exact case"
        elif matches and matches[0] in clocks and found is columns:
            problem = "is a clock, which has no column; a row is a whole cycle, unless you compile with --no-clock"
        elif matches and (later := found.setdefault(matches[0], column)) != column:
            column, problem = later, f"is a second column for '{matches[0]}'"
        if problem:
            raise sheet.error(sheet.header_line, column, sheet.titles[column], problem)
    return dict(reversed(columns.items())), counters


def _check_remarks(sheet: Sheet, cells: Cells, column: int, ports: Collection[str]) -> None:
    """A column that is not a port may hold words, if it has a title."""
    title = sheet.titles[column]
    filled = np.flatnonzero(cells.ends[:, column] > cells.starts[:, column])
    texts = cells.texts(column, filled)
    if texts and not title:
        raise sheet.error(int(cells.lines[filled[0]]), column, texts[0].decode(), "has no port name above it")
    if any(_LIKE_A_VALUE.fullmatch(text.decode()) for text in set(texts)):
        raise sheet.error(sheet.header_line, column, title, f"is not a port{nearest(title, ports)}")


def _converted(
    sheet: Sheet, cells: Cells, wanted: Mapping[str, tuple[int, int]], counters: Mapping[str, int], spool: Spool
) -> _Piece:
    piece = _Piece(len(cells.lines), {}, {}, {}, spool.keep(cells.lines) if _CYCLE in counters else None)
    for name, column in counters.items():
        numbers, known = _column(sheet, cells, column, _COUNTER_BITS)
        wrong = numbers[:, 0] >> np.uint64(_COUNTER_BITS - 1) != 0
        if known is not None:
            wrong |= (known != every_bit(_COUNTER_BITS))[:, 0]
        if wrong.any():
            row = np.flatnonzero(wrong)[:1]
            text = cells.texts(column, row)[0].decode()
            raise sheet.error(int(cells.lines[row[0]]), column, text, "is not a number from 0 up")
        piece.counters[name] = spool.keep(numbers[:, 0].view(np.int64))
    for port, (column, width) in wanted.items():
        words, known = _column(sheet, cells, column, width)
        piece.values[port] = spool.keep(as_values(words, width))
        if known is not None:
            piece.known[port] = spool.keep(as_values(known, width))
    return piece


def _column(sheet: Sheet, cells: Cells, column: int, width: int) -> tuple[Words, Words | None]:
    """A column's words, and which of their bits are known unless all are."""
    words, is_right = plain_values(cells.text, cells.starts[:, column].copy(), cells.ends[:, column].copy(), width)
    rows = np.flatnonzero(~is_right)
    places: dict[bytes, int] = {}
    order = [places.setdefault(text, len(places)) for text in cells.texts(column, rows)]
    parsed = []
    for text, place in places.items():
        try:
            parsed.append(parse_value(text.decode(), width))
        except BadValue as problem:
            raise sheet.error(int(cells.lines[rows[order.index(place)]]), column, text.decode(), str(problem)) from None
    words[rows] = words_of([value for value, _ in parsed], width)[order]
    if not any(unknown for _, unknown in parsed):
        return words, None
    known = np.repeat(every_bit(width), len(words), axis=0)
    known[rows] ^= words_of([unknown for _, unknown in parsed], width)[order]
    return words, known


def _arrays(
    sheet: Sheet,
    pieces: Sequence[_Piece],
    widths: Mapping[str, int],
    masked: Sequence[str],
    counters: Mapping[str, int],
) -> dict[str, Values]:
    rows = sum(piece.rows for piece in pieces)
    first, datasets = _count_datasets(sheet, pieces, rows) if _DATASET in counters else (0, 1)
    cycles = rows // datasets
    sizes = {**widths, **{f"{port}.mask": widths[port] for port in masked}}
    arrays = {name: np.empty((rows, *word_axis(width)), value_type(width)) for name, width in sizes.items()}
    filled = np.zeros(datasets, np.uint32)
    first_cycle = np.zeros(datasets, np.int64)
    for piece in pieces:
        dataset = piece.counters[_DATASET]() - first if _DATASET in counters else np.zeros(piece.rows, np.int64)
        cycle = _next_cycles(dataset, filled)
        if piece.lines:
            numbers = piece.counters[_CYCLE]()
            first_cycle[dataset[cycle == 0]] = numbers[cycle == 0]
            for row in np.flatnonzero(numbers != first_cycle[dataset] + cycle)[:1]:
                line = int(piece.lines()[row])
                raise sheet.error(line, counters[_CYCLE], str(numbers[row]), "does not follow the cycle before")
        places = dataset * cycles + cycle
        for port, width in widths.items():
            arrays[port][places] = piece.values[port]()
            if port in masked:
                known = piece.known[port]() if port in piece.known else as_values(every_bit(width), width)
                arrays[f"{port}.mask"][places] = known
    return {name: array.reshape(datasets, cycles, *array.shape[1:]) for name, array in arrays.items()}


def _count_datasets(sheet: Sheet, pieces: Sequence[_Piece], rows: int) -> tuple[int, int]:
    """The number of the first, and how many there are."""
    extremes = [(int(numbers.min()), int(numbers.max())) for numbers in (p.counters[_DATASET]() for p in pieces)]
    first, last = min(low for low, _ in extremes), max(high for _, high in extremes)
    lengths = np.zeros(min(last - first, rows) + 1, np.uint32)  # with more numbers than rows, a gap is among these
    for piece in pieces:
        np.add.at(lengths, (piece.counters[_DATASET]() - first).clip(max=len(lengths) - 1), np.uint32(1))
    if not lengths.all():
        raise InputError(f"{sheet.path}: data set {first + int(lengths.argmin())} has no rows")
    if (uneven := lengths != lengths[0]).any():
        one, other = (f"data set {first + index} has {lengths[index]}" for index in (0, int(uneven.argmax())))
        raise InputError(f"{sheet.path}: data sets need the same number of rows, but {one} and {other}")
    if first:
        log.warning("%s: data sets count from 0, so the file's number %d is data set 0", sheet.path, first)
    return first, len(lengths)


def _next_cycles(dataset: Offsets, filled: NDArray[np.uint32]) -> Offsets:
    """The cycle of each row, where `filled` counts the rows that each data set has had."""
    order = np.argsort(dataset, kind="stable")
    index = np.arange(len(order))
    cycle = np.empty_like(order)
    cycle[order] = index - np.maximum.accumulate(index * (np.diff(dataset[order], prepend=-1) != 0))
    cycle += filled[dataset]
    np.add.at(filled, dataset, np.uint32(1))
    return cycle


def write_csv(
    path: FilePath,
    arrays: Mapping[str, NDArray[Any]],
    widths: Mapping[str, int],
    first_dataset: int = 0,
    ports: Collection[str] = (),
    unknowns: Mapping[str, NDArray[Any]] | None = None,
) -> None:
    """Write arrays of shape (data sets, cycles[, words]). There is a `dataset` column unless there is only number 0.

    `ports` are all those of the design, since a reader would take that column for any of them that has its name.
    `unknowns` has the bits to write as `x`, at their full shape.
    """
    datasets, cycles = np.broadcast_shapes((1, 1), *(array.shape[:2] for array in arrays.values()))
    is_numbered = datasets > 1 or first_dataset > 0
    counter = _DATA_SET if Names({*arrays, *ports}).matching(_DATASET) else _DATASET
    # An apostrophe keeps a spreadsheet from running a name as a formula.
    titles = [f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in arrays]
    whole = {name: np.broadcast_to(array, (datasets, cycles, *array.shape[2:])) for name, array in arrays.items()}
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow([counter] * is_numbered + titles)
        for rows in _stretches(datasets, cycles, _CELLS_AT_ONCE // (len(titles) + 1) + 1):
            columns = {name: _formatted(mapped.visit(array[rows]), widths[name]) for name, array in whole.items()}
            for name, unknown in (unknowns or {}).items():
                _mark_unknown(columns[name], whole[name][rows], mapped.visit(unknown[rows]), widths[name])
            numbers = (first_dataset + np.mgrid[rows][0]).ravel().tolist()
            writer.writerows(zip(*[numbers] * is_numbered, *columns.values(), strict=True))


def _stretches(datasets: int, cycles: int, rows: int) -> Iterator[tuple[slice, slice]]:
    """Data sets and cycles in the order of the file, at most `rows` at a time."""
    step = max(1, rows // cycles)
    for dataset in range(0, datasets, step):
        for cycle in range(0, cycles, rows):
            yield slice(dataset, min(dataset + step, datasets)), slice(cycle, min(cycle + rows, cycles))


def _formatted(values: NDArray[Any], width: int) -> list[Any]:
    words = values.astype("<u8").reshape(len(values) * values.shape[1], -1)
    if width <= _WIDEST_DECIMAL:
        return list(words[:, 0].tolist())
    return [hex(int.from_bytes(row.tobytes(), "little")) for row in words]


def _mark_unknown(cells: list[Any], values: NDArray[Any], unknown: NDArray[Any], width: int) -> None:
    values, unknown = (array.reshape(len(cells), -1) for array in (values, unknown))
    is_whole = (unknown == every_bit(width)).all(axis=1)
    for row in np.flatnonzero(is_whole).tolist():
        cells[row] = "x"
    for row in np.flatnonzero(unknown.any(axis=1) & ~is_whole).tolist():
        cells[row] = "0b" + binary_digits(to_int(values[row]), to_int(unknown[row]), width)
