"""What a bundle keeps of each block so that waveforms can be worked out without the kernels."""

from __future__ import annotations

import numpy as np

from gatec.netlist.module import A
from gatec.netlist.structure import structure_of
from gatec.replicate.wiring import Chip
from gatec.support.digraph import joined
from gatec.unroll.excerpt import excerpt, logic_graph
from gatec.unroll.unroll import Unrolled
from gatec_runtime.bundle.probe import Probe, Probes


def make_probes(chip: Chip, blocks: list[Unrolled]) -> Probes:
    settled = np.cumsum(blocks[0].deltas) - 1
    return Probes(tuple(_probe(chip, index, block) for index, block in enumerate(blocks)), tuple(settled.tolist()))


def _probe(chip: Chip, index: int, unrolled: Unrolled) -> Probe:
    block = chip.blocks[index]
    module, names = block.module, block.module.names
    read_nets = joined(port.data for memory in module.memories for port in memory.reads)
    held = np.array([each.held + each.values(read_nets.tolist()) for each in unrolled.moments.values()], np.int32)

    table = module.gates.table[block.gate_order]
    if module.model:  # all through a cycle, its outputs are what the runtime put in the placeholder's flip-flops
        held, table = np.tile(held[0], (len(held), 1)), np.full_like(table, A)

    logic = unrolled.builder.logic()
    graph = logic_graph(logic)
    piece = excerpt(logic, graph, joined([np.flatnonzero(graph.cone(held.ravel() >> 1))]), held.ravel())
    time_number = {time: number for number, time in enumerate(unrolled.moments)}
    inputs = logic.a[piece.borrowed]
    return Probe(
        net_count=module.net_count,
        scope_paths=tuple(block.paths),
        table=table,
        gate_inputs=module.gates.inputs[block.gate_order],
        gate_output=module.gates.output[block.gate_order],
        pins=block.pins,
        sources=chip.sources[index],
        exports=chip.exports[index],
        first_export=int(chip.first_export[index]),
        held=joined([module.storage.output, read_nets]),
        storage_count=len(module.storage.output),
        held_values=piece.literals(held),
        logic=piece.logic,
        input_pin=joined([[pin for pin, _ in unrolled.inputs]])[inputs],
        input_time=joined([[time_number[time] for _, time in unrolled.inputs]])[inputs],
        scopes=names.scopes,
        name=names.name,
        scope=names.scope,
        is_vector=names.is_vector,
        left=names.left,
        right=names.right,
        start=names.start,
        nets=names.nets,
        cell_pins=names.cell_pins,
        structure=structure_of(module, chip.exports[index]),
    )
