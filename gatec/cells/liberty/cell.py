"""Model one Liberty cell. Only what its outputs depend on is built."""

from __future__ import annotations

import re
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial

from gatec.cells import transitions
from gatec.cells.cell import CannotModel, Cell, WeakDriver
from gatec.cells.circuit import Circuit, Function
from gatec.cells.liberty import state as liberty_state
from gatec.cells.liberty.function import evaluate
from gatec.cells.liberty.pins import Pins
from gatec.cells.liberty.state import StateGroup, build_state, state_group, with_scan
from gatec.cells.liberty.statetable import StateTable
from gatec.cells.liberty.syntax import Group
from gatec.netlist.module import ONE, Nets, Port
from gatec_runtime.errors import nearest

_CLOCK_GATE = re.compile(r"latch_(posedge|negedge)(_precontrol|_postcontrol)?(_obs)?")
_PASSIVE_DRIVERS = {"pull_up", "pull_down", "bus_hold"}
_FUNCTIONS = ("function", "state_function", "internal_node")


def liberty_cell(group: Group, bus_types: Mapping[str, Group], keeps_unknowns: bool) -> Cell:
    pins = Pins(group, bus_types)
    driven = [name for name in pins.ports if pins.direction(name) in ("output", "inout")]
    unmodelled: dict[str, str] = {}
    model = partial(_Model, group, pins, bus_types, keeps_unknowns)
    try:
        return model().cell(unmodelled)
    except (CannotModel, RecursionError):
        # Find the outputs that are at fault, each in a circuit of its own, since a failure leaves one half built.
        for name in driven:
            try:
                model().output(name)
            except CannotModel as reason:
                unmodelled[name] = str(reason)
            except RecursionError:
                unmodelled[name] = "its function is nested too deeply"
        return model().cell(unmodelled)


