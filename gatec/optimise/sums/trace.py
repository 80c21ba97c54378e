"""What a tree of adders computes: a binary number that equals a weighted sum of bits.

The search starts from the number's top bit and goes backward. Where an adder's sum and carry have weights w and 2w, its
three inputs take their place with weight w. Each step is an identity, so the result is exact wherever it stops.
Weights are taken modulo 2**64, and the top bit has 2**63, so that what is carried out of it counts for nothing.
"""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gatec.optimise.network import Network
from gatec.optimise.sums.adders import CARRY, INPUTS, SUM, THIRD, XORS, Adders

PLACES = 64
MODULUS = 1 << PLACES

_TOP = MODULUS // 2
_MOST_SEARCHES = 8  # that may pass one gate, and
_MOST_PASSES = 8  # the times that one may do so on average: together they keep the time linear


@dataclass
class Sum:
    bits: list[int]
    """The literals of the number, from the top down."""
    weights: dict[int, int] = field(default_factory=dict)
    """By node. Node 0 stands for the constant 1."""

    def weight_of(self, literal: int) -> int:
        weight = self.weights.get(literal >> 1, 0)
        return -weight % MODULUS if literal & 1 else weight

    def add(self, literal: int, weight: int) -> None:
        if literal & 1:
            self._add_to(0, weight)
        if literal > 1:
            self._add_to(literal >> 1, -weight if literal & 1 else weight)

    def _add_to(self, node: int, weight: int) -> None:
        if total := (self.weights.pop(node, 0) + weight) % MODULUS:
            self.weights[node] = total


class Trees:
    def __init__(self, network: Network, adders: Adders) -> None:
        self._network = network
        self._table = adders = adders[np.lexsort((adders[:, THIRD] == 0, -(adders[:, SUM] >> 1)))]
        self._adders: list[list[int]] = adders.tolist()
        """The latest sum first, and a full adder before the half adder within it."""
        self._is_xor = np.isin(network.table, XORS)
        self._makers: dict[int, list[int]] = defaultdict(list)
        for number, adder in enumerate(self._adders):
            self._makers[adder[SUM] >> 1].append(number)
            self._makers[adder[CARRY] >> 1].append(number)
        self._roots = set((network.roots >> 1).tolist())
        self._searches: Counter[int] = Counter()
        self._passed: set[int] = set()
        self._passes = 0

    def tops(self, uses: NDArray[np.intp]) -> list[int]:
        """The nodes that could be a top bit, latest first: a carry that no adder takes, or the XOR that it ends in."""
        adders = self._outer_adders()
        next_xor = np.arange(len(uses))
        xors = np.flatnonzero(self._is_xor)
        next_xor[self._network.operands[xors, :2]] = xors[:, None]
        next_xor = np.where(uses == 1, next_xor, np.arange(len(uses)))
        while ((further := next_xor[next_xor]) != next_xor).any():
            next_xor = further
        tops: list[int] = np.unique(next_xor[np.setdiff1d(adders[:, CARRY], adders[:, INPUTS])]).tolist()
        return tops[::-1]

    def _outer_adders(self) -> Adders:
        """The nodes of the full adders, and of the half adders that lie in none and pass the carry of one on."""
        is_full = self._table[:, THIRD] != 0
        adders, halves = self._table[is_full] >> 1, self._table[~is_full] >> 1
        halves = halves[~np.isin(halves[:, SUM], [adders[:, SUM], *self._network.operands[adders[:, SUM], :2].T])]
        carries = adders[:, CARRY]
        for _ in range(PLACES):  # no sum is wider
            more = np.isin(halves[:, INPUTS], carries).any(axis=1)
            if not more.any():
                break
            adders, carries, halves = np.concatenate([adders, halves[more]]), halves[more, CARRY], halves[~more]
        return adders

    def sum_below(self, top: int) -> Sum:
        self._passed, self._passes = set(), 0
        found = Sum([2 * top])
        found.add(2 * top, _TOP)
        self._go_back_in_top_place(found, top)
        while len(found.bits) < PLACES and (bit := self._next_bit(found)):
            found.add(bit, _TOP >> len(found.bits))
            found.bits.append(bit)
            self._go_back(found, bit >> 1)
        self._searches.update(self._passed)
        return found

    def _may_pass(self, node: int, found: Sum) -> bool:
        """Not a result of the kernel, for its adders would have to stay."""
        if self._searches[node] >= _MOST_SEARCHES or self._passes > _MOST_PASSES * len(self._passed):
            return False
        if node in self._roots and node != found.bits[-1] >> 1:
            return False
        self._passed.add(node)
        self._passes += 1
        return True

    def _go_back_in_top_place(self, found: Sum, top: int) -> None:
        """There an XOR is a sum. The latest goes first, so that each is met once."""
        waiting = [-top]
        while waiting:
            node = -heapq.heappop(waiting)
            if self._is_xor[node] and node in found.weights and self._may_pass(node, found):
                found.add(2 * node + (int(self._network.table[node]) & 1), _TOP)
                for operand in self._network.operands[node, :2].tolist():
                    found.add(2 * operand, _TOP)
                    heapq.heappush(waiting, -operand)

    def _next_bit(self, found: Sum) -> int:
        """The last sum of the place below: its carry is in the lowest place so far, and it is not yet counted."""
        lowest = _TOP >> len(found.bits) - 1
        bits = []
        for node in (node for node, weight in found.weights.items() if weight in (lowest, MODULUS - lowest)):
            for number in self._makers.get(node, ()):
                total, carry = self._adders[number][:2]
                if carry >> 1 == node and total >> 1 not in found.weights and {total, total ^ 1}.isdisjoint(found.bits):
                    bits.append(total ^ (found.weight_of(carry) != lowest))
        return max(bits, default=0)

    def _go_back(self, found: Sum, node: int) -> None:
        waiting = list(self._makers[node])
        while waiting:
            adder = self._adders[heapq.heappop(waiting)]
            weight = found.weight_of(adder[SUM])
            fits = weight and found.weight_of(adder[CARRY]) == 2 * weight % MODULUS
            if not fits or not self._may_pass(adder[SUM] >> 1, found):
                continue
            found.add(adder[SUM], -weight)
            found.add(adder[CARRY], -2 * weight)
            for literal in adder[INPUTS]:
                found.add(literal, weight)
                for number in self._makers.get(literal >> 1, ()):
                    heapq.heappush(waiting, number)
