"""A chunk as statements of C on vectors."""

from __future__ import annotations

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

_PLACES = {IN_REGISTER: "r{}", IN_STATE: "state[{}]", IN_FRAME: "frame[{}]", IN_LOCAL: "local[{}]"}
_EXPRESSIONS = {
    0x00: "(vector){{0}}",
    0xFF: "~(vector){{0}}",
    COPY: "{}",
    0x0F: "~{}",
    0xC0: "{} & {}",
    0xFC: "{} | {}",
    0x3C: "{} ^ {}",
    0x0C: "~{} & {}",
}


def render(chunk: Chunk, target: Target) -> list[str]:
    declaration = f"vector {', '.join(map(_name, range(target.registers)))};"
    statements = [
        f"{_name(result)} = {_EXPRESSIONS[table].format(_name(a), _name(b))};"
        for table, result, a, b, _ in chunk.tolist()
    ]
    return [declaration, *statements]


def _name(place: int) -> str:
    return "" if place == NONE else _PLACES[place >> AREA_SHIFT].format(place & INDEX_MASK)
