"""A module or a cell as its parent sees it: pins with directions, over a `Module` that has only inputs and outputs."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from gatec.cells.cell import SUPPLY_NAME, Cell
from gatec.netlist.inline import copy_gates, copy_nets, copy_storage
from gatec.netlist.module import MUX, ONE, Instance, Module, Nets, Port
from gatec.verilog.draft.module import CellPins, Draft, Through, Z
from gatec.verilog.parse.syntax import LEVELS, PLAIN, strength_of

ALWAYS = -1
UNNAMED = "unnamed at "
"""Before its position, the name of an instance that has none."""
_GROUND = re.compile(r"GND|VSS|VEE|VNB|VPW(?!R)", re.IGNORECASE)


def supply_level(name: str) -> bool | None:
    """The working level of a pin with this name, if it is a power pin."""
    return not _GROUND.search(name) if SUPPLY_NAME.fullmatch(name) and "_" not in name else None


def no_rows(columns: int) -> Nets:
    return np.zeros((0, columns), np.int32)


@dataclass(frozen=True, slots=True)
class Pin:
    """`width` of a unit's *pin bits*, from `start`. A pin that is "ignored", as power pins are, is not connected."""

    name: str | None
    direction: str
    start: int
    width: int
    signed: bool = False
    default: tuple[int, ...] | None = None
    """The constants for an input that an instance leaves out."""


@dataclass(frozen=True, eq=False)
class Unit:
    module: Module
    pins: tuple[Pin, ...]
    reads: Nets
    """The pin bit behind each of the module's input bits. As `~bit`, the input is whether that pin bit is driven."""
    drives: Nets
    """Rows of a pin bit, the output bit that drives it, the one that enables that or `ALWAYS`, and the strength."""
    floating: Nets = field(default_factory=lambda: no_rows(1)[:, 0])
    """Output bits that nothing drives."""
    joins: Nets = field(default_factory=lambda: no_rows(2))
    """Pairs of pin bits that are one wire."""
    kinds: Nets = field(default_factory=lambda: no_rows(2))
    """Rows of a pin bit and the `NetKind` that it gives its wire."""
    is_cell: bool = False
    """A cell is copied into its parent, where a module stays an instance."""
    unmodelled: Mapping[str, str] = field(default_factory=dict)
    is_library_cell: bool = False
    """Not a primitive or a statement, so the names of its output pins are kept."""

    @cached_property
    def width(self) -> int:
        return sum(pin.width for pin in self.pins)

    @cached_property
    def pin_numbers(self) -> dict[str | None, int]:
        return {pin.name: number for number, pin in enumerate(self.pins)}


def with_strength(unit: Unit, strength: int) -> Unit:
    return replace(unit, drives=np.column_stack([unit.drives[:, :3], np.full(len(unit.drives), strength, np.int32)]))


def from_cell(cell: Cell) -> Unit:
    sides: dict[str, list[Port]] = {}
    for port in cell.module.ports:
        sides.setdefault(port.name, []).append(port)
    pins: dict[str, Pin] = {}
    start = 0
    for name in cell.pins:
        ports = sides.get(name, [])
        direction = "inout" if len(ports) > 1 else ports[0].direction if ports else "ignored"
        pins[name] = Pin(name, direction, start, len(ports[0].nets) if ports else 0)
        start += pins[name].width

    reads: list[int] = []
    drives: list[tuple[int, int, int, int]] = []
    enables: list[Port] = []
    next_enable = len(cell.module.outputs)
    for port in cell.module.ports:
        bits = range(pins[port.name].start, pins[port.name].start + len(port.nets))
        if port.direction == "input":
            reads += bits
            continue
        if port.name in cell.enables:
            enables.append(Port(f"{port.name} enable", "output", cell.enables[port.name]))
        for bit in bits:
            drives.append((bit, len(drives), next_enable if port.name in cell.enables else ALWAYS, PLAIN))
            next_enable += port.name in cell.enables
    for weak in cell.weak_drivers:
        pin, level = pins[weak.pin], LEVELS.index(weak.level)
        pins[weak.pin] = replace(pin, direction="inout") if pin.direction == "input" else pin
        enables.append(Port(f"{weak.pin} {weak.level}", "output", np.array([weak.data, weak.enable], np.int32)))
        enable = ALWAYS if weak.enable == ONE else next_enable + 1
        drives.append((pin.start + weak.bit, next_enable, enable, strength_of(level, level)))
        next_enable += 2
    return Unit(
        module=replace(cell.module, ports=(*cell.module.ports, *enables), is_cell=True),
        pins=tuple(pins.values()),
        reads=np.array(reads, np.int32),
        drives=np.array(drives, np.int32).reshape(-1, 4),
        is_cell=True,
        unmodelled=cell.unmodelled,
    )


