"""Give declared names their ranges, values and nets."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from gatec.verilog.behaviour.expressions import check_width
from gatec.verilog.behaviour.reals import RealNumber, rounded
from gatec.verilog.behaviour.references import Reader
from gatec.verilog.draft.module import Draft, NetKind
from gatec.verilog.draft.scope import Parameter, Scope, Signal
from gatec.verilog.draft.values import Constant, Value, of_integer, simplest
from gatec.verilog.parse.syntax import PARAMETER_KINDS, Declaration, Expression, ModuleSyntax, Range
from gatec.verilog.parse.tokens import DIRECTIONS, NET_TYPES, VARIABLE_TYPES
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Warnings
from gatec_runtime.errors import nearest

Overrides = Mapping[tuple[str, ...], Constant]
"""Values for parameters, by their paths from a module."""
Arguments = Sequence[tuple[str | None, Constant]]
"""The `#(...)` of an instance: each value with its parameter's name, or with none in a list by order."""

_TYPES = frozenset({*NET_TYPES, *VARIABLE_TYPES})
_FIXED_RANGES = {"integer": (31, 0), "time": (63, 0)}
_NET_KINDS = {"tri0": NetKind.PULL_DOWN, "tri1": NetKind.PULL_UP, "supply0": NetKind.SUPPLY_0}
_NET_KINDS |= {"supply1": NetKind.SUPPLY_1, "wand": NetKind.WIRED_AND, "triand": NetKind.WIRED_AND}
_NET_KINDS |= {"wor": NetKind.WIRED_OR, "trior": NetKind.WIRED_OR}
_LARGEST_INDEX = (1 << 31) - 1


def overrides_for(syntax: ModuleSyntax, position: int, arguments: Arguments, defparams: Overrides) -> Overrides:
    names = [item.names[0] for item in syntax.items if isinstance(item, Declaration) and "parameter" in item.kinds]
    if any(name is None for name, _ in arguments[len(names) :]):
        raise Problem(position, f"'{syntax.name}' has {len(names)} parameters, but {len(arguments)} are given here")
    overrides = {(name or names[index],): value for index, (name, value) in enumerate(arguments)} | dict(defparams)
    for path in overrides:
        if len(path) == 1 and path[0] not in names:
            hint = nearest(path[0], names) or f"; its parameters are: {', '.join(names) or 'none'}"
            raise Problem(position, f"'{syntax.name}' has no parameter '{path[0]}' that can be set{hint}")
    return overrides


