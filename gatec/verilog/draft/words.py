"""Operators on words, built from one-bit gates. Both operands and the result have one width, unless noted."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from itertools import pairwise

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.draft.module import Bits, Draft, X, Z
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem

_FROM_DIGITS = bytes.maketrans(b"01", b"\0\1")
_TO_DIGITS = bytes.maketrans(b"\0\1\2\3", b"0100")


def from_integer(value: int, width: int) -> Bits:
    digits = bin(value & (1 << width) - 1 | 1 << width)[:2:-1]
    return list(digits.encode().translate(_FROM_DIGITS))


def to_integer(bits: Bits, highest: int = Z) -> int | None:
    """The unsigned value, if every bit is one of the constants up to `highest`."""
    if bits and (bits[0] > highest or max(bits) > highest):
        return None
    return int(b"0" + bytes(bits[::-1]).translate(_TO_DIGITS), 2)


def resize(bits: Bits, width: int, signed: bool = False) -> Bits:
    if len(bits) >= width:
        return bits[:width]
    return bits + [bits[-1] if signed and bits else ZERO] * (width - len(bits))


def reduce(operator: Callable[[int, int], int], bits: Bits, empty: int) -> int:
    """A balanced tree of `operator`, whose identity is `empty`."""
    level = bits if len(bits) > 1 else [*bits, empty, empty][:2]
    while len(level) > 1:
        level = [*map(operator, level[::2], level[1::2]), *level[len(level) & ~1 :]]
    return level[0]


def any_of(draft: Draft, bits: Bits) -> int:
    return reduce(draft.or_, bits, ZERO)


def invert(draft: Draft, bits: Bits) -> Bits:
    return [draft.not_(bit) for bit in bits]


def choose(draft: Draft, select: int, high: Bits, low: Bits) -> Bits:
    check_size(draft, len(high))
    return [draft.mux(select, a, b) for a, b in zip(high, low, strict=True)]


def equal(draft: Draft, left: Bits, right: Bits) -> int:
    check_size(draft, 2 * len(left))
    return draft.not_(any_of(draft, list(map(draft.xor, left, right))))


def less(draft: Draft, left: Bits, right: Bits, signed: bool) -> int:
    if signed:
        left, right = [*left[:-1], right[-1]], [*right[:-1], left[-1]]
    check_size(draft, 2 * len(left))
    result = ZERO
    for a, b in zip(left, right, strict=True):
        result = draft.mux(draft.xor(a, b), draft.and_(b, ONE), result)
    return result


def add(draft: Draft, left: Bits, right: Bits, carry: int = ZERO) -> Bits:
    check_size(draft, 5 * len(left))
    total = []
    for a, b in zip(left[:-1], right, strict=False):
        bit, carry = _full_adder(draft, a, b, carry)
        total.append(bit)
    return [*total, draft.xor(draft.xor(left[-1], right[-1]), carry)]


def subtract(draft: Draft, left: Bits, right: Bits) -> Bits:
    return add(draft, left, invert(draft, right), ONE)


def negate(draft: Draft, bits: Bits, when: int = ONE) -> Bits:
    return add(draft, [draft.xor(bit, when) for bit in bits], [ZERO] * len(bits), when)


def multiply(draft: Draft, left: Bits, right: Bits) -> Bits:
    """A Baugh-Wooley multiplier, in which extending an operand's sign costs nothing."""
    width = len(left)
    left, right = _shortest_signed(left), _shortest_signed(right)
    check_size(draft, 6 * len(left) * len(right))
    columns: list[deque[int]] = [deque() for _ in range(width)]
    constant = 0
    for i, a in enumerate(left):
        for j, b in enumerate(right[: width - i]):
            term = draft.and_(a, b)
            if term != ZERO and (i == len(left) - 1) != (j == len(right) - 1) and i + j < width - 1:
                term, constant = draft.not_(term), constant - (1 << i + j)
            if term != ZERO:
                columns[i + j].append(term)
    for column, bit in zip(columns, from_integer(constant, width), strict=True):
        column.extend([ONE] * bit)
    for column, following in pairwise(columns):
        while len(column) > 1:
            bit, carry = _full_adder(draft, column.popleft(), column.popleft(), column.popleft() if column else ZERO)
            column.append(bit)
            following.append(carry)
    return [reduce(draft.xor, list(column), ZERO) for column in columns]


