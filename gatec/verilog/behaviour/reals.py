"""Constant expressions with real numbers in them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from gatec.verilog.parse.syntax import Call, Chain, Choice, Expression, Unary
from gatec.verilog.source.diagnostics import Unsupported

_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {"+": operator.add, "-": operator.sub, "*": operator.mul}
_OPERATORS |= {"/": operator.truediv, "**": math.pow, "<": operator.lt, ">": operator.gt, "<=": operator.le}
_OPERATORS |= {">=": operator.ge, "==": operator.eq, "!=": operator.ne}
_OPERATORS |= {"&&": lambda a, b: bool(a and b), "||": lambda a, b: bool(a or b)}
FUNCTIONS: dict[str, Callable[..., float]] = {"$rtoi": int, "$itor": float, "$ln": math.log}
FUNCTIONS |= {"$ceil": lambda x: float(math.ceil(x)), "$floor": lambda x: float(math.floor(x))}
FUNCTIONS |= {f"${name}": getattr(math, name) for name in ("log10", "exp", "sqrt", "pow", "sin", "cos", "tan", "atan")}


class RealNumber(Unsupported):
    def __init__(self, position: int) -> None:
        super().__init__(position, "real numbers are supported only in constants and delays; use an integer")


def calculate(node: Expression, number: Callable[[Expression], float]) -> float:
    """An operation whose operands `number` gives. The result is an `int` or a `bool` where Verilog's is not real."""
    try:
        if isinstance(node, Unary) and node.operator in ("-", "!"):
            return -number(node.operand) if node.operator == "-" else not number(node.operand)
        if isinstance(node, Choice):
            return float(number(next((value for test, value in node.arms if number(test)), node.otherwise)))
        if isinstance(node, Call) and node.name in FUNCTIONS:
            return FUNCTIONS[node.name](*(number(argument) for argument in node.arguments if argument))
        if isinstance(node, Chain):
            return _chain(node, number)
    except (ArithmeticError, ValueError, TypeError, KeyError):
        pass
    raise RealNumber(node.position)


def _chain(chain: Chain, number: Callable[[Expression], float]) -> float:
    """What comes before the first real operand is reckoned in integers."""
    first, *rest = operands = [number(operand) for operand in (chain.first, *(operand for _, operand in chain.rest))]
    integers = next((place for place, each in enumerate(operands) if isinstance(each, float)), None)
    if integers is None:
        raise RealNumber(chain.position)
    done = max(0, integers - 1)
    result = number(Chain(chain.position, chain.first, chain.rest[:done])) if done else first
    for (name, _), operand in zip(chain.rest[done:], rest[done:], strict=True):
        result = _OPERATORS[name](result, operand)
    return result


def rounded(real: float, position: int) -> int:
    """To the nearest integer, and a half away from 0."""
    if not math.isfinite(real):
        raise RealNumber(position)
    return int(math.copysign(math.floor(abs(real) + 0.5), real))
