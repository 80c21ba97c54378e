"""Find the loops of plain gates that run through the ports of blocks, even those that nothing reads.

Each test is finer and dearer than the last, and looks only at what that left in doubt: first all instances of a block
laid on top of each other, then each instance as one node for each loop found so, and then its exact dependencies.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gatec.netlist.paths import combinational_edges
from gatec.replicate.blocks import MustInline
from gatec.replicate.wiring import Chip, Outline
from gatec.support.digraph import NO_NODE, Digraph, Nodes, edges_from, joined


@dataclass(frozen=True, eq=False)
class _Passage:
    """In each instance of a block below the top, these exports may depend on these pins."""

    block: int
    pins: Nodes
    exports: Nodes


def check_loops(chip: Chip) -> None:
    """Have the blocks on a loop inlined, after which it is refused net by net."""
    if len(chip.blocks) == 1:
        return
    outline = Outline(chip)
    overlaid = outline.graph([combinational_edges(block.module) for block in chip.blocks])
    if not overlaid.in_loop.any():
        return
    loop_of = np.split(np.where(overlaid.in_loop, overlaid.component, NO_NODE), outline.first_net[1:])
    passages = [passage for block in range(1, len(chip.blocks)) for passage in _by_loop(chip, block, loop_of[block])]
    if (doubtful := _on_loops(chip, passages)) is None:
        return
    blocks = sorted({passage.block for passage in doubtful})
    exact = [_by_support(chip, block, [each for each in doubtful if each.block == block]) for block in blocks]
    if (looped := _on_loops(chip, [passage for group in exact for passage in group])) is None:
        return
    # With no passage in it, the loop leaves the top only along another block's wires.
    culprits = [chip.blocks[block] for block in sorted({passage.block for passage in looped})] or chip.blocks[1:]
    raise MustInline(culprits, "a combinational path that leaves an instance and comes back")


def _by_loop(chip: Chip, block: int, loop_of: Nodes) -> list[_Passage]:
    pins, exports = loop_of[chip.blocks[block].pins], loop_of[chip.exports[block]]
    return [
        _Passage(block, joined([np.flatnonzero(pins == loop)]), joined([np.flatnonzero(exports == loop)]))
        for loop in np.unique(exports[exports != NO_NODE])
    ]


def _by_support(chip: Chip, index: int, passages: list[_Passage]) -> list[_Passage]:
    block = chip.blocks[index]
    pins, exports = joined(each.pins for each in passages), joined(each.exports for each in passages)
    graph = Digraph(block.module.net_count, combinational_edges(block.module))
    groups = graph.by_support(block.pins[pins], chip.exports[index][exports])
    return [_Passage(index, pins[read], exports[driven]) for read, driven in groups]


def _on_loops(chip: Chip, passages: list[_Passage]) -> list[_Passage] | None:
    """`None` if there is no loop. The top's nets keep their numbers, and a node for each passage's instance follows."""
    top = chip.blocks[0]
    first_node = np.cumsum([top.module.net_count, *(chip.blocks[passage.block].count for passage in passages)])
    nodes = np.split(np.arange(first_node[-1], dtype=np.int32), first_node)[1:-1]

    producer = np.full(chip.first_export[-1], NO_NODE, np.int32)
    tables = np.split(producer, chip.first_export)[1:-1]
    tables[0][:] = chip.exports[0]
    for passage, instances in zip(passages, nodes, strict=True):
        tables[passage.block].reshape(-1, len(instances))[passage.exports] = instances

    edges = [*combinational_edges(top.module), edges_from(producer[chip.sources[0].T], top.pins)]
    for passage, instances in zip(passages, nodes, strict=True):
        edges.append(edges_from(producer[chip.sources[passage.block][passage.pins]], instances))
    in_loop = Digraph(int(first_node[-1]), edges).in_loop
    if not in_loop.any():
        return None
    return [passage for passage, instances in zip(passages, nodes, strict=True) if in_loop[instances].any()]
