"""A group's state and memories."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Group
from gatec_runtime.engines.cpu import records
from gatec_runtime.engines.cpu.layout import Layout
from gatec_runtime.engines.cpu.machine import allocate
from gatec_runtime.support import ffi
from gatec_runtime.support.values import Words, word_count

_MOSTLY_UNUSED = 1 << 22  # bits; a memory this large should take up only the pages that are written


def _allocate_memories(layout: Layout, group: Group) -> list[Words]:
    """All but the large ones lie end to end: a page or more for each would crowd a few sets of the caches."""
    memories, tile = layout.memories(group), layout.program.tile_words
    sizes = [layout.memory_size(group, memory, shared) for memory, shared in memories]
    dense = [memory.width * memory.depth < _MOSTLY_UNUSED for memory, _ in memories]
    starts = np.cumsum(
        [0, *(size + -size % tile if is_dense else 0 for size, is_dense in zip(sizes, dense, strict=True))]
    )
    together = allocate(int(starts[-1]))
    return [
        together[start : start + size] if is_dense else allocate(size, dense=False)
        for start, size, is_dense in zip(starts, sizes, dense, strict=False)
    ]


class Storage:
    def __init__(self, layout: Layout, group: Group, library: ffi.Library) -> None:
        self._layout, self._library, self._heap = layout, library, records.Heap()
        self.first_tiles = layout.first_tiles(group)
        shape = (self.first_tiles[-1], len(group.slots), layout.program.tile_words)
        self._state = allocate(layout.state_size(group)).reshape(shape)
        self._memories = layout.memories(group)
        self._instances = len(group.instances)
        self._contents = _allocate_memories(layout, group)
        written = self._heap.array(np.zeros(len(self._memories), np.int64))
        self._records = []
        for number, ((memory, shared), contents) in enumerate(zip(self._memories, self._contents, strict=True)):
            record = records.Memory(memory.width, memory.depth, shared, self._heap.array(contents))
            if layout.is_tiled(group, memory, shared):
                record.tiled, record.written = True, written + 8 * number
            elif not shared:
                record.detours = self._heap.array(np.zeros(self._instances * layout.words, np.int64))
            self._records.append(record)
        memories = self._heap.records(self._records)
        self.record = records.Group(self._instances, len(group.slots), self._heap.array(self._state), memories)

    def _places(self, start: int, stop: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """The tile, and the word in it, of each word of those instances."""
        instances, tile_words = np.arange(start, stop)[:, None], self._layout.program.tile_words
        lane_words = [
            first_tile * tile_words + instances * len(slab) + np.arange(len(slab))
            for slab, first_tile in zip(self._layout.slabs, self.first_tiles, strict=False)
        ]
        return np.divmod(np.concatenate(lane_words, axis=1), tile_words)

    def read_state(self, start: int, stop: int) -> Words:
        tile, word = self._places(start, stop)
        return np.ascontiguousarray(self._state[tile, :, word].transpose(0, 2, 1))

    def write_state(self, start: int, state: Words) -> None:
        tile, word = self._places(start, start + len(state))
        self._state[tile, :, word] = state.transpose(0, 2, 1)

    def read_memory(self, number: int, instances: range, rows: range, datasets: range) -> Words:
        memory, shared = self._memories[number]
        if shared:
            return self._packed(number)[instances.start : instances.stop, :, rows.start : rows.stop].copy()
        first_word, skipped = divmod(datasets.start, 64)
        contents = np.empty((len(instances), skipped + len(datasets), len(rows), word_count(memory.width)), np.uint64)
        self._move_rows(number, instances, first_word, rows.start, contents, to_plain=True)
        return contents[:, skipped:]

    def write_memory(self, number: int, instances: range, first_row: int, contents: Words) -> None:
        memory, shared = self._memories[number]
        rows = contents.shape[2]
        if shared:
            self._packed(number)[instances.start : instances.stop, :, first_row : first_row + rows] = contents
            return
        if contents.size and (
            contents.dtype != np.uint64 or not (contents.flags.aligned and contents[0, 0].flags.c_contiguous)
        ):
            contents = np.array(contents, np.uint64, order="C")
        shape = (len(instances), self._layout.setup.datasets, rows, word_count(memory.width))
        self._move_rows(number, instances, 0, first_row, np.broadcast_to(contents, shape), to_plain=False)

    def _packed(self, number: int) -> Words:
        memory, _ = self._memories[number]
        return self._contents[number].reshape(self._instances, 1, memory.depth, word_count(memory.width))

    def _move_rows(
        self, number: int, instances: range, first_word: int, first_row: int, plain: Words, to_plain: bool
    ) -> None:
        _, datasets, rows, _ = plain.shape
        memory, _ = self._memories[number]
        if (
            min(first_row, first_word, instances.start) < 0
            or first_row + rows > memory.depth
            or instances.stop > self._instances
            or 64 * first_word + datasets > self._layout.setup.datasets
        ):
            raise IndexError(f"rows, instances or data sets outside the memory {memory.name}")
        record, start = self._records[number], plain.ctypes.data
        for index, instance in enumerate(instances):
            address = start + index * plain.strides[0]
            self._library.move_rows(
                record,
                instance * self._layout.words + first_word,
                datasets,
                first_row,
                rows,
                address,
                plain.strides[1] // 8,
                to_plain,
            )