class Declarer(Reader):
    def __init__(self, draft: Draft, warnings: Warnings, scope: Scope) -> None:
        super().__init__(draft, warnings, scope)
        self.lowest_local = 0
        """The variables of calls take numbers from here down."""

    def bounds(self, bounds: Range) -> tuple[int, int]:
        left, right = self.constant(bounds[0]), self.constant(bounds[1])
        if max(abs(left), abs(right)) > _LARGEST_INDEX:
            raise Problem(bounds[0].position, f"this range goes beyond the limit of {_LARGEST_INDEX:,} for an index")
        return left, right

    def parameter_value(self, expression: Expression, width: int | None = None) -> Constant:
        """A real number that cannot be worked out is NaN, which is an error only where it is used."""
        try:
            bound = self.bind(expression)
            value = Value(width, bound.signed, self.fit(bound, width)) if width else self.settle(bound)
        except RealNumber:
            try:
                return float(self.number(expression))
            except RealNumber:
                return math.nan
        if value.integer is None or not value.width:
            raise Problem(expression.position, "a parameter's value must be a constant")
        return Value(value.width, value.signed, simplest(value.data))

    def declare_parameter(self, declaration: Declaration, overrides: Overrides) -> None:
        name, kinds = declaration.names[0], declaration.kinds
        if declaration.value is None:
            raise Problem(declaration.position, f"the parameter '{name}' needs a value")
        bounds = self._vector_bounds(declaration)
        width = abs(bounds[0] - bounds[1]) + 1 if bounds else None
        path = (*self.scope.path, name)
        value = overrides[path] if path in overrides else self.parameter_value(declaration.value, width)
        if "real" in kinds or "realtime" in kinds:
            value = value if isinstance(value, float) else float(value.integer or 0)
        elif isinstance(value, float) and bounds and math.isfinite(value):
            value = of_integer(rounded(value, declaration.position))
        if isinstance(value, float):
            self.scope.add(name, Parameter(declaration.position, value))
            return
        signed = "signed" in kinds or "integer" in kinds or (value.signed and not bounds)
        value = Value(width or value.width, signed, value.resized(width or value.width, value.signed))
        self.scope.add(name, Parameter(declaration.position, value, *(bounds or (value.width - 1, 0))))

    def declare(self, declaration: Declaration) -> None:
        """Arrays of variables get no nets yet, as they may turn out to be memories."""
        kinds, position, symbols = declaration.kinds, declaration.position, self.scope.symbols
        if len(_TYPES.intersection(kinds)) > 1 or sum(kind in DIRECTIONS for kind in kinds) > 1:
            raise Problem(position, f"syntax error: '{' '.join(kinds)}' is not a kind of declaration")
        if not {"genvar", "real", "realtime", "event"}.isdisjoint(kinds):
            for name in declaration.names:
                self.scope.add(name, Parameter(position, None, is_genvar="genvar" in kinds))
            return
        bounds = self._vector_bounds(declaration)
        left, right = bounds or (0, 0)
        dimensions = tuple(range(min(ends), max(ends) + 1) for ends in map(self.bounds, declaration.dimensions))
        net_kind = next((_NET_KINDS[kind] for kind in kinds if kind in _NET_KINDS), None)
        self.draft.position = position
        for name in declaration.names:
            signal = Signal(name, position, kinds, left, right, bool(bounds), dimensions)
            if name in symbols:
                signal = self._redeclare(signal)
            else:
                symbols[name] = signal
                if not dimensions or not signal.is_variable:
                    self.allocate(signal)
            if net_kind:
                self.draft.kinds.add_columns(signal.nets, net_kind)

    def allocate(self, signal: Signal) -> None:
        size = signal.width * signal.depth if signal.dimensions else signal.width
        if size > limits.WIDTH:
            raise Problem(
                signal.position,
                f"'{signal.name}' has more than the limit of {limits.WIDTH:,} bits; only a memory, which is written"
                " on clock edges, may be larger",
            )
        if self.scope.in_call:
            signal.first = self.lowest_local = self.lowest_local - size
        else:
            signal.first = self.draft.new_nets(size)

    def declare_locals(self, declarations: list[Declaration]) -> None:
        """The declarations of a block of statements or a call, where no array is a memory."""
        for declaration in declarations:
            if PARAMETER_KINDS.intersection(declaration.kinds):
                self.declare_parameter(declaration, {})
            elif declaration.value:
                raise Problem(declaration.position, "a variable in a block cannot have an initial value; assign it")
            else:
                self.declare(declaration)
        for signal in self.scope.symbols.values():
            if isinstance(signal, Signal) and signal.dimensions and signal.is_variable:
                self.allocate(signal)

    def _vector_bounds(self, declaration: Declaration) -> tuple[int, int] | None:
        if not declaration.range:
            return next((_FIXED_RANGES[kind] for kind in declaration.kinds if kind in _FIXED_RANGES), None)
        left, right = self.bounds(declaration.range)
        check_width(declaration.position, abs(left - right) + 1)
        return left, right

    def _redeclare(self, signal: Signal) -> Signal:
        """A port is declared once for its direction and may be again for its type."""
        earlier = self.scope.symbols[signal.name]
        if (
            not isinstance(earlier, Signal)
            or earlier.dimensions
            or signal.dimensions
            or bool(earlier.direction) == bool(signal.direction)
            or (earlier.is_variable and signal.is_variable)
        ):
            self.scope.add(signal.name, signal)
        assert isinstance(earlier, Signal)
        if (earlier.left, earlier.right) != (signal.left, signal.right):
            if earlier.is_vector and signal.is_vector:
                note = (earlier.position, "first declared here")
                raise Problem(signal.position, f"'{signal.name}' is declared with two ranges; make them agree", note)
            if signal.is_vector:
                earlier.left, earlier.right, earlier.is_vector = signal.left, signal.right, True
                self.allocate(earlier)
        earlier.kinds += signal.kinds
        return earlier
