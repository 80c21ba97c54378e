"""A chunk as x86-64 assembly. Fetching instructions is what limits the speed, so short encodings are chosen."""

from __future__ import annotations

import numpy as np

from gatec.backends.cpu.allocation import (
    AREA_SHIFT,
    COPY,
    IN_FRAME,
    IN_LOCAL,
    IN_REGISTER,
    IN_STATE,
    INDEX_MASK,
    NONE,
    Chunk,
)
from gatec.backends.cpu.targets import Target

_ARGUMENTS = {IN_STATE: "rdi", IN_FRAME: "rsi", IN_LOCAL: "rdx"}
_SPARE_POINTERS = ("rax", "rcx", "r8", "r9", "r10", "r11")
_TWO_INPUTS = {0xC0: "vpand", 0xFC: "vpor", 0x3C: "vpxor", 0x0C: "vpandn"}
_NOT, _AND_NOT = 0x0F, 0x0C
_NEEDS_PREFIX = {f"ymm{number}" for number in range(8, 16)}  # a byte more, as the last operand
_WORTH_A_POINTER = 3  # uses: setting one takes 7 bytes, and each use saves 3


def render(chunk: Chunk, target: Target) -> list[str]:
    setup, names = _name_places(chunk, target)
    instruction = _avx512 if target.ternary else _avx2
    return setup + [instruction(table, names[r], names[a], names[b], names[c]) for table, r, a, b, c in chunk.tolist()]


def _name_places(chunk: Chunk, target: Target) -> tuple[list[str], dict[int, str]]:
    """The text of each place, and the instructions that point the spare registers at the busiest windows of memory.

    A one-byte offset reaches 256 vectors with AVX-512, and 256 bytes with AVX2.
    """
    size = 8 * target.tile_words
    window = 256 if target.ternary else 256 // size
    places = chunk[:, 1:].ravel()
    windows, uses = np.unique(places[places > INDEX_MASK] // window, return_counts=True)
    order = np.argsort(-uses, kind="stable")[: len(_SPARE_POINTERS)]
    pointers = dict(zip(windows[order][uses[order] >= _WORTH_A_POINTER].tolist(), _SPARE_POINTERS, strict=False))

    def in_full(place: int) -> str:
        return f"[{_ARGUMENTS[place >> AREA_SHIFT]}+{(place & INDEX_MASK) * size}]"

    def name(place: int) -> str:
        if place >> AREA_SHIFT == IN_REGISTER:
            return f"{'zmm' if target.ternary else 'ymm'}{place}"
        if pointer := pointers.get(place // window):
            return f"[{pointer}{(place % window - window // 2) * size:+}]"
        return in_full(place)

    setup = [f"lea {pointer}, {in_full(number * window + window // 2)}" for number, pointer in pointers.items()]
    return setup, {place: "" if place == NONE else name(place) for place in np.unique(places).tolist()}


def _avx512(table: int, result: str, a: str, b: str, c: str) -> str:
    if c:
        return f"vpternlogd {result}, {b}, {c}, {table}"
    if b and table in _TWO_INPUTS:
        return f"{_TWO_INPUTS[table]}d {result}, {a}, {b}"
    if b:  # the two operands become the second and the third
        rows = sum((table >> 2 * row & 1) << row for row in range(4))
        return f"vpternlogd {result}, {a}, {b}, {rows * 0x11}"
    if table == COPY:
        return f"vmovaps {result}, {a}"
    if a:
        return f"vpternlogd {result}, {a}, {a}, {0x33}"
    return f"vpternlogd {result}, {result}, {result}, {table}"


def _avx2(table: int, result: str, a: str, b: str, _: str) -> str:
    if b:
        if table != _AND_NOT and b in _NEEDS_PREFIX:
            a, b = b, a
        return f"{_TWO_INPUTS[table]} {result}, {a}, {b}"
    if table == COPY:
        return f"vmovdqa {result}, {a}"
    if table == _NOT:
        return f"vpxor {result}, {a}, [rip+ones]"
    return f"{'vpcmpeqd' if table else 'vpxor'} {result}, {result}, {result}"
