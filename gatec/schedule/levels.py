"""Give each task a level. Tasks of one level do not wait for each other, and state changes in the last."""

from __future__ import annotations

import numpy as np

from gatec.partition.placement import Placement, committed_by
from gatec.support.digraph import Digraph, Nodes, joined
from gatec.unroll.function import Cycle
from gatec.unroll.slices import Tasks
from gatec_runtime.bundle.logic import AND, INPUT, READ


def assign_levels(cycle: Cycle, tasks: Tasks, placement: Placement) -> tuple[Nodes, int]:
    """The level of each task, and the last level.

    Slices run as early as they can, which lines up their instances. The top's nodes run as late as they can, which
    leaves all that nothing waits for in the one kernel that changes its state.
    """
    top, graph = cycle.functions[0], tasks.graph
    nodes = len(top.live)

    # Nodes of the top can share a kernel, and so a level, unless a signal lies between them.
    kind = np.pad(top.logic.kind, (0, graph.count - nodes))
    part = np.pad(placement.nodes, (0, graph.count - nodes))
    in_reach = (kind[graph.tails] == INPUT) | (graph.tails == 0) | (part[graph.tails] == part[graph.heads])
    apart = ~(((kind[graph.heads] >= AND) | (kind[graph.heads] == READ)) & in_reach)
    earliest = graph.levels(apart)

    before_last = np.zeros(graph.count, np.int32)
    before_last[nodes:] = 1
    for function in cycle.functions[1:]:
        producers = tasks.producer[function.input_signals]
        before_last[producers[producers >= 0]] = 1
    committed, holder = committed_by(top, placement.slots, placement.memories)
    before_last[committed[(part[committed] != holder) & (kind[committed] > INPUT)]] = 1
    last = int((earliest + before_last).max())

    before_last[nodes:] = last - earliest[nodes:]
    from_top = graph.tails < nodes
    tails, heads = graph.tails[from_top], graph.heads[from_top]
    backwards = Digraph(graph.count, [(heads, tails)])
    lengths = apart[from_top][np.argsort(tails, kind="stable")]
    return joined([last - backwards.levels(lengths, before_last)]), last
