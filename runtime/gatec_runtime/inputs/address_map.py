"""Where memories lie among a program's byte addresses: `--image-base`, and the word that `--tohost` watches."""

from __future__ import annotations

import dataclasses
import numbers
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import Found, Matches, MemoryIndex
from gatec_runtime.bundle.plan import Memory
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.programs import Program, addresses, as_words, word_bytes
from gatec_runtime.options import Options, pairs
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import listed
from gatec_runtime.support.values import Words

_SYMBOL = "tohost"


@dataclass(frozen=True, eq=False)
class Tohost:
    """One instance of a memory, and for each data set, or for all, the bytes in it that end the data set."""

    block: int
    number: int
    instance: int
    memory: Memory
    start: NDArray[np.int64]
    """Counted from the memory's first byte."""
    size: NDArray[np.int64]

    def rows(self, datasets: range) -> tuple[NDArray[np.int64], Words]:
        """The `first_row` and the `mask` of a `WatchedWord`."""
        first_row, inside = self._bytes(np.arange(datasets.start, datasets.stop))
        return first_row, as_words(np.uint8(255) * inside, self.memory)

    def values(self, datasets: NDArray[np.intp], rows: Words) -> Words:
        """The number that each of these data sets has there, given its rows."""
        _, inside = self._bytes(datasets)
        held = np.ascontiguousarray(rows).view(np.uint8)[..., : word_bytes(self.memory)] * inside
        shifts = 8 * (inside.reshape(len(rows), -1).cumsum(axis=1) - 1).clip(0)
        return (held.reshape(len(rows), -1).astype(np.uint64) << shifts.astype(np.uint64)).sum(axis=1)

    def _bytes(self, datasets: NDArray[np.intp]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        size = word_bytes(self.memory)
        count = int((-(-(self.start % size + self.size) // size)).max())
        own = datasets % len(self.start)
        first_row = np.minimum(self.start[own] // size, self.memory.depth - count)
        places = np.arange(count * size) + (size * first_row - self.start[own])[:, None]
        return first_row, ((places >= 0) & (places < self.size[own, None])).reshape(len(own), count, size)


class AddressMap:
    """It notes where each program is loaded. One file may be loaded into several memories, by several images."""

    def __init__(self, index: MemoryIndex, options: Options) -> None:
        self._index = index
        self._bases: dict[str, int] = {}
        self._loaded: dict[tuple[str, int], tuple[Program, dict[str, range]]] = {}
        for pattern, base in pairs(options.image_base):
            if not isinstance(base, numbers.Integral) or not 0 <= base < 1 << 64:
                raise InputError(f"--image-base {pattern} takes an address, such as 0x80000000, not {base!r}")
            self._bases |= dict.fromkeys(index.find(pattern, "--image-base").paths, int(base))
        self._unused = dict(self._bases)

    def split(self, matches: Matches) -> Matches:
        """The same matches, with one base for all the instances of each `Found`."""
        found = []
        for whole in matches.found:
            bases = [self._bases.get(matches.paths[rank]) for rank in whole.ranks] if self._bases else [None]
            for base in dict.fromkeys(bases):
                own = np.broadcast_to([each == base for each in bases], whole.ranks.shape)
                found.append(dataclasses.replace(whole, instances=whole.instances[own], ranks=whole.ranks[own]))
        return Matches(matches.paths, found)

    def lowest_base(self, matches: Matches) -> int | None:
        return min((self._bases[path] for path in matches.paths if path in self._bases), default=None)

    def place(self, program: Program, matches: Matches, found: Found) -> int:
        """Note that the program is loaded into these memories, and give their base."""
        base = self._bases.get(matches.paths[found.ranks[0]], program.lowest)
        _, rooms = self._loaded.setdefault(_identity(program), (program, {}))
        for rank in found.ranks:
            rooms[matches.paths[rank]] = addresses(found.memory, base)
            self._unused.pop(matches.paths[rank], None)
        return base

    def check(self) -> None:
        """Call it when every image has been read, and `tohost` has been found."""
        for program, rooms in self._loaded.values():
            if (address := program.first_outside(rooms.values())) is not None:
                held = "; ".join(f"'{path}' holds {_span(room)}" for path, room in list(rooms.items())[:4])
                raise InputError(
                    f"{program.path}: the byte at {address:#x} lands in no memory ({held}); load the file into each "
                    "memory that it needs, and give their addresses with --image-base PATTERN=ADDRESS"
                )
        if self._unused:
            log.warning("--image-base has no effect on these, which get no program: %s", listed(list(self._unused)))

    def tohost(self, pattern: str, images: Sequence[Sequence[Program | None]]) -> Tohost:
        """`images` has the programs of each image: one for each data set, or one for all."""
        matches = self._index.find(pattern, "--tohost")
        count = min((len(programs) for programs in images if len(programs) > 1), default=1)
        words = {program: _word_of(program) for programs in images for program in set(programs) if program}
        homes = {}
        own: list[Program] = []
        for dataset in range(count):
            given = [program for programs in images if (program := programs[dataset % len(programs)])]
            own.append(
                next((program for program in reversed(given) if words[program]), None) or _lacking(given, dataset)
            )
            if own[-1] not in homes:
                homes[own[-1]] = self._home(own[-1], words[own[-1]] or range(0), matches)
        (found, place), *others = dict.fromkeys(home[:2] for home in homes.values())
        path = matches.paths[found.ranks[place]]
        if others:
            raise InputError(f"--tohost: some programs have {_SYMBOL} in '{path}' and some do not; run them apart")
        if not found.memory.written:
            raise InputError(f"--tohost: the memory '{path}' has no write port; name the one that programs write to")
        self._unused.pop(path, None)
        start, size = np.array([homes[program][2:] for program in own], np.int64).T
        return Tohost(found.block, found.number, int(found.instances[place]), found.memory, start, size)

    def _home(self, program: Program, word: range, matches: Matches) -> tuple[Found, int, int, int]:
        """The one match that holds the word, with the word's start and size in it."""
        rooms = dict(self._rooms(program, matches))
        homes = [(home, room) for home, room in rooms.items() if word.start in room]
        if len(homes) == 1:
            (found, place), room = homes[0]
            return found, place, word.start - room.start, min(word.stop, room.stop) - word.start
        start = f"--tohost: {program.path} has {_SYMBOL} at {word.start:#x}"
        if homes:
            paths = [matches.paths[found.ranks[place]] for (found, place), _ in homes]
            raise InputError(f"{start}, which lies in several memories; name one of {listed(paths)}")
        raise InputError(
            f"{start}, which is not in {listed(matches.paths)}; name the memory that holds it, "
            "and give that memory's address with --image-base"
        )

    def _rooms(self, program: Program, matches: Matches) -> Iterator[tuple[tuple[Found, int], range]]:
        _, loaded = self._loaded[_identity(program)]
        for found in matches.found:
            for place, path in enumerate(matches.paths[rank] for rank in found.ranks):
                if path in loaded or path in self._bases:
                    yield (found, place), loaded.get(path) or addresses(found.memory, self._bases[path])


def _identity(program: Program) -> tuple[str, int]:
    """A raw binary that is loaded at two addresses is two programs, each of which must fit."""
    return os.path.realpath(program.path), program.lowest


def _word_of(program: Program) -> range | None:
    return program.elf.word_at(_SYMBOL.encode()) if program.elf else None


def _lacking(given: Sequence[Program], dataset: int) -> Program:
    for program in given:
        if program.elf:
            raise InputError(
                f"--tohost: {program.path} has no symbol '{_SYMBOL}'; define it, and do not strip the file"
            )
    raise InputError(
        f"--tohost finds '{_SYMBOL}' in an ELF file, and data set {dataset} has none; give one with --image"
    )


def _span(room: range) -> str:
    return f"{room.start:#x} to {room.stop - 1:#x}"
