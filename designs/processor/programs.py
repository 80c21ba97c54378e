"""Random programs that check their own results."""

from __future__ import annotations

import operator
from random import Random

SET, ADD, SUB, XOR, JUMP_UNLESS_ZERO, CHECK, STOP = range(1, 8)
COUNTER, STEP = 2, 3
"""The registers that count a loop. The other two are for arithmetic."""

COUNT = 2000
ENDLESS = 1234
"""The program with a bug of its own: it counts down in twos from an odd number."""

_ARITHMETIC = ((ADD, operator.add), (SUB, operator.sub), (XOR, operator.xor))


def name(number: int) -> str:
    return f"test{number:04}"


def program(number: int) -> list[int]:
    """Some checked arithmetic, a loop, and a STOP."""
    random = Random(number)

    def below(limit: int) -> int:
        return int(random.random() * limit)  # `random` is the one method that Python promises never to change.

    words = [instruction(SET, register) for register in range(4)]
    for _ in range(4 + below(36)):
        operation, compute = _ARITHMETIC[below(3)]
        d, left, right = below(2), below(1 << 16), below(1 << 16)
        words += [
            instruction(SET, d, value=left),
            instruction(SET, 1 - d, value=right),
            instruction(operation, d, 1 - d),
            instruction(CHECK, d, value=compute(left, right)),
        ]
    start, step = (41, -2) if number == ENDLESS else (1 + below(100), -1)
    words += [instruction(SET, COUNTER, value=start), instruction(SET, STEP, value=step)]
    words += [instruction(ADD, COUNTER, STEP), instruction(JUMP_UNLESS_ZERO, COUNTER, value=len(words))]
    return [*words, instruction(STOP)]


def instruction(operation: int, d: int = 0, s: int = 0, value: int = 0) -> int:
    return operation << 20 | d << 18 | s << 16 | value & 0xFFFF
