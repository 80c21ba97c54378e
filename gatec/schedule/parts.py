"""Lay out one part: its groups, its signal array and its list of steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from gatec.partition.placement import Placement
from gatec.schedule.calls import ModelCall, ModelPiece, calls_in
from gatec.schedule.exchanges import Traffic
from gatec.schedule.pieces import Piece
from gatec.support.digraph import Nodes, joined
from gatec.unroll.function import FIRST_PORT_SIGNAL, Cycle
from gatec_runtime.bundle.plan import Call, Exchange, Group, Part, Run, Wiring


class _SignalArray:
    """Hands out a part's own numbers for the chip's signals."""

    def __init__(self, signal_count: int) -> None:
        self.number = np.full(signal_count, -1, np.int32)
        self.size = 0

    def add(self, signals: Nodes) -> int:
        first, self.size = self.size, self.size + signals.size
        self.number[signals.ravel()] = np.arange(first, self.size)
        return first

    def __getitem__(self, signals: Nodes) -> Nodes:
        numbers = self.number[signals]
        assert (numbers >= 0).all(), "a part reads a signal that it does not have"
        return numbers


def lay_out(
    part: int,
    cycle: Cycle,
    placement: Placement,
    kernel_of: Mapping[Piece, int],
    modelled: Sequence[ModelPiece],
    traffic: Traffic,
    input_widths: Nodes,
    outputs: list[Nodes],
    signal_count: int,
) -> Part:
    groups, members = _groups(part, cycle, placement, [piece for piece in kernel_of if (piece.part == part).any()])
    wired = [(index, piece, groups[index].instances) for index, pieces in enumerate(members) for piece in pieces]
    reads = [piece.inputs[:, instances] for _, piece, instances in wired]
    calls = calls_in(part, modelled)
    output_ports = [port for port, reporter in enumerate(traffic.reporter) if reporter == part]
    reported = joined(outputs[port] for port in output_ports)

    port_of = np.repeat(np.arange(len(input_widths)), input_widths)
    is_read = np.zeros(signal_count, np.bool_)
    for signals in (*reads, *(call.inputs for call in calls), reported):
        is_read[signals] = True
    input_ports = np.unique(port_of[is_read[FIRST_PORT_SIGNAL:][: len(port_of)]])

    array = _SignalArray(signal_count)
    array.add(joined([[0, 1], FIRST_PORT_SIGNAL + np.flatnonzero(np.isin(port_of, input_ports))]))
    first_outputs = [array.add(piece.outputs[:, instances]) for _, piece, instances in wired]
    first_results = [array.add(call.outputs) for call in calls]

    steps: list[tuple[int, Run | Exchange]] = []
    for number, delivery in enumerate(traffic.deliveries):
        rows = np.flatnonzero(delivery.wanted[part])
        exchange = Exchange(
            number=number,
            rows=len(delivery.signals),
            send=array[delivery.signals[delivery.sender == part]],
            first_row=int(np.count_nonzero(delivery.sender < part)),
            receive_rows=joined([rows]),
            first_received=array.add(delivery.signals[rows]),
        )
        steps.append((delivery.before_level, exchange))
    for wiring, (_, piece, instances) in enumerate(wired):
        steps += [(run.level, run) for run in _runs(wiring, piece.level[instances])]

    return Part(
        gates=placement.gates[part],
        signal_count=array.size,
        groups=tuple(groups),
        wirings=tuple(
            Wiring(kernel_of[piece], group, np.ascontiguousarray(array[signals]), first)
            for (group, piece, _), signals, first in zip(wired, reads, first_outputs, strict=True)
        ),
        steps=tuple(step for _, step in sorted(steps, key=lambda entry: entry[0])),  # stable: exchanges stay first
        input_ports=joined([input_ports]),
        output_ports=joined([output_ports]),
        output_signals=array[reported],
        calls=tuple(_call(call, groups, steps, array, first) for call, first in zip(calls, first_results, strict=True)),
    )


def _call(
    call: ModelCall,
    groups: list[Group],
    steps: list[tuple[int, Run | Exchange]],
    array: _SignalArray,
    first_result: int,
) -> Call:
    """A call comes after the exchanges of its level, and before the runs."""
    group = [group.block for group in groups].index(call.piece.block)
    return Call(
        before_step=sum(level < call.level + isinstance(step, Exchange) for level, step in steps),
        group=group,
        instances=joined([np.searchsorted(groups[group].instances, call.instances)]),
        input_bits=call.piece.input_bits,
        send=array[call.inputs.ravel()],
        output_bits=call.piece.output_bits,
        first_received=first_result,
        ticks=call.piece.ticks,
    )


def _groups(
    part: int, cycle: Cycle, placement: Placement, pieces: list[Piece]
) -> tuple[list[Group], list[list[Piece]]]:
    by_block = defaultdict(list)
    for piece in pieces:
        by_block[piece.block].append(piece)
    groups = []
    for block, function in enumerate(cycle.functions):
        if block == 0:
            instances = joined([0])
            slots, memories = np.flatnonzero(placement.slots == part), np.flatnonzero(placement.memories == part)
        else:
            instances = _in_lane_order(joined([np.flatnonzero(placement.instances[block] == part)]), by_block[block])
            slots, memories = np.arange(function.slot_count), np.arange(len(function.memories))
        if len(instances) and (by_block[block] or len(slots) or len(memories)):
            groups.append(Group(block, instances, joined([slots]), joined([memories])))
    groups.sort(key=lambda group: len(cycle.functions[group.block].ports) > 0)  # models last
    return groups, [by_block[group.block] for group in groups]


def _in_lane_order(instances: Nodes, pieces: list[Piece]) -> Nodes:
    """Instances that run at one level lie side by side, above all for the piece that has the most levels."""
    levels = sorted((piece.level[instances] for piece in pieces), key=lambda level: len(np.unique(level)))
    return instances[np.lexsort([instances, *levels])]


def _runs(wiring: int, levels: Nodes) -> list[Run]:
    distinct, first = np.unique(levels, return_index=True)
    stop = len(levels) - np.unique(levels[::-1], return_index=True)[1]
    return [Run(wiring, *row) for row in zip(first.tolist(), stop.tolist(), distinct.tolist(), strict=True)]
