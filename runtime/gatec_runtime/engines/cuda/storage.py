"""A group's state and memories on the GPU, and the host's way to them."""

from __future__ import annotations

import numpy as np

from gatec_runtime.engines.cuda.context import Address
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.memories import LaneMemory, SharedMemory, WordMemory, slices
from gatec_runtime.support.values import Words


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
