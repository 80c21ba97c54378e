"""Structural equivalence of stuck-at faults, over the whole chip.

A fault is equivalent to at most one further on: across a net with one reader, or across a cell whose output its value
decides. The last of each such chain stands for all of it.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from gatec.faults.cells import NO_SITE
from gatec.faults.sites import Sites
from gatec.netlist.inline import inline, roots
from gatec.netlist.module import Module, Names
from gatec.netlist.naming import hidden_names
from gatec.netlist.paths import read_by_logic
from gatec.support.digraph import Mask, Nodes, joined, mask_of
from gatec_runtime.errors import InputError

MOST_SITES = 100_000_000


@dataclass(frozen=True, eq=False)
class Collapsed:
    paths: tuple[tuple[str, ...], ...]
    unit_of: Nodes
    leaders: Nodes
    """These three are as in `FaultSites`."""
    needed: list[Mask]
    """For each unit, the faults that lead in some instance."""


def collapse(sites: Mapping[Module, Sites]) -> Collapsed:
    """`sites` has each unit after those inside it, and so the top last."""
    units, flat = list(sites.values()), _flattened(sites)
    unit_of = joined(map(int, flat.names.name))
    first = np.cumsum([0, *(len(units[unit].names) for unit in unit_of)])

    def everywhere(tables: list[Nodes], step: int) -> Nodes:
        placed = zip((tables[unit] for unit in unit_of), step * first, strict=False)
        return joined(np.where(table == NO_SITE, NO_SITE, table + start) for table, start in placed)

    onward = everywhere([unit.onward for unit in units], 2)
    site = everywhere([joined([unit.reads.sites, unit.drives.sites]) for unit in units], 1)
    reads = joined(
        np.arange(flat.names.start[n + 1] - flat.names.start[n]) < len(units[u].reads.nets)
        for n, u in enumerate(unit_of)
    )
    is_read, nets = reads.astype(np.bool_), flat.names.nets

    # A site with two taps, as a tri-state or an `inout` pin has, is equivalent to no other.
    is_simple = (site != NO_SITE) & (np.bincount(site + 1)[site + 1] == 1)
    has_one_reader = (np.bincount(nets[is_read], minlength=flat.net_count) == 1) & ~read_by_logic(flat)
    reader = np.full(flat.net_count, NO_SITE, np.int32)
    reader[nets[is_read & is_simple]] = site[is_read & is_simple]
    stems = ~is_read & is_simple & has_one_reader[nets] & (reader[nets] != NO_SITE)
    for value in (0, 1):
        onward[2 * site[stems] + value] = 2 * reader[nets[stems]] + value

    every = np.arange(len(onward), dtype=np.int32)
    leaders = roots(np.where(onward == NO_SITE, every, onward), NO_SITE)
    leaders = np.where(leaders == NO_SITE, every, leaders)  # in a ring of gates, each fault stands for itself
    leads, needed = mask_of(len(every), leaders), [np.zeros(2 * len(unit.names), np.bool_) for unit in units]
    for unit, start, stop in zip(unit_of, 2 * first, 2 * first[1:], strict=False):
        needed[unit] |= leads[start:stop]
    return Collapsed(tuple(flat.names.scopes[scope] for scope in flat.names.scope), unit_of, leaders, needed)


def _flattened(sites: Mapping[Module, Sites]) -> Module:
    """The chip without its cells. Each instance of a unit leaves one name, the unit's number, for its taps."""
    bare: dict[Module, Module] = {}
    total: Counter[Module] = Counter()
    for number, (origin, unit) in enumerate(sites.items()):
        total[origin] = len(unit.names) + sum(total[child.module] for child in unit.rest.instances)
        if total[origin] > MOST_SITES:
            raise InputError(
                f"--faults: module '{origin.name}' has {total[origin]:,} sites, and the limit is {MOST_SITES:,}; "
                "grade its modules one at a time, with --top"
            )
        children = tuple(
            replace(child, module=bare.get(child.module) or replace(child.module, names=Names()))
            for child in unit.rest.instances
        )
        names = hidden_names({str(number): joined([unit.reads.nets, unit.drives.nets])})
        top = bare[origin] = replace(unit.rest, instances=children, names=names)
    return inline(top, lambda _: False)
