"""Order the paths that run through several instances within a cycle.

A block's outputs are grouped into *slices*. A *task* is one slice of one instance, or one node of the top, whose
logic has a single instance and can be cut anywhere. The tasks must not form a loop.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from gatec.replicate.blocks import MustInline
from gatec.replicate.wiring import Chip
from gatec.support.digraph import NO_NODE, Digraph, Edges, Mask, Nodes, edges_from, joined
from gatec.unroll.excerpt import logic_graph
from gatec.unroll.function import Cycle, Function
from gatec_runtime.bundle.logic import INPUT


@dataclass(frozen=True, eq=False)
class Slice:
    block: int
    outputs: Nodes
    inputs: Nodes
    """The inputs that it waits for, which are those that some instance drives."""


@dataclass(frozen=True, eq=False)
class Tasks:
    """The top's nodes keep their numbers, and the slices' instances follow."""

    slices: list[Slice]
    first_task: list[int]
    """For each slice, and one past the last."""
    graph: Digraph
    producer: Nodes
    """The task that makes each signal, or a negative number for constants and the chip's inputs."""
    logic_graphs: list[Digraph]
    """For each block."""

    def of(self, index: int) -> slice:
        return slice(self.first_task[index], self.first_task[index + 1])


def find_tasks(chip: Chip, cycle: Cycle) -> Tasks:
    """Start from two slices a block, and cut finer only those blocks that seem to be in a loop."""
    graphs = [logic_graph(function.logic) for function in cycle.functions]
    first_wired = cycle.functions[0].first_signal
    wired = [_wired_inputs(function, first_wired) for function in cycle.functions]
    slices = {
        block: _coarse_slices(block, cycle.functions[block], graphs[block], wired[block])
        for block in range(1, len(graphs))
    }
    fine: set[int] = set()
    while True:
        tasks = _tasks(cycle, [each for group in slices.values() for each in group], graphs)
        looped = {each.block for index, each in enumerate(tasks.slices) if tasks.graph.in_loop[tasks.of(index)].any()}
        if not tasks.graph.in_loop.any():
            return tasks
        if looped <= fine:
            # With no slice in it, the loop leaves the top only along another block's wires.
            culprits = [chip.blocks[block] for block in sorted(looped)] or chip.blocks[1:]
            raise MustInline(culprits, "a combinational path that leaves an instance and comes back")
        for block in sorted(looped - fine):
            slices[block] = _fine_slices(block, cycle.functions[block], graphs[block], wired[block])
        fine |= looped


def _wired_inputs(function: Function, first_wired: int) -> Mask:
    """The nodes that are inputs which some instance drives."""
    wired = function.logic.kind == INPUT
    wired[wired] = (function.input_signals[function.logic.a[wired]] >= first_wired).any(axis=1)
    return wired


def _coarse_slices(block: int, function: Function, graph: Digraph, wired: Mask) -> list[Slice]:
    """The outputs that need no other instance, and the rest."""
    waits = graph.reversed().cone(np.flatnonzero(wired))[function.outputs >> 1]
    groups = [joined([np.flatnonzero(waits == flag)]) for flag in (False, True)]
    return [
        Slice(block, outputs, function.logic.a[graph.cone(function.outputs[outputs] >> 1) & wired])
        for outputs in groups
        if len(outputs)
    ]


def _fine_slices(block: int, function: Function, graph: Digraph, wired: Mask) -> list[Slice]:
    """Outputs grouped by exactly the inputs that they depend on."""
    inputs = joined([np.flatnonzero(wired)])
    groups = graph.by_support(inputs, function.outputs >> 1)
    return [Slice(block, outputs, function.logic.a[inputs[read]]) for read, outputs in groups]


def _tasks(cycle: Cycle, slices: list[Slice], graphs: list[Digraph]) -> Tasks:
    top = cycle.functions[0]
    first_task = np.cumsum([len(top.live), *(cycle.functions[each.block].count for each in slices)]).tolist()
    tasks = [np.arange(start, stop, dtype=np.int32) for start, stop in pairwise(first_task)]

    producer = np.full(cycle.signal_count, NO_NODE, np.int32)
    producer[top.output_signals[:, 0]] = top.outputs >> 1
    for each, instances in zip(slices, tasks, strict=True):
        producer[cycle.functions[each.block].signals_of(each.outputs)] = instances

    live = top.live[graphs[0].heads]
    pins = np.flatnonzero(top.live & (top.logic.kind == INPUT))
    edges: list[Edges] = [
        (graphs[0].tails[live], graphs[0].heads[live]),
        edges_from(producer[top.input_signals[top.logic.a[pins]].T], joined([pins])),
    ]
    for each, instances in zip(slices, tasks, strict=True):
        edges.append(edges_from(producer[cycle.functions[each.block].input_signals[each.inputs]], instances))
    return Tasks(slices, first_task, Digraph(first_task[-1], edges), producer, graphs)
