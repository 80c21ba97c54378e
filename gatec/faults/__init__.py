"""`compile --faults`: a pass from Module to Module that lets each lane hold a stuck-at fault of its own."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from gatec.faults.collapse import collapse
from gatec.faults.saboteurs import with_saboteurs
from gatec.faults.shares import Survey, selector_rows, share_out, survey
from gatec.faults.sites import Sites, find_sites
from gatec.netlist.module import Module
from gatec.replicate.blocks import units_with_cells
from gatec_runtime.bundle.fault_sites import NO_CODE, FaultSites, Unit
from gatec_runtime.support.names import counted

FAULTS_A_REGION = 8192  # at least, so that a region fills a batch
_MOST_REGIONS = 4  # each is a whole compile, and with four the saboteurs cost about what the design does
_STATEMENTS_A_CELL = 10  # with more, the netlist is written in statements, and its few cells are macros


def with_faults(top: Module, clocks: Sequence[str], may_share: bool) -> Iterator[tuple[Iterator[Module], FaultSites]]:
    """The top of each variant, in one way after another: the fastest first, and a single variant last.

    `top` has its cells as instances. Modules that are worth compiling once stay modules.
    """
    flat = units_with_cells(top)
    of_statements = _is_written_in_statements(list(flat.values()))
    sites = {origin: find_sites(flat[origin], of_statements, clocks if origin is top else None) for origin in flat}
    collapsed = collapse(sites)
    surveys: dict[Module, Survey] = {}
    for origin, needed in zip(sites, collapsed.needed, strict=True):
        surveys[origin] = survey(sites[origin], needed, origin is top, surveys)
    regions = min(sum(len(each.leaders) for each in surveys.values()) // FAULTS_A_REGION, _MOST_REGIONS) * may_share
    for count in dict.fromkeys((regions, 0)):
        units = tuple(share_out(each, count) for each in surveys.values())
        table = FaultSites(units, collapsed.paths, collapsed.unit_of, collapsed.leaders)
        yield map(partial(_variant, top, sites, units), range(table.variant_count)), table


def _variant(top: Module, sites: Mapping[Module, Sites], units: Sequence[Unit], number: int) -> Module:
    done: dict[Module, Module] = {}
    for origin, unit in zip(sites, units, strict=True):
        codes = np.where(unit.variants == number, unit.codes, NO_CODE)
        module = with_saboteurs(sites[origin], codes, selector_rows(unit.codes), is_top=origin is top)
        children = tuple(replace(child, module=done.get(child.module, child.module)) for child in module.instances)
        done[origin] = replace(module, instances=children)
    return done[top]


def _is_written_in_statements(units: Sequence[Module]) -> bool:
    cells = sum(child.module.is_cell for unit in units for child in unit.instances)
    statements = sum(unit.gate_count for unit in units)
    if 0 < statements <= _STATEMENTS_A_CELL * cells:
        logging.getLogger("gatec").warning(
            "no stuck-at sites on %s in assignments and always blocks: sites are the pins of cells and primitives",
            counted(statements, "gate"),
        )
    return statements > _STATEMENTS_A_CELL * cells
