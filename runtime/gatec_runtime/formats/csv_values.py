"""The value in one cell of a CSV file: decimal, `0x...`, `0b...` or a Verilog literal, with or without a sign."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.formats.digits import WORD_BITS, Offsets, digit_table
from gatec_runtime.support.values import Words, word_count

_VERILOG = re.compile(r"(?P<size>\d{1,9})?'(?P<signed>s)?(?P<base>[bodh])(?P<digits>[0-9a-fxz?]+)")
_PREFIXED = re.compile(r"0(?P<base>[box])(?P<digits>[0-9a-fxz?]+)")
_WHOLE = re.compile(r"'?(\d+)(?:[.,](?:00?|0{4,}))?")
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:([.,])\d{3}(?:\1\d{3})+|(?:[ '\u2019]\d{3})+)")
_ROUNDED = re.compile(r"\d+(?:[.,]\d+)?e[+-]?\d+")
_DIGIT_BITS = {"b": 1, "o": 3, "h": 4, "x": 4}
_UNKNOWN = "xz?"
_LONGEST_DECIMAL = 4000  # Python refuses to convert much more
_DIGITS_A_WORD = 19  # in decimal
_DIGITS = np.frombuffer(digit_table({f"{digit:x}": digit for digit in range(16)}), np.uint8)


class BadValue(Exception):
    """The message goes on from the cell's text, as in "is not a number"."""


def parse_value(text: str, width: int) -> tuple[int, int]:
    """A cell's value in two's complement, and the bits of it that are `x` or `z`."""
    every_bit = (1 << width) - 1
    text = " ".join(text.lower().replace("\u2212", "-").split())
    text = {"true": "1", "false": "0"}.get(text, text)
    if text.startswith('="') and text.endswith('"'):  # how spreadsheets are told to keep a number as text
        text = text[2:-1]
    if not text:
        raise BadValue("is empty; give a value, or x for an output that is not to be compared")
    if not text.strip(_UNKNOWN):
        return 0, every_bit

    is_negative = text.startswith("-")
    value, unknown = _magnitude(text[1:].lstrip() if text[0] in "+-" else text, width)
    if is_negative and unknown:
        raise BadValue("is not a number")
    value = -value if is_negative else value
    if not -(1 << (width - 1)) <= value <= every_bit:
        raise BadValue(f"is too wide for the port's {width} bit{'s' * (width > 1)}")
    return value & every_bit, unknown & every_bit


def is_value(text: str) -> bool:
    try:
        parse_value(text, 4 * len(text) + 1)
    except BadValue:
        return False
    return True


def plain_values(text: bytes, starts: Offsets, ends: Offsets, width: int) -> tuple[Words, NDArray[np.bool_]]:
    """The words of many cells at once, and which cells they are right for: those in plain decimal or `0x...`."""
    characters = np.frombuffer(text, np.uint8)
    is_hex = (characters[starts] == ord("0")) & (characters.take(starts + 1, mode="clip") == ord("x"))
    lengths = ends - starts - 2 * is_hex
    is_right = (lengths > 0) & (lengths <= np.where(is_hex, max(16, -(-width // 4)), _DIGITS_A_WORD))
    lengths *= is_right
    words = np.zeros((word_count(width), len(starts)), np.uint64)
    radix, weight = np.where(is_hex, np.uint8(16), np.uint8(10)), np.ones(len(starts), np.uint64)
    for place in range(int(lengths.max(initial=0))):
        digit = _DIGITS.take(characters.take(ends - (place + 1), mode="clip")) * (place < lengths)
        is_right &= digit < radix
        if place < _DIGITS_A_WORD:  # from the 16th digit on, the weight of a hexadecimal one has wrapped to 0
            words[0] += digit * weight
            weight *= radix
        if place >= 16 and len(words) > 1:
            words[place // 16] |= (digit * is_hex).astype(np.uint64) << np.uint64(place % 16 * 4)
    if width % WORD_BITS:
        is_right &= words[-1] >> np.uint64(width % WORD_BITS) == 0
    return np.ascontiguousarray(words.T), is_right


def _magnitude(text: str, width: int) -> tuple[int, int]:
    text = text.replace("_", "")
    if whole := _WHOLE.fullmatch(text):
        return _decimal(whole[1]), 0
    if _GROUPED.fullmatch(text):
        return _decimal(re.sub(r"\D", "", text)), 0
    if prefixed := _PREFIXED.fullmatch(text):
        return _based(prefixed["base"], prefixed["digits"], size=0)
    if literal := _VERILOG.fullmatch(re.sub(r" (?=')|(?<=[bodh]) ", "", text)):
        size = int(literal["size"] or 0)
        value, unknown = _based(literal["base"], literal["digits"], min(size or width, width))
        if literal["size"] and value.bit_length() > size:
            raise BadValue(f"does not fit in its own {size} bits")
        is_negative = literal["signed"] and size and value.bit_length() == size
        return value - (1 << size if is_negative else 0), unknown
    if _ROUNDED.fullmatch(text):
        raise BadValue("looks rounded by a spreadsheet; format the column as text, or write the values as 0x...")
    if re.fullmatch(r"\d*[.,]\d+", text):
        raise BadValue("is a fraction, or has a separator for thousands; write the digits alone")
    raise BadValue(
        "is not a number; write decimal, 0x..., 0b... or a Verilog literal such as 8'hff, "
        "or x for an output that is not to be compared"
    )


def _decimal(digits: str) -> int:
    if not digits.isdecimal():
        raise BadValue("is not a decimal number")
    if len(digits) > _LONGEST_DECIMAL:
        raise BadValue(f"has more than {_LONGEST_DECIMAL} decimal digits; write it as 0x...")
    return int(digits)


def _based(base: str, digits: str, size: int) -> tuple[int, int]:
    """As in Verilog, a leading `x` stands for all the bits above it, up to `size`."""
    if base == "d":
        return (0, (1 << size) - 1) if digits in _UNKNOWN else (_decimal(digits), 0)
    radix = 1 << _DIGIT_BITS[base]
    if any(digit not in _UNKNOWN and int(digit, 16) >= radix for digit in set(digits)):
        raise BadValue(f"is not a number in base {radix}")
    value = int(re.sub(r"[xz?]", "0", digits), radix)
    unknown = int("".join(f"{radix - 1:x}" if digit in _UNKNOWN else "0" for digit in digits), radix)
    if digits[0] in _UNKNOWN:
        unknown |= (1 << size) - (1 << min(size, unknown.bit_length()))
    return value, unknown
