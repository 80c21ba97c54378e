"""Memory images: programs, `$readmemh` text, arrays, and lists that name one of those for each data set."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import Found, Matches, MemoryIndex, memory_path, slices
from gatec_runtime.bundle.plan import Indices, Memory, Plan
from gatec_runtime.errors import InputError
from gatec_runtime.formats.npy_reader import read_npy
from gatec_runtime.formats.text import read_text, suffix_of
from gatec_runtime.inputs.address_map import AddressMap
from gatec_runtime.inputs.programs import Program, holds_bytes, read_program
from gatec_runtime.inputs.vectors import names_from
from gatec_runtime.options import Options, pairs
from gatec_runtime.support import mapped
from gatec_runtime.support.files import FileName
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted, listed
from gatec_runtime.support.values import Values, check_fit, convert, to_array, value_type, word_axis, word_count
from gatec_runtime.workers.deposits import mark_known
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import SharedMemories

Patch = tuple[Values, NDArray[np.bool_] | None]
"""Words of shape (1 or instances, 1 or datasets, rows, words), and which are given if not all are."""


@dataclass(frozen=True, eq=False)
class _Array:
    array: NDArray[Any]
    """Of shape (1 or matches, 1 or datasets, depth), with words past 64 bits."""

    def extent(self, found: Found) -> range:
        return range(found.memory.depth)

    def patch(self, found: Found, ranks: Indices, datasets: range, rows: range) -> Patch:
        view = self.array[:, datasets.start : datasets.stop] if self.array.shape[1] > 1 else self.array
        view = view[:, :, rows.start : rows.stop]
        mapped.visit(view[: len(ranks)])
        values = convert(view[ranks] if len(view) > 1 else view, found.memory.width)
        return values.reshape(*values.shape[:3], -1), None

    def arrays(self) -> Iterator[NDArray[Any]]:
        yield self.array


@dataclass(frozen=True, eq=False)
class _Rows:
    words: dict[Found, tuple[NDArray[np.int64], Values]]
    """The rows that the file gives and their words, as read for each kind of memory."""
    program: Program | None = None
    unknown: _Rows | None = None
    """The bits of those words that are `x`, if any are."""

    def extent(self, found: Found) -> range:
        rows = self.words[found][0]
        return range(int(rows[0]), int(rows[-1]) + 1) if len(rows) else range(0)

    def patch(self, found: Found, ranks: Indices, datasets: range, rows: range) -> Patch:
        numbers, words = self.words[found]
        inside = slice(*np.searchsorted(numbers, [rows.start, rows.stop]))
        if inside.stop - inside.start == len(rows):
            return words[None, None, inside], None
        values = np.zeros((1, 1, len(rows), words.shape[1]), words.dtype)
        given = np.zeros((1, len(rows)), np.bool_)
        values[0, 0, numbers[inside] - rows.start] = words[inside]
        given[0, numbers[inside] - rows.start] = True
        return values, given

    def arrays(self) -> Iterator[NDArray[Any]]:
        for both in self.words.values():
            yield from both
        yield from self.unknown.arrays() if self.unknown else ()


@dataclass(frozen=True, eq=False)
class _List:
    entries: list[_Array | _Rows]

    def extent(self, found: Found) -> range:
        extents = [extent for entry in self.entries if (extent := entry.extent(found))] or [range(0)]
        return range(min(extent.start for extent in extents), max(extent.stop for extent in extents))

    def patch(self, found: Found, ranks: Indices, datasets: range, rows: range) -> Patch:
        entries = self.entries[datasets.start : datasets.stop] if len(self.entries) > 1 else self.entries
        patches = [entry.patch(found, ranks, datasets, rows) for entry in entries]
        shape = (max(len(words) for words, _ in patches), len(entries), len(rows), word_count(found.memory.width))
        values = np.empty(shape, value_type(found.memory.width))
        given = np.empty(shape[1:3], np.bool_)
        for dataset, (words, marks) in enumerate(patches):
            values[:, dataset] = words[:, 0]
            given[dataset] = True if marks is None else marks[0]
        return values, None if given.all() else given

    def arrays(self) -> Iterator[NDArray[Any]]:
        for entry in self.entries:
            yield from entry.arrays()


@dataclass(frozen=True, eq=False)
class Image:
    pattern: str
    label: str
    matches: Matches
    source: _Array | _Rows | _List
    datasets: int = 1
    names: list[str] | None = None

    @property
    def programs(self) -> list[Program | None]:
        entries = self.source.entries if isinstance(self.source, _List) else [self.source]
        return [entry.program if isinstance(entry, _Rows) else None for entry in entries]

    def load(self, chip: LoadedChip, datasets: range) -> None:
        """`datasets` are the chip's, or one for all of those."""
        for found, instances, rows, (words, given) in self._patches(self.source, chip, datasets):
            chip.write_memory(found.block, found.number, instances, rows.start, words, given)
            mark_known(chip, found.block, found.number, instances, rows, given)
        if chip.plan.has_unknowns and self._unknown:
            for found, instances, rows, (words, given) in self._patches(self._unknown, chip, datasets):
                mark_known(chip, found.block, found.number, instances, rows, given, but=words)

    @functools.cached_property
    def _unknown(self) -> _List | None:
        entries = self.source.entries if isinstance(self.source, _List) else [self.source]
        each = [entry.unknown if isinstance(entry, _Rows) else None for entry in entries]
        none = _Rows({found: _no_words(found.memory) for found in self.matches.found})
        return _List([own or none for own in each]) if any(each) else None

    def _patches(
        self, source: _Array | _Rows | _List, chip: LoadedChip, datasets: range
    ) -> Iterator[tuple[Found, Indices, range, Patch]]:
        for found in self.matches.found:
            held = 1 if chip.is_shared(found.block, found.number) else len(datasets)
            extent = source.extent(found)
            for some, offsets in slices(len(found.instances), len(extent), 8 * word_count(found.memory.width) * held):
                rows = extent[offsets.start : offsets.stop]
                words, given = source.patch(found, found.ranks[some], datasets, rows)
                if given is None or given.any():
                    yield found, found.instances[some], rows, (words, given)


