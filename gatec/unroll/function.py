"""Keep of each unrolled block what the chip reads, and number the signals between the instances.

A signal is an export at a time, and only those that something reads exist. Signals 0 and 1 are the constants, the
bits of the chip's inputs follow from 2, and then come the outputs of each block's function.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from gatec.replicate.wiring import Chip
from gatec.support.digraph import Mask, Nodes, joined
from gatec.unroll.timing import CLOCKED, Time, last_change
from gatec.unroll.unroll import STARTED, Unrolled
from gatec_runtime.bundle.logic import INPUT, STATE, Literals, Logic, Write
from gatec_runtime.bundle.probe import CLOCK, FIRST_INPUT

FIRST_PORT_SIGNAL = 2


@dataclass(frozen=True, eq=False)
class Function:
    """One cycle of a block, free of clocks. Output `k` of instance `i` is signal `first_signal + k * count + i`."""

    logic: Logic
    live: Mask
    input_signals: Nodes
    """Of shape (inputs, instances); 0 for an input that is not live."""
    outputs: Literals
    first_signal: int
    slot_count: int
    next_slots: Nodes
    next_values: Literals
    writes: tuple[Write, ...]
    memories: tuple[tuple[int, int], ...]
    ports: Literals
    """In a modelled block, its inputs and then its outputs, as they are when the chip's outputs are sampled."""

    @property
    def count(self) -> int:
        return self.input_signals.shape[1]

    @property
    def output_signals(self) -> Nodes:
        return self.signals_of(np.arange(len(self.outputs), dtype=np.int32))

    def signals_of(self, outputs: Nodes) -> Nodes:
        """Of shape (outputs, instances)."""
        return np.add.outer(self.first_signal + outputs * self.count, np.arange(self.count, dtype=np.int32))

    @property
    def committed(self) -> Literals:
        """All that the next state and the writes read."""
        return joined([self.next_values, *(literals_of(write) for write in self.writes)])


@dataclass(frozen=True, eq=False)
class Cycle:
    functions: list[Function]
    results: Nodes
    """The signal of each bit of the chip's outputs, end to end."""
    signal_count: int


def literals_of(write: Write) -> Literals:
    return joined([write.address, write.data, write.enable])


class _Demand:
    """What is needed of one block so far."""

    def __init__(self, unrolled: Unrolled) -> None:
        self.unrolled = unrolled
        self.live = bytearray()
        self.next = _next_state(unrolled)
        self.outputs: dict[int, int] = {}
        self.exported: dict[Time, dict[int, int]] = defaultdict(dict)
        """The literal of each export that is read at a time."""
        self.inputs: dict[Time, dict[int, int]] = defaultdict(dict)
        """The input number of each pin that is read at a time."""
        self._unmarked = [*self.next.values()]
        for write in unrolled.writes:
            self._unmarked += write.address + write.data + write.enable
        self.ports: list[int] = []
        if (module := unrolled.block.module).model:
            self.ports = unrolled.moments[0, unrolled.deltas[0] - 1].values([*module.inputs, *module.outputs])
            self._unmarked += self.ports[: len(module.inputs)]

    def output(self, literal: int) -> None:
        if literal > 1 and literal not in self.outputs:
            self.outputs[literal] = len(self.outputs)
            self._unmarked.append(literal)

    def newly_read_pins(self) -> dict[Time, list[int]]:
        builder, keys = self.unrolled.builder, list(self.unrolled.inputs)
        pins = defaultdict(list)
        for node in builder.mark_cone(self._unmarked, self.live):
            if builder.kind[node] == INPUT:
                pin, time = keys[builder.a[node]]
                self.inputs[time][pin] = builder.a[node]
                pins[time].append(pin)
        self._unmarked = []
        return pins


def connect(chip: Chip, blocks: list[Unrolled]) -> Cycle:
    demands = [_Demand(block) for block in blocks]
    sampled: Time = (0, blocks[0].deltas[0] - 1)

    # An output that is another block's, or an input passed on, goes from its source without a stop in the top.
    result_nets = chip.top.outputs
    pin_of = np.full(chip.top.net_count, -1, np.int32)
    pin_of[chip.blocks[0].pins] = np.arange(len(chip.blocks[0].pins))
    passed_on = pin_of[result_nets] >= 0
    passed_sources = chip.sources[0][pin_of[result_nets[passed_on]], 0]
    own_results = blocks[0].moments[sampled].values(result_nets[~passed_on].tolist())
    for literal in own_results:
        demands[0].output(literal)
    _spread(chip, demands, {sampled: [passed_sources]})

    first_port = int(chip.first_export[0]) - FIRST_INPUT + FIRST_PORT_SIGNAL
    sizes = [len(demand.outputs) * block.count for demand, block in zip(demands, chip.blocks, strict=True)]
    first_signal = np.cumsum([first_port, *sizes]).tolist()
    signals_at = {time: _signals(chip, demands, first_signal, time) for time in _times_read(demands, sampled)}

    results = np.empty(len(result_nets), np.int32)
    results[passed_on] = signals_at[sampled][passed_sources]
    results[~passed_on] = [x if x < 2 else first_signal[0] + demands[0].outputs[x] for x in own_results]
    functions = [
        _function(demand, sources, signals_at, first)
        for demand, sources, first in zip(demands, chip.sources, first_signal, strict=False)
    ]
    return Cycle(functions, results, first_signal[-1])


