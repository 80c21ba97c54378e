"""A kernel's routine, tied to one group's buffers: the calls that run it."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import TILE, Accesses
from gatec_runtime.bundle.plan import Indices, Run
from gatec_runtime.engines.cuda.context import Address, Call
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.storage import SharedMemory, Storage

ACCESS = np.dtype([(name, np.uint64) for name in ("record", "ports", "first_bit", "cells", "width", "depth", "shared")])


class WiredKernel:
    """`turn` is the copy of the state that a cycle reads."""

    def __init__(self, gpu: Gpu, number: int, storage: Storage, signals: Address) -> None:
        layout = gpu.layout
        wiring = layout.part.wirings[number]
        self._gpu, self._storage, self._signals = gpu, storage, signals
        self._routine = layout.program.kernels[wiring.kernel]
        self._threads = layout.threads(wiring.group)
        self._outputs = signals + wiring.first_output * layout.signal_bytes
        self._scratch = gpu.context.allocate(layout.scratch_bytes(number))
        self._inputs = gpu.table(_tiled(wiring.inputs))
        self._records = gpu.table(self._routine.records) if len(self._routine.records) else 0
        self._reads = [self._access_table(wave.reads) for wave in self._routine.waves]
        self._writes = self._access_table(self._routine.writes)

    def waves(self, run: Run, turn: int) -> list[list[Call]]:
        gpu, words, copies = self._gpu, self._gpu.layout.words, self._storage.state.copies
        first, end = run.start * words, run.stop * words
        buffers = (copies[turn], copies[1 - turn], self._scratch, self._signals, self._inputs, self._outputs)
        arguments = (*buffers, first, end, self._threads, words)
        waves = []
        for wave, reads in zip(self._routine.waves, self._reads, strict=True):
            calls = [
                Call(gpu.function(launch.file, launch.function), end - first // TILE * TILE, arguments, launch.chunks)
                for launch in wave.launches
            ]
            if reads:
                items, place = len(wave.reads) * (end - first), (first, end - first, self._threads, words)
                calls.append(gpu.support("read_memories", items, reads, *self._operands(turn), *place))
            waves.append(calls)
        return waves

    def writes(self, turn: int) -> list[Call]:
        if not self._writes:
            return []
        items = len(self._routine.writes) * self._threads
        return [self._gpu.support("write_memories", items, self._writes, *self._operands(turn), self._threads)]

    def _operands(self, turn: int) -> tuple[int, ...]:
        state = self._storage.state
        return self._records, state.copies[turn], state.slots, self._scratch, self._routine.scratch_slots

    def _access_table(self, accesses: Accesses) -> Address:
        """An array of `struct Access`, or 0 for none."""
        if not len(accesses):
            return 0
        memories = [
            (memory.cells, memory.width, memory.depth, isinstance(memory, SharedMemory))
            for memory in self._storage.memories
        ]
        return self._gpu.table(np.hstack([accesses[:, 1:], np.array(memories, np.int64)[accesses[:, 0]]]).view(ACCESS))


def _tiled(inputs: Indices) -> NDArray[np.int32]:
    """From [input][instance] to [instance / TILE][input][TILE], which makes an input's offset a constant."""
    count, instances = inputs.shape
    tiles = -(-instances // TILE)
    padded = np.pad(inputs.astype(np.int32), ((0, 0), (0, tiles * TILE - instances)))
    return padded.reshape(count, tiles, TILE).swapaxes(0, 1)
