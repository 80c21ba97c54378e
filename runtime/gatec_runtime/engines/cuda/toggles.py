"""Counts how often nets are 1 and how often they change, by evaluating their cone on the GPU in every cycle."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import BLOCK, LIMB_BITS
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.engines.cuda.cycles import Cycles
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.limbs import record_type
from gatec_runtime.engines.cuda.storage import ACCESS, Storage
from gatec_runtime.engines.cuda.watching import Latch, slot_table
from gatec_runtime.engines.engine import Toggling

NODE = np.dtype([(name, np.uint32) for name in ("kind", "a", "b", "c")])
"""A gate has three nodes; a signal its number; state its row of the slots; a bit its limb, read and place."""
CONE = record_type(
    "nodes level_starts levels slots limbs addresses counted nets signals values last counts words datasets"
)

_ONE, _SIGNAL, _FOUND, _BIT, _GATE = 1, 2, 3, 5, 6  # state as a cycle leaves it follows `_FOUND`


def bytes_needed(cone: Toggling, words: int) -> int:
    return (4 * words + 64) * (cone.node_count + cone.counted.shape[1])


class Toggles:
    def __init__(self, gpu: Gpu, cycles: Cycles, storage: list[Storage], cone: Toggling) -> None:
        layout, nets = gpu.layout, cone.counted.shape[1]
        self._gpu, self._cycles, self._storage, self._is_first = gpu, cycles, storage, True
        self._groups = {group.block: (number, group) for number, group in enumerate(layout.part.groups)}
        level = _levels(cone)
        order = np.argsort(level, kind="stable")
        number = np.argsort(order).astype(np.uint32)

        nodes = np.zeros(cone.node_count, NODE)
        nodes["kind"][1] = _ONE
        _set(nodes, cone.gates[:, 0], _GATE + cone.gates[:, 1], *number[cone.gates[:, 2:].T])
        self._set_inputs(nodes, cone.inputs)
        slots, limbs = self._set_state(nodes, cone.state), self._set_bits(nodes, cone)

        starts = np.searchsorted(level[order], np.arange(level.max() + 2)).astype(np.uint32)
        tables = [
            gpu.table(each)
            for each in (nodes[order], starts, slots, limbs, number[cone.addresses], number[cone.counted])
        ]
        buffers = [gpu.context.allocate(count * layout.signal_bytes) for count in (cone.node_count, nets)]
        self._counts, self._shape = gpu.filled(8 * 4 * nets), (4, nets)
        fields = (*tables[:2], len(starts) - 1, *tables[2:], nets, cycles.signals, *buffers, self._counts)
        self._cone = gpu.table(np.array([(*fields, layout.words, layout.setup.datasets)], CONE))

    def count(self, cycle: int, latch: Latch | None) -> None:
        """A data set counts up to and with the cycle that ends it."""
        arguments = (self._cone, self._cycles.turn, self._is_first, *(latch.records if latch else (0, 0)))
        self._gpu.run("count_toggles", self._gpu.layout.words * BLOCK, *arguments)
        self._is_first = False
        if latch:
            latch.look(range(cycle, cycle + 1), is_last=False)

    def totals(self) -> NDArray[np.uint64]:
        return self._gpu.stream.download(self._counts, self._shape)

    def _set_inputs(self, nodes: NDArray[Any], inputs: Indices) -> None:
        layout = self._gpu.layout
        ports = layout.plan.inputs
        starts = np.cumsum([0, *(port.width for port in ports)])
        bits = [bit for port in layout.part.input_ports for bit in range(starts[port], starts[port + 1])]
        signals = 2 + _places(np.array(bits, np.int32), starts[-1])[inputs[:, 1]]
        _set(nodes, inputs[signals >= 2, 0], _SIGNAL, signals[signals >= 2])

    def _set_state(self, nodes: NDArray[Any], state: Indices) -> NDArray[Any]:
        """Gives the slots. One that the part does not hold reads 0."""
        places = np.full((len(state), 3), -1, np.int32)
        for block, (number, group) in self._groups.items():
            own, shape = state[:, 2] == block, self._gpu.layout.plan.blocks[block]
            places[own, 0] = number
            places[own, 1] = _places(group.instances, len(shape.paths))[state[own, 3]]
            places[own, 2] = _places(group.slots, len(shape.initial))[state[own, 4]]
        held = (places >= 0).all(axis=1)
        _set(nodes, state[held, 0], _FOUND + state[held, 1], np.arange(np.count_nonzero(held)))
        return slot_table(self._storage, places[held], self._gpu.layout.words)

    def _set_bits(self, nodes: NDArray[Any], cone: Toggling) -> NDArray[Any]:
        """Gives the limbs of the memories that are read."""
        limbs = [np.zeros(0, ACCESS)]
        for block, instance, memory in cone.reads.tolist():
            number, group = self._groups[block]
            own = self._storage[number].memories[group.memories.tolist().index(memory)].limbs.copy()
            own["cells"] += own["instance_stride"] * np.uint64((group.instances == instance).argmax())
            limbs.append(own)
        node, read, bit = cone.bits.T
        _set(nodes, node, _BIT, np.cumsum(list(map(len, limbs)))[read] + bit // LIMB_BITS, read, bit % LIMB_BITS)
        return np.concatenate(limbs)


def _set(nodes: NDArray[Any], which: Indices, *fields: Any) -> None:
    for name, values in zip(("kind", "a", "b", "c"), fields, strict=False):
        nodes[name][which] = values


def _places(numbers: Indices, count: int) -> Indices:
    places = np.full(count, -1, np.int32)
    places[numbers] = np.arange(len(numbers))
    return places


def _levels(cone: Toggling) -> Indices:
    operands = dict(zip(cone.gates[:, 0].tolist(), cone.gates[:, 2:].tolist(), strict=True))
    operands |= zip(cone.bits[:, 0].tolist(), cone.addresses[cone.bits[:, 1]].tolist(), strict=True)
    level = [0] * cone.node_count
    for node in sorted(operands):
        level[node] = 1 + max(map(level.__getitem__, operands[node]))
    return np.array(level, np.int32)
