"""Check the clocks that the user named, or find the one that they did not."""

from __future__ import annotations

import logging
from collections.abc import Sequence

import numpy as np

from gatec.netlist.module import ONE, Module
from gatec.netlist.paths import clock_nets, gate_edges
from gatec.replicate.wiring import Chip, Outline
from gatec_runtime.errors import InputError, nearest

log = logging.getLogger("gatec")


def check_clocks(top: Module, clocks: Sequence[str]) -> None:
    widths = {port.name: len(port.nets) for port in top.ports if port.direction == "input"}
    for clock in clocks:
        if clock not in widths:
            hint = nearest(clock, widths) or "; name one of its input ports with --clock"
            raise InputError(f"the clock '{clock}' is not an input of module '{top.name}'{hint}")
        if widths[clock] != 1:
            raise InputError(
                f"the clock '{clock}' is {widths[clock]} bits wide; give it a port of one bit, or compile with "
                "--no-clock and drive it from the stimulus"
            )


def find_clock(chip: Chip) -> tuple[str, ...]:
    """The lone input that clocks every flip-flop, if there is one, in a chip that was wired without clocks."""
    modules = [block.module for block in chip.blocks]
    clocks = [nets[nets > ONE] for nets in map(clock_nets, modules)]
    if not any(map(len, clocks)):
        return ()
    outline = Outline(chip)
    clocked = outline.nets(clocks)

    # A clock reaches some flip-flop through buffers and inverters alone, or else the latch of a clock gate.
    trees = outline.graph([gate_edges(module, (module.gates.inputs > ONE).sum(axis=1) == 1) for module in modules])
    latches = outline.nets([module.storage.control[module.storage.is_latch] for module in modules])
    for sinks in (clocked, latches):
        reaching = trees.cone(sinks)
        candidates = [port for port in chip.inputs if reaching[port.nets].any()]
        if candidates:
            break

    if len(candidates) == 1 and len(candidates[0].nets) == 1:
        derived = [[*gate_edges(module), (module.storage.control, module.storage.output)] for module in modules]
        if np.all(outline.graph(derived).reversed().cone(candidates[0].nets)[clocked]):
            log.info("taking '%s' as the clock", candidates[0].name)
            return (candidates[0].name,)
    log.warning(
        "no one input clocks every flip-flop, so gatec toggles none and all edges must come from the stimulus; "
        "--no-clock asks for just that, and 'gatec run --clock' can then drive unrelated clocks. "
        "Clocks that always rise together may instead be named with --clock%s",
        f" (flip-flops are clocked by {', '.join(port.name for port in candidates[:8])})" if candidates else "",
    )
    return ()
