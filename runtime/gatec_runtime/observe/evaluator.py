"""Evaluate a cone in each cycle, for many data sets at once, from the chip's inputs, state and memories."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import instance_slices
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.observe.cone import BIT, FOUND_STATE, GATE, INPUT, LAST_STAGE, LEFT_STATE, Circuit, Cone
from gatec_runtime.observe.observer import ChipState, Inputs
from gatec_runtime.support.values import Words, from_bits, slice_datasets, to_bits, word_count

_WORDS_WORTH_A_CALL = 1 << 13
"""Reading this many words of a memory that nobody wants costs about what one more request does."""
_WORDS_AT_ONCE = 1 << 22


class Evaluator:
    """`start` before a cycle gives step 1's values. `finish` after it gives those of steps 3 and 4 too."""

    def __init__(self, circuit: Circuit, cone: Cone) -> None:
        self.results = cone.results
        self.values: Words = np.zeros((0, 0), np.uint64)
        """A row of words for each node."""
        self._circuit = circuit
        self._nodes = nodes = cone.nodes
        self._datasets = range(0)
        self._inputs = list(_input_ports(circuit, nodes))
        self._found, self._left = (_slots(circuit, nodes, kind) for kind in (FOUND_STATE, LEFT_STATE))
        gates = np.flatnonzero(nodes["kind"] == GATE).astype(np.int32)
        self._gates = {stage: gates[which] for stage, which in _grouped(nodes["stage"][gates])}
        self._reads = _reads_by_stage(circuit, cone)

    def start(self, inputs: Inputs, chip: ChipState, datasets: range) -> None:
        if datasets != self._datasets:
            self._datasets = datasets
            self.values = np.zeros((len(self._nodes), word_count(len(datasets))), np.uint64)
            self.values[1] = ~np.uint64(0)
        first = datasets.start - chip.datasets.start
        for port, nodes, bits in self._inputs:
            width = self._circuit.plan.inputs[port].width
            self.values[nodes] = (
                to_bits(inputs[port][first : first + len(datasets)], width)[bits] if port in inputs else 0
            )
        for slots in self._found:
            slots.load(chip, datasets, self.values)
        self._evaluate(0)
        for stage, reads in self._reads.items():
            for some in reads:
                some.load(chip, datasets, self.values)
            self._evaluate(stage)

    def finish(self, chip: ChipState) -> None:
        for slots in self._left:
            slots.load(chip, self._datasets, self.values)
        self._evaluate(LAST_STAGE)

    def _evaluate(self, stage: int) -> None:
        if stage in self._gates:
            gates = self._gates[stage]
            self._circuit.library.evaluate(self._nodes, gates, len(gates), self.values, self.values.shape[1])


class _Slots:
    """The nodes that are state of one block."""

    def __init__(self, block: int, slot_count: int, numbers: Indices, nodes: NDArray[np.void]) -> None:
        order = np.argsort(nodes["b"], kind="stable")
        self._block, self._slot_count = block, slot_count
        self._numbers, self._slots = numbers[order], nodes["c"][order]
        self._instances, self._places = np.unique(nodes["b"][order], return_inverse=True)

    def load(self, chip: ChipState, datasets: range, values: Words) -> None:
        instance_size = 8 * self._slot_count * word_count(len(chip.datasets))
        for some in instance_slices(len(self._instances), instance_size):
            state = chip.read_state(self._block, self._instances[some])
            state = slice_datasets(state, datasets.start - chip.datasets.start, len(datasets))
            own = slice(*np.searchsorted(self._places, [some.start, some.stop]))
            values[self._numbers[own]] = state[self._places[own] - some.start, self._slots[own]]


