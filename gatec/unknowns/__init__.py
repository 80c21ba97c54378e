"""`compile --xprop`: a pass from Module to Module that lets a net be 0, 1 or unknown, on any back end.

Each net becomes two *bounds*: the lower is 1 if the net is surely 1, and the upper is 1 if it may be. They are equal
while it is known. The lower bound keeps the net's own number and names, so an unknown net's value reads 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from gatec.netlist.inline import inline, join, join_names
from gatec.netlist.latches import with_latches
from gatec.netlist.module import Instance, Module, Port
from gatec.netlist.paths import read_by_logic
from gatec.netlist.structure import hidden_structure
from gatec.replicate.blocks import parents_first, units_with_cells
from gatec.support.digraph import Mask, joined, mask_of
from gatec.unknowns.bounds import Bounds
from gatec.unknowns.exact import exact
from gatec.unknowns.memories import with_shadows
from gatec.unknowns.storage import bounded_storage
from gatec_runtime.bundle.plan import UNKNOWN
from gatec_runtime.errors import InputError


def with_unknowns(top: Module, clocks: Sequence[str]) -> Module:
    """`top` has its cells as instances. Each of its ports `NAME`, clocks aside, gains a port `NAME.unknown`."""
    for module in parents_first(top):
        if module.model:
            raise InputError(f"--xprop cannot follow unknown values through the C model of '{module.name}'")
    exact_cell, done = cache(exact), dict[Module, Module]()
    inputs_read: dict[Module, Mask] = {}
    for origin, unit in units_with_cells(top).items():
        children = [
            replace(each, module=exact_cell(each.module)) if each.module.is_cell else each for each in unit.instances
        ]
        flat = with_latches(inline(replace(unit, instances=tuple(children)), lambda child: not child.is_cell))
        passed_on = [child.inputs[inputs_read[child.module]] for child in flat.instances]
        is_read = read_by_logic(flat) | mask_of(flat.net_count, joined([flat.outputs, *passed_on]))
        inputs_read[origin] = is_read[flat.inputs]
        if origin is top:
            flat = replace(flat, ports=tuple(_optional_unless_read(port, is_read) for port in flat.ports))
        done[origin] = _bounded(flat, done, clocks if origin is top else None)
    return done[top]


def _optional_unless_read(port: Port, is_read: Mask) -> Port:
    """An input that reaches no logic needs no values, although the gates of its bounds will read it."""
    is_idle = port.direction == "input" and port.default is None and not is_read[port.nets].any()
    return replace(port, default=0) if is_idle else port


def _bounded(module: Module, done: dict[Module, Module], clocks: Sequence[str] | None) -> Module:
    """`clocks` is None for all but the top. Other modules have their upper bounds as one more port each way."""
    own_clocks = [port.nets for port in module.ports if clocks and port.name in clocks and port.direction == "input"]
    bounds = Bounds(module, never_unknown=joined(own_clocks))
    upper = bounds.upper
    if clocks is None:
        more = (
            Port("upper bounds", "input", upper[module.inputs]),
            Port("upper bounds", "output", upper[module.outputs]),
        )
        ports = (*module.ports, *more)
    else:
        ports = _top_ports(module.ports, bounds, clocks)
    children = tuple(
        Instance(
            child.path,
            done[child.module],
            joined([child.inputs, upper[child.inputs]]),
            joined([child.outputs, upper[child.outputs]]),
        )
        for child in module.instances
    )
    storage = bounded_storage(module.storage, bounds)
    memories = tuple(each for memory in module.memories for each in with_shadows(memory, bounds))
    return replace(
        module,
        net_count=bounds.net_count,
        ports=ports,
        gates=join(bounds.gates),
        storage=storage,
        memories=memories,
        instances=children,
        names=join_names([module.names, hidden_structure(module, upper)]),
    )


def _top_ports(ports: Sequence[Port], bounds: Bounds, clocks: Sequence[str]) -> tuple[Port, ...]:
    values, unknowns = [], []
    for port in ports:
        if any(other.name == port.name + UNKNOWN for other in ports):
            raise InputError(f"--xprop needs the name '{port.name}{UNKNOWN}' for the unknown bits of '{port.name}'")
        if port.direction == "output":
            unknowns.append(Port(port.name + UNKNOWN, "output", bounds.unknown(port.nets)))
        elif port.name not in clocks:
            given, unknown = bounds.new_nets((2, len(port.nets)))
            bounds.give(port.nets, bounds.and_not(given, unknown), bounds.or_(given, unknown))
            unknowns.append(Port(port.name + UNKNOWN, "input", unknown, default=0))
            port = replace(port, nets=given)
        values.append(port)
    return (*unknowns, *values)  # of a cycle's mismatches, that of the lowest port is reported
