"""Build one module, with one set of parameters."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from gatec.netlist.module import Nets
from gatec.verilog.behaviour.arrays import allocate_arrays
from gatec.verilog.behaviour.declarations import Overrides
from gatec.verilog.behaviour.processes import Processes
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft import values
from gatec.verilog.draft.finish import Outline, finish
from gatec.verilog.draft.module import Bits, Draft, Z
from gatec.verilog.draft.resolve import Role
from gatec.verilog.draft.scope import Parameter, Scope, Signal
from gatec.verilog.draft.units import Pin, Unit, supply_level
from gatec.verilog.draft.values import Value
from gatec.verilog.elaborate.bulk import BulkBuilder
from gatec.verilog.elaborate.generate import Generator, descendants
from gatec.verilog.elaborate.instances import Instances, Units
from gatec.verilog.parse.syntax import (
    Assignment,
    Connection,
    Declaration,
    Defparam,
    Instantiation,
    ModuleSyntax,
    Name,
    Node,
    Process,
    targets,
)
from gatec.verilog.source.diagnostics import Problem, Warnings


def value_key(value: Value | None) -> Hashable:
    return value and (value.width, value.signed, value.data if isinstance(value.data, int) else tuple(value.data))


class Elaboration:
    """Making one evaluates only the parameters, which is enough to tell whether this module has been built before."""

    def __init__(self, syntax: ModuleSyntax, overrides: Overrides, units: Units, warnings: Warnings) -> None:
        self.syntax, self.overrides, self.warnings = syntax, overrides, warnings
        self.draft, self.root = Draft(syntax.position), Scope()
        self.interpreter = Interpreter(self.draft, warnings, self.root)
        self.generator = Generator(self.interpreter, overrides)
        self.instances = Instances(self.interpreter, units, overrides)
        self.generator.declare_constants(self.root, syntax.items)

    def key(self) -> Hashable:
        own = [value_key(symbol.value) for symbol in self.root.symbols.values() if isinstance(symbol, Parameter)]
        deeper = frozenset((path, value_key(value)) for path, value in self.instances.inherited.items())
        return self.syntax.name, tuple(own), deeper

    def build(self, role: Role) -> Unit:
        self.draft.keeps_cells = role.keeps_cells and not role.is_cell
        self.generator.expand(self.root, self.syntax.items)
        scopes = descendants(self.root)
        for scope in scopes:
            self._prepare(scope, scope.items)
        self.interpreter.scope = self.root
        left = BulkBuilder(self.syntax.bulk, self.root, self.instances, self._declare_implicit).build(scopes)
        self._prepare(self.root, left)
        self.root.items = sorted(self.root.items + left, key=lambda item: item.position)
        allocate_arrays(self.interpreter, scopes)
        pins, wires = self._pins(role.is_top, role.is_cell)
        self.draft.declared = self.draft.net_count
        self._build_items(scopes)
        if self.syntax.first_delay:
            self.warnings.add("delays", self.syntax.first_delay, f"the delays in '{self.syntax.name}' are ignored")
        return finish(self.draft, Outline(self.syntax.name, pins, wires, descendants(self.root), role), self.warnings)

    def _prepare(self, scope: Scope, items: list[Node]) -> None:
        """Declare the implicit nets, and gather the defparams."""
        self.interpreter.scope = scope
        for item in items:
            if isinstance(item, Defparam):
                self.instances.defparam(item, self.syntax.name)
            elif isinstance(item, Assignment | Instantiation):
                sides = [item.target] if isinstance(item, Assignment) else [wire.value for wire in item.connections]
                for name in (name for side in sides if side for name in targets(side)):
                    if not name.selects and not name.within and scope.lookup(name.identifier) is None:
                        self._declare_implicit(name.identifier, name.position)

    def _declare_implicit(self, name: str, position: int) -> None:
        if self.syntax.net_type == "none":
            raise self.interpreter.scope.undeclared(position, name)
        self.interpreter.declare(Declaration(position, (self.syntax.net_type,), None, [name]))

    def _build_items(self, scopes: list[Scope]) -> None:
        interpreter, processes = self.interpreter, Processes(self.interpreter)
        initial: list[tuple[Scope, Node]] = []
        for scope in scopes:
            for item in scope.items:
                interpreter.scope, interpreter.steps = scope, 0
                self.draft.position = max(item.position, self.syntax.position)
                if isinstance(item, Assignment):
                    self._assign(item)
                elif isinstance(item, Instantiation):
                    self.instances.add(item)
                elif isinstance(item, Process) and item.is_initial:
                    initial.append((scope, item.body))
                elif isinstance(item, Process):
                    processes.always(item)
        processes.start(initial)
        processes.finish()
        self.instances.finish()

    def _assign(self, assignment: Assignment) -> None:
        interpreter, counted = self.interpreter, self.draft.gate_count
        wires = interpreter.wires(assignment.target)
        interpreter.widest_operand = 0
        bits = values.as_bits(interpreter.assigned(assignment.value, len(wires)), len(wires))
        self.draft.drive(wires, bits, assignment.strength)
        if len(wires) == 1 and interpreter.widest_operand == 1:
            self.draft.gate_count = counted + 1

    def _pins(self, is_top: bool, is_cell: bool) -> tuple[tuple[Pin, ...], Nets]:
        self.interpreter.scope = self.root
        pins: list[Pin] = []
        wires: Bits = []
        listed: set[Signal] = set()
        names: set[str | None] = set()
        for port in self.syntax.ports:
            signals = self._port_signals(port)
            listed.update(signals)
            bits = self.interpreter.wires(port.value) if port.value else []
            whole = signals[0] if isinstance(port.value, Name) and not port.value.selects else None
            name = port.name or (whole.name if whole else None)
            if is_top and bits and (name is None or name in names):
                raise Problem(port.position, "each port of the top module needs a name of its own")
            names.add(name)
            directions = {signal.direction for signal in signals} or {"ignored"}
            direction = str(directions.pop()) if len(directions) == 1 else "inout"
            if is_cell and name and direction != "output" and (level := supply_level(name)) is not None:
                self.draft.tie(bits, level)
                direction, bits = "ignored", []
            pins.append(Pin(name, direction, len(wires), len(bits), bool(whole and whole.signed), self._default(whole)))
            wires += bits
        for signal in (symbol for symbol in self.root.symbols.values() if isinstance(symbol, Signal)):
            if signal.kinds != ("wire",) and signal.direction and signal not in listed:
                raise Problem(signal.position, f"'{signal.name}' is not in the module's list of ports; add it there")
        return tuple(pins), np.array(wires, np.int32)

    def _default(self, signal: Signal | None) -> tuple[int, ...] | None:
        if signal not in self.generator.defaults:
            return None
        expression = self.generator.defaults[signal]
        bits = values.as_bits(self.interpreter.assigned(expression, signal.width), signal.width)
        if max(bits) > Z:
            raise Problem(expression.position, f"the default of the input '{signal.name}' must be a constant")
        return tuple(bits)

    def _port_signals(self, port: Connection) -> list[Signal]:
        signals = []
        for name in targets(port.value) if port.value else ():
            signal = self.root.symbols.get(name.identifier)
            if not isinstance(signal, Signal) or not signal.direction:
                message = f"the port '{name.identifier}' has no direction; declare it as input, output or inout"
                raise Problem(name.position, message)
            signals.append(signal)
        return signals
