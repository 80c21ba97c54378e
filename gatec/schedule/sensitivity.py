"""What the timing of each input means to the design, so that a run can tell whether whole cycles follow a waveform."""

from __future__ import annotations

import numpy as np

from gatec.netlist.module import ONE, Module
from gatec.netlist.paths import clock_nets, combinational_edges, level_edges
from gatec.replicate.wiring import Chip, Outline
from gatec.support.digraph import Digraph, Edges, Mask, Nodes, joined, mask_of
from gatec_runtime.bundle.plan import Sensitivity
from gatec_runtime.bundle.probe import CLOCK

_HALVES = ((4, 0x0F), (2, 0x33), (1, 0x55))
"""For each input of a gate: how far it moves in the table, and the rows in which it is 0."""


def sensitivities(chip: Chip) -> tuple[list[Sensitivity], bool]:
    """That of each input, and whether all storage is plain: it acts when the clock rises, or is a clock gate's."""
    outline, modules = Outline(chip), [block.module for block in chip.blocks]
    count = int(outline.first_net[-1])
    clocks = outline.nets([clock_nets(module) for module in modules])
    controls = joined([clocks, outline.nets([module.storage.control for module in modules])])
    levels = outline.nets([joined([module.storage.set, module.storage.clear]) for module in modules])
    paths = outline.graph([combinational_edges(module) + level_edges(module) for module in modules])
    held = mask_of(count, outline.nets([module.storage.output for module in modules]))
    signed = _signed_graph(outline, modules, paths.cone(joined([controls, levels]), held))

    pins = [
        block.pins[(sources == CLOCK).any(axis=1)] for block, sources in zip(chip.blocks, chip.sources, strict=True)
    ]
    with_clock, against_clock = signed.reversed().cone(outline.nets(pins)).reshape(2, -1)
    phase = np.split(with_clock.astype(np.int8) - against_clock, outline.first_net[1:-1])
    others = outline.nets([_pins_of_other_storage(*both) for both in zip(modules, phase, strict=True)])

    timed = paths.cone(controls, held) | paths.cone(others)
    marks = np.stack([*signed.cone(clocks).reshape(2, -1), *signed.cone(levels).reshape(2, -1), timed])
    return [Sensitivity(*map(_number, marks[:, port.nets])) for port in chip.inputs], not len(others)


def _signed_graph(outline: Outline, modules: list[Module], wanted: Mask) -> Digraph:
    """The gates that drive `wanted` nets, over two copies of the nets. An inversion leads to the other copy."""
    count = len(wanted)
    wires = outline.graph([[] for _ in modules])
    keeping: list[tuple[Nodes, Nodes]] = [(wires.tails[wanted[wires.heads]], wires.heads[wanted[wires.heads]])]
    inverting: list[tuple[Nodes, Nodes]] = []
    for module, first in zip(modules, outline.first_net, strict=False):
        rows = wanted[first + module.gates.output]
        table, inputs, output = module.gates.table[rows], module.gates.inputs[rows], module.gates.output[rows]
        for column, (shift, low) in enumerate(_HALVES):
            for edges, changes in ((keeping, table >> shift & ~table), (inverting, ~(table >> shift) & table)):
                chosen = changes & low != 0
                edges.append((first + inputs[chosen, column], first + output[chosen]))
    both: list[Edges] = [(tails + copy, heads + copy) for tails, heads in keeping for copy in (0, count)]
    both += [(tails + copy, heads + count - copy) for tails, heads in inverting for copy in (0, count)]
    return Digraph(2 * count, both)


def _pins_of_other_storage(module: Module, phase: np.ndarray) -> Nodes:
    """`phase` is 1 for a net that rises only with the clock, and -1 for one that rises only against it."""
    storage = module.storage
    other = (phase[storage.control] != np.where(storage.is_latch, -1, 1)) & (storage.control > ONE)
    writes = [port for memory in module.memories for port in memory.writes if port.clock > ONE]
    pins = [storage.data[other], storage.set[other], storage.clear[other]]
    return joined(pins + [joined([w.address, w.data, w.enable]) for w in writes if phase[w.clock] != 1])


def _number(bits: Mask) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
