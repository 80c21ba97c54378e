"""The value of an expression, and the arithmetic operators on values.

A constant without `x` or `z` is kept as an integer, so that indices and parameters never become gates.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.draft import words
from gatec.verilog.draft.module import Bits, Draft, X, Z
from gatec.verilog.parse.syntax import Number

Data = int | Bits

MODULAR = {"+", "-", "*", "&", "|", "^", "~^", "<<"}
"""The operators whose low bits depend only on the low bits of their operands."""

_ON_INTEGERS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "&": operator.and_, "|": operator.or_}
_ON_INTEGERS |= {"^": operator.xor, "~^": lambda left, right: ~(left ^ right)}
_COMPARISONS = {"==": operator.eq, "!=": operator.ne, "===": operator.eq, "!==": operator.ne, "<": operator.lt}
_COMPARISONS |= {">": operator.gt, "<=": operator.le, ">=": operator.ge}


@dataclass(slots=True)
class Value:
    width: int
    signed: bool
    data: Data
    fills: bool = False
    """Whether the top bit is repeated in any wider context, as it is in `'bz`."""

    @property
    def bits(self) -> Bits:
        return as_bits(self.data, self.width)

    @property
    def integer(self) -> int | None:
        """With its sign, if the value is constant."""
        value = self.data if isinstance(self.data, int) else words.to_integer(self.data)
        return with_sign(value, self.width) if self.signed and value is not None else value

    def resized(self, width: int, signed: bool) -> Data:
        if width == self.width:
            return self.data
        if isinstance(self.data, int):
            return (with_sign(self.data, self.width) if signed else self.data) & (1 << width) - 1
        return words.resize(self.data, width, signed or self.fills)


Constant = Value | float
"""The value of a parameter."""


def of_integer(value: int) -> Value:
    width = 32 if -(1 << 31) <= value < 1 << 31 else value.bit_length() + 1
    return Value(width, True, value & (1 << width) - 1)


def of_number(number: Number) -> Value:
    if not number.x and not number.z:
        return Value(number.width, number.signed, number.value)
    planes = (words.from_integer(plane, number.width) for plane in (number.value, number.x, number.z))
    bits = [X if x else Z if z else bit for bit, x, z in zip(*planes, strict=True)]
    return Value(number.width, number.signed, bits, not number.sized and bits[-1] > ONE)


def as_bits(data: Data, width: int) -> Bits:
    return words.from_integer(data, width) if isinstance(data, int) else data


def simplest(data: Data) -> Data:
    value = None if isinstance(data, int) else words.to_integer(data, ONE)
    return data if value is None else value


def with_sign(value: int, width: int) -> int:
    return value - (value >> width - 1 << width) if width else 0


def arithmetic(draft: Draft, name: str, left: Data, right: Data, width: int, signed: bool) -> Data:
    """A binary operator whose operands and result all have `width` bits."""
    if isinstance(left, int) and isinstance(right, int):
        if name in _ON_INTEGERS:
            return int(_ON_INTEGERS[name](left, right)) & (1 << width) - 1
        if not right and draft.keeps_unknowns:
            return [X] * width
        if signed:
            left, right = with_sign(left, width), with_sign(right, width)
        quotient = abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1) if right else 0
        return (quotient if name == "/" or not right else left - quotient * right) & (1 << width) - 1
    left, right = draft.sensed(as_bits(left, width)), draft.sensed(as_bits(right, width))
    if name in ("/", "%"):
        return words.divide(draft, left, right, signed)[name == "%"]
    if name in ("+", "-", "*"):
        return {"+": words.add, "-": words.subtract, "*": words.multiply}[name](draft, left, right)
    words.check_size(draft, width)
    counted = draft.gate_count + sum(a > Z or b > Z for a, b in zip(left, right, strict=True))
    result = list(map({"&": draft.and_, "|": draft.or_}.get(name, draft.xor), left, right))
    result = words.invert(draft, result) if name == "~^" else result
    draft.gate_count = counted  # as written, whatever has been folded or shared
    return result


def choice(draft: Draft, select: int, high: Bits, low: Bits) -> Bits:
    counted = draft.gate_count + sum(a != b for a, b in zip(high, low, strict=True))
    result = words.choose(draft, select, high, low)
    draft.gate_count = counted
    return result


def shift(draft: Draft, name: str, left: Data, right: Value, width: int, signed: bool) -> Data:
    """A shift or a power, whose right operand keeps its own width."""
    if name == "**":
        return _power(draft, left, right, width, signed)
    arithmetic_shift = signed and name == ">>>"
    if isinstance(left, int) and isinstance(right.data, int):
        amount, value = min(right.data, width), with_sign(left, width) if arithmetic_shift else left
        return (value << amount if name == "<<" else value >> amount) & (1 << width) - 1
    bits = as_bits(left, width)
    fill = bits[-1] if arithmetic_shift else ZERO
    if isinstance(right.data, int):
        amount = min(right.data, width)
        return [ZERO] * amount + bits[: width - amount] if name == "<<" else bits[amount:] + [fill] * amount
    if name == "<<":
        return words.shift_left(draft, bits, right.data, width)
    return words.shift_right(draft, bits, right.data, width, fill)


def compare(draft: Draft, name: str, left: Data, right: Data, width: int, signed: bool) -> int:
    if isinstance(left, int) and isinstance(right, int):
        if signed:
            left, right = with_sign(left, width), with_sign(right, width)
        return int(_COMPARISONS[name](left, right))
    left, right = as_bits(left, width), as_bits(right, width)
    if name in ("===", "!=="):
        result = matches(draft, left, right, ())
        for a, b in zip(left, right, strict=True):
            is_level = min(a, b) == ZERO or (min(a, b) == ONE and draft.keeps_unknowns)
            if is_level and Z < max(a, b) < draft.declared:  # `z` reads as 0 or as `x`, but equals no level
                result = draft.control_mux(draft.is_driven(max(a, b)), result, ZERO)
    elif name in ("==", "!="):
        result = words.equal(draft, draft.sensed(left), draft.sensed(right))
    else:
        left, right = draft.sensed(left), draft.sensed(right)
        result = words.less(draft, *((left, right) if name in ("<", ">=") else (right, left)), signed)
    return draft.not_(result) if name in ("!=", "!==", "<=", ">=") else result


def matches(draft: Draft, left: Bits, right: Bits, wildcards: tuple[int, ...]) -> int:
    """Equality as `===` and `case` have it. No net is ever `x`."""
    pairs = [(a, b) for a, b in zip(left, right, strict=True) if a != b and a not in wildcards and b not in wildcards]
    if any(X in pair or max(pair) <= Z for pair in pairs):
        return ZERO
    terms = [_same(draft, a, b) for a, b in pairs]
    return words.reduce(draft.and_, terms, ONE)


def _same(draft: Draft, a: int, b: int) -> int:
    if Z in (a, b):
        return draft.not_(draft.is_driven(max(a, b)))
    return draft.xor(a, draft.not_(b)) if b <= ONE else draft.not_(draft.xor(a, b))


def reduction(draft: Draft, name: str, value: Value) -> int:
    """`&`, `|`, `^`, their inverses, or `!`."""
    kind = "|" if name == "!" else name[-1]
    if isinstance(value.data, int):
        ones = value.data.bit_count()
        result = int(ones == value.width if kind == "&" else ones > 0 if kind == "|" else ones % 2)
    else:
        gate = {"&": draft.and_, "|": draft.or_, "^": draft.xor}[kind]
        result = words.reduce(gate, draft.sensed(value.data), int(kind == "&"))
    return result if name == kind else draft.not_(result)


def _power(draft: Draft, left: Data, right: Value, width: int, signed: bool) -> Data:
    exponent = right.integer
    if not isinstance(left, int) or exponent is None:
        return words.power(draft, as_bits(left, width), right.bits, signed, right.signed)
    if exponent < 0 and (with_sign(left, width) if signed else left) not in (1, -1):
        return 0
    words.check_size(draft, width * exponent.bit_length())
    return pow(left, abs(exponent), 1 << width)
