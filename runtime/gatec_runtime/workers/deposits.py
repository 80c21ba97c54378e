"""Values that `--deposit` gives to state and memories, and which bits of a memory are known."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import slices
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.bundle.shadows import ADDRESS_BITS, EPOCH_BITS, all_known
from gatec_runtime.support.values import Values, Words, to_int, word_count
from gatec_runtime.workers.loaded import LoadedChip

_LAST_EPOCH = (1 << EPOCH_BITS) - 1


@dataclass(frozen=True)
class StateDeposit:
    block: int
    instance: int
    slots: tuple[int, ...]
    values: tuple[int, ...]

    def load(self, chip: LoadedChip) -> None:
        instances = np.array([self.instance], np.int32)
        state = chip.read_state(self.block, instances)
        state[0, list(self.slots)] = np.array(self.values, np.uint64)[:, None] * ~np.uint64(0)
        chip.write_state(self.block, instances, state)


@dataclass(frozen=True)
class MemoryDeposit:
    block: int
    number: int
    instances: tuple[int, ...]
    word: int

    def load(self, chip: LoadedChip) -> None:
        memory, instances = chip.plan.blocks[self.block].memories[self.number], np.array(self.instances, np.int32)
        word = np.frombuffer(self.word.to_bytes(8 * word_count(memory.width), "little"), np.uint64)
        for _, rows in slices(1, memory.depth, word.nbytes):
            chip.write_memory(self.block, self.number, instances, rows.start, np.tile(word, (1, 1, len(rows), 1)))
            mark_known(chip, self.block, self.number, instances, rows)


Deposit = StateDeposit | MemoryDeposit


def mark_known(
    chip: Any,
    block: int,
    number: int,
    instances: Indices,
    rows: range,
    given: NDArray[np.bool_] | None = None,
    but: Values | None = None,
) -> None:
    """After the host has written these words. `given` is as for `write_memory`, and `but` has unknown bits."""
    if chip.plan.has_unknowns:
        memory, shadow = chip.plan.blocks[block].memories[number : number + 2]
        epochs = _spoilt(chip, block, number, instances, None)[0] if memory.written and chip.cycle else np.zeros((1, 1))
        words = np.array([[all_known(memory.width, shadow.width, int(epoch)) for epoch in row] for row in epochs])
        words = np.repeat(words[:, :, None], len(rows), axis=2)
        if but is not None:
            words = words & ~np.pad(but.astype(np.uint64), [(0, 0)] * 3 + [(0, words.shape[3] - but.shape[3])])
        chip.write_memory(block, number + 1, instances, rows.start, words, given)


def known_bits(
    chip: Any, block: int, number: int, instances: Indices, rows: range, datasets: range | None = None
) -> Words:
    """Shaped as `read_memory` gives the words themselves. Those hold stale values in the other bits."""
    memory = chip.plan.blocks[block].memories[number]
    shadow = chip.read_memory(block, number + 1, instances, rows, datasets)
    known = shadow[..., : word_count(memory.width)] & all_known(memory.width, memory.width)
    if memory.written:
        epoch, low, high = (each[..., None] for each in _spoilt(chip, block, number, instances, datasets))
        bits = np.unpackbits(np.ascontiguousarray(shadow).view(np.uint8), axis=-1, bitorder="little")
        written_in = bits[..., memory.width : memory.width + EPOCH_BITS] @ (1 << np.arange(EPOCH_BITS))
        address, followed = np.arange(rows.start, rows.stop), low | high
        fits = (followed != 0) & ((address & ~high | ~address & ~low) & followed == 0)
        known[fits & ((written_in != epoch) | (epoch == _LAST_EPOCH))] = 0
    return known


def _spoilt(chip: Any, block: int, number: int, instances: Indices, datasets: range | None) -> NDArray[np.int64]:
    """The three fields of that word, each by instance and data set."""
    words = chip.read_memory(block, number + 2, instances, range(1), datasets)
    numbers = np.array([[to_int(word) for word in row] for row in words[:, :, 0]], object)
    fields = ((0, EPOCH_BITS), (EPOCH_BITS, ADDRESS_BITS), (EPOCH_BITS + ADDRESS_BITS, ADDRESS_BITS))
    return np.array([numbers >> first & (1 << bits) - 1 for first, bits in fields], np.int64)
