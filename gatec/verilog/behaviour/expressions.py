"""Turn expressions into gates, by Verilog's rules for width and sign.

`bind` goes up an expression. It evaluates the parts that decide their own width, and leaves `Pending` those that take
it from their context. `finish` then carries the context down.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour import reals
from gatec.verilog.behaviour.reals import RealNumber
from gatec.verilog.draft import values
from gatec.verilog.draft.module import Bits, Draft
from gatec.verilog.draft.values import Data, Value
from gatec.verilog.parse.syntax import (
    Call,
    Chain,
    Choice,
    Concatenation,
    Expression,
    Name,
    Number,
    Real,
    Replication,
    Unary,
)
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Unsupported, Warnings

_SHIFTS = {"<<", ">>", ">>>", "**"}
_ARITHMETIC = {"+", "-", "*", "/", "%", "&", "|", "^", "~^"}


@dataclass(slots=True)
class Pending:
    """`first`, and then each step: a binary operator with its right operand, or a unary one with `None`."""

    width: int
    signed: bool
    first: Bound
    steps: list[tuple[str, Bound | None]]


@dataclass(slots=True)
class PendingChoice:
    width: int
    signed: bool
    arms: list[tuple[int, Bound]]
    otherwise: Bound


Bound = Value | Pending | PendingChoice


class Evaluator(ABC):
    def __init__(self, draft: Draft, warnings: Warnings) -> None:
        self.draft, self.warnings = draft, warnings
        self.widest_operand = 0
        """Among the operators on nets so far. It tells a one-bit cell from word-level logic when gates are counted."""
        self.is_dead = False
        """Inside an operand that a constant condition rules out, where only widths matter."""

    @abstractmethod
    def read(self, name: Name) -> Value: ...

    @abstractmethod
    def call(self, call: Call) -> Value: ...

    @abstractmethod
    def real(self, name: Name) -> float: ...

    def value(self, expression: Expression) -> Value:
        return self.settle(self.bind(expression))

    def number(self, expression: Expression) -> float:
        """A constant that may be real."""
        try:
            integer = self.value(expression).integer
        except RealNumber:
            return self._real_operation(expression)
        if integer is None:
            raise RealNumber(expression.position)
        return integer

    def _real_operation(self, node: Expression) -> float:
        if isinstance(node, Real):
            return node.value
        return self.real(node) if isinstance(node, Name) else reals.calculate(node, self.number)

    def rounded(self, expression: Expression) -> Bound:
        """As `bind`, where a real constant becomes an integer."""
        try:
            return self.bind(expression)
        except RealNumber:
            return values.of_integer(reals.rounded(self._real_operation(expression), expression.position))

    def assigned(self, expression: Expression, width: int) -> Data:
        """What a target of `width` bits receives."""
        return self.fit(self.rounded(expression), width)

    def fit(self, bound: Bound, width: int) -> Data:
        return self.finish(bound, max(width, bound.width), bound.signed, width)

    def constant(self, expression: Expression) -> int:
        was_dead, self.is_dead = self.is_dead, False  # widths depend on constants, even in a dead operand
        value = self.settle(self.rounded(expression)).integer
        self.is_dead = was_dead
        if value is None:
            raise Problem(expression.position, "this must be a constant: use only numbers, parameters and genvars")
        return value

    def condition(self, expression: Expression) -> int:
        return self._reduce("|", self.value(expression))

    def settle(self, bound: Bound) -> Value:
        if isinstance(bound, Value):
            return bound
        return Value(bound.width, bound.signed, values.simplest(self.fit(bound, bound.width)))

    def bind(self, node: Expression) -> Bound:
        if isinstance(node, Name):
            return self.read(node)
        if isinstance(node, Number):
            if node.x and not self.is_dead:
                self.warnings.unknown_constants.add(node.position)
            return values.of_number(node)
        try:
            return self._operation(node)
        except RealNumber:
            result = self._real_operation(node)
            if isinstance(result, float):
                raise
            return _bit(int(result)) if isinstance(result, bool) else values.of_integer(result)

    def _operation(self, node: Expression) -> Bound:
        if isinstance(node, Chain):
            return self._chain(node)
        if isinstance(node, Unary):
            if node.operator not in ("-", "~"):
                return _bit(self._reduce(node.operator, self.value(node.operand)))
            return self._extend(self.bind(node.operand), node.operator, None)
        if isinstance(node, Choice):
            return self._choice(node)
        if isinstance(node, Concatenation):
            return self._concatenation(node)
        if isinstance(node, Replication):
            value = self._replication(node)
            if not value.width and not self.is_dead:
                raise Problem(node.position, "a replication of 0 is allowed only inside a concatenation")
            return value if value.width else _bit(ZERO)
        if isinstance(node, Call):
            return self._system_call(node) if node.name[0] == "$" else self.call(node)
        raise RealNumber(node.position)

    def finish(self, bound: Bound, width: int, signed: bool, wanted: int) -> Data:
        """The low `wanted` bits of `bound` in a context of `width` bits."""
        if isinstance(bound, Value):
            return bound.resized(wanted, signed)
        if self.is_dead or not wanted:
            return 0
        if isinstance(bound, PendingChoice):
            result = self.finish(bound.otherwise, width, signed, wanted)
            for select, arm in reversed(bound.arms):
                high = values.as_bits(self.finish(arm, width, signed, wanted), wanted)
                result = values.choice(self.draft, select, high, values.as_bits(result, wanted))
            return result
        used = wanted if all(name in values.MODULAR or operand is None for name, operand in bound.steps) else width
        result = self.finish(bound.first, width, signed, used)
        for name, operand in bound.steps:
            if operand is None:
                left, name = (0, "-") if name == "-" else ((1 << used) - 1, "^")
                result = values.arithmetic(self.draft, name, left, result, used, signed)
            elif name in _SHIFTS:
                result = values.shift(self.draft, name, result, self.settle(operand), used, signed)
            else:
                right = self.finish(operand, width, signed, used)
                result = values.arithmetic(self.draft, name, result, right, used, signed)
        return result if used == wanted else Value(used, False, result).resized(wanted, False)

    @contextmanager
    def dead(self, is_dead: bool) -> Iterator[None]:
        before, self.is_dead = self.is_dead, self.is_dead or is_dead
        try:
            yield
        finally:
            self.is_dead = before

    def _note(self, operand: Bound | None) -> None:
        if isinstance(operand, Value) and not isinstance(operand.data, int):
            self.widest_operand = max(self.widest_operand, operand.width)

    def _reduce(self, name: str, value: Value) -> int:
        self._note(value)
        return values.reduction(self.draft, name, value)

    def _extend(self, left: Bound, name: str, right: Bound | None) -> Pending:
        self._note(left)
        self._note(right)
        pending = left if isinstance(left, Pending) else Pending(left.width, left.signed, left, [])
        pending.steps.append((name, right))
        if right is not None and name not in _SHIFTS:
            pending.width, pending.signed = max(pending.width, right.width), pending.signed and right.signed
        return pending

    def _chain(self, chain: Chain) -> Bound:
        left = self.bind(chain.first)
        for name, operand in chain.rest:
            if name in _ARITHMETIC or name in _SHIFTS:
                left = self._extend(left, name, self.bind(operand))
            elif name in ("&&", "||"):
                first = self._reduce("|", self.settle(left))
                with self.dead(first == (name == "||")):
                    second = self.condition(operand)
                left = _bit(self.draft.and_(first, second) if name == "&&" else self.draft.or_(first, second))
            else:
                left = self._compare(name, left, self.label(operand) if len(name) == 3 else self.bind(operand))
        return left

    def label(self, expression: Expression) -> Bound:
        """As `bind`, where `x` is a pattern and not a value."""
        return values.of_number(expression) if isinstance(expression, Number) else self.bind(expression)

    def _compare(self, name: str, left: Bound, right: Bound) -> Value:
        self._note(left)
        self._note(right)
        width, signed = max(left.width, right.width), left.signed and right.signed
        first, second = self.finish(left, width, signed, width), self.finish(right, width, signed, width)
        return _bit(values.compare(self.draft, name, first, second, width, signed))

    def _choice(self, choice: Choice) -> PendingChoice:
        arms: list[tuple[int, Bound]] = []
        every: list[Bound] = []
        taken = None
        for condition, value in choice.arms:
            with self.dead(taken is not None):
                select = self.condition(condition)
            with self.dead(taken is not None or select == ZERO):
                every.append(self.bind(value))
            if taken is None and select == ONE:
                taken = every[-1]
            elif taken is None and select != ZERO:
                arms.append((select, every[-1]))
                self._note(every[-1])
        with self.dead(taken is not None):
            every.append(self.bind(choice.otherwise))
        width, signed = max(bound.width for bound in every), all(bound.signed for bound in every)
        return PendingChoice(width, signed, arms, every[-1] if taken is None else taken)

    def _concatenation(self, node: Concatenation) -> Value:
        bits: Bits = []
        for part in reversed(node.parts):
            bits += (self._replication(part) if isinstance(part, Replication) else self.value(part)).bits
            check_width(node.position, len(bits))
        if not bits and not self.is_dead:
            raise Problem(node.position, "this concatenation has no bits")
        return Value(len(bits) or 1, False, values.simplest(bits))

    def _replication(self, node: Replication) -> Value:
        times = self.constant(node.times)
        if times < 0 and not self.is_dead:
            raise Problem(node.position, f"a replication cannot have the negative count {times}")
        with self.dead(times <= 0):
            bits = self.value(node.value).bits
        check_width(node.position, times * len(bits))
        return Value(max(0, times) * len(bits), False, values.simplest(bits * max(0, times)))

    def _system_call(self, call: Call) -> Value:
        if call.name in reals.FUNCTIONS:
            raise RealNumber(call.position)
        if call.name not in ("$signed", "$unsigned", "$clog2", "$bits"):
            raise Unsupported(call.position, f"the system function {call.name} is not supported; compute it outside")
        if len(call.arguments) != 1 or call.arguments[0] is None:
            raise Problem(call.position, f"{call.name} takes one argument")
        if call.name == "$clog2":
            return values.of_integer(max(0, self.constant(call.arguments[0]) - 1).bit_length())
        with self.dead(call.name == "$bits"):
            value = self.value(call.arguments[0])
        if call.name == "$bits":
            return values.of_integer(value.width)
        return Value(value.width, call.name == "$signed", value.data)


def check_width(position: int, width: int) -> None:
    if width > limits.WIDTH:
        raise Problem(position, f"this is wider than the limit of {limits.WIDTH:,} bits")


def _bit(net: int) -> Value:
    return Value(1, False, net if net <= ONE else [net])
