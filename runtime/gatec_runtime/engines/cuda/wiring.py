"""A kernel's routine, tied to one group's buffers: the calls that run it."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import LIMB_BITS, TILE, Accesses
from gatec_runtime.bundle.plan import Indices, Run
from gatec_runtime.engines.cuda import ways
from gatec_runtime.engines.cuda.context import Address, Call
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.storage import ACCESS, Storage


@dataclass(frozen=True)
class Ports:
    """Some neighbours in a kernel's table of accesses, which are made in the same way."""

    numbers: range
    by_lane: bool
    writes: bool


class WiredKernel:
    """`turn` is the copy of the state that a cycle reads."""

    def __init__(self, gpu: Gpu, number: int, storage: Storage, signals: Address) -> None:
        layout = gpu.layout
        wiring = layout.part.wirings[number]
        self._gpu, self._signals = gpu, signals
        self.storage, self.group, self.routine = storage, wiring.group, layout.program.kernels[wiring.kernel]
        self.threads = layout.threads(wiring.group)
        self.outputs = signals + wiring.first_output * layout.signal_bytes
        self.scratch = gpu.filled(layout.scratch_bytes(number), 1)  # so flags start by saying that copies may differ
        self.inputs = gpu.table(_tiled(wiring.inputs))
        self.records = gpu.table(self.routine.records) if len(self.routine.records) else 0
        self._accesses: list[tuple[int, ...]] = []
        self.reads = [self._list(wave.reads, writes=False) for wave in self.routine.waves]
        self.written = self._list(self.routine.writes, writes=True)
        self.accesses = gpu.table(np.array(self._accesses, ACCESS)) if self._accesses else 0

    def waves(self, run: Run, turn: int) -> list[list[Call]]:
        gpu, words, copies = self._gpu, self._gpu.layout.words, self.storage.state.copies
        first, end = run.start * words, run.stop * words
        buffers = (copies[turn], copies[1 - turn], self.scratch, self._signals, self.inputs, self.outputs)
        sizes = (first, end, self.threads, words, gpu.layout.setup.datasets)
        arguments = (*buffers, *sizes, not ways.chosen(ways.SKIP_IDLE, True))
        return [
            [
                Call(gpu.function(launch.file, launch.function), end - first // TILE * TILE, arguments, launch.chunks)
                for launch in wave.launches
            ]
            + [self._call(ports, range(first, end), turn) for ports in reads]
            for wave, reads in zip(self.routine.waves, self.reads, strict=True)
        ]

    def writes(self, turn: int) -> list[Call]:
        return [self._call(ports, range(self.threads), turn) for ports in self.written]

    def operands(self, turn: int) -> tuple[int, ...]:
        """The `OPERANDS` of support.cu."""
        state, words = self.storage.state, self._gpu.layout.words
        return self.records, state.copies[turn], state.slots, self.scratch, self.routine.scratch_slots, words

    def _call(self, ports: Ports, threads: range, turn: int) -> Call:
        name = f"{'write' if ports.writes else 'read'}_{'lanes' if ports.by_lane else 'words'}"
        items = len(ports.numbers) * len(threads) * (TILE if ports.by_lane else 1)
        table = self.accesses + ports.numbers.start * ACCESS.itemsize
        return self._gpu.support(name, items, table, threads.start, len(threads), *self.operands(turn))

    def _list(self, accesses: Accesses, writes: bool) -> list[Ports]:
        """Add these to the table."""
        memories, found = self.storage.memories, []
        rows = sorted(accesses.tolist(), key=lambda row: memories[row[0]].by_lane)
        for by_lane, same in groupby(rows, lambda row: memories[row[0]].by_lane):
            start = len(self._accesses)
            for memory, record, ports, first_bit in same:
                self._accesses.append((*memories[memory].limbs[first_bit // LIMB_BITS].item()[:-2], record, ports))
            found.append(Ports(range(start, len(self._accesses)), by_lane, writes))
        return found


def _tiled(inputs: Indices) -> NDArray[np.int32]:
    """From [input][instance] to [instance / TILE][input][TILE], which makes an input's offset a constant."""
    count, instances = inputs.shape
    tiles = -(-instances // TILE)
    padded = np.pad(inputs.astype(np.int32), ((0, 0), (0, tiles * TILE - instances)))
    return padded.reshape(count, tiles, TILE).swapaxes(0, 1)
