"""What one part holds of a model: the state, port values and memories of each of its lanes."""

from __future__ import annotations

import ctypes

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import Group
from gatec_runtime.engines.engine import Setup
from gatec_runtime.engines.models import records
from gatec_runtime.support.values import Words, pack_datasets, unpack_datasets, word_count

_STATE_ALIGNMENT = 16


class ModelGroup:
    """Its slots are the outputs as last evaluated, which waveforms show, and then the bits of the model's state."""

    def __init__(self, bundle: Bundle, group: Group, setup: Setup) -> None:
        block = bundle.plan.blocks[group.block]
        assert block.model is not None
        self._model = model = block.model
        self._datasets = setup.datasets
        count = len(group.instances)
        port_words = sum(map(word_count, model.widths))
        state_step = -(-model.state_size // _STATE_ALIGNMENT) * _STATE_ALIGNMENT
        self._states = np.zeros((count, setup.datasets, state_step), np.uint8)
        self._values, self._given = np.zeros((2, count, setup.datasets, port_words), np.uint64)
        used = np.zeros(64 * port_words, np.bool_)
        for call in bundle.plan.parts[setup.part].calls:
            if bundle.plan.parts[setup.part].groups[call.group].block == group.block:
                used[call.output_bits] = True
        self._used = pack_datasets(used)
        self._memories = []
        for number, memory in enumerate(block.memories):
            copies = 1 if (group.block, number) in setup.shared_memories else setup.datasets
            self._memories.append(np.zeros((count, copies, memory.depth, word_count(memory.width)), np.uint64))

        self._shape = records.shape_of(model.widths, block.memories)
        self.record = records.Group(
            model=ctypes.pointer(records.Model.in_dll(bundle.library(model.library), "gatec_model")),
            instance=self._shape,
            paths=(ctypes.c_char_p * count)(*(block.paths[instance].encode() for instance in group.instances)),
            ports=self._shape.ports,
            memories=self._shape.memories,
            stores=(records.Store * len(self._memories))(*map(_store, self._memories)),
            port_count=len(model.widths),
            port_words=port_words,
            state_step=state_step,
            states=self._states.ctypes.data,
            values=self._values.ctypes.data,
            given=self._given.ctypes.data,
            used=self._used.ctypes.data,
        )

    def read_state(self, start: int, stop: int) -> Words:
        outputs = np.unpackbits(self._values[start:stop].view(np.uint8), axis=2, bitorder="little")
        state = np.unpackbits(self._states[start:stop, :, : self._model.state_size], axis=2, bitorder="little")
        return pack_datasets(np.concatenate([outputs[..., self._model.output_bits], state], axis=2).swapaxes(1, 2))

    def write_state(self, start: int, state: Words) -> None:
        bits = unpack_datasets(state[:, len(self._model.output_bits) :], self._datasets).swapaxes(1, 2)
        self._states[start : start + len(state), :, : self._model.state_size] = np.packbits(bits, 2, "little")

    def read_memory(self, memory: int, instances: range, rows: range, datasets: range | None) -> Words:
        contents = self._memories[memory][instances.start : instances.stop, :, rows.start : rows.stop]
        if datasets is not None and contents.shape[1] > 1:
            contents = contents[:, datasets.start : datasets.stop]
        return contents.copy()

    def write_memory(self, memory: int, instances: range, first_row: int, contents: Words) -> None:
        self._memories[memory][instances.start : instances.stop, :, first_row : first_row + contents.shape[2]] = (
            contents
        )


def _store(contents: Words) -> records.Store:
    _, copies, depth, words = contents.shape
    return records.Store(contents.ctypes.data, copies * depth * words, depth * words if copies > 1 else 0)
