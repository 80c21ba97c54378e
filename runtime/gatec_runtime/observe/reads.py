"""A cone's reads of memories. A word is read as it is now, and then taken back to the step that read it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices
from gatec_runtime.engines.engine import Overwritten
from gatec_runtime.observe.cone import BIT, Circuit, Cone
from gatec_runtime.observe.lanes import Lanes
from gatec_runtime.observe.observer import ChipState, Stretch
from gatec_runtime.support.values import Words, from_bits, word_count

_WORDS_WORTH_A_CALL = 1 << 13
"""Reading this many words of a memory that nobody wants costs about what one more request does."""
_WORDS_AT_ONCE = 1 << 22

_Numbers = NDArray[np.int64]


class Reads:
    """The reads of one memory of one block whose addresses are known in the same stage."""

    def __init__(self, circuit: Circuit, cone: Cone, memory: int, reads: NDArray[np.void], bits: Indices) -> None:
        words = cone.nodes[reads["word"]]
        self.block, self.number = int(words["a"][0]), memory
        self._memory = circuit.plan.blocks[self.block].memories[memory]
        self._instances, self._places = np.unique(words["b"], return_inverse=True)
        self._addresses = reads["address"][:, : np.flatnonzero(reads["address"].any(axis=0)).max(initial=0) + 1]
        self._bits = bits
        read = np.searchsorted(reads["word"], cone.nodes["a"][bits])
        self._bit_places = 64 * word_count(self._memory.width) * read + cone.nodes["b"][bits]

    def load(self, stretch: Stretch, chip: ChipState, lanes: Lanes) -> None:
        steps, stride = len(stretch.steps), lanes.record.stride
        addresses = from_bits(lanes.values[self._addresses], steps * stride).reshape(steps, stride, -1)
        rows = addresses[:, : len(stretch.datasets)].astype(np.int64)
        words = self._present(chip, stretch.datasets, rows)
        for writes in stretch.past.overwritten(self.block, self.number) if stretch.past else ():
            self._undo(writes, rows, words)
        lanes.load(self._bits, words, self._bit_places, 64 * words[0, 0].size)

    def _present(self, chip: ChipState, datasets: range, rows: _Numbers) -> Words:
        """`rows` is by step, data set and read."""
        words = np.zeros((*rows.shape, word_count(self._memory.width)), np.uint64)
        row_size = len(self._instances) * len(datasets) * words.shape[-1]
        for span in _cover(np.unique(rows[rows < self._memory.depth]), row_size):
            contents = chip.read_memory(self.block, self.number, self._instances, span, datasets)
            _, dataset, read = inside = np.nonzero((span.start <= rows) & (rows < span.stop))
            words[inside] = contents[self._places[read], dataset % contents.shape[1], rows[inside] - span.start]
        return words

    def _undo(self, writes: Overwritten, rows: _Numbers, words: Words) -> None:
        """A step found in a word what the next write to it replaced."""
        (steps, datasets, _), depth = rows.shape, self._memory.depth
        step, instance, dataset, row = writes.places.T
        written = np.where(dataset < datasets, (instance * datasets + dataset) * depth + row, -1)
        order = np.lexsort((step, written))
        read = (self._instances[self._places].astype(np.int64) * datasets + np.arange(datasets)[:, None]) * depth + rows
        next_write = np.searchsorted((written * steps + step)[order], read * steps + np.arange(steps)[:, None, None])
        is_written = next_write < len(order)
        next_write = order.take(next_write, mode="clip")
        is_written &= (written[next_write] == read) & (rows < depth)
        words[is_written] = writes.before[next_write[is_written]]


def _cover(rows: _Numbers, row_size: int) -> Iterator[range]:
    """A few ranges that hold these sorted rows, and not many others."""
    gaps = np.flatnonzero((np.diff(rows) - 1) * row_size > _WORDS_WORTH_A_CALL) + 1
    step = max(1, _WORDS_AT_ONCE // row_size)
    for run in np.split(rows, gaps) if len(rows) else ():
        stop = int(run[-1]) + 1
        yield from (range(start, min(start + step, stop)) for start in range(int(run[0]), stop, step))


def grouped(keys: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each key in rising order, with the places where it stands."""
    order = np.argsort(keys, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else ():
        yield int(keys[places[0]]), places


def reads_by_stage(circuit: Circuit, cone: Cone) -> dict[int, list[Reads]]:
    words = cone.nodes[cone.reads["word"]]
    memories = [circuit.probes.blocks[block].logic.reads[read].memory for block, read in words[["a", "c"]].tolist()]
    keys = np.column_stack([words["stage"], words["a"], np.array(memories, np.int32)])
    groups, group_of = np.unique(keys, axis=0, return_inverse=True)
    group_of = group_of.ravel()
    bits = np.flatnonzero(cone.nodes["kind"] == BIT).astype(np.int32)
    bits_by_group = dict(grouped(group_of[np.searchsorted(cone.reads["word"], cone.nodes["a"][bits])]))
    by_stage: dict[int, list[Reads]] = {}
    for group, which in grouped(group_of):
        stage, _, memory = groups[group].tolist()
        reads = Reads(circuit, cone, memory, cone.reads[which], bits[bits_by_group[group]])
        by_stage.setdefault(stage, []).append(reads)
    return by_stage
