"""Builds hashed AND/XOR logic, folding constants on the way. See `gatec_runtime.bundle.logic` for literals."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from itertools import zip_longest

import numpy as np

from gatec.netlist.module import A, B, C
from gatec_runtime.bundle.logic import AND, CONSTANT, READ, XOR, Logic, Read

Recipe = Callable[[int, int, int], int]

_VARIABLES = ((A, 4), (B, 2), (C, 1))  # each input's table, and the distance between its two cofactors' bits
_PROJECTIONS: dict[int, Recipe] = {A: lambda a, b, c: a, B: lambda a, b, c: b, C: lambda a, b, c: c}


class Builder:
    def __init__(self) -> None:
        self.kind = [CONSTANT]
        self.a = [0]
        self.b = [0]
        self.reads: list[tuple[int, tuple[int, ...]]] = []
        self._gates: dict[int, int] = {}
        self._leaves: dict[tuple[int, int, int], int] = {}
        self._read_numbers: dict[tuple[int, tuple[int, ...]], int] = {}
        self._recipes: dict[int, Recipe] = {0: lambda a, b, c: 0, **_PROJECTIONS}

    def leaf(self, kind: int, a: int, b: int = 0) -> int:
        if (kind, a, b) not in self._leaves:
            self._leaves[kind, a, b] = self._add(kind, a, b)
        return self._leaves[kind, a, b]

    def read(self, memory: int, address: Sequence[int], width: int) -> list[int]:
        read = (memory, tuple(address))
        number = self._read_numbers.setdefault(read, len(self.reads))
        if number == len(self.reads):
            self.reads.append(read)
        return [self.leaf(READ, number, bit) for bit in range(width)]

    def and_(self, x: int, y: int) -> int:
        if x > y:
            x, y = y, x
        if x < 2:
            return y if x else 0
        if x ^ y < 2:
            return x if x == y else 0
        if not y & 1 and self.kind[y >> 1] == AND:  # a reset that acts twice, or a clock that a reset can only lower
            left, right = self.a[y >> 1], self.b[y >> 1]
            if x in (left, right):
                return y
            if x ^ 1 in (left, right):
                return 0
        key = (x << 32 | y) << 1
        return self._gates.get(key) or self._gates.setdefault(key, self._add(AND, x, y))

    def xor(self, x: int, y: int) -> int:
        inverted = (x ^ y) & 1
        x, y = (x & ~1, y & ~1) if x < y else (y & ~1, x & ~1)
        if x in (0, y):
            return x ^ y ^ inverted
        key = (x << 32 | y) << 1 | 1
        return (self._gates.get(key) or self._gates.setdefault(key, self._add(XOR, x, y))) ^ inverted

    def or_(self, x: int, y: int) -> int:
        return self.and_(x ^ 1, y ^ 1) ^ 1

    def mux(self, select: int, high: int, low: int) -> int:
        if high == low:
            return high
        if high ^ low == 1:
            return self.xor(select, low)
        if high == 1:
            return self.or_(select, low)
        if low == 1:
            return self.or_(select ^ 1, high)
        return self.or_(self.and_(select, high), self.and_(select ^ 1, low))

    def equal(self, xs: Sequence[int], ys: Sequence[int]) -> int:
        return reduce(self.and_, (self.xor(x, y) ^ 1 for x, y in zip_longest(xs, ys, fillvalue=0)), 1)

    def below(self, bits: Sequence[int], limit: int) -> int:
        if limit >> len(bits):
            return 1
        less = 0
        for place, bit in enumerate(bits):
            less = self.or_(bit ^ 1, less) if limit >> place & 1 else self.and_(bit ^ 1, less)
        return less

    def recipe(self, table: int) -> Recipe:
        """The function that builds a gate with this truth table."""
        if table not in self._recipes:
            self._recipes[table] = self._decompose(table)
        return self._recipes[table]

    def operands(self, node: int) -> Iterable[int]:
        kind = self.kind[node]
        if kind == READ:
            return self.reads[self.a[node]][1]
        return (self.a[node], self.b[node]) if kind in (AND, XOR) else ()

    def mark_cone(self, literals: Iterable[int], marked: bytearray) -> list[int]:
        """Mark all that these literals depend on, and give the inputs and slots that were not marked before."""
        marked.extend(bytes(len(self.kind) - len(marked)))
        kinds, a, b = self.kind, self.a, self.b
        leaves, stack = [], list(literals)
        while stack:
            node = stack.pop() >> 1
            if marked[node]:
                continue
            marked[node] = 1
            if kinds[node] >= AND:
                stack += a[node], b[node]
            elif kinds[node] == READ:
                stack += self.operands(node)
            elif node:
                leaves.append(node)
        return leaves

    def logic(self) -> Logic:
        reads = tuple(Read(memory, np.array(address, np.int32)) for memory, address in self.reads)
        return Logic(np.array(self.kind, np.uint8), np.array(self.a, np.int32), np.array(self.b, np.int32), reads)

    def _add(self, kind: int, a: int, b: int) -> int:
        self.kind.append(kind)
        self.a.append(a)
        self.b.append(b)
        return 2 * len(self.kind) - 2

    def _decompose(self, table: int) -> Recipe:
        if table & 1:
            inverse = self.recipe(table ^ 0xFF)
            return lambda a, b, c: inverse(a, b, c) ^ 1
        splits = [(variable, *_cofactors(table, variable, shift)) for variable, shift in _VARIABLES]
        variable, high, low = min((split for split in splits if split[1] != split[2]), key=_cost)
        select, if_high, if_low, mux = _PROJECTIONS[variable], self.recipe(high), self.recipe(low), self.mux
        return lambda a, b, c: mux(select(a, b, c), if_high(a, b, c), if_low(a, b, c))


def _cofactors(table: int, variable: int, shift: int) -> tuple[int, int]:
    high, low = table & variable, table & ~variable
    return high | high >> shift, low | low << shift


def _cost(split: tuple[int, int, int]) -> int:
    """A split that needs no multiplexer is best, and after it the one that leaves the fewest inputs."""
    _, high, low = split
    if high in (0, 0xFF) or low == 0 or high ^ low == 0xFF:
        return 0
    return sum(len(set(_cofactors(half, *variable))) - 1 for half in (high, low) for variable in _VARIABLES)
