"""Share a unit's faults out among the variants of a bundle.

A design has about four saboteurs for each operation of its own, and a lane pays for all of them. Worse, those on a
clock gate can make an edge at any point of a cycle, so all the logic behind it is evaluated several times. So the
faults that reach clocks and resets get a variant of their own, and the rest are cut into regions.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from gatec.faults.saboteurs import site_nets, with_saboteurs
from gatec.faults.sites import Sites
from gatec.netlist.module import Module
from gatec.netlist.paths import clock_nets, combinational_edges
from gatec.support.digraph import Digraph, Mask, Nodes, joined
from gatec_runtime.bundle.fault_sites import COLUMNS, NO_CODE, Unit


@dataclass(frozen=True, eq=False)
class Survey:
    """What a unit's sites lead to."""

    sites: Sites
    leaders: Nodes
    """The faults that need a saboteur, with those of one cone of logic together."""
    timed: Mask
    """As in `Unit`."""
    control_sites: Mask
    control_inputs: Mask
    """Those that reach a clock, a latch's enable, a set or a clear. A site that is missed only costs time."""


def survey(sites: Sites, needed: Mask, is_top: bool, inner: Mapping[Module, Survey]) -> Survey:
    leaders = np.flatnonzero(needed).astype(np.int32)
    codes = np.where(needed, np.cumsum(needed) - 1, NO_CODE).astype(np.int32)
    module = with_saboteurs(sites, codes, selector_rows(codes), is_top)
    graph, nets, storage = Digraph(module.net_count, combinational_edges(module)), site_nets(module), module.storage

    # A loop of gates goes round within one delta, and may pass through other units.
    leaving = [child.inputs for child in module.instances] + [module.outputs] * (not is_top)
    has_two_taps = np.bincount(joined([sites.reads.sites, sites.drives.sites]) + 1, minlength=len(nets) + 1)[1:] > 1
    timed = (graph.in_loop | graph.cone(joined(leaving)))[nets] | has_two_taps

    pins = [child.inputs[inner[child.module].control_inputs] for child in module.instances if child.module in inner]
    controls = graph.cone(joined([storage.control, storage.set, storage.clear, clock_nets(module), *pins]))
    leaders = leaders[np.argsort(graph.component[nets[leaders // 2]], kind="stable")]
    return Survey(sites, leaders, timed, controls[nets], controls[module.inputs])


def share_out(unit: Survey, regions: int) -> Unit:
    """Into that many variants, and one more for the controls. With no regions, variant 0 takes all."""
    is_control = unit.control_sites[unit.leaders // 2]
    shares = (
        [*np.array_split(unit.leaders[~is_control], regions), unit.leaders[is_control]] if regions else [unit.leaders]
    )
    variants, codes = np.zeros(2 * len(unit.timed), np.int8), np.full(2 * len(unit.timed), NO_CODE, np.int32)
    for number, faults in enumerate(shares):
        variants[faults], codes[faults] = number, np.arange(len(faults))
    return Unit(unit.sites.names, unit.timed, variants, codes, unit.sites.flip_names)


def selector_rows(codes: Nodes) -> int:
    return int(codes.max(initial=NO_CODE)) // COLUMNS + 1