def _next_state(unrolled: Unrolled) -> dict[int, int]:
    """The slots that change. A latch that opens as the cycle starts, as in a clock gate, need not be stored."""
    builder, storage = unrolled.builder, unrolled.block.module.storage
    values = dict(enumerate(unrolled.end.held))
    last = max(unrolled.moments)
    for key, slot in unrolled.extra_slots.items():
        values[slot] = 1 if key == STARTED else unrolled.pin(last, key)

    optional = {*np.flatnonzero(storage.is_latch).tolist(), *unrolled.extra_slots.values()}
    if optional:
        seen = [value for moment in unrolled.moments.values() for value in moment.held]
        seen += [value for write in unrolled.writes for value in write.address + write.data + write.enable]
        optional -= {builder.a[node] for node in builder.mark_cone(seen, bytearray()) if builder.kind[node] == STATE}
    return {slot: x for slot, x in values.items() if slot not in optional and x != builder.leaf(STATE, slot)}


def _spread(chip: Chip, demands: list[_Demand], wanted: dict[Time, list[Nodes]]) -> None:
    """Follow what is read upstream, from block to block, until nothing is new."""
    while wanted:
        for time, sources in sorted(wanted.items()):
            for demand, nets, exports in zip(demands, chip.exports, chip.exports_among(joined(sources)), strict=True):
                for export, net in zip(exports.tolist(), nets[exports].tolist(), strict=True):
                    literal = demand.exported[time][export] = demand.unrolled.moments[time].value(net)
                    demand.output(literal)
        wanted = defaultdict(list)
        for demand, table in zip(demands, chip.sources, strict=True):
            for time, pins in demand.newly_read_pins().items():
                wanted[time].append(table[pins])


def _times_read(demands: list[_Demand], sampled: Time) -> set[Time]:
    return {sampled}.union(*(demand.inputs for demand in demands))


def _signals(chip: Chip, demands: list[_Demand], first_signal: list[int], time: Time) -> Nodes:
    """The signal of each source at this time."""
    signals = np.zeros(chip.first_export[-1], np.int32)
    signals[1], signals[CLOCK] = 1, last_change(CLOCKED, time)[1]
    signals[FIRST_INPUT : chip.first_export[0]] = np.arange(FIRST_PORT_SIGNAL, first_signal[0])
    tables = np.split(signals, chip.first_export)[1:-1]
    for demand, block, table, first in zip(demands, chip.blocks, tables, first_signal, strict=False):
        exported = demand.exported[time]
        literals = joined([list(exported.values())])[:, None]
        outputs = joined([[demand.outputs.get(literal, 0) for literal in exported.values()]])[:, None]
        numbers = first + outputs * block.count + np.arange(block.count)
        table.reshape(-1, block.count)[list(exported)] = np.where(literals < 2, literals, numbers)
    return signals


def _function(demand: _Demand, sources: Nodes, signals_at: dict[Time, Nodes], first_signal: int) -> Function:
    unrolled, model = demand.unrolled, demand.unrolled.block.module.model
    input_signals = np.zeros((len(unrolled.inputs), unrolled.block.count), np.int32)
    for time, inputs in demand.inputs.items():
        input_signals[list(inputs.values())] = signals_at[time][sources[list(inputs)]]
    return Function(
        logic=unrolled.builder.logic(),
        live=np.frombuffer(demand.live, np.bool_),
        input_signals=input_signals,
        outputs=joined([list(demand.outputs)]),
        first_signal=first_signal,
        slot_count=len(unrolled.end.held) + len(unrolled.extra_slots) + (8 * model.state_size if model else 0),
        next_slots=joined([list(demand.next)]),
        next_values=joined([list(demand.next.values())]),
        writes=tuple(
            Write(w.memory, joined([w.address]), joined([w.data]), joined([w.enable])) for w in unrolled.writes
        ),
        memories=tuple((memory.width, memory.depth) for memory in unrolled.block.module.memories),
        ports=joined([demand.ports]),
    )
