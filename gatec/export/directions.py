"""Warn of the ports that need to work in a direction which the export does not give them."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gatec.netlist.module import ONE, ZERO, A, B, C, Gates, Module, Nets, look_up
from gatec.netlist.paths import combinational_edges, gate_order, read_by_logic
from gatec.support.digraph import Digraph, Mask, joined
from gatec.verilog import supply_level
from gatec_runtime.support.names import SUPPLY_NAME, listed

_DRIVES = "the netlist drives the input %s, and the export will not drive the wire outside; declare it inout"
_READS = (
    "the netlist reads the output %s while it may be off, and the export will not read the wire outside; "
    "declare it inout"
)
_JOINS = (
    "%s are one wire in the netlist, and the export will not pass the testbench's values between them; "
    "connect them to one wire in the testbench"
)


def warn_of_lost_directions(flat: Module) -> None:
    """`flat` was read with its drives. A driver that is tied on or off, or a dead read, is no cause for a warning."""
    outputs = {tuple(port.name.split(" ")): port.nets for port in flat.ports if port.direction == "output"}
    notes = {words: nets for words, nets in outputs.items() if words[1:2] in (("drives",), ("read",), ("joins",))}
    if not notes:
        return
    graph = Digraph(flat.net_count, combinational_edges(flat))
    by_state = np.flatnonzero(read_by_logic(replace(flat, gates=Gates())))
    is_read = graph.cone(joined([ONE, by_state, *(outputs[each] for each in outputs.keys() - notes.keys())]))
    enables = [nets for words, nets in outputs.items() if words[1:] not in ((), ("read",))]
    level = _levels(flat, graph.cone(joined(enables)))
    found: dict[str, list[str]] = {_DRIVES: [], _READS: []}
    log = logging.getLogger("gatec")
    for (name, kind, *others), nets in notes.items():
        if kind == "drives" and level[nets].any() and not _is_power(name):
            found[_DRIVES].append(name)
        elif kind == "read" and (is_read[nets] & _may_be_off(name, outputs, level)).any():
            found[_READS].append(name)
        elif kind == "joins" and (level[nets] != ONE).any() and not all(map(_is_power, [name, *others])):
            log.warning(_JOINS, f"bits of '{name}'" if others == [name] else f"the ports '{others[0]}' and '{name}'")
    for message, names in found.items():
        if names:
            log.warning(message, listed(names))


def _is_power(name: str) -> bool:
    return any(SUPPLY_NAME.fullmatch(word) for word in name.split("_"))


def _may_be_off(name: str, outputs: Mapping[tuple[str, ...], Nets], level: Nets) -> Mask:
    """For each bit. A pull alone is how a tie cell drives."""
    strong, weak = level[outputs[name, "enable"]], level[outputs.get((name, "weak"), ZERO)]
    return np.not_equal(strong, ONE) & (weak != ONE)


def _levels(flat: Module, wanted: Mask) -> Nets:
    """Each net itself, or the constant that a wanted one is while the power is on."""
    level, gates = np.arange(flat.net_count, dtype=np.int32), flat.gates
    for port in flat.ports:
        if port.direction == "input" and (high := supply_level(port.name)) is not None:
            level[port.nets] = high
    order = gate_order(flat, ())
    rows = order[wanted[gates.output[order]]]
    for table, inputs, output in zip(gates.table[rows].tolist(), gates.inputs[rows], gates.output[rows], strict=True):
        columns = ((0, 0xFF, free)[min(net, 2)] for net, free in zip(level[inputs].tolist(), (A, B, C), strict=True))
        level[output] = {0: ZERO, 0xFF: ONE}.get(look_up(table, *columns) & 0xFF, output)
    return level
