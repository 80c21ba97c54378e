"""The simplest expressions, read without a grammar: literals, names with a constant select, and lists of those."""

from __future__ import annotations

import re
from decimal import Decimal

from gatec.verilog.parse.syntax import Concatenation, Expression, Name, Number, Select
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem

IDENTIFIER = r"(?:[A-Za-z_][\w$]*+|\\\S++)"
BIT = rf"{IDENTIFIER}(?:\s*+\[\d{{1,9}}\])?+"
LITERAL = r"\d{1,7}'[bdhBDH][0-9a-fA-FxzXZ_]++"
SIMPLE = rf"(?:{IDENTIFIER}(?:\s*+\[\d{{1,9}}(?::\d{{1,9}})?\])?+|{LITERAL})"
LIST = rf"\{{\s*+{SIMPLE}(?:\s*+,\s*+{SIMPLE})*+\s*+\}}"

_PARTS = re.compile(rf"({IDENTIFIER})(?:\s*\[(\d+)(?::(\d+))?\])?|({LITERAL})", re.ASCII)
_BASED = re.compile(r"([\d_]*)'(s?)([bodh])([\w?]+)")
_DIGIT_BITS = {"b": 1, "o": 3, "h": 4}
_ESCAPE = re.compile(r"\\([0-7]{1,3}|.)", re.DOTALL)
_LONGEST_DECIMAL = 100_000


def plain(identifier: str) -> str:
    """An escaped name means the same as it would without its backslash."""
    return identifier[1:] if identifier[0] == "\\" else identifier


def operand(text: str, position: int) -> Expression:
    """The expression for text that matches `SIMPLE` or `LIST`."""
    parts: list[Expression] = []
    for name, first, second, literal in _PARTS.findall(text):
        if literal:
            parts.append(number(literal, position))
        elif first:
            last = integer(int(second), position) if second else None
            select = Select(position, integer(int(first), position), ":" if second else "", last)
            parts.append(Name(position, plain(name), (select,)))
        else:
            parts.append(Name(position, plain(name)))
    return Concatenation(position, parts) if text[0] == "{" else parts[0]


def integer(value: int, position: int) -> Number:
    return Number(position, max(32, value.bit_length() + 1), True, value, sized=False)


def number(text: str, position: int) -> Number:
    if "'" not in text:
        return integer(_decimal(text, position), position)
    based = _BASED.fullmatch("".join(text.lower().split()))
    digits = based[4].replace("_", "").replace("?", "z") if based else ""
    if not based or not digits:
        raise Problem(position, f"syntax error: the number {text[:40]} has no digits")
    size, signed, base = based[1], bool(based[2]), based[3]
    value, x, z, given = _digits(digits, base, position)
    width = _decimal(size, position) if size else max(32, (value | x | z).bit_length())
    if not 0 < width <= limits.WIDTH:
        raise Problem(position, f"the width of a number must be from 1 to the limit of {limits.WIDTH:,} bits")
    mask = (1 << width) - 1
    padding = mask >> given << given
    x |= padding if digits[0] == "x" else 0
    z |= padding if digits[0] == "z" else 0
    return Number(position, width, signed, value & mask, x & mask, z & mask, bool(size))


def string(text: str, position: int) -> Number:
    def unescape(found: re.Match[str]) -> str:
        code = found[1]
        return chr(int(code, 8) % 256) if code[0] in "01234567" else {"n": "\n", "t": "\t"}.get(code, code)

    data = _ESCAPE.sub(unescape, text[1:-1]).encode()
    return Number(position, 8 * max(1, len(data)), False, int.from_bytes(data))


def _digits(digits: str, base: str, position: int) -> tuple[int, int, int, int]:
    """The value, the masks of x and z, and how many bits the digits give."""
    if digits in ("x", "z"):
        return 0, 0, 0, 0
    if base == "d":
        return _decimal(digits, position), 0, 0, 0
    radix = 1 << _DIGIT_BITS[base]
    if digits.strip("0123456789abcdef"[:radix] + "xz"):
        raise Problem(position, f"syntax error: '{digits[:40]}' is not a number in base {radix}")

    def mask(letter: str) -> int:
        if letter not in digits:
            return 0
        return int("".join("1" if digit == letter else "0" for digit in digits), radix) * (radix - 1)

    value = int(digits.replace("x", "0").replace("z", "0"), radix)
    return value, mask("x"), mask("z"), len(digits) * _DIGIT_BITS[base]


def _decimal(text: str, position: int) -> int:
    digits = text.replace("_", "")
    if not digits.isdecimal() or len(digits) > _LONGEST_DECIMAL:
        raise Problem(position, f"syntax error: '{text[:40]}' is not a decimal number that gatec can read")
    return int(digits) if len(digits) < 600 else int(Decimal(digits))  # int() refuses very long text
