"""The processor as it was meant to be, one instruction at a time."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gatec.designs.processor.programs import ADD, CHECK, JUMP_UNLESS_ZERO, SET, STOP, SUB, XOR


@dataclass(frozen=True)
class Execution:
    status: str
    """`pass`, `fail` or `timeout`."""
    instructions: int
    first_exposed: int | None
    """How many instructions came before the first that needs the carry which the RTL leaves out."""


def execute(words: Sequence[int], limit: int) -> Execution:
    registers, pc, first_exposed = [0] * 4, 0, None
    for count in range(limit):
        word, pc = words[pc], pc + 1
        operation, d, value = word >> 20, word >> 18 & 3, word & 0xFFFF
        left, right = registers[d], registers[word >> 16 & 3]
        if operation == STOP or (operation == CHECK and left != value):
            return Execution("pass" if operation == STOP else "fail", count + 1, first_exposed)
        if operation == JUMP_UNLESS_ZERO and left:
            pc = value
        if operation == SUB and (left - right) % 4096 == 0 and first_exposed is None:
            first_exposed = count
        registers[d] = {SET: value, ADD: left + right, SUB: left - right, XOR: left ^ right}.get(
            operation, left
        ) % 65536
    return Execution("timeout", limit, first_exposed)