class _Reads:
    """The reads of one memory of one block whose addresses are known in the same stage."""

    def __init__(self, circuit: Circuit, cone: Cone, memory: int, reads: NDArray[np.void], bits: Indices) -> None:
        words = cone.nodes[reads["word"]]
        self._block, self._number = int(words["a"][0]), memory
        self._memory = circuit.plan.blocks[self._block].memories[memory]
        self._instances, self._places = np.unique(words["b"], return_inverse=True)
        self._addresses = reads["address"][:, : np.flatnonzero(reads["address"].any(axis=0)).max(initial=0) + 1]
        self._bits = bits
        self._bit_places = (np.searchsorted(reads["word"], cone.nodes["a"][bits]), cone.nodes["b"][bits])

    def load(self, chip: ChipState, datasets: range, values: Words) -> None:
        addresses = from_bits(values[self._addresses], len(datasets)).astype(np.int64)
        width = self._memory.width
        words = np.zeros((*addresses.shape, word_count(width)), np.uint64)
        row_size = len(self._instances) * len(datasets) * word_count(width)
        for rows in _cover(np.unique(addresses[addresses < self._memory.depth]), row_size):
            contents = chip.read_memory(self._block, self._number, self._instances, rows, datasets)
            dataset, read = np.nonzero((rows.start <= addresses) & (addresses < rows.stop))
            row = addresses[dataset, read] - rows.start
            words[dataset, read] = contents[self._places[read], dataset % contents.shape[1], row]
        values[self._bits] = to_bits(words if width > 64 else words[..., 0], width)[self._bit_places]


def _cover(rows: NDArray[np.int64], row_size: int) -> Iterator[range]:
    """A few ranges that hold these sorted rows, and not many others."""
    gaps = np.flatnonzero((np.diff(rows) - 1) * row_size > _WORDS_WORTH_A_CALL) + 1
    step = max(1, _WORDS_AT_ONCE // row_size)
    for run in np.split(rows, gaps) if len(rows) else ():
        stop = int(run[-1]) + 1
        yield from (range(start, min(start + step, stop)) for start in range(int(run[0]), stop, step))


def _grouped(keys: NDArray[np.integer]) -> Iterator[tuple[int, NDArray[np.intp]]]:
    """Each key in rising order, with the places where it stands."""
    order = np.argsort(keys, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1) if len(keys) else ():
        yield int(keys[places[0]]), places


def _input_ports(circuit: Circuit, nodes: NDArray[np.void]) -> Iterator[tuple[int, Indices, Indices]]:
    """Each input that is read, with the nodes that stand for it and their bits."""
    starts = np.cumsum([0, *(port.width for port in circuit.plan.inputs)])
    numbers = np.flatnonzero(nodes["kind"] == INPUT).astype(np.int32)
    bits = nodes["a"][numbers]
    for port, which in _grouped(np.searchsorted(starts, bits, side="right") - 1):
        yield port, numbers[which], bits[which] - starts[port]


def _slots(circuit: Circuit, nodes: NDArray[np.void], kind: int) -> list[_Slots]:
    numbers = np.flatnonzero(nodes["kind"] == kind).astype(np.int32)
    return [
        _Slots(block, len(circuit.plan.blocks[block].initial), numbers[which], nodes[numbers[which]])
        for block, which in _grouped(nodes["a"][numbers])
    ]


def _reads_by_stage(circuit: Circuit, cone: Cone) -> dict[int, list[_Reads]]:
    words = cone.nodes[cone.reads["word"]]
    memories = [circuit.probes.blocks[block].logic.reads[read].memory for block, read in words[["a", "c"]].tolist()]
    keys = np.column_stack([words["stage"], words["a"], np.array(memories, np.int32)])
    groups, group_of = np.unique(keys, axis=0, return_inverse=True)
    group_of = group_of.ravel()
    bits = np.flatnonzero(cone.nodes["kind"] == BIT).astype(np.int32)
    bits_by_group = dict(_grouped(group_of[np.searchsorted(cone.reads["word"], cone.nodes["a"][bits])]))
    by_stage: dict[int, list[_Reads]] = {}
    for group, which in _grouped(group_of):
        stage, _, memory = groups[group].tolist()
        reads = _Reads(circuit, cone, memory, cone.reads[which], bits[bits_by_group[group]])
        by_stage.setdefault(stage, []).append(reads)
    return by_stage
