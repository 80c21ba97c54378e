"""Decides what hashing cannot: that an edge can never come, or that a latch has stopped changing.

A call to the SAT solver costs as much as all the logic that it has seen, and there is a question for every latch. So
cheaper tests come first: random values for a yes, and for a no, the two cases of the latch's enable and a truth table.
"""

from __future__ import annotations

import operator
import random
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

from gatec.unroll.builder import Builder
from gatec_runtime.bundle.logic import AND, INPUT, XOR

_CONFLICT_BUDGET = 20_000
_SAMPLES = 1024
_TABLE_INPUTS = 12
_TABLE_NODES = 100
_CASES_KEPT = 4


@dataclass
class _Valuation:
    """Gives each node a value: a row of bits, or a literal of other logic. XOR with `ones` inverts a value."""

    builder: Builder
    ones: int
    leaf: Callable[[int], int]
    known: dict[int, int] = field(default_factory=dict)
    and_: Callable[[int, int], int] = operator.and_
    xor: Callable[[int, int], int] = operator.xor

    def of(self, literal: int) -> int:
        builder, known, stack = self.builder, self.known, [literal >> 1]
        while stack:
            node = stack.pop()
            if node in known:
                continue
            kind, a, b = builder.kind[node], builder.a[node], builder.b[node]
            if kind not in (AND, XOR):
                known[node] = self.leaf(node) if node else 0
            elif a >> 1 in known and b >> 1 in known:
                known[node] = (self.and_ if kind == AND else self.xor)(self._known(a), self._known(b))
            else:
                stack += node, a >> 1, b >> 1
        return self._known(literal)

    def _known(self, literal: int) -> int:
        return self.known[literal >> 1] ^ self.ones if literal & 1 else self.known[literal >> 1]


class Prover:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        chance = random.Random(0)
        self._samples = _Valuation(builder, (1 << _SAMPLES) - 1, lambda _: chance.getrandbits(_SAMPLES))
        self._cases: dict[int, tuple[Builder, _Valuation]] = {}
        self._answers = {0: False, 1: True}
        self._solver: Any = None
        self._variables: dict[int, int] = {}

    def possible(self, literal: int, enable: int = 0) -> bool:
        """False only when the literal is proved to be 0 for all inputs and states. `enable` is only a hint."""
        if literal not in self._answers:
            self._answers[literal] = bool(self._samples.of(literal)) or not self._is_zero(literal, enable)
        return self._answers[literal]

    def may_differ(self, x: int, y: int, enable: int = 0) -> bool:
        return self.possible(self._builder.xor(x, y), enable)

    def _is_zero(self, literal: int, enable: int) -> bool:
        if _is_zero_nearby(self._builder, literal):
            return True
        # With one phase open the other is shut, and hashing then merges what SAT would have to prove equal.
        cases = map(self._given, (enable, enable ^ 1))
        if enable > 1 and all(_is_zero_nearby(anew, values.of(literal)) for anew, values in cases):
            return True
        return self._is_refuted(literal)

    def _given(self, truth: int) -> tuple[Builder, _Valuation]:
        """The logic built anew with this literal at 1, and so all that it is the AND of."""
        if truth not in self._cases:
            if len(self._cases) == _CASES_KEPT:
                del self._cases[next(iter(self._cases))]
            builder, anew, known, implied = self._builder, Builder(), {}, [truth]
            while implied:
                node, inverted = divmod(implied.pop(), 2)
                if node not in known and not inverted and builder.kind[node] == AND:
                    implied += builder.a[node], builder.b[node]
                known[node] = 1 - inverted
            self._cases[truth] = anew, _Valuation(builder, 1, partial(anew.leaf, INPUT), known, anew.and_, anew.xor)
        return self._cases[truth]

    def _is_refuted(self, literal: int) -> bool:
        if self._solver is None:
            from pysat.solvers import Minisat22  # plain designs never get here

            self._solver = Minisat22()
        self._encode(literal >> 1)
        self._solver.conf_budget(_CONFLICT_BUDGET)
        return self._solver.solve_limited([self._signed(literal)]) is False

    def _signed(self, literal: int) -> int:
        variable = self._variables[literal >> 1]
        return -variable if literal & 1 else variable

    def _encode(self, root: int) -> None:
        builder, gates, stack = self._builder, [], [root]
        while stack:
            node = stack.pop()
            if node not in self._variables:
                self._variables[node] = len(self._variables) + 1
                if builder.kind[node] in (AND, XOR):
                    gates.append(node)
                    stack += builder.a[node] >> 1, builder.b[node] >> 1
        for node in gates:
            y, a, b = self._variables[node], self._signed(builder.a[node]), self._signed(builder.b[node])
            if builder.kind[node] == AND:
                self._solver.append_formula([[-y, a], [-y, b], [y, -a, -b]])
            else:
                self._solver.append_formula([[-y, a, b], [-y, -a, -b], [y, -a, b], [y, a, -b]])


def _is_zero_nearby(builder: Builder, literal: int) -> bool:
    """Try every value of the nodes at the rim of a window, which grows from the literal by its cheapest steps."""
    if literal < 2:
        return not literal
    inputs, seen = [literal >> 1], {literal >> 1}
    while len(seen) < _TABLE_NODES and len(inputs) < _TABLE_INPUTS:
        gates = [node for node in inputs if builder.kind[node] in (AND, XOR)]
        steps = {gate: {builder.a[gate] >> 1, builder.b[gate] >> 1} - seen for gate in gates}
        if not steps:
            break
        gate = min(steps, key=lambda gate: len(steps[gate]))
        inputs.remove(gate)
        inputs += sorted(steps[gate])
        seen |= steps[gate]
    ones, *columns = _truth_table_columns()
    return not _Valuation(builder, ones, lambda _: 0, dict(zip(inputs, columns, strict=False))).of(literal)


@cache
def _truth_table_columns() -> list[int]:
    """All ones, and then a column for each input."""
    ones = (1 << (1 << _TABLE_INPUTS)) - 1
    return [ones, *(ones // ((1 << (1 << place)) + 1) for place in range(_TABLE_INPUTS))]
