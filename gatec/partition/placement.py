"""Give each instance a part, and each operation, slot and memory of the top."""

from __future__ import annotations

import logging
import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec.replicate.wiring import Chip
from gatec.support.digraph import Mask, Nodes, joined, mask_of
from gatec.unroll.function import Cycle, Function, literals_of
from gatec.unroll.slices import Tasks
from gatec_runtime.bundle.logic import AND, INPUT, READ, STATE

log = logging.getLogger("gatec")

_SCRAPS = 0.25  # of the heaviest unit: what is not worth a part of its own


@dataclass(frozen=True, eq=False)
class Placement:
    instances: list[Nodes]
    """For each block. The top's entry means nothing, since the next three say where its pieces are."""
    nodes: Nodes
    slots: Nodes
    memories: Nodes
    gates: list[int]
    """For each part."""


class _Units:
    """What is placed, in one numbering: the top's slots, memories and nodes, then the instances of each block."""

    def __init__(self, chip: Chip, cycle: Cycle) -> None:
        top = cycle.functions[0]
        sizes = [top.slot_count, len(top.memories), len(top.live), *(block.count for block in chip.blocks)]
        self.count = sum(sizes)
        self.slots, self.memories, nodes, *self.instances = np.split(
            np.arange(self.count, dtype=np.int32), np.cumsum(sizes)[:-1]
        )
        kind, a = top.logic.kind, top.logic.a
        self.nodes = nodes.copy()
        self.nodes[kind == STATE] = self.slots[a[kind == STATE]]
        self.nodes[kind == READ] = self.memories[joined([[read.memory for read in top.logic.reads]])[a[kind == READ]]]

        # The top's gates are spread evenly over what they became.
        self.weight = np.zeros(self.count)
        logic = joined([self.slots, self.nodes[top.live & (kind >= AND)]])
        self.weight[logic if len(logic) else self.instances[0]] = chip.top.gate_count / max(len(logic), 1)
        for block, instances in zip(chip.blocks[1:], self.instances[1:], strict=True):
            self.weight[instances] = block.module.gate_count
        self.gates = self.weight.copy()
        for block, instances in zip(chip.blocks, self.instances, strict=True):
            if block.module.model:
                self.weight[instances] = block.module.model.weight


def partition(chip: Chip, cycle: Cycle, tasks: Tasks, parts: int) -> Placement:
    units = _Units(chip, cycle)
    useful = min(parts, _most_useful_parts(units.weight))
    part = _cut(cycle, tasks, units, useful) if useful > 1 else np.zeros(units.count, np.int32)
    gates = _whole_numbers(np.bincount(part, units.gates))
    if len(gates) < parts:
        log.warning("the chip cannot be split into %d parts, and has %d", parts, len(gates))
    instances = [part[each] for each in units.instances]
    return Placement(instances, part[units.nodes], part[units.slots], part[units.memories], gates)


def _most_useful_parts(weight: NDArray[np.float64]) -> int:
    """A cycle takes as long as the heaviest unit, so further parts would only hold scraps and add exchanges."""
    return math.ceil(weight.sum() / weight.max() - _SCRAPS) if weight.any() else 1


def _whole_numbers(shares: NDArray[np.float64] | NDArray[np.intp]) -> list[int]:
    """Rounded so as to keep their sum."""
    return np.diff(np.rint(np.cumsum(shares)), prepend=0).astype(np.int64).tolist()


def _cut(cycle: Cycle, tasks: Tasks, units: _Units, parts: int) -> Nodes:
    from gatec.partition.hypergraph import Hypergraph
    from gatec.partition.split import split  # networkx is slow to import

    driver, registered = _drivers(cycle, tasks, units)
    signal, reader = _readers(cycle, tasks, units)
    driven = driver[signal] >= 0
    signal, reader = signal[driven], reader[driven]

    # The partitioner sees only the signals that are read, and the units that weigh something or are connected.
    read = mask_of(len(driver), signal)
    present = mask_of(units.count, joined([driver[read], reader])) | (units.weight > 0)
    part = np.zeros(units.count, np.int32)
    unit_number, signal_number = (np.cumsum(mask, dtype=np.int32) - 1 for mask in (present, read))
    graph = Hypergraph(
        weight=units.weight[present],
        driver=unit_number[driver[read]],
        registered=registered[read],
        signal=signal_number[signal],
        reader=unit_number[reader],
    )
    part[present] = split(graph, parts)
    return part


def _drivers(cycle: Cycle, tasks: Tasks, units: _Units) -> tuple[Nodes, Mask]:
    """For the cycle's signals and, after them, one for each node of the top."""
    driver = joined([np.full(cycle.signal_count, -1), [-1], units.nodes[1:]])
    registered = np.concatenate([np.zeros(cycle.signal_count, np.bool_), cycle.functions[0].logic.kind == STATE])
    for each in tasks.slices:
        signals = cycle.functions[each.block].signals_of(each.outputs)
        driver[signals], registered[signals] = units.instances[each.block], not len(each.inputs)
    return driver, registered


def _readers(cycle: Cycle, tasks: Tasks, units: _Units) -> tuple[Nodes, Nodes]:
    top, graph = cycle.functions[0], tasks.logic_graphs[0]
    # An output of the top is the same signal as its node, so that it is counted once.
    same = np.arange(cycle.signal_count, dtype=np.int32)
    same[top.output_signals[:, 0]] = cycle.signal_count + (top.outputs >> 1)
    of_node = cycle.signal_count + np.arange(len(top.live), dtype=np.int32)
    is_input = top.logic.kind == INPUT
    of_node[is_input] = same[top.input_signals[top.logic.a[is_input], 0]]

    live = top.live[graph.heads]
    copies = top.outputs[is_input[top.outputs >> 1]] >> 1
    committed, holders = committed_by(top, units.slots, units.memories)
    signals = [of_node[graph.tails[live]], of_node[copies], of_node[committed]]
    readers = [units.nodes[graph.heads[live]], units.nodes[copies], holders]
    for function, instances in zip(cycle.functions[1:], units.instances[1:], strict=True):
        signals.append(same[function.input_signals])
        readers.append(np.broadcast_to(instances, function.input_signals.shape))
    return joined(signals), joined(readers)


def committed_by(function: Function, slots: Nodes, memories: Nodes) -> tuple[Nodes, Nodes]:
    """The nodes that the next state and the writes read, each with the entry for its slot or its memory."""
    writes = (np.full(len(literals_of(write)), memories[write.memory]) for write in function.writes)
    return function.committed >> 1, joined([slots[function.next_slots], *writes])