def divide(draft: Draft, left: Bits, right: Bits, signed: bool) -> tuple[Bits, Bits]:
    """The quotient and the remainder. Division by zero gives `x`, which is 0 unless the draft keeps unknowns."""
    left_sign, right_sign = (left[-1], right[-1]) if signed else (ZERO, ZERO)
    dividend, divisor = trim(negate(draft, left, left_sign)), trim(negate(draft, right, right_sign))
    check_size(draft, 7 * len(dividend) * len(divisor))
    quotient, remainder = [], [ZERO] * len(divisor)
    for bit in reversed(dividend):
        shifted = [bit, *remainder]
        difference = subtract(draft, [*shifted, ZERO], [*divisor, ZERO, ZERO])
        quotient.append(draft.not_(difference[-1]))
        remainder = choose(draft, difference[-1], shifted[:-1], difference[:-2])
    valid = any_of(draft, divisor)
    results = ((quotient[::-1], draft.xor(left_sign, right_sign)), (remainder, left_sign))
    first, second = (
        negate(draft, resize([draft.and_(bit, valid) for bit in bits], len(left)), sign) for bits, sign in results
    )
    if draft.keeps_unknowns:
        first, second = (choose(draft, valid, bits, [X] * len(bits)) for bits in (first, second))
    return first, second


def power(draft: Draft, base: Bits, exponent: Bits, signed_base: bool, signed_exponent: bool) -> Bits:
    one = from_integer(1, len(base))
    result, square = one, base
    check_size(draft, len(trim(exponent)) * len(base) ** 2)
    for place, bit in enumerate(trim(exponent)):
        square = multiply(draft, square, square) if place else square
        if bit != ZERO:
            result = choose(draft, bit, multiply(draft, result, square), result)
    if signed_exponent and exponent[-1] != ZERO:
        minus_one = reduce(draft.and_, base, ONE) if signed_base else ZERO
        vanishes = draft.and_(exponent[-1], draft.not_(draft.or_(equal(draft, base, one), minus_one)))
        result = choose(draft, vanishes, [ZERO] * len(base), result)
    return result


def shift_right(draft: Draft, bits: Bits, amount: Bits, width: int, fill: int = ZERO) -> Bits:
    """The `width` bits from bit `amount` up. Large steps come first, so that each stage is narrower than the last."""
    stages = len(bits).bit_length()
    check_size(draft, len(bits) + width * stages)
    for stage in reversed(range(min(stages, len(amount)))):
        step = 1 << stage
        kept = min(len(bits), width + step - 1)
        bits = choose(draft, amount[stage], (bits[step:] + [fill] * kept)[:kept], bits[:kept])
    return choose(draft, any_of(draft, amount[stages:]), [fill] * width, (bits + [fill] * width)[:width])


def shift_left(draft: Draft, bits: Bits, amount: Bits, width: int) -> Bits:
    """`bits`, moved up by `amount` within `width` bits."""
    stages = width.bit_length()
    check_size(draft, width + len(bits) * stages)
    bits = choose(draft, any_of(draft, amount[stages:]), [ZERO] * len(bits), bits)
    for stage, select in enumerate(amount[:stages]):
        moved = ([ZERO] * (1 << stage) + bits)[:width]
        bits = choose(draft, select, moved, resize(bits, len(moved)))
    return resize(bits, width)


def pick(draft: Draft, address: Bits, words: Sequence[Bits]) -> Bits:
    """`words[address]`, which is undefined past the end."""
    beyond = [draft.undefined] * len(words[0])
    for select in address:
        padded = [*words, beyond]
        words = [choose(draft, select, high, low) for low, high in zip(padded[::2], padded[1::2], strict=False)]
    return words[0]


def trim(bits: Bits) -> Bits:
    """Without leading zeros."""
    length = len(bits)
    while length > 1 and bits[length - 1] == ZERO:
        length -= 1
    return bits[:length]


def check_size(draft: Draft, gates: int) -> None:
    if gates > limits.OPERATOR_GATES:
        raise Problem(draft.position, f"an operator here needs more gates than the limit of {limits.OPERATOR_GATES:,}")


def _shortest_signed(bits: Bits) -> Bits:
    length = len(bits)
    while length > 1 and bits[length - 1] == bits[length - 2]:
        length -= 1
    return bits[:length]


def _full_adder(draft: Draft, a: int, b: int, c: int) -> tuple[int, int]:
    half = draft.xor(a, b)
    return draft.xor(half, c), draft.or_(draft.and_(a, b), draft.and_(half, c))
