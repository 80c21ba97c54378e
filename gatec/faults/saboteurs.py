"""Put a gate that can hold a net at each fault that is to be simulated.

A mask for each fault would make a cycle wait for memory. Here a fault is on where its row and its column of the
selector both are, so it costs one three-input operation, on values that many faults share.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gatec.faults.cells import NO_SITE
from gatec.faults.sites import Sites, Taps
from gatec.netlist.inline import inline, join, join_names
from gatec.netlist.module import A, B, C, Instance, Module, Nets, Storage
from gatec.netlist.naming import hidden_names
from gatec.netlist.new_gates import NewGates
from gatec.support.digraph import Nodes, joined
from gatec_runtime.bundle.fault_sites import COLUMNS, FLIPS, NO_CODE, SELECTOR, SITES

_HOLD_AT = (A & (0xFF ^ B & C), A | B & C)


class _Additions(NewGates):
    def __init__(self, module: Module, codes: Nodes, rows: int) -> None:
        super().__init__(module.net_count, module.gates)
        self._codes = codes
        self.selector = self.new_nets(COLUMNS + rows)

    def held(self, taps: Taps, nets: Nets) -> Nets:
        """What comes of `nets` at these taps."""
        nets = nets.copy()
        for value in (0, 1):
            which = np.flatnonzero(taps.sites != NO_SITE)
            which = which[self._codes[2 * taps.sites[which] + value] != NO_CODE]
            row, column = np.divmod(self._codes[2 * taps.sites[which] + value], COLUMNS)
            table = np.where(taps.enables[which], _HOLD_AT[1], _HOLD_AT[value])
            switches = self.selector[COLUMNS + row], self.selector[column]
            nets[which] = self.gate(table, nets[which], *switches)
        return nets


def with_saboteurs(sites: Sites, codes: Nodes, rows: int, is_top: bool) -> Module:
    """The unit with its cells inlined, a selector of that many rows, and a saboteur for each fault that has a code."""
    module, new = sites.rest, _Additions(sites.rest, codes, rows)
    read, driven = new.held(sites.reads, sites.reads.nets), new.new_nets(len(sites.drives.nets))
    new.gate(A, new.held(sites.drives, driven), output=sites.drives.nets)

    at = {"read": 0, "driven": 0}

    def take(side: str, count: int) -> Nets:
        at[side] += count
        return (read if side == "read" else driven)[at[side] - count : at[side]]

    cells, flips = [], [sites.variables]
    for cell in sites.cells:
        kind = sites.kinds[cell.module]
        flips.append(new.new_nets(len(kind.flips)))
        inputs, outputs = take("read", len(cell.inputs)), take("driven", len(cell.outputs))
        cells.append(Instance(cell.path, kind.module, inputs, np.concatenate([outputs, flips[-1]]), cell.place))
    ports = tuple(
        replace(port, nets=take("driven" if port.direction == "input" else "read", len(port.nets))) if is_top else port
        for port in module.ports
    )

    seen = np.zeros(len(sites.names), np.int32)
    for taps, nets in ((sites.drives, sites.drives.nets), (sites.reads, read)):
        seen[taps.sites[taps.sites != NO_SITE]] = nets[taps.sites != NO_SITE]
    never = np.zeros_like(new.selector)
    selector = Storage(never != 0, never, never, never, never, new.selector, never.astype(np.int8))
    module = replace(
        module,
        net_count=new.net_count,
        ports=ports,
        gates=join(new.gates),
        storage=join([module.storage, selector]),
        instances=(*module.instances, *cells),
        names=join_names([module.names, hidden_names({SELECTOR: new.selector, FLIPS: joined(flips), SITES: seen})]),
    )
    return inline(module, lambda child: not child.is_cell)


def site_nets(module: Module) -> Nets:
    """Of a unit with saboteurs, the net that each site sees."""
    row = module.names.name.index(SITES)
    return module.names.nets[module.names.start[row] : module.names.start[row + 1]]
