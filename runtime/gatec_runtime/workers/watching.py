"""`Latching` and `Recording` for a whole chip, with data sets, instances and ports under their own numbers."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices, Plan
from gatec_runtime.engines.engine import Endings, History, Overwritten, Until, Watch, WatchedWord
from gatec_runtime.support.values import Words, word_count
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.worker import Request, Worker

_HISTORY_BYTES = 1 << 28


@dataclass(frozen=True, eq=False)
class Word:
    """A `WatchedWord` for all the data sets that are loaded."""

    block: int
    memory: int
    instance: int
    first_row: NDArray[np.int64]
    mask: Words


def slot_keys(plan: Plan, blocks: Indices, instances: Indices, slots: Indices) -> NDArray[np.int64]:
    """A number for each slot of each instance in the chip."""
    sizes = np.array([len(block.initial) for block in plan.blocks], np.int64)
    return _first_keys(plan)[blocks] + sizes[blocks] * instances.astype(np.int64) + slots.astype(np.int64)


def _first_keys(plan: Plan) -> NDArray[np.int64]:
    return np.cumsum([0, *(len(block.initial) * len(block.paths) for block in plan.blocks)])


@dataclass(frozen=True, eq=False)
class _Watched:
    """What one part records."""

    keys: NDArray[np.int64]
    """Rising."""
    slots: Indices
    pairs: tuple[tuple[int, int], ...]
    memories: dict[tuple[int, int], tuple[int, Indices]]
    """By block and memory: its place in `pairs`, which has the part's own numbers, and the group's instances."""


@dataclass(frozen=True, eq=False)
class Past:
    """What the parts of one copy recorded of a burst."""

    datasets: range
    parts: list[tuple[_Watched, History]]

    def state(self, keys: NDArray[np.int64]) -> Iterator[tuple[History, NDArray[np.bool_], NDArray[np.int64]]]:
        """Each history with a mark for the slots that it holds, and their places."""
        for watched, history in self.parts:
            if len(watched.keys):
                found = np.searchsorted(watched.keys, keys).clip(max=len(watched.keys) - 1)
                own = watched.keys[found] == keys
                yield history, own, history.places[found[own]]

    def overwritten(self, block: int, memory: int) -> Iterator[Overwritten]:
        """With instances by their numbers in the block."""
        for watched, history in self.parts:
            if (block, memory) in watched.memories:
                number, instances = watched.memories[block, memory]
                if len((writes := history.overwritten[number]).places):
                    places = writes.places.astype(np.int64)
                    places[:, 1] = instances[places[:, 1]]
                    yield Overwritten(places, writes.before)


class Watching:
    def __init__(self, chip: LoadedChip) -> None:
        self._chip = chip
        self._latching: list[int] = []
        self._watched: list[_Watched] = []
        self._shares: dict[int, range] = {}
        self.most_steps = 1
        """How long a recorded burst may be."""

    def parts_of(self, ports: Sequence[int], word: Word | None) -> set[int]:
        parts = {number for number, part in enumerate(self._chip.plan.parts) if np.isin(ports, part.output_ports).any()}
        return parts | {self._home(word)[0]} if word else parts

    def watch_endings(
        self, port: int | None, word: Word | None, kept: tuple[int, ...], running: NDArray[np.bool_], may_stop: bool
    ) -> bool:
        """All of these lie in one part."""
        (part,) = self.parts_of([] if port is None else [port], word)
        requests: dict[int, Request] = {}
        for copy, share in self._chip.shares.items():
            rows = self._chip.rows(share)
            own = WatchedWord(*self._home(word)[1:], word.first_row[rows], word.mask[rows]) if word else None
            until = Until(port, own, kept, running[rows], may_stop)
            requests[self._chip.index(copy, part)] = (Worker.watch_endings, until)
        self._latching = list(requests)
        return all(self._chip.call(requests).values())

    def endings(self) -> Endings:
        replies = self._chip.call(dict.fromkeys(self._latching, (Worker.endings,)))
        each = [replies[index] for index in self._latching]
        if len(each) == 1:
            return each[0]
        kept = {port: np.concatenate([one.kept[port] for one in each]) for port in each[0].kept}
        word = None if each[0].word is None else np.concatenate([one.word for one in each])
        return Endings(np.concatenate([one.cycle for one in each]), kept, word)

    def read_word(self, word: Word) -> Words:
        rows, instances = np.empty_like(word.mask), np.array([word.instance], np.int32)
        for first in set(word.first_row.tolist()):
            own = word.first_row == first
            span = range(first, first + rows.shape[1])
            rows[own] = self._chip.read_memory(word.block, word.memory, instances, span)[0, own]
        return rows

    def watch_state(self, keys: NDArray[np.int64], memories: Collection[tuple[int, int]], all_datasets: bool) -> None:
        """Record these slots and memories, of all data sets or of the first."""
        chip = self._chip
        self._watched = [_watched(chip.plan, part, keys, memories) for part in range(len(chip.plan.parts))]
        self._shares = chip.shares if all_datasets else {0: chip.datasets[:1]}
        requests: dict[int, Request] = {}
        for copy, share in self._shares.items():
            for part, own in enumerate(self._watched):
                watch = Watch(range(len(share)), own.slots, own.pairs)
                requests[chip.index(copy, part)] = (Worker.watch_state, watch)
        chip.call(requests)
        datasets, blocks = sum(map(len, self._shares.values())), chip.plan.blocks
        writes = sum(len(blocks[b].paths) * (4 + word_count(blocks[b].memories[m].width)) for b, m in memories)
        self.most_steps = max(1, _HISTORY_BYTES // (8 * (1 + len(keys) * word_count(datasets) + writes * datasets)))

    def pasts(self) -> list[Past]:
        """Of the last burst, for each copy that is watched."""
        parts = range(len(self._watched))
        workers = {share: [self._chip.index(copy, part) for part in parts] for copy, share in self._shares.items()}
        replies = self._chip.call({index: (Worker.history,) for indices in workers.values() for index in indices})
        return [
            Past(share, [(watched, replies[index]) for watched, index in zip(self._watched, indices, strict=True)])
            for share, indices in workers.items()
        ]

    def _home(self, word: Word) -> tuple[int, int, int, int]:
        """A part, and in it a group, a memory and a place."""
        ((holding, number),) = self._chip.memory_holdings(word.block, word.memory, np.array([word.instance], np.int32))
        return holding.part, holding.number, number, int(holding.places[0])


def _watched(plan: Plan, part: int, keys: NDArray[np.int64], memories: Collection[tuple[int, int]]) -> _Watched:
    slots, firsts, held = np.full((len(keys), 3), -1, np.int32), _first_keys(plan), {}
    pairs: list[tuple[int, int]] = []
    for number, group in enumerate(plan.parts[part].groups):
        block = plan.blocks[group.block]
        own = slice(*np.searchsorted(keys, firsts[group.block : group.block + 2]))
        instance, slot = np.divmod(keys[own] - firsts[group.block], max(1, len(block.initial)))
        slots[own, 0] = number
        slots[own, 1] = _places(group.instances, len(block.paths))[instance]
        slots[own, 2] = _places(group.slots, len(block.initial))[slot]
        for place, memory in enumerate(group.memories.tolist()):
            if (group.block, memory) in memories and block.memories[memory].written:
                held[group.block, memory] = (len(pairs), group.instances)
                pairs.append((number, place))
    is_held = (slots >= 0).all(axis=1)
    return _Watched(keys[is_held], slots[is_held], tuple(pairs), held)


def _places(numbers: Indices, count: int) -> Indices:
    """Where each number up to `count` stands among `numbers`, or -1."""
    places = np.full(count, -1, np.int32)
    places[numbers] = np.arange(len(numbers))
    return places
