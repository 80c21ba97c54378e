"""From a draft to a `Module`: resolve its wires, lay out its ports and names, and number its nets without gaps."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.inline import renumber
from gatec.netlist.module import ONE, ZERO, Gates, Instance, Module, Names, Nets, Storage, no_nets
from gatec.support.digraph import Digraph, joined
from gatec.verilog.draft.delays import after_power_on, forward_to_late_clocks, lag_edge_detectors
from gatec.verilog.draft.module import CellPins, Draft
from gatec.verilog.draft.ports import direction_notes, inner_unit, top_ports, weak_only, with_drives
from gatec.verilog.draft.resolve import INOUT, INPUT, OUTPUT, Resolution, Role, resolve
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.draft.switches import direct_switches
from gatec.verilog.draft.units import Pin, Unit
from gatec.verilog.draft.unknowns import with_unknown_sources
from gatec.verilog.parse.syntax import PLAIN
from gatec.verilog.source.diagnostics import Text, Warnings
from gatec_runtime.support.names import listed

_DIRECTIONS = {"input": INPUT, "output": OUTPUT, "inout": INOUT, "ignored": INOUT}
_MOST_NAMED = 8


@dataclass(frozen=True)
class Outline:
    """What is known of a module besides its draft. `wires` has the net of each pin bit."""

    name: str
    pins: tuple[Pin, ...]
    wires: Nets
    scopes: Sequence[Scope]
    role: Role


def finish(draft: Draft, outline: Outline, warnings: Warnings) -> Unit:
    names = _names(outline.scopes, warnings.text)
    signals = [symbol for scope in outline.scopes for symbol in scope.symbols.values() if isinstance(symbol, Signal)]
    direct_switches(draft, outline.wires, outline.name if outline.role.is_cell else None, warnings)
    lag_edge_detectors(draft)
    forward_to_late_clocks(draft, signals)
    _tie_unassigned_variables(draft)
    directions = np.repeat([_DIRECTIONS[pin.direction] for pin in outline.pins], [pin.width for pin in outline.pins])
    gate_count, role = draft.gate_count, outline.role
    resolution = resolve(draft, outline.wires, directions.astype(np.int32), role, lambda nets: _name_of(names, nets))
    weak = weak_only(draft, resolution) if role.is_top and role.says_when_floating else {}
    resolution = resolution.grown(draft.net_count)
    rows = draft.gates.table()
    module = Module(
        name=outline.name,
        net_count=draft.net_count,
        ports=(),
        gate_count=gate_count,
        gates=Gates(rows[:, 0].astype(np.uint8), rows[:, 1:4], rows[:, 4], *warnings.text.places(rows[:, 5])),
        storage=after_power_on(draft, _storage(draft)),
        memories=tuple(signal.memory.finish(role.keeps_unknowns) for signal in signals if signal.memory),
        instances=(*draft.instances, *_kept_cells(draft, warnings)),
        names=_with_cell_pins(names, draft.cell_pins, warnings.text),
        files=warnings.text.files,
    )
    used = _used(module, resolution, directions)
    for wire, problem in draft.forbidden:
        if used[resolution.root[wire]] or resolution.root[wire] != wire:
            raise problem
    open_wires = used & resolution.undriven
    undriven = open_wires.copy()
    undriven[resolution.root[draft.probes.table()[:, 0]]] = False  # what tests for `z` has its own meaning for it
    _count_undriven(undriven, outline.name, names, warnings)
    if role.is_cell and undriven.any():
        _warn_of_undriven_wires(undriven & _reaches_logic(module, resolution), signals, outline, warnings)
    if role.is_top:
        ports = tuple(top_ports(outline.pins, outline.wires, resolution, used, not role.says_when_floating))
        if role.says_when_floating:
            ports = (*with_drives(ports, outline.pins, resolution, weak), *direction_notes(outline.pins, resolution))
        unit = Unit(replace(module, ports=ports), (), no_nets(), no_nets())
    else:
        unit = inner_unit(module, outline.pins, resolution, used)

    exists = np.zeros(draft.net_count, np.bool_)
    exists[[ZERO, ONE]] = exists[draft.sources()] = exists[unit.module.inputs] = True
    if role.keeps_unknowns:
        unit, root, exists = with_unknown_sources(unit, resolution.root, exists, open_wires)
        resolution = replace(resolution, root=root)
    numbers = np.where(exists, np.cumsum(exists) - 1, ZERO).astype(np.int32)
    return replace(unit, module=renumber(unit.module, numbers[resolution.root], int(exists.sum())))


def _kept_cells(draft: Draft, warnings: Warnings) -> list[Instance]:
    files, lines = warnings.text.places(np.array([position for _, position in draft.cells], np.int32))
    places = zip(files.tolist(), lines.tolist(), strict=True)
    return [replace(cell, place=place) for (cell, _), place in zip(draft.cells, places, strict=True)]


def _tie_unassigned_variables(draft: Draft) -> None:
    """A variable that has only an initial value keeps it."""
    if draft.initial:
        nets, values = np.array(list(draft.initial.items()), np.int32).T
        idle = ~np.isin(nets, draft.drivers.table()[:, 0])
        draft.drivers.add_columns(nets[idle], values[idle], draft.position, PLAIN)


def _storage(draft: Draft) -> Storage:
    is_latch, control, data, set_, clear, output, initial = draft.storage.table().T
    by_net = np.full(draft.net_count, -1, np.int8)
    by_net[list(draft.initial)] = list(draft.initial.values())
    wires, sources, *_ = draft.drivers.table().T
    given = by_net[wires] >= 0
    by_source = np.full(draft.net_count, -1, np.int8)
    by_source[sources[given]] = by_net[wires[given]]
    initial = np.where(by_source[output] >= 0, by_source[output], initial).astype(np.int8)
    return Storage(is_latch.astype(np.bool_), control, data, set_, clear, output, initial)


def _used(module: Module, resolution: Resolution, directions: Nets) -> NDArray[np.bool_]:
    """For each net, whether it is the source of something that is read."""
    storage = module.storage
    read = [module.gates.inputs.ravel(), storage.control, storage.data, storage.set, storage.clear]
    read += [instance.inputs for instance in module.instances]
    read.append(resolution.data[(resolution.enable != ZERO) | (directions == OUTPUT)])
    read.append(resolution.enable)
    read += [np.ravel(list(levels.values())) for levels in resolution.others.values()]
    for memory in module.memories:
        read += [port.address for port in memory.reads]
        read += [np.concatenate([[port.clock], port.address, port.data, port.enable]) for port in memory.writes]
    used = np.zeros(module.net_count, np.bool_)
    used[resolution.root[np.concatenate(read)]] = True
    return used


def _names(scopes: Sequence[Scope], text: Text) -> Names:
    names: list[str] = []
    rows: list[tuple[int, ...]] = []
    paths: list[tuple[str, ...]] = [()]
    for scope in scopes:
        number, before = len(paths) if scope.path else 0, len(names)
        for name, signal in scope.symbols.items():
            if not isinstance(signal, Signal) or signal.memory:
                continue
            if "integer" in signal.kinds and not signal.is_read and not signal.direction:
                continue  # a loop's counter, which has no value in the netlist
            declared = (number, signal.position, signal.is_variable, signal.is_vector, signal.left, signal.right)
            if not signal.dimensions:
                names.append(name)
                rows.append((*declared, signal.first))
                continue
            for word, indices in enumerate(product(*signal.dimensions)):
                names.append(name + "".join(f"[{index}]" for index in indices))
                rows.append((*declared, signal.first + word * signal.width))
        if number and len(names) > before:
            paths.append(scope.path)
    scope_numbers, position, is_variable, is_vector, left, right, first = np.array(rows, np.int32).reshape(-1, 7).T
    widths = np.abs(left.astype(np.int64) - right) + 1
    start = np.concatenate([[0], np.cumsum(widths)])
    nets = (np.repeat(first - start[:-1], widths) + np.arange(start[-1])).astype(np.int32)
    columns = (scope_numbers, is_vector.astype(np.bool_), left, right, start, nets)
    return Names(
        tuple(paths),
        tuple(names),
        *columns,
        variables=joined([np.flatnonzero(is_variable)]),
        places=_places(text, position),
    )


def _places(text: Text, positions: Nets) -> Nets:
    return np.stack(text.places(positions), axis=1, dtype=np.int32)


def _with_cell_pins(names: Names, groups: Sequence[CellPins], text: Text) -> Names:
    scopes = {path: number for number, path in enumerate(names.scopes)}
    all_scopes = list(names.scopes)
    for path in {path[:-1]: None for group in groups for path in group.paths if path[:-1] not in scopes}:
        scopes[path] = len(all_scopes)
        all_scopes.append(path)
    pins = tuple(f"{' ' * group.is_hidden}{path[-1]} {group.pin}" for group in groups for path in group.paths)
    scope = np.array([scopes[path[:-1]] for group in groups for path in group.paths], np.int32)
    places, zeros = np.arange(len(pins), dtype=np.int32), np.zeros(len(pins), np.int32)
    return Names(
        scopes=tuple(all_scopes),
        name=names.name + pins,
        scope=np.concatenate([names.scope, scope]),
        is_vector=np.concatenate([names.is_vector, zeros != 0]),
        left=np.concatenate([names.left, zeros]),
        right=np.concatenate([names.right, zeros]),
        start=np.concatenate([names.start, names.start[-1] + 1 + places]),
        nets=np.concatenate([names.nets, *(group.wires for group in groups)]),
        cell_pins=len(names.name) + places,
        variables=names.variables,
        places=np.concatenate([names.places, _places(text, joined(group.positions for group in groups))]),
    )


def _bit_name(names: Names, index: int) -> str:
    """The name of `names.nets[index]`."""
    which = int(np.searchsorted(names.start, index, side="right")) - 1
    step = 1 if names.left[which] >= names.right[which] else -1
    select = f"[{names.right[which] + step * (index - names.start[which])}]" if names.is_vector[which] else ""
    return ".".join([*names.scopes[names.scope[which]], names.name[which]]) + select


def _name_of(names: Names, nets: Nets) -> str:
    found = np.flatnonzero(np.isin(names.nets, nets))
    return f"'{_bit_name(names, int(found[0]))}'" if len(found) else "a port connection"


def _reaches_logic(module: Module, resolution: Resolution) -> NDArray[np.bool_]:
    """The nets that something follows which holds state, or which drives a pin."""
    root, storage = resolution.root, module.storage
    read = [storage.control, storage.data, storage.set, storage.clear, resolution.enable, resolution.data]
    read += [instance.inputs for instance in module.instances]
    read += [np.array([port.clock]) for memory in module.memories for port in memory.writes]
    graph = Digraph(module.net_count, [(root[module.gates.inputs], module.gates.output[:, None])])
    return graph.cone(root[np.concatenate(read)])


def _warn_of_undriven_wires(
    undriven: NDArray[np.bool_], signals: list[Signal], cell: Outline, warnings: Warnings
) -> None:
    """A variable that nothing assigns is a notifier, and is no cause for alarm."""
    wires = [each for each in signals if not each.is_variable or each.direction]
    wires = [each for each in wires if undriven[each.first : each.first + each.width].any()]
    if wires:
        message = (
            f"nothing drives {listed([wire.name for wire in wires])} in the cell '{cell.name}', which reads "
            f"{'x' if cell.role.keeps_unknowns else 0} there; its library may need a macro such as -D FUNCTIONAL"
        )
        warnings.add("undriven nets in cells", wires[0].position, message)


def _count_undriven(undriven: NDArray[np.bool_], module: str, names: Names, warnings: Warnings) -> None:
    if undriven.any():
        warnings.undriven_count += int(undriven.sum())
        named = np.flatnonzero(undriven[names.nets])[:_MOST_NAMED]
        warnings.undriven_names += [f"'{_bit_name(names, index)}' in {module}" for index in named.tolist()]
