"""Unroll all blocks so that they agree on the deltas of a cycle and on when each other's clocks and resets change."""

from __future__ import annotations

from functools import reduce

import numpy as np

from gatec.netlist.module import Module
from gatec.netlist.paths import clock_nets, combinational_edges, level_edges, read_by_logic
from gatec.replicate.blocks import MustInline
from gatec.replicate.wiring import Chip, Outline
from gatec.support.digraph import Nodes, joined
from gatec.unroll.timing import CLOCKED, STEADY, Timing, constant, either
from gatec.unroll.unroll import Unrolled, order_level_sensitive
from gatec_runtime.bundle.probe import CLOCK, FIRST_INPUT

_PLAIN_DELTAS = (1, 2, 1)
_SPARE_ROUNDS = 8
_FIXED = {0: constant(0), 1: constant(1), CLOCK: CLOCKED, FIRST_INPUT: STEADY}


def unroll_chip(chip: Chip) -> list[Unrolled]:
    """Guess, unroll, and repeat until every block assumed of its pins just what their drivers then did."""
    fixed = [_fixed_timings(chip, index) for index in range(len(chip.blocks))]
    controls = _control_pins(chip)
    unrolled: dict[int, Unrolled] = {}
    deltas = list(_PLAIN_DELTAS)
    for _ in range(_SPARE_ROUNDS + min(len(chip.blocks), _SPARE_ROUNDS)):
        stale = False
        restless = []
        for index, block in enumerate(chip.blocks):
            timings = fixed[index] | _driven_timings(chip, index, controls[index], unrolled)
            if index not in unrolled or unrolled[index].timings != timings or unrolled[index].deltas != deltas:
                stale = True
                if index and (index not in unrolled or unrolled[index].timings != timings):
                    restless.append(block)
                unrolled[index] = Unrolled(block, timings, deltas)
                deltas = unrolled[index].deltas
        if not stale:
            return list(unrolled.values())
    raise MustInline(restless or chip.blocks[1:], "a clock or reset that ripples from one instance to the next")


def _fixed_timings(chip: Chip, index: int) -> dict[int, Timing]:
    """The timings of the pins that no logic drives."""
    block, sources = chip.blocks[index], chip.sources[index]
    read = read_by_logic(block.module)
    read[block.module.outputs] = True
    pins = np.flatnonzero(read[block.pins] & (sources < chip.first_export[0]).all(axis=1))
    kinds = np.bitwise_or.reduce(1 << np.minimum(sources[pins], FIRST_INPUT), axis=1)
    timings = {
        bits: reduce(either, (timing for kind, timing in _FIXED.items() if bits >> kind & 1))
        for bits in np.unique(kinds).tolist()
    }
    return {pin: timings[bits] for pin, bits in zip(pins.tolist(), kinds.tolist(), strict=True)}


def _control_pins(chip: Chip) -> list[list[int]]:
    """For each block, the pins that logic drives and on which a clock, a latch's enable or a reset depends."""
    if len(chip.blocks) == 1:
        return [[]]
    modules = [block.module for block in chip.blocks]
    outline = Outline(chip)
    graph = outline.graph([combinational_edges(module) + level_edges(module) for module in modules])
    controlling = graph.cone(outline.nets([_controls(module) for module in modules]))
    return [
        np.flatnonzero(
            (controlling[first:][: block.module.net_count] & read_by_logic(block.module))[block.pins]
            & (sources >= chip.first_export[0]).any(axis=1)
        ).tolist()
        for block, sources, first in zip(chip.blocks, chip.sources, outline.first_net, strict=False)
    ]


def _controls(module: Module) -> Nodes:
    storage = module.storage
    _, looped = order_level_sensitive(module)
    return joined([clock_nets(module), storage.control, storage.set, storage.clear, storage.output[looped]])


def _driven_timings(chip: Chip, index: int, pins: list[int], unrolled: dict[int, Unrolled]) -> dict[int, Timing]:
    """Drivers that are not yet unrolled are left out, and with none the guess is that the pin is steady."""
    timings = {}
    for pin in pins:
        sources = np.unique(chip.sources[index][pin])
        is_export = sources >= chip.first_export[0]
        found = {_FIXED[kind] for kind in np.minimum(sources[~is_export], FIRST_INPUT).tolist()}
        blocks, exports, _ = chip.locate(sources[is_export])
        for block, export in sorted(set(zip(blocks.tolist(), exports.tolist(), strict=True))):
            if block in unrolled:
                found.add(unrolled[block].timing_of(int(chip.exports[block][export])))
        timings[pin] = reduce(either, found) if found else STEADY
    return timings
