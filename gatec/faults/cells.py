"""What faults need to know of one kind of cell: its pins, its equivalent faults and its storage."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from gatec.netlist.inline import inline
from gatec.netlist.module import ONE, ZERO, Gates, Instance, Module, Nets, Port, Storage
from gatec.netlist.naming import bit_names, port_bit_names
from gatec.netlist.paths import combinational_edges
from gatec.support.digraph import Digraph, Mask, Nodes, joined
from gatec_runtime.errors import InputError

NO_SITE = -1

_STATEMENT = "a statement"
_TERMINAL = "terminal "
_UNKNOWN = 0b11  # a set of values: bit 0 for "may be 0", bit 1 for "may be 1"


@dataclass(frozen=True, eq=False)
class Kind:
    module: Module
    """Flat, and with the storage that can be flipped as more outputs."""
    pins: list[str]
    input_pins: Nodes
    output_pins: Nodes
    """For each bit of the cell's own inputs and outputs, its pin or `NO_SITE`."""
    enables: Mask
    """For each output bit."""
    onward: Nodes
    flips: list[str]
    """What each adds to the cell's path."""


def kind_of(cell: Module) -> Kind:
    flat = inline(cell, lambda _: False)
    if flat.name.endswith("mos") and flat.ports[0].name.startswith(_TERMINAL):
        raise InputError(f"--faults cannot hold the pins of the switch '{flat.name}'; put it in a library cell")
    pins: dict[str, int] = {}
    bits: dict[str, list[int]] = {"input": [], "output": []}
    enables: list[bool] = []
    own = {port.name: port for port in flat.ports if " " not in port.name.removeprefix(_TERMINAL)}
    for port in flat.ports:
        pin = own.get(port.name) or own.get(port.name.removesuffix(" enable"))
        names = [] if not pin else [_terminal(pin)] if pin.name.startswith(_TERMINAL) else port_bit_names(flat, pin)
        bits[port.direction] += [pins.setdefault(name, len(pins)) for name in names] or [NO_SITE] * len(port.nets)
        enables += [port.name not in own] * len(port.nets) * (port.direction == "output")
    inputs, outputs, is_enable = joined(bits["input"]), joined(bits["output"]), np.array(enables, np.bool_)

    held = _storage_by_pin(flat, np.where(is_enable, NO_SITE, outputs))
    flips = ["" if flat.name == _STATEMENT else f".{list(pins)[pin]}" for pin in held]
    module = replace(flat, ports=(*flat.ports, Port("storage", "output", joined(held.values()))))
    return Kind(module, list(pins), inputs, outputs, is_enable, _onward(flat, inputs, outputs, len(pins)), flips)


def _terminal(port: Port) -> str:
    return str(int(port.name.removeprefix(_TERMINAL)) - 1)


def _storage_by_pin(cell: Module, output_pins: Nodes) -> dict[int, int]:
    """Each flip-flop or latch goes by the first output that shows it. One that none shows cannot be named."""
    graph, held = Digraph(cell.net_count, combinational_edges(cell)), dict[int, int]()
    for pin, net in zip(output_pins.tolist(), cell.outputs.tolist(), strict=True):
        shown = cell.storage.output[graph.cone([net])[cell.storage.output]].tolist()
        if pin != NO_SITE and (fresh := [each for each in shown if each not in held.values()]):
            held[pin] = fresh[0]
    return held


def _onward(cell: Module, input_pins: Nodes, output_pins: Nodes, pins: int) -> Nodes:
    """An input's fault is equivalent to the output's if that value alone decides the output."""
    onward = np.full(2 * pins, NO_SITE, np.int32)
    if len(output_pins) != 1 or len(cell.storage.output) or cell.memories or output_pins[0] in input_pins:
        return onward
    graph = Digraph(cell.net_count, combinational_edges(cell))
    order = np.argsort(graph.component[cell.gates.output])
    rows = np.column_stack([cell.gates.table, cell.gates.inputs, cell.gates.output])[order].tolist()
    for pin, net in zip(input_pins.tolist(), cell.inputs.tolist(), strict=True):
        for value in (0, 1) if pin != NO_SITE else ():
            values = {ZERO: 0b01, ONE: 0b10, net: 1 << value}
            for table, *reads, output in rows:
                values[output] = _possible(table, *(values.get(each, _UNKNOWN) for each in reads))
            if (result := values.get(int(cell.outputs[0]), _UNKNOWN)) != _UNKNOWN:
                onward[2 * pin + value] = 2 * output_pins[0] + (result >> 1)
    return onward


@cache
def _possible(table: int, a: int, b: int, c: int) -> int:
    rows = [row for row in range(8) if a >> (row >> 2) & b >> (row >> 1 & 1) & c >> (row & 1) & 1]
    return sum({1 << (table >> row & 1) for row in rows})


def statements_as_cells(unit: Module) -> tuple[Module, list[Instance]]:
    """Make a primitive of each gate, flip-flop and latch whose output has a name. Gives the unit without those too."""
    gates, storage, cells = unit.gates, unit.storage, []
    gate_names, storage_names = bit_names(unit, gates.output), bit_names(unit, storage.output)
    for row, name in enumerate(gate_names):
        if name:
            reads, place = gates.inputs[row], (int(gates.file[row]), int(gates.line[row]))
            module = _gate(int(gates.table[row]), *np.minimum(reads, ONE + 1).tolist())
            cells.append(Instance((name,), module, reads[reads > ONE], gates.output[row : row + 1], place))
    pins = np.stack([storage.data, storage.control, storage.set, storage.clear], axis=1)
    for row, name in enumerate(storage_names):
        if name:
            reads = pins[row]
            module = _held(bool(storage.is_latch[row]), int(storage.initial[row]), *np.minimum(reads, ONE + 1).tolist())
            cells.append(Instance((name,), module, reads[reads > ONE], storage.output[row : row + 1]))
    gates_left, storage_left = (np.array([not name for name in each], np.bool_) for each in (gate_names, storage_names))
    return replace(
        unit,
        gates=Gates(*(column[gates_left] for column in vars(gates).values())),
        storage=Storage(*(column[storage_left] for column in vars(storage).values())),
    ), cells


def _primitive(reads: tuple[int, ...]) -> tuple[Module, Nets]:
    """A cell with no logic yet, whose output is net 2, and its nets for `reads`: the constants stay as they are."""
    nets = joined(net if net <= ONE else 3 + sum(other > ONE for other in reads[:at]) for at, net in enumerate(reads))
    terminals = enumerate([2, *nets[nets > ONE]])
    ports = tuple(Port(f"{_TERMINAL}{at + 1}", "input" if at else "output", joined([net])) for at, net in terminals)
    return Module(_STATEMENT, 2 + len(ports), ports, gate_count=0, is_cell=True), nets


@cache
def _gate(table: int, *reads: int) -> Module:
    module, nets = _primitive(reads)
    return replace(module, gates=Gates(np.array([table], np.uint8), nets[None], joined([2])))


@cache
def _held(is_latch: bool, initial: int, *reads: int) -> Module:
    module, nets = _primitive(reads)
    data, control, set_, clear = nets[:, None]
    row = Storage(np.array([is_latch]), control, data, set_, clear, joined([2]), np.array([initial], np.int8))
    return replace(module, storage=row)
