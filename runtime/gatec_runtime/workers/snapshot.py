"""A copy of some data sets' state and memories, from which others can start."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import slices
from gatec_runtime.support.values import Words, pack_datasets, unpack_datasets, value_type, word_count
from gatec_runtime.workers.initial import Fill
from gatec_runtime.workers.loaded import LoadedChip

Places = NDArray[np.int64]
"""Of data sets, counted from the first that is loaded."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    count: int
    state: list[Words]
    """For each block, as `LoadedChip.read_state` gives it."""
    memories: dict[tuple[int, int], NDArray[Any]]
    """By block and memory, as `read_memory` gives them but in the smallest type."""

    @classmethod
    def of(cls, chip: LoadedChip, places: Places) -> Snapshot:
        state, memories, loaded = [], {}, len(chip.datasets)
        for number, block in enumerate(chip.plan.blocks):
            instances = np.arange(len(block.paths), dtype=np.int32)
            state.append(_taken(chip.read_state(number, instances), loaded, places))
            for index, memory in enumerate(block.memories):
                own, words = places[:1] * 0 if chip.is_shared(number, index) else places, word_count(memory.width)
                contents = np.empty((len(instances), len(own), memory.depth, words), value_type(memory.width))
                for some, rows in slices(len(instances), memory.depth, 8 * words * loaded):
                    contents[some, :, rows.start : rows.stop] = chip.read_memory(number, index, instances[some], rows)[
                        :, own
                    ]
                memories[number, index] = contents
        return cls(len(places), state, memories)

    def load(self, chip: LoadedChip, places: Places) -> None:
        """Start the chip over, with a data set for each of these places in the snapshot, numbered from 0."""
        chip.load(range(len(places)), Fill())
        for number, state in enumerate(self.state):
            chip.write_state(number, np.arange(len(state), dtype=np.int32), _taken(state, self.count, places))
        for (number, index), contents in self.memories.items():
            count, datasets, depth, words = contents.shape
            own = places if datasets > 1 else places[:1] * 0
            for some, rows in slices(count, depth, 8 * words * len(own)):
                words_of_rows = contents[some, :, rows.start : rows.stop][:, own]
                chip.write_memory(number, index, np.arange(count, dtype=np.int32)[some], rows.start, words_of_rows)

    def equals(self, others: Places) -> NDArray[np.bool_]:
        """For each data set, whether it holds just what the one at that place does."""
        same = _equal(self.state, others)
        for contents in self.memories.values():
            for place in np.flatnonzero(same) if contents.shape[1] > 1 else ():
                same[place] = np.array_equal(contents[:, place], contents[:, others[place]])
        return same


def equal_states(chip: LoadedChip, others: Places) -> NDArray[np.bool_]:
    """As `Snapshot.equals`, whatever the memories hold."""
    every = (np.arange(len(block.paths), dtype=np.int32) for block in chip.plan.blocks)
    return _equal([chip.read_state(block, instances) for block, instances in enumerate(every)], others)


def _equal(states: list[Words], others: Places) -> NDArray[np.bool_]:
    differing = np.zeros(word_count(len(others)), np.uint64)
    for state in states:
        differing |= np.bitwise_or.reduce(state ^ _taken(state, len(others), others), axis=(0, 1))
    return unpack_datasets(differing, len(others)) == 0


def _taken(state: Words, count: int, places: Places) -> Words:
    rows = state.reshape(state.shape[0] * state.shape[1], state.shape[2])
    taken = np.empty((len(rows), word_count(len(places))), np.uint64)
    for _, some in slices(1, len(rows), 8 * (count + len(places))):
        bits = unpack_datasets(rows[some.start : some.stop], count)
        taken[some.start : some.stop] = pack_datasets(bits.take(places, axis=1))
    return taken.reshape(*state.shape[:2], taken.shape[1])
