"""Evaluate a cone for many steps and data sets at once, from the chip's inputs, state and memories."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import instance_slices
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.engines.engine import Random
from gatec_runtime.observe.cone import FOUND_STATE, GATE, INPUT, LAST_STAGE, LEFT_STATE, Circuit, Cone
from gatec_runtime.observe.lanes import Lanes, stride_for
from gatec_runtime.observe.observer import ChipState, Stretch
from gatec_runtime.observe.reads import grouped, reads_by_stage
from gatec_runtime.support.randomness import random_bits
from gatec_runtime.support.values import slice_datasets, word_count
from gatec_runtime.workers.watching import slot_keys

_VALUE_BYTES = 1 << 24  # measured on Ibex: less costs more calls from Python, and more leaves the cache
_BYTES_FOR_A_READ = 1 << 19  # measured on Rocket: reading a memory costs Python what these values cost C
_MOST_BYTES = 1 << 27
_MOST_LANES = 1 << 14


class Evaluator:
    """`start` gives step 1's values, and `finish` those of steps 3 and 4 too.

    A stretch with no `past` is one cycle, and the chip must run it between the two calls.
    """

    def __init__(self, circuit: Circuit, cone: Cone) -> None:
        self.results = cone.results
        self.lanes = Lanes(circuit.bundle.functions("lib/observe_lanes.so"), len(cone.nodes))
        self._nodes = nodes = cone.nodes
        self._inputs = list(_input_ports(circuit, nodes))
        self._found, self._left = (_State(circuit, nodes, kind) for kind in (FOUND_STATE, LEFT_STATE))
        gates = np.flatnonzero(nodes["kind"] == GATE).astype(np.int32)
        self._gates = {stage: gates[which] for stage, which in grouped(nodes["stage"][gates])}
        self._reads = reads_by_stage(circuit, cone)

    @property
    def slots(self) -> NDArray[np.int64]:
        """The keys of the state that it needs."""
        return np.concatenate([self._found.keys, self._left.keys])

    @property
    def memories(self) -> set[tuple[int, int]]:
        return {(some.block, some.number) for reads in self._reads.values() for some in reads}

    def most_steps(self, datasets: int) -> int:
        """How many are best evaluated at once."""
        room = min(_VALUE_BYTES + _BYTES_FOR_A_READ * sum(map(len, self._reads.values())), _MOST_BYTES)
        lanes = min(64 * max(1, room // (8 * len(self._nodes))), _MOST_LANES)
        return max(1, lanes // stride_for(datasets))

    def start(self, stretch: Stretch, chip: ChipState) -> None:
        self.lanes.resize(len(stretch.steps), len(stretch.datasets))
        for port, nodes, bits in self._inputs:
            self._load_input(stretch, port, nodes, bits)
        self._found.load(stretch, chip, self.lanes)
        self._evaluate(0)
        for stage, reads in self._reads.items():
            for some in reads:
                some.load(stretch, chip, self.lanes)
            self._evaluate(stage)

    def finish(self, stretch: Stretch, chip: ChipState) -> None:
        self._left.load(stretch, chip, self.lanes)
        self._evaluate(LAST_STAGE)

    def _load_input(self, stretch: Stretch, port: int, nodes: Indices, bits: Indices) -> None:
        datasets, steps = stretch.datasets, stretch.steps
        if port not in stretch.inputs:
            self.lanes.values[nodes] = 0
        elif isinstance(window := stretch.inputs[port].window(datasets, steps), Random):
            cycles = np.arange(steps.start, steps.stop) if window.cycles is None else window.cycles
            rows = random_bits(window.key, cycles, bits, datasets)
            self.lanes.load(nodes, rows, 64 * rows.shape[2] * np.arange(len(bits)), 1)
        else:
            rows = np.broadcast_to(window.swapaxes(0, 1), (len(steps), len(datasets), *window.shape[2:]))
            self.lanes.load(nodes, rows, bits, 64 * word_count(stretch.inputs[port].width))

    def _evaluate(self, stage: int) -> None:
        if stage in self._gates:
            self.lanes.library.evaluate(self.lanes.record, self._nodes, self._gates[stage], len(self._gates[stage]))


class _State:
    """The nodes that are state, as a cycle finds it or as it leaves it."""

    def __init__(self, circuit: Circuit, nodes: NDArray[np.void], kind: int) -> None:
        self._numbers = numbers = np.flatnonzero(nodes["kind"] == kind).astype(np.int32)
        self._first_row = int(kind == LEFT_STATE)
        self.keys = slot_keys(circuit.plan, *(nodes[field][numbers] for field in "abc"))
        self._blocks = [
            _Slots(block, len(circuit.plan.blocks[block].initial), numbers[which], nodes[numbers[which]])
            for block, which in grouped(nodes["a"][numbers])
        ]

    def load(self, stretch: Stretch, chip: ChipState, lanes: Lanes) -> None:
        if stretch.past is None:
            for slots in self._blocks:
                slots.load(chip, stretch.datasets, lanes)
            return
        is_held = np.zeros(len(self.keys), np.bool_)
        for history, own, places in stretch.past.state(self.keys):
            lanes.load(self._numbers[own], history.state[self._first_row :], places, history.step)
            is_held |= own
        lanes.values[self._numbers[~is_held]] = 0


class _Slots:
    """The nodes that are state of one block."""

    def __init__(self, block: int, slot_count: int, numbers: Indices, nodes: NDArray[np.void]) -> None:
        order = np.argsort(nodes["b"], kind="stable")
        self._block, self._slot_count = block, slot_count
        self._numbers, self._slots = numbers[order], nodes["c"][order]
        self._instances, self._places = np.unique(nodes["b"][order], return_inverse=True)

    def load(self, chip: ChipState, datasets: range, lanes: Lanes) -> None:
        instance_size = 8 * self._slot_count * word_count(len(chip.datasets))
        for some in instance_slices(len(self._instances), instance_size):
            state = chip.read_state(self._block, self._instances[some])
            state = slice_datasets(state, datasets.start - chip.datasets.start, len(datasets))
            own = slice(*np.searchsorted(self._places, [some.start, some.stop]))
            lanes.values[self._numbers[own]] = state[self._places[own] - some.start, self._slots[own]]


def _input_ports(circuit: Circuit, nodes: NDArray[np.void]) -> Iterator[tuple[int, Indices, Indices]]:
    """Each input that is read, with the nodes that stand for it and their bits."""
    starts = np.cumsum([0, *(port.width for port in circuit.plan.inputs)])
    numbers = np.flatnonzero(nodes["kind"] == INPUT).astype(np.int32)
    bits = nodes["a"][numbers]
    for port, which in grouped(np.searchsorted(starts, bits, side="right") - 1):
        yield port, numbers[which], bits[which] - starts[port]
