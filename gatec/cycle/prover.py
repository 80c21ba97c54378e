"""Decides what hashing cannot: that an edge can never come, or that a latch has stopped changing."""

from __future__ import annotations

from typing import Any

from gatec.cycle.builder import Builder
from gatec_runtime.logic import AND, XOR

_CONFLICT_BUDGET = 20_000


class Prover:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._solver: Any = None
        self._variables: dict[int, int] = {}

    def possible(self, literal: int) -> bool:
        """False only when the literal is proved to be 0 for all inputs and states."""
        if literal < 2:
            return bool(literal)
        if self._solver is None:
            from pysat.solvers import Minisat22  # plain designs never get here

            self._solver = Minisat22()
        self._encode(literal >> 1)
        self._solver.conf_budget(_CONFLICT_BUDGET)
        return self._solver.solve_limited([self._signed(literal)]) is not False

    def may_differ(self, x: int, y: int) -> bool:
        return self.possible(self._builder.xor(x, y))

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
