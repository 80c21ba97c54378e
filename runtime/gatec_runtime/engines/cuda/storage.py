"""A group's state and memories on the GPU, and the host's way to them."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from gatec_runtime.engines.cuda.context import Address
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.layout import STAGING_BYTES
from gatec_runtime.engines.cuda.limbs import LIMB, Limbs, cut_into_limbs, limb_count
from gatec_runtime.support.values import Words, word_count


def _slices(count: int, bytes_each: int) -> Iterator[slice]:
    """Cuts `count` things into runs that are small enough to stage."""
    step = max(1, STAGING_BYTES // max(1, bytes_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


class State:
    """Two copies take turns: a cycle reads one and writes the other, so its chunks need no order among themselves.

    A slot that no kernel changes has the same value in both.
    """

    def __init__(self, gpu: Gpu, group: int) -> None:
        self._gpu = gpu
        self.slots = len(gpu.layout.part.groups[group].slots)
        self.copies = [gpu.zeros(gpu.layout.state_bytes(group)) for _ in range(2)]

    def read(self, turn: int, start: int, stop: int) -> Words:
        state = np.empty((stop - start, self.slots, self._gpu.layout.words // 2), np.uint64)
        for some in _slices(len(state), state[:1].nbytes):
            with self._gpu.context.borrowed(state[some].nbytes) as plain:
                self._move(self.copies[turn], plain, start + some.start, state[some].size, into_tiles=False)
                state[some] = self._gpu.stream.download(plain, state[some].shape)
        return state

    def write(self, start: int, state: Words) -> None:
        state = np.broadcast_to(state, (len(state), self.slots, self._gpu.layout.words // 2))
        for some in _slices(len(state), state[:1].nbytes):
            with self._gpu.context.borrowed(state[some].nbytes) as plain:
                self._gpu.stream.upload(plain, state[some])
                for copy in self.copies:
                    self._move(copy, plain, start + some.start, state[some].size, into_tiles=True)
                self._gpu.stream.finish()

    def _move(self, tiles: Address, plain: Address, first_instance: int, size: int, into_tiles: bool) -> None:
        words = self._gpu.layout.words
        self._gpu.run("move_state", 2 * size, tiles, plain, first_instance, self.slots, words, into_tiles)


class SharedMemory:
    """A memory that is never written, as plain values: [instance][row][word]."""

    def __init__(self, gpu: Gpu, width: int, depth: int, size: int) -> None:
        self._stream = gpu.stream
        self.width, self.depth = width, depth
        self._row_words = word_count(width)
        self.cells = gpu.zeros(size)

    def read(self, instances: range, rows: range, datasets: range) -> Words:
        """Every data set has the same contents, so there is one for all."""
        contents = np.empty((len(instances), 1, len(rows), self._row_words), np.uint64)
        for instance, values in zip(instances, contents, strict=True):
            self._stream.start_download(values, self._address(instance, rows.start))
        self._stream.finish()
        return contents

    def write(self, instances: range, first_row: int, contents: Words) -> None:
        held = np.ascontiguousarray(contents[:, 0], np.uint64)
        for index, instance in enumerate(instances):
            self._stream.start_upload(self._address(instance, first_row), held[index % len(held)])
        self._stream.finish()

    def _address(self, instance: int, row: int) -> Address:
        return self.cells + 8 * (instance * self.depth + row) * self._row_words


class LaneMemory:
    """A memory with contents of its own in every lane: [row][bit][thread]."""

    def __init__(self, gpu: Gpu, width: int, depth: int, size: int, threads: int) -> None:
        self._gpu = gpu
        self.width, self.depth = width, depth
        self._row_words = word_count(width)
        self._threads = threads
        self.cells = gpu.zeros(size)

    def read(self, instances: range, rows: range, datasets: range) -> Words:
        gpu = self._gpu
        first_word, skipped = divmod(datasets.start, 32)
        lanes = skipped + len(datasets)
        contents = np.empty((len(instances), lanes, len(rows), self._row_words), np.uint64)
        for some, some_rows in self._blocks(contents.shape):
            shape = contents[some, :, some_rows].shape
            with gpu.context.borrowed(8 * math.prod(shape)) as values:
                gpu.stream.fill(values, 8 * math.prod(shape))  # a narrow memory's one limb is half a word
                limbs = self._limbs(values, shape, instances[some], rows.start + some_rows.start, first_word)
                self._convert("unpack", limbs, shape[2], -(-lanes // 32), lanes)
                contents[some, :, some_rows] = gpu.stream.download(values, shape)
        return contents[:, skipped:]

    def write(self, instances: range, first_row: int, contents: Words) -> None:
        gpu, layout = self._gpu, self._gpu.layout
        no_random = (0, 0)
        for some, some_rows in self._blocks((len(instances), *contents.shape[1:])):
            block = contents[some if len(contents) > 1 else slice(None), :, some_rows]
            with gpu.context.borrowed(block.nbytes) as values:
                gpu.stream.upload(values, block)
                limbs = self._limbs(values, block.shape, instances[some], first_row + some_rows.start, 0)
                self._convert("pack", limbs, block.shape[2], layout.words, layout.setup.datasets, *no_random)

    def _blocks(self, shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
        """Runs of instances and of rows."""
        instances, datasets, rows, words = shape
        for some in _slices(instances, 8 * datasets * rows * words + limb_count(self.width) * LIMB.itemsize):
            for some_rows in _slices(rows, 8 * datasets * words):
                yield some, some_rows

    def _convert(self, kernel: str, limbs: Limbs, rows: int, words: int, *arguments: int) -> None:
        gpu = self._gpu
        with gpu.context.borrowed(limbs.nbytes) as table:
            gpu.stream.upload(table, limbs)
            gpu.run(kernel, len(limbs) * rows * words, table, rows, words, *arguments)
            gpu.stream.finish()

    def _limbs(self, values: Address, shape: tuple[int, ...], instances: range, row: int, word: int) -> Limbs:
        """For an array of that shape at `values`, and the cells from that row and that word of each instance."""
        instance_count, datasets, rows, row_words = shape
        bit_stride = 4 * self._threads
        first_cell = self.cells + row * self.width * bit_stride + 4 * word
        wholes = np.zeros(len(instances), LIMB)
        wholes["values"] = values + np.arange(instance_count) * (8 * datasets * rows * row_words)
        wholes["dataset_stride"] = 8 * rows * row_words if datasets > 1 else 0
        wholes["step_stride"] = wholes["value_bytes"] = 8 * row_words
        wholes["packed"] = first_cell + np.array(instances) * self._gpu.layout.signal_bytes
        wholes["packed_bit_stride"] = bit_stride
        wholes["packed_step_stride"] = self.width * bit_stride
        wholes["bits"] = self.width
        return cut_into_limbs(wholes)


class Storage:
    """All that outlives a cycle, for one group."""

    def __init__(self, gpu: Gpu, group: int) -> None:
        layout = gpu.layout
        self.state = State(gpu, group)
        self.memories = [
            SharedMemory(gpu, memory.width, memory.depth, size)
            if layout.is_shared(group, number)
            else LaneMemory(gpu, memory.width, memory.depth, size, layout.threads(group))
            for number, (memory, size) in enumerate(
                zip(layout.memories(group), layout.memory_bytes(group), strict=True)
            )
        ]
