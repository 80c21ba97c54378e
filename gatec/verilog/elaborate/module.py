"""Build one module, with one set of parameters."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Hashable

import numpy as np

from gatec.netlist.module import Nets
from gatec.verilog.behaviour.arrays import allocate_arrays
from gatec.verilog.behaviour.declarations import Overrides
from gatec.verilog.behaviour.effects import assigned_names, changing_names
from gatec.verilog.behaviour.processes import Processes
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft import values
from gatec.verilog.draft.finish import Outline, finish
from gatec.verilog.draft.module import Bits, Draft, Z
from gatec.verilog.draft.resolve import Role
from gatec.verilog.draft.scope import Parameter, Scope, Signal
from gatec.verilog.draft.units import Pin, Unit, supply_level
from gatec.verilog.draft.values import Constant
from gatec.verilog.elaborate import ties
from gatec.verilog.elaborate.bodies import Bodies
from gatec.verilog.elaborate.generate import descendants
from gatec.verilog.elaborate.instances import Instances, Units
from gatec.verilog.elaborate.ties import Ties
from gatec.verilog.parse.syntax import (
    Assignment,
    Connection,
    Instantiation,
    ModuleSyntax,
    Name,
    Node,
    Process,
    targets,
    walk,
)
from gatec.verilog.source.diagnostics import Problem, Warnings


def value_key(value: Constant | None) -> Hashable:
    if not isinstance(value, values.Value):
        return repr(value)
    return value.width, value.signed, value.data if isinstance(value.data, int) else tuple(value.data)


class Elaboration:
    """Making one evaluates only the parameters, which is enough to tell whether this module has been built before."""

    def __init__(
        self, syntax: ModuleSyntax, overrides: Overrides, tied: Ties, units: Units, warnings: Warnings
    ) -> None:
        self.syntax, self.overrides, self.ties, self.warnings = syntax, overrides, tied, warnings
        self.draft, self.root = Draft(syntax.position), Scope()
        self.interpreter = Interpreter(self.draft, warnings, self.root)
        self.instances = Instances(self.interpreter, units, overrides, tied)
        self.bodies = Bodies(self.instances, overrides)
        self.bodies.generator.declare_constants(self.root, syntax.items)

    def key(self) -> Hashable:
        own = [value_key(symbol.value) for symbol in self.root.symbols.values() if isinstance(symbol, Parameter)]
        deeper = frozenset((path, value_key(value)) for path, value in self.instances.inherited.items())
        return self.syntax.name, tuple(own), deeper, self.ties

    def build(self, role: Role) -> Unit:
        self.draft.keeps_cells = role.keeps_cells and not role.is_cell
        self.draft.keeps_unknowns = role.keeps_unknowns
        self.bodies.declare(self.root, self.syntax)
        scopes = descendants(self.root)
        allocate_arrays(self.interpreter, scopes)
        pins, wires = self._pins(self.root, role)
        held = self._tied_nets(scopes)
        self.draft.declared = self.draft.net_count
        self._build_items(scopes, role, held)
        if held:
            ties.hold(self.draft, held)
            for pin in (pin for pin in pins if pin.direction == "input"):
                bits = wires[pin.start : pin.start + pin.width]
                bits[:] = [self.draft.new_nets() if net in held else net for net in bits.tolist()]
        if self.syntax.first_delay:
            self.warnings.add("delays", self.syntax.first_delay, f"the delays in '{self.syntax.name}' are ignored")
        return finish(self.draft, Outline(self.syntax.name, pins, wires, descendants(self.root), role), self.warnings)

    def _tied_nets(self, scopes: list[Scope]) -> dict[int, int]:
        held: dict[int, int] = {}
        for tie, signal, bits in ties.matches(self.ties, scopes):
            self.instances.units.tied.add(tie.pattern)
            held |= bits
            if len(bits) == signal.width * signal.depth:
                self.interpreter.tied.add(signal)
        return held

    def _build_items(self, scopes: list[Scope], role: Role, held: dict[int, int]) -> None:
        """Initial blocks come first, and those of an opened instance before those of its parent, which may load it."""
        interpreter, syntaxes = self.interpreter, self.bodies.syntaxes
        delays = sorted(position for syntax in syntaxes.values() for position in syntax.delays)
        is_model = role.is_cell or any(syntax.has_timing for syntax in syntaxes.values())
        processes, order = (
            Processes(interpreter, role.is_cell, is_model),
            {root: number for number, root in enumerate(syntaxes)},
        )
        unchanging = self._unchanging(scopes, held) if is_model else []
        initial = [
            (scope, item.body)
            for scope in sorted(scopes, key=lambda scope: order[scope.ancestors()[-1]])
            for item in scope.items
            if isinstance(item, Process) and item.is_initial
        ]
        processes.start(initial, unchanging, bool(delays))
        for host, instance, scope in self.bodies.opened:
            pins, wires = self._pins(scope, Role())
            interpreter.scope, self.draft.position = host, instance.position
            self.instances.join(instance, pins, wires.tolist())
        for scope in scopes:
            for item in scope.items:
                interpreter.scope, interpreter.steps = scope, 0
                self.draft.position = max(item.position, self.syntax.position)
                if isinstance(item, Assignment):
                    self._assign(item)
                elif isinstance(item, Instantiation):
                    self.instances.add(item)
                elif isinstance(item, Process) and not item.is_initial:
                    processes.always(item)
                if delays:
                    self._note_delay(item, delays)
            if delays:
                self._note_net_delays(scope, delays)
        processes.finish()
        self.instances.finish()
        processes.check()

    def _unchanging(self, scopes: list[Scope], held: dict[int, int]) -> list[Signal]:
        """The variables that only initial blocks assign. So far, only what the scanner took has read any."""
        changing = changing_names([item for syntax in self.bodies.syntaxes.values() for item in syntax.items])
        changing |= changing_names([item for scope in scopes for item in scope.items])
        signals = (each for scope in scopes for each in scope.symbols.values() if isinstance(each, Signal))
        return [
            signal
            for signal in signals
            if signal.is_variable and not (signal.memory or signal.is_read or signal.name in changing)
            if not held or held.keys().isdisjoint(signal.nets)
        ]

    def _is_delayed(self, first: int, last: int, delays: list[int]) -> bool:
        """Whether a delay stands between the start of the statement at `first` and `last`."""
        after = bisect_left(delays, self.warnings.text.text.rfind(";", 0, max(0, first)))
        return after < len(delays) and delays[after] < last

    def _note_delay(self, item: Node, delays: list[int]) -> None:
        if isinstance(item, Process) and item.is_initial:
            return
        if self._is_delayed(item.position, max(node.position for node in walk(item)), delays):
            output = item.connections[0].value if isinstance(item, Instantiation) and item.is_primitive else None
            for name in targets(output) if output else assigned_names(item):
                self._mark_delayed(self.interpreter.scope.lookup(name.identifier))

    def _note_net_delays(self, scope: Scope, delays: list[int]) -> None:
        for symbol in scope.symbols.values():
            if self._is_delayed(symbol.position, symbol.position, delays):
                self._mark_delayed(symbol)

    def _mark_delayed(self, signal: object) -> None:
        if isinstance(signal, Signal) and not signal.dimensions:
            self.draft.delayed.update(signal.nets)

    def _assign(self, assignment: Assignment) -> None:
        interpreter, counted = self.interpreter, self.draft.gate_count
        if interpreter.only_keeps_time(assignment):
            return
        wires = interpreter.wires(assignment.target)
        interpreter.widest_operand = 0
        bits = values.as_bits(interpreter.assigned(assignment.value, len(wires)), len(wires))
        self.draft.drive(wires, bits, assignment.strength)
        if len(wires) == 1 and interpreter.widest_operand == 1:
            self.draft.gate_count = counted + 1

    def _pins(self, root: Scope, role: Role) -> tuple[tuple[Pin, ...], Nets]:
        self.interpreter.scope = root
        pins: list[Pin] = []
        wires: Bits = []
        listed: set[Signal] = set()
        names: set[str | None] = set()
        for port in self.bodies.syntaxes[root].ports:
            signals = self._port_signals(port)
            listed.update(signals)
            bits = self.interpreter.wires(port.value) if port.value else []
            whole = signals[0] if isinstance(port.value, Name) and not port.value.selects else None
            name = port.name or (whole.name if whole else None)
            if role.is_top and bits and (name is None or name in names):
                raise Problem(port.position, "each port of the top module needs a name of its own")
            names.add(name)
            directions = {signal.direction for signal in signals} or {"ignored"}
            direction = str(directions.pop()) if len(directions) == 1 else "inout"
            if role.is_cell and name and direction != "output" and (level := supply_level(name)) is not None:
                self.draft.tie(bits, level)
                direction, bits = "ignored", []
            pins.append(Pin(name, direction, len(wires), len(bits), bool(whole and whole.signed), self._default(whole)))
            wires += bits
        for signal in (symbol for symbol in root.symbols.values() if isinstance(symbol, Signal)):
            if signal.kinds != ("wire",) and signal.direction and signal not in listed:
                raise Problem(signal.position, f"'{signal.name}' is not in the module's list of ports; add it there")
        return tuple(pins), np.array(wires, np.int32)

    def _default(self, signal: Signal | None) -> tuple[int, ...] | None:
        if not signal or signal not in self.bodies.generator.defaults:
            return None
        expression = self.bodies.generator.defaults[signal]
        bits = values.as_bits(self.interpreter.assigned(expression, signal.width), signal.width)
        if max(bits) > Z:
            raise Problem(expression.position, f"the default of the input '{signal.name}' must be a constant")
        return tuple(bits)

    def _port_signals(self, port: Connection) -> list[Signal]:
        signals = []
        for name in targets(port.value) if port.value else ():
            signal = self.interpreter.scope.symbols.get(name.identifier)
            if not isinstance(signal, Signal) or not signal.direction:
                message = f"the port '{name.identifier}' has no direction; declare it as input, output or inout"
                raise Problem(name.position, message)
            signals.append(signal)
        return signals