class _Model:
    def __init__(self, group: Group, pins: Pins, bus_types: Mapping[str, Group], keeps_unknowns: bool) -> None:
        self._group = group
        self._pins = pins
        self._bus_types = bus_types
        self._keeps_unknowns = keeps_unknowns
        self._circuit = Circuit()
        self._inputs = {
            name: self._circuit.variable() for name, bit in pins.bits.items() if bit.direction in ("input", "inout")
        }
        self._driven: dict[str, Function | None] = {}  # None while it is being worked out
        self._states: dict[Hashable, Function] = {}

    def cell(self, unmodelled: Mapping[str, str]) -> Cell:
        circuit = self._circuit
        ports: list[Port] = []
        enables: dict[str, Nets] = {}
        weak = tuple(self._weak_drivers(unmodelled))
        for name, bits in self._pins.ports.items():
            direction = self._pins.direction(name)
            if direction in ("input", "inout"):
                ports.append(Port(name, "input", circuit.port_nets(self._inputs[bit] for bit in reversed(bits))))
            if direction not in ("output", "inout"):
                continue
            nothing = [circuit.zero] * len(bits)
            values, driving = (nothing, nothing) if name in unmodelled else self.output(name)
            if direction == "inout" or (name not in unmodelled and not all((~each).is_zero for each in driving)):
                enables[name] = circuit.port_nets(driving)
            else:
                values = [self._buffered(value) for value in values]
            ports.append(Port(name, "output", circuit.port_nets(values)))
        file, line = self._group.file, self._group.line
        module = circuit.module(self._group.name, ports, file, line)
        power_pins = frozenset(self._pins.supplies)
        origin = f"{file}:{line}"
        return Cell(module, tuple(self._pins.ports), enables, power_pins, unmodelled, None, origin, weak)

    def _buffered(self, value: Function) -> Function:
        """A buffer's output is a net of its own, or it could be named as the driver of its input."""
        if not any(value.nets == each.nets and (value ^ each).is_zero for each in self._inputs.values()):
            return value
        self._circuit.drive(output := self._circuit.variable(), value)
        return output

    def output(self, port: str) -> tuple[list[Function], list[Function]]:
        """What each bit of a port drives and when it does, bit 0 first."""
        bits = self._pins.ports[port][::-1]
        drivers = [self._strong_driver(bit) for bit in bits]
        return [value for value, _ in drivers], [enable for _, enable in drivers]

    def _strong_driver(self, name: str) -> tuple[Function, Function]:
        value, enable = self._driver(name)
        kinds = self._pins.bits[name].driver_types
        is_constant = not value.nets and not enable.nets
        if is_constant and ("pull_down" if value.is_zero else "pull_up") in kinds:
            return value, self._circuit.zero
        # Tie cells are marked as open too, and do drive their one value.
        for level, (resistive, opened) in enumerate((("resistive_0", "open_source"), ("resistive_1", "open_drain"))):
            if kinds & {"resistive", resistive} or (opened in kinds and value.nets):
                enable &= ~value if level else value
        return value, enable

    def _driver(self, name: str) -> tuple[Function, Function]:
        """The value of a pin's function, and when it is not `z`."""
        bit, zero = self._pins.bits[name], self._circuit.zero
        has_function = any(attribute in bit.attributes for attribute in _FUNCTIONS)
        is_weak = bit.driver_types & _PASSIVE_DRIVERS
        is_passive = bit.driver_types or len(self._pins.bits) == 1  # a bus holder or a diode
        if not has_function and (is_weak or (bit.direction == "inout" and is_passive)):
            return zero, zero
        enable = ~self._evaluate(bit.attributes.get("three_state", "0"), bit.position, bit.width)
        return (zero if enable.is_zero else self._drive(name)), enable

    def _weak_drivers(self, unmodelled: Mapping[str, str]) -> Iterator[WeakDriver]:
        circuit = self._circuit
        for port, names in self._pins.ports.items():
            for place, name in enumerate(reversed(names) if port not in unmodelled else ()):
                for value, enable in self._pulls(name):
                    yield WeakDriver(port, place, "pull", circuit.net(value), circuit.net(enable))
                if "bus_hold" in self._pins.bits[name].driver_types:
                    yield WeakDriver(port, place, "weak", circuit.net(self._inputs[name]), ONE)

    def _pulls(self, name: str) -> Iterator[tuple[Function, Function]]:
        bit, circuit = self._pins.bits[name], self._circuit
        for level, (kind, value) in enumerate((("pull_down", circuit.zero), ("pull_up", circuit.one))):
            if when := bit.attributes.get(f"{kind}_function"):
                yield value, self._evaluate(when, bit.position, bit.width)
            elif kind in bit.driver_types:
                yield value, circuit.one
            if bit.direction != "input" and bit.driver_types & {"resistive", f"resistive_{level}"}:
                driven, enable = self._driver(name)
                yield value, enable & (driven if level else ~driven)

    def _drive(self, name: str) -> Function:
        """The value that an output or internal pin is given."""
        if name not in self._driven:
            self._driven[name] = None
            self._driven[name] = self._function_of(name)
        function = self._driven[name]
        if function is None:
            raise CannotModel(f"the function of '{name}' depends on itself")
        return function

    def _function_of(self, name: str) -> Function:
        bit = self._pins.bits[name]
        given = bit.attributes
        if expression := given.get("function") or given.get("state_function"):
            return self._evaluate(expression, bit.position, bit.width)
        if "internal_node" in given:
            mapped = [self._member(each, bit.position, bit.width) for each in given.get("input_map", "").split()]
            return self._table_node(given["internal_node"], tuple(mapped))
        if name in self._pins.marked("clock_gate_out_pin"):
            return self._gated_clock()
        if self._test_pins and name in self._test_pins.bits:
            return self._test_function(self._test_pins.bits[name].attributes)
        raise CannotModel("it has no function")

    def _evaluate(self, expression: str, position: int = 0, width: int = 1) -> Function:
        return evaluate(expression, partial(self._value, position=position, width=width))

    def _value(self, name: str, position: int = 0, width: int = 1) -> Function:
        """What a name means in an expression for one bit of a bus, a bundle or a bank."""
        if name in ("0", "1") or name in self._pins.supplies:
            return self._circuit.one if self._pins.supplies.get(name, name == "1") else self._circuit.zero
        name = self._member(name, position, width)
        if name in self._inputs:
            return self._inputs[name]
        for group in self._state_groups:
            if name in group.names:
                return self._state_variable(group, name, _place(name, group.width, position, width))
        is_pin = name in self._pins.bits
        is_node = any(name in table.nodes for table in self._tables)
        if is_node and not (is_pin and "internal_node" in self._pins.bits[name].attributes):
            return self._table_node(name, ())
        if is_pin:
            return self._drive(name)
        raise CannotModel(f"its function reads '{name}', which it does not define{nearest(name, self._pins.bits)}")

    def _member(self, name: str, position: int, width: int) -> str:
        members = self._pins.expand(name)
        return members[_place(name, len(members), position, width)]

    def _state(self, key: Hashable, build: Callable[[Function], None]) -> Function:
        """A bit of state. Its net is known before `build` drives it, so that states may read each other."""
        if key not in self._states:
            self._states[key] = self._circuit.variable()
            build(self._states[key])
        return self._states[key]

    @cached_property
    def _state_groups(self) -> list[StateGroup]:
        groups = [state_group(group) for group in self._group.groups(*liberty_state.KINDS)]
        if not groups and self._test_pins and not self._tables:
            tested = self._group.groups("test_cell")[0].groups(*liberty_state.KINDS)
            groups = [with_scan(state_group(group), self._test_pins) for group in tested]
        return [replace(group, keeps_unknowns=self._keeps_unknowns) for group in groups]

    def _state_variable(self, group: StateGroup, name: str, position: int) -> Function:
        expression = partial(self._evaluate, position=position, width=group.width)

        def stored(inverse: bool) -> Function:
            build = partial(build_state, self._circuit, group, evaluate=expression, inverse=inverse)
            return self._state((group, position, inverse), build)

        first, second = group.when_both
        if name == group.names[0]:
            return stored(inverse=False)
        if any(unknown := [group.is_unknown_when_both(variable) for variable in (0, 1)]):
            return ~stored(inverse=not all(unknown))
        if first != second and "N" in (first, second):
            return ~stored(inverse=True)
        if first != second or first == "N":
            return ~stored(inverse=False)
        both = expression(group.attributes["clear"]) & expression(group.attributes["preset"])
        return both.choose(self._circuit.one if second == "H" else self._circuit.zero, ~stored(inverse=False))

    @cached_property
    def _tables(self) -> list[StateTable]:
        return [StateTable(group) for group in self._group.groups("statetable")]

    def _table_node(self, name: str, input_map: tuple[str, ...]) -> Function:
        """A node of a statetable. `input_map` names pins to use for the table's inputs and then for its nodes."""
        table = next((table for table in self._tables if name in table.nodes), None)
        if not table:
            raise CannotModel(f"it has no statetable with the node '{name}'")
        node = table.nodes.index(name)
        if (source := table.inverse_of(node)) is not None:
            return ~self._table_node(table.nodes[source], input_map)
        columns = table.inputs + table.nodes

        def input_at(index: int) -> Function:
            if index < len(input_map) and input_map[index] != "-":
                return self._value(input_map[index])
            if index < len(table.inputs):
                return self._value(columns[index])
            return self._table_node(columns[index], input_map)

        inverted = table.starts_high(node)

        def build(state: Function) -> None:
            transitions.build(self._circuit, transitions.fit(table.transitions(node, inverted)), state, input_at)

        state = self._state((name, input_map), build)
        return ~state if inverted else state

    @cached_property
    def _test_pins(self) -> Pins | None:
        test_cells = self._group.groups("test_cell")
        return Pins(test_cells[0], self._bus_types) if test_cells else None

    def _test_function(self, attributes: Mapping[str, str]) -> Function:
        """An output of a scan flip-flop that is described only in its `test_cell`."""
        role = attributes.get("signal_type", "")
        if len(self._state_groups) == 1 and not self._group.groups(*liberty_state.KINDS):
            if "function" in attributes:
                return self._evaluate(attributes["function"])
            if role in ("test_scan_out", "test_scan_out_inverted"):
                state = self._value(self._state_groups[0].names[0])
                return state if role == "test_scan_out" else ~state
        raise CannotModel("it has no function")

    def _gated_clock(self) -> Function:
        """The output of a clock gate that is described only by its kind and by the roles of its pins."""
        kind = _CLOCK_GATE.fullmatch(self._group.attributes.get("clock_gating_integrated_cell", ""))
        clocks, enables, tests = (
            [self._value(pin) for pin in self._pins.marked(f"clock_gate_{role}_pin")]
            for role in ("clock", "enable", "test")
        )
        if not kind or (len(clocks), len(enables), len(tests)) != (1, 1, 1 if kind[2] else 0):
            raise CannotModel("it has no function, and is not a latch-based clock gate with marked pins")
        zero = self._circuit.zero
        pulse = clocks[0] if kind[1] == "posedge" else ~clocks[0]
        data = enables[0] | (tests[0] if kind[2] == "_precontrol" else zero)
        latch = partial(self._circuit.store, is_latch=True, control=~pulse, data=data, preset=zero, clear=zero)
        gated = pulse & (self._state("clock gate", latch) | (tests[0] if kind[2] == "_postcontrol" else zero))
        return gated if kind[1] == "posedge" else ~gated


def _place(name: str, size: int, position: int, width: int) -> int:
    """Which bit of something with `size` bits goes with a position among `width`. A single bit goes with all."""
    if size not in (1, width):
        raise CannotModel(f"its function reads the {size} bits of '{name}' where {width} are wanted")
    return position if size > 1 else 0