def place(draft: Draft, unit: Unit, wires: Nets, positions: Nets, paths: Sequence[tuple[str, ...]]) -> None:
    """Add one instance of `unit` for each row of `wires`, the nets on its pin bits. Statements have no paths."""
    if draft.keeps_unknowns and (may_float := np.isin(wires, list(draft.floats))).any():
        sources, wires = wires[may_float], wires.copy()  # only a wire reads as `x` while it floats
        wires[may_float] = _new_rows(draft, len(sources), 1)[:, 0]
        draft.drivers.add_columns(wires[may_float], sources, positions[may_float.nonzero()[0]], PLAIN)
    asked = unit.reads < 0
    inputs, at = wires[:, np.where(asked, ~unit.reads, unit.reads)], positions[:, None]
    if asked.any():
        answers = _new_rows(draft, len(wires), int(asked.sum()))
        draft.probes.add_columns(inputs[:, asked], answers)
        inputs[:, asked] = answers
    if not unit.is_cell:
        outputs = _instantiate(draft, unit, inputs, paths)
    elif draft.keeps_cells and unit.module.is_cell:
        outputs = _new_rows(draft, len(inputs), len(unit.module.outputs))
        cells = (Instance(path, unit.module, *nets) for path, *nets in zip(paths, inputs, outputs, strict=True))
        draft.cells += zip(cells, positions.tolist(), strict=True)
        _note_connections(draft, unit.module, inputs, outputs)
    else:
        outputs = _stamp(draft, unit.module, inputs, at)
    bits, data, enable, strength = unit.drives.T
    sources = outputs[:, data]
    if unit.is_cell:
        sources[:, np.isin(data, unit.floating)] = Z
    switched = enable != ALWAYS
    if switched.any():
        results = _new_rows(draft, len(wires), int(switched.sum()))
        draft.gates.add_columns(MUX, outputs[:, enable[switched]], sources[:, switched], Z, results, at)
        sources[:, switched] = results
        if unit.is_cell and not unit.is_library_cell:
            draft.tri_states.add_columns(results)
    draft.drivers.add_columns(wires[:, bits], sources, at, strength)
    draft.joins.add_columns(wires[:, unit.joins[:, 0]], wires[:, unit.joins[:, 1]])
    draft.kinds.add_columns(wires[:, unit.kinds[:, 0]], unit.kinds[:, 1])
    named = [row for row, path in enumerate(paths) if unit.is_library_cell or not path[-1].startswith(UNNAMED)]
    for pin in unit.pins if unit.module.is_cell and unit.is_cell and named else ():
        if pin.direction == "output" and pin.width == 1:
            own, name = [paths[row] for row in named], str(pin.name).replace(" ", "_")
            draft.cell_pins.append(
                CellPins(own, name, wires[named, pin.start], positions[named], not unit.is_library_cell)
            )


def _stamp(draft: Draft, module: Module, inputs: Nets, at: Nets) -> Nets:
    first = draft.new_nets(len(inputs) * (module.net_count - len(module.inputs) - 2))
    nets, _ = copy_nets(module, inputs, first)
    gates, storage = copy_gates(module.gates, nets), copy_storage(module.storage, nets)
    draft.gates.add_columns(gates.table, *gates.inputs.T, gates.output, np.repeat(at, len(module.gates.table)))
    pins = (storage.control, storage.data, storage.set, storage.clear, storage.output)
    draft.storage.add_columns(storage.is_latch, *pins, storage.initial)
    draft.gate_count += module.gate_count * len(inputs)
    return nets[:, module.outputs]


def _instantiate(draft: Draft, unit: Unit, inputs: Nets, paths: Sequence[tuple[str, ...]]) -> Nets:
    module = unit.module
    outputs = _new_rows(draft, len(inputs), len(module.outputs))
    draft.instances += [Instance(path, module, *nets) for path, *nets in zip(paths, inputs, outputs, strict=True)]
    _note_connections(draft, module, inputs, outputs)
    floating = outputs[:, unit.floating].ravel()
    draft.through.append(Through(floating, np.full_like(floating, Z)))
    return outputs


def _note_connections(draft: Draft, module: Module, inputs: Nets, outputs: Nets) -> None:
    input_bits = np.full(module.net_count, -1, np.int32)
    input_bits[module.inputs] = np.arange(inputs.shape[1])
    passed = input_bits[module.outputs]
    draft.through.append(Through(outputs[:, passed >= 0].ravel(), inputs[:, passed[passed >= 0]].ravel()))


def _new_rows(draft: Draft, rows: int, columns: int) -> Nets:
    first = draft.new_nets(rows * columns)
    return np.arange(first, first + rows * columns, dtype=np.int32).reshape(rows, columns)