def _no_words(memory: Memory) -> tuple[NDArray[np.int64], Values]:
    return np.zeros(0, np.int64), np.zeros((0, word_count(memory.width)), value_type(memory.width))


def read_images(index: MemoryIndex, options: Options, space: AddressMap) -> list[Image]:
    """In the order in which they are loaded: where they overlap, the later wins."""
    return [
        _read_image(pattern, given, space.split(index.find(pattern, "--image")), space)
        for pattern, given in pairs(options.images)
    ]


def shared_memories(index: MemoryIndex, images: Sequence[Image], has_unknowns: bool) -> SharedMemories:
    """Those that can be held once for all data sets, and their shadows."""
    differing = {(f.block, f.number) for image in images if image.datasets > 1 for f in image.matches.found}
    same = {(block, number) for block, number, memory in index.kinds if not memory.written} - differing
    return frozenset(same | {(block, number + 1) for block, number in same if has_unknowns})


def warn_of_empty_memories(plan: Plan, index: MemoryIndex, images: Sequence[Image], is_unknown: bool) -> None:
    empty = []
    for block, number, memory in index.kinds:
        if memory.written or len(memory.initial_rows):
            continue
        loaded = np.zeros(len(plan.blocks[block].paths), np.bool_)
        for found in (found for image in images for found in image.matches.found):
            if (found.block, found.number) == (block, number):
                loaded[found.instances] = True
        empty += [memory_path(plan.blocks[block].paths[instance], memory) for instance in np.flatnonzero(~loaded)]
    if empty:
        level = "x" if is_unknown else "0"
        log.warning(
            "nothing loads or writes these memories, which read %s (--image loads them): %s", level, listed(empty)
        )


