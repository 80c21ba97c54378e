"""Connect the instances of one module, one at a time, and place all those of a kind together."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from gatec.cells.cell import SUPPLY_NAME
from gatec.netlist.module import ONE, ZERO, Module, no_nets
from gatec.verilog.behaviour.declarations import Arguments, Overrides
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft import values, words
from gatec.verilog.draft.module import Bits, Switch
from gatec.verilog.draft.primitives import primitive
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.draft.units import Pin, Unit, no_rows, place, with_strength
from gatec.verilog.draft.values import Constant
from gatec.verilog.elaborate.ties import Ties, below
from gatec.verilog.parse.syntax import (
    Concatenation,
    Connection,
    Defparam,
    Expression,
    Instantiation,
    ModuleSyntax,
    Name,
    Number,
)
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem
from gatec_runtime.errors import nearest


class Units(Protocol):
    tied: set[str]
    """The patterns of `--tie` that have matched."""

    def unit(self, kind: str, position: int, arguments: Arguments, defparams: Overrides, ties: Ties) -> Unit | None:
        """`None` if nothing defines `kind`."""

    def reached_from(self, kind: str) -> frozenset[str]:
        """The names that hierarchical names lead through, in this module and those below it."""

    def body(self, kind: str) -> ModuleSyntax | None:
        """The Verilog module that stands for `kind`, if one does."""

    def undefined(self, kind: str, position: int, count: int, pins: Sequence[str | None]) -> None:
        """Note `count` instances of a type that nothing defines, which have connections to `pins`."""

    def pattern(self, text: str, target: int, operands: int) -> Unit | None:
        """The cell for a `StatementSeries`, if its statement is one that needs no remark."""


@dataclass
class _Group:
    wires: array[int] = field(default_factory=lambda: array("i"))
    positions: list[int] = field(default_factory=list)
    paths: list[tuple[str, ...]] = field(default_factory=list)


def match_pins(unit: Unit, kind: str, names: Sequence[str | None], position: int) -> list[Pin | None]:
    """The pin for each connection, or `None` where it is ignored."""
    if not any(names):
        if len(names) > len(unit.pins):
            raise Problem(position, f"'{kind}' has {len(unit.pins)} ports, but {len(names)} are connected here")
        return [None if pin.direction == "ignored" else pin for pin in unit.pins[: len(names)]]
    pins: dict[str, Pin | None] = {}
    for name in names:
        if name is None:
            raise Problem(position, "syntax error: connect ports all by name or all by order, with no stray comma")
        if name in pins:
            raise Problem(position, f"the port '{name}' is connected twice; remove one")
        pin = unit.pins[unit.pin_numbers[name]] if name in unit.pin_numbers else None
        if pin is None and not SUPPLY_NAME.fullmatch(name):
            known = [other.name for other in unit.pins if other.name]
            hint = nearest(name, known) or f"; its ports are {', '.join(known[:20]) or 'none'}"
            raise Problem(position, f"'{kind}' has no port '{name}'{hint}")
        pins[name] = None if pin is None or pin.direction == "ignored" else pin
    return list(pins.values())


def _has_instance(scope: Scope, step: str) -> bool:
    names = (step, step.rpartition("[")[0])
    return any(isinstance(item, Instantiation) and item.name in names for item in scope.items)


class Instances:
    def __init__(self, interpreter: Interpreter, units: Units, overrides: Overrides, ties: Ties) -> None:
        self.interpreter, self.draft, self.units = interpreter, interpreter.draft, units
        self.ties = ties
        self.reached: set[str] = set()
        """The names that hierarchical names lead through."""
        self.reaching_up: set[str] = set()
        """The modules with a hierarchical name, at any depth, that starts at a module which is built here."""
        self.reached_paths: set[tuple[str, ...]] = set()
        """The instances that have such a name."""
        self.groups: dict[Unit, _Group] = {}
        self.paths: set[tuple[str, ...]] = set()
        self.defparams: dict[tuple[str, ...], tuple[Constant, int]] = {}
        self.inherited = {path: value for path, value in overrides.items() if len(path) > 1}
        self.by_instance: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
        """The paths of the defparams that are still to be used, under each start of that path."""
        for path, value in self.inherited.items():
            self._add_defparam(path, value, self.draft.position)

    def is_named(self, path: tuple[str, ...]) -> bool:
        """Whether a defparam or a hierarchical name may lead into this instance."""
        return path in self.by_instance or path[-1] in self.reached

    def defparam(self, defparam: Defparam) -> None:
        """Its path starts in the nearest scope that has the first step. One from further up the hierarchy wins."""
        first, *rest = steps = self.interpreter.path(defparam.target)
        *blocks, outermost = self.interpreter.scope.ancestors()
        home = next((scope for scope in blocks if first in scope.children or _has_instance(scope, first)), outermost)
        is_own_name = home is outermost and len(rest) > 1 and first == outermost.module
        path = (*home.path, *(rest if is_own_name else steps))
        if path not in self.inherited:
            self._add_defparam(path, self.interpreter.parameter_value(defparam.value), defparam.position)

    def _add_defparam(self, path: tuple[str, ...], value: Constant, position: int) -> None:
        if path not in self.defparams:
            for length in range(1, len(path)):
                self.by_instance.setdefault(path[:length], []).append(path)
        self.defparams[path] = (value, position)

    def add(self, instance: Instantiation) -> None:
        interpreter = self.interpreter
        if instance.is_primitive and (instance.type == "rtran" or "tranif" in instance.type):
            self._add_switch(instance)
            return
        names = [instance.name or f"unnamed at {instance.position}"]
        if instance.range:
            left, right = interpreter.bounds(instance.range)
            if abs(left - right) >= limits.GENERATE_STEPS:
                raise Problem(
                    instance.position, f"this array has more than the limit of {limits.GENERATE_STEPS:,} instances"
                )
            step = 1 if left >= right else -1
            names = [f"{names[0]}[{index}]" for index in range(right, left + step, step)]
        paths = [(*interpreter.scope.path, name) for name in names]
        found = [self._unit(instance, path) for path in paths]
        units = [unit for unit in found if unit]
        if not units:
            connected = [connection.name for connection in instance.connections if connection.value]
            self.units.undefined(instance.type, instance.position, len(paths), connected)
            return
        if any(unit.pins != units[0].pins for unit in units if unit is not units[0]):
            raise Problem(instance.position, "defparam gives the instances of this array different ports")
        for unit, path, wires in zip(units, paths, self._connect(instance, units[0], len(units)), strict=True):
            group = self.groups.get(unit) or self.groups.setdefault(unit, _Group())
            group.wires.extend(wires)
            group.positions.append(instance.position)
            group.paths.append(path)
            if not unit.is_cell:
                self.claim(path, instance.position)

    def _add_switch(self, instance: Instantiation) -> None:
        interpreter, kind = self.interpreter, instance.type
        left, right = interpreter.bounds(instance.range) if instance.range else (0, 0)
        count, terminals = abs(left - right) + 1, [item.value for item in instance.connections if item.value]
        columns = [interpreter.wires(end) for end in terminals[:2]]
        columns += [interpreter.value(each).bits for each in terminals][2:] + [[ONE]] * (kind == "rtran")
        if len(columns) != 3 or any(len(bits) not in (1, count) for bits in columns[:2]):
            raise Problem(instance.position, f"wrong terminals for '{kind}': list its two ends, and then any control")
        for index in range(count):
            *ends, control = (bits[index % len(bits)] for bits in columns)
            gate = self.draft.not_(control) if kind.endswith("0") else control
            self.draft.switches.append(Switch(kind, ends, gate, instance.position))

    def join(self, instance: Instantiation, pins: tuple[Pin, ...], inner: Bits) -> None:
        """Connect an instance that is built in this draft, with the wires `inner` on its pin bits."""
        (outer,) = self._connect(instance, Unit(Module(instance.type, 0, (), 0), pins, no_nets(), no_rows(4)), 1)
        for pin in pins:
            bits = slice(pin.start, pin.start + pin.width)
            if pin.direction == "input":
                self.draft.drive(inner[bits], outer[bits])
            else:
                self.draft.joins.add_columns(inner[bits], outer[bits])

    def parameters(
        self, instance: Instantiation, path: tuple[str, ...], deepest: int = limits.HIERARCHY_DEPTH
    ) -> tuple[Arguments, Overrides]:
        """An instance's own values, and those of the defparams that lead at most `deepest` steps into it."""
        value = self.interpreter.parameter_value
        arguments = [(item.name, value(item.value)) for item in instance.parameters if item.value]
        mine = [other for other in self.by_instance.get(path, ()) if len(other) <= len(path) + deepest]
        return arguments, {
            other[len(path) :]: self.defparams.pop(other)[0] for other in mine if other in self.defparams
        }

    def claim(self, path: tuple[str, ...], position: int) -> None:
        if path in self.paths:
            raise Problem(position, f"two instances are named '{path[-1]}'; rename one")
        self.paths.add(path)

    def finish(self) -> None:
        for path, (_, position) in self.defparams.items():
            message = f"defparam '{'.'.join(path)}' names no parameter of an instance below here; check its path"
            raise Problem(position, message)
        for unit, group in self.groups.items():
            wires = np.frombuffer(group.wires, np.int32).reshape(len(group.paths), unit.width)
            place(self.draft, unit, wires, np.array(group.positions, np.int32), group.paths)

    def _unit(self, instance: Instantiation, path: tuple[str, ...]) -> Unit | None:
        if instance.is_primitive:
            unit = primitive(instance.type, len(instance.connections), instance.strength)
            if not unit or any(connection.name or not connection.value for connection in instance.connections):
                raise Problem(
                    instance.position, f"wrong terminals for '{instance.type}': list them by order, outputs first"
                )
            return unit
        arguments, defparams = self.parameters(instance, path)
        unit = self.units.unit(instance.type, instance.position, arguments, defparams, below(self.ties, path))
        return with_strength(unit, instance.strength) if unit and instance.strength is not None else unit

    def _connect(self, instance: Instantiation, unit: Unit, count: int) -> list[Bits]:
        """The wires on the pin bits of each instance of an array, rightmost first."""
        names = [connection.name for connection in instance.connections]
        pins = match_pins(unit, instance.type, names, instance.position)
        given = {pin.start: item for pin, item in zip(pins, instance.connections, strict=True) if pin and pin.width}
        rows: list[Bits] = [[] for _ in range(count)]
        for pin in unit.pins:
            if pin.width:
                bits = self._pin(instance, unit, pin, given.get(pin.start), count)
                for index, row in enumerate(rows):
                    row += bits if len(bits) == pin.width else bits[index * pin.width : (index + 1) * pin.width]
        return rows

    def _pin(self, instance: Instantiation, unit: Unit, pin: Pin, connection: Connection | None, count: int) -> Bits:
        """As many nets as the pin has bits, or that many for each of `count` instances."""
        interpreter, draft = self.interpreter, self.draft
        expression = connection.value if connection else None
        if expression is None and pin.default and not (connection and connection.name):
            expression = Number(instance.position, pin.width, False, words.to_integer(list(pin.default)) or 0)
        if expression is None:
            return draft.new_bits(pin.width * count)
        if pin.name in unit.unmodelled:
            self._check_unread(instance, pin, expression, unit.unmodelled[str(pin.name)])
            return draft.new_bits(pin.width * count)
        if pin.direction == "output" or (pin.direction == "inout" and self._is_wire(expression)):
            wires = interpreter.wires(expression)
            width = self._width(instance, pin, expression, len(wires), count)
            if pin.direction == "inout":
                interpreter.value(expression)  # marks it as read
            elif len(wires) > width:
                inner = draft.new_bits(width)
                draft.drive(wires, inner + [inner[-1] if pin.signed else ZERO] * (len(wires) - width))
                return inner
            return wires[:width] + draft.new_bits(max(0, width - len(wires)))
        bound = interpreter.rounded(expression)
        width = self._width(instance, pin, expression, bound.width, count)
        bits = values.as_bits(interpreter.fit(bound, width), width)
        if pin.direction == "input":
            return bits
        wires = draft.new_bits(width)
        draft.drive(wires, bits)
        return wires

    def _check_unread(self, instance: Instantiation, pin: Pin, expression: Expression, reason: str) -> None:
        message = (
            f"the output '{pin.name}' of '{instance.type}' is used, but {reason}; give its function with --liberty, "
            "its Verilog with -v, or a C model with --model"
        )
        problem = Problem(instance.position, message)
        self.draft.forbidden += [(wire, problem) for wire in self.interpreter.wires(expression)]

    def _is_wire(self, expression: Expression) -> bool:
        if isinstance(expression, Concatenation):
            return all(self._is_wire(part) for part in expression.parts)
        if not isinstance(expression, Name) or not isinstance(self.interpreter.symbol(expression), Signal):
            return False
        (access,) = self.interpreter.accesses(expression)
        return not access.signal.is_variable and isinstance(access.word, int) and isinstance(access.window.offset, int)

    def _width(self, instance: Instantiation, pin: Pin, expression: Expression, width: int, count: int) -> int:
        if width in (pin.width, pin.width * count):
            return width
        if isinstance(expression, Number) and not expression.sized:
            return pin.width
        port = f"the port '{pin.name}' of '{instance.type}' has {pin.width} bit{'s' * (pin.width > 1)}"
        if count > 1:
            expected = f"an array of {count} needs {pin.width} or {pin.width * count}"
            raise Problem(expression.position, f"{port}, so {expected} here, not {width}")
        message = f"{port}, but its connection has {width}: the width is adjusted as in an assignment"
        self.interpreter.warnings.add("port widths", expression.position, message)
        return pin.width
