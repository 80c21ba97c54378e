"""`compile --faults`: a pass from Module to Module that lets each lane hold a stuck-at fault of its own."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gatec.faults.collapse import collapse
from gatec.faults.saboteurs import with_saboteurs
from gatec.faults.sites import find_sites
from gatec.netlist.module import Module
from gatec.replicate.blocks import units_with_cells
from gatec_runtime.bundle.fault_sites import FaultSites, Unit
from gatec_runtime.support.names import counted

_STATEMENTS_A_CELL = 10  # with more, the netlist is written in statements, and its few cells are macros


def with_faults(top: Module, clocks: Sequence[str]) -> tuple[Module, FaultSites]:
    """`top` has its cells as instances. Modules that are worth compiling once stay modules."""
    flat = units_with_cells(top)
    of_statements = _is_written_in_statements(list(flat.values()))
    sites = {origin: find_sites(flat[origin], of_statements, clocks if origin is top else None) for origin in flat}
    collapsed = collapse(sites)

    done: dict[Module, Module] = {}
    units = []
    for origin, needed in zip(sites, collapsed.needed, strict=True):
        module, timed = with_saboteurs(sites[origin], needed, is_top=origin is top)
        children = tuple(replace(child, module=done.get(child.module, child.module)) for child in module.instances)
        done[origin] = replace(module, instances=children)
        codes = np.where(needed, np.cumsum(needed) - 1, -1).astype(np.int32)
        units.append(Unit(sites[origin].names, timed, codes, sites[origin].flip_names))
    return done[top], FaultSites(tuple(units), collapsed.paths, collapsed.unit_of, collapsed.leaders)


def _is_written_in_statements(units: Sequence[Module]) -> bool:
    cells = sum(child.module.is_cell for unit in units for child in unit.instances)
    statements = sum(unit.gate_count for unit in units)
    if 0 < statements <= _STATEMENTS_A_CELL * cells:
        logging.getLogger("gatec").warning(
            "no stuck-at sites on %s in assignments and always blocks: sites are the pins of cells and primitives",
            counted(statements, "gate"),
        )
    return statements > _STATEMENTS_A_CELL * cells