def _read_image(pattern: str, given: object, matches: Matches, space: AddressMap) -> Image:
    if isinstance(given, str) and given.startswith("@"):
        return _read_list(pattern, given[1:], matches, space)
    if isinstance(given, str | os.PathLike):
        label, source = os.fspath(given), _read_file(given, matches, space)
    else:
        label = f"the image for '{pattern}'"
        source = _check_array(given, label, matches)
    return Image(pattern, label, matches, source, source.array.shape[1] if isinstance(source, _Array) else 1)


def _read_file(path: FileName, matches: Matches, space: AddressMap) -> _Array | _Rows:
    suffix = suffix_of(path)
    if suffix == ".npy":
        return _check_array(read_npy(path), os.fspath(path), matches)
    if suffix == ".npz":
        raise InputError(f"{path}: an image is a program, $readmemh text or one .npy array; write it with numpy.save")
    program = None if suffix == ".memb" else read_program(path, space.lowest_base(matches))
    words, unknown = {}, {}
    for found in matches.found:
        memory = found.memory
        if program:
            rows, values = program.words(memory, space.place(program, matches, found))
        else:
            rows, values, doubts = _read_words(path, memory, 2 if suffix == ".memb" else 16)
            if doubts is not None:
                unknown[found] = (rows, doubts.astype(value_type(memory.width)))
        words[found] = (rows, values.astype(value_type(memory.width)))
    return _Rows(words, program, _Rows(unknown) if unknown else None)


def _read_words(path: FileName, memory: Memory, radix: int) -> tuple[NDArray[np.int64], Values, Values | None]:
    from gatec_runtime.formats.readmem import read_with_unknowns

    if memory.width >= 16 and radix == 16 and holds_bytes(path):
        log.warning(
            "%s holds bytes, as objcopy -O verilog writes them, and each is loaded as a whole word of %d bits; "
            "to pack them into words, give the memory's address with --image-base",
            *(path, memory.width),
        )
    return read_with_unknowns(path, memory.width, memory.depth, memory.first_address, radix)


def _read_list(pattern: str, path: str, matches: Matches, space: AddressMap) -> Image:
    """A line names a file from the list's own folder or, failing that, from the current one."""
    entries: list[_Array | _Rows] = []
    files = []
    read = functools.cache(lambda file: _read_file(file, matches, space))
    for number, text in enumerate(read_text(path).splitlines(), 1):
        line = os.fsdecode(text.strip())
        file = next(filter(os.path.isfile, (Path(path).parent / line, Path(line))), None)
        if file is None and (not line or line.startswith("#")):
            continue
        if file is None:
            raise InputError(f"{path}:{number}: there is no file {line!r}, beside the list or in the current folder")
        entry = read(file)
        if isinstance(entry, _Array) and entry.array.shape[1] > 1:
            raise InputError(f"{path}:{number}: {line} holds several data sets; a list names one image for each")
        entries.append(entry)
        files.append(line)
    if not entries:
        raise InputError(f"{path} names no images; list one file a line, one for each data set")
    return Image(pattern, path, matches, _List(entries), len(entries), names_from(files))


def _check_array(given: object, what: str, matches: Matches) -> _Array:
    memory = matches.common_memory(what)
    array = to_array(given, memory.width, what, axes=3)
    last = (memory.depth, *word_axis(memory.width))
    leading = array.shape[: -len(last)]
    count = len(matches.paths)
    if (
        array.shape[-len(last) :] != last
        or len(leading) > 2
        or leading[:1] not in ((), (1,), (count,))
        or not array.size
    ):
        rows = ", ".join(map(str, last))
        raise InputError(
            f"{what} has shape {array.shape}, and the pattern matches {counted(count, 'memory')} of "
            f"{counted(memory.depth, 'word')} of {counted(memory.width, 'bit')}, such as '{matches.paths[0]}'; "
            f"give the shape {last}, ({count}, {rows}) or ({count}, datasets, {rows})"
        )
    check_fit(array, memory.width, what, (*("match", "data set")[: len(leading)], "word"))
    array = array[(*[slice(None)] * len(leading), *[None] * (2 - len(leading)))]
    return _Array(array)
