"""A group's state and memories on the GPU, with the three layouts of a memory, and the host's way to each."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import LIMB_BITS
from gatec_runtime.engines.cuda.context import Address
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.layout import STAGING_BYTES, cell_bytes
from gatec_runtime.engines.cuda.limbs import LIMB, Limbs, cut_into_limbs, limb_count, record_type
from gatec_runtime.support.values import Words, word_count

ACCESS = record_type("cells instance_stride row_stride stride cell_bytes depth width first_bit bits record ports")


def slices(count: int, bytes_each: int) -> Iterator[slice]:
    """Cuts `count` things into runs that are small enough to stage."""
    step = max(1, STAGING_BYTES // max(1, bytes_each))
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


class _Memory(ABC):
    def __init__(self, gpu: Gpu, group: int, number: int) -> None:
        shape = gpu.layout.memories(group)[number]
        self.width, self.depth = shape.width, shape.depth
        self.by_lane = gpu.layout.by_lane(group, number)
        self.cells = gpu.filled(gpu.layout.memory_bytes(group)[number])
        self._gpu, self._threads, self._row_words = gpu, gpu.layout.threads(group), word_count(shape.width)

    @cached_property
    def limbs(self) -> NDArray[Any]:
        """A `struct Access` for each 32 bits of the width, with no port."""
        limb_stride, *strides = self._strides()
        rows = [
            (
                self.cells + limb * limb_stride,
                *strides,
                self.depth,
                self.width,
                bit,
                min(LIMB_BITS, self.width - bit),
                0,
                0,
            )
            for limb, bit in enumerate(range(0, self.width, LIMB_BITS))
        ]
        return np.array(rows, ACCESS)

    @cached_property
    def limb_table(self) -> Address:
        return self._gpu.table(self.limbs)

    @abstractmethod
    def _strides(self) -> tuple[int, ...]:
        """The bytes between limbs, and then the fields of an access from `instance_stride` to `cell_bytes`."""

    def _blocks(self, shape: tuple[int, ...]) -> Iterator[tuple[slice, slice]]:
        """Runs of instances and of rows."""
        instances, datasets, rows, words = shape
        for some in slices(instances, 8 * datasets * rows * words + limb_count(self.width) * LIMB.itemsize):
            for some_rows in slices(rows, 8 * datasets * words):
                yield some, some_rows


class SharedMemory(_Memory):
    """A memory that is never written, as plain values: [instance][row][64-bit word]."""

    def _strides(self) -> tuple[int, ...]:
        return 4, 8 * self._row_words * self.depth, 8 * self._row_words, 0, 4

    def read(self, instances: range, rows: range, datasets: range) -> Words:
        """Every data set has the same contents, so there is one for all."""
        contents = np.empty((len(instances), 1, len(rows), self._row_words), np.uint64)
        for instance, values in zip(instances, contents, strict=True):
            self._gpu.stream.start_download(values, self._address(instance, rows.start))
        self._gpu.stream.finish()
        return contents

    def write(self, instances: range, first_row: int, contents: Words) -> None:
        held = np.ascontiguousarray(contents[:, 0], np.uint64)
        for index, instance in enumerate(instances):
            self._gpu.stream.start_upload(self._address(instance, first_row), held[index % len(held)])
        self._gpu.stream.finish()

    def _address(self, instance: int, row: int) -> Address:
        return self.cells + 8 * (instance * self.depth + row) * self._row_words


class LaneMemory(_Memory):
    """A cell for each lane, so that an access costs the same at any address: [instance][row][limb][lane]."""

    def _strides(self) -> tuple[int, ...]:
        cell = cell_bytes(self.width)
        limb = 32 * self._gpu.layout.words * cell
        row = -(-self.width // LIMB_BITS) * limb
        return limb, self.depth * row, row, cell, cell

    def read(self, instances: range, rows: range, datasets: range) -> Words:
        gpu = self._gpu
        contents = np.empty((len(instances), len(datasets), len(rows), self._row_words), np.uint64)
        for some, some_rows in self._blocks(contents.shape):
            block = contents[some, :, some_rows]
            with gpu.context.borrowed(block.nbytes) as plain:
                gpu.stream.fill(plain, block.nbytes)
                self._move(plain, block.shape, instances[some], datasets, rows[some_rows].start, into_cells=False)
                block[...] = gpu.stream.download(plain, block.shape)
        return contents

    def write(self, instances: range, first_row: int, contents: Words) -> None:
        gpu, lanes = self._gpu, range(32 * self._gpu.layout.words)
        for some, some_rows in self._blocks((len(instances), *contents.shape[1:])):
            block = contents[some if len(contents) > 1 else slice(None), :, some_rows]
            with gpu.context.borrowed(block.nbytes) as plain:
                gpu.stream.upload(plain, block)
                self._move(plain, block.shape, instances[some], lanes, first_row + some_rows.start, into_cells=True)
                gpu.stream.finish()

    def _move(
        self, plain: Address, shape: tuple[int, ...], instances: range, lanes: range, row: int, into_cells: bool
    ) -> None:
        items = len(instances) * shape[2] * len(self.limbs) * len(lanes)
        where = (instances.start, shape[0], lanes.start, len(lanes), shape[1], row, shape[2])
        self._gpu.run("move_cells", items, self.limb_table, len(self.limbs), plain, *where, into_cells)


class WordMemory(_Memory):
    """A word for each bit, so that lanes which share an address cost one load a bit: [row][bit][thread]."""

    def _strides(self) -> tuple[int, ...]:
        bit = 4 * self._threads
        return LIMB_BITS * bit, self._gpu.layout.signal_bytes, self.width * bit, bit, 0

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


class State:
    """Two copies take turns: a cycle reads one and writes the other, so its chunks need no order among themselves.

    A slot that no kernel changes has the same value in both.
    """

    def __init__(self, gpu: Gpu, group: int) -> None:
        self._gpu = gpu
        self.slots = len(gpu.layout.part.groups[group].slots)
        self.copies = [gpu.filled(gpu.layout.state_bytes(group)) for _ in range(2)]

    def read(self, turn: int, start: int, stop: int) -> Words:
        state = np.empty((stop - start, self.slots, self._gpu.layout.words // 2), np.uint64)
        for some in slices(len(state), state[:1].nbytes):
            with self._gpu.context.borrowed(state[some].nbytes) as plain:
                self._move(self.copies[turn], plain, start + some.start, state[some].size, into_tiles=False)
                state[some] = self._gpu.stream.download(plain, state[some].shape)
        return state

    def write(self, start: int, state: Words) -> None:
        state = np.broadcast_to(state, (len(state), self.slots, self._gpu.layout.words // 2))
        for some in slices(len(state), state[:1].nbytes):
            with self._gpu.context.borrowed(state[some].nbytes) as plain:
                self._gpu.stream.upload(plain, state[some])
                for copy in self.copies:
                    self._move(copy, plain, start + some.start, state[some].size, into_tiles=True)
                self._gpu.stream.finish()

    def _move(self, tiles: Address, plain: Address, first_instance: int, size: int, into_tiles: bool) -> None:
        words = self._gpu.layout.words
        self._gpu.run("move_state", 2 * size, tiles, plain, first_instance, self.slots, words, into_tiles)


class Storage:
    """All that outlives a cycle, for one group."""

    def __init__(self, gpu: Gpu, group: int) -> None:
        layout = gpu.layout
        self.state = State(gpu, group)
        self.memories: list[SharedMemory | LaneMemory | WordMemory] = []
        for number in range(len(layout.memories(group))):
            own = LaneMemory if layout.by_lane(group, number) else WordMemory
            self.memories.append((SharedMemory if layout.is_shared(group, number) else own)(gpu, group, number))
