"""What a tree of adders computes: a binary number that equals a weighted sum of bits.

The search starts from the number's top bit and goes backward. Where an adder's sum and carry have weights w and 2w, its
three inputs take their place with weight w. Each step is an identity, so the result is exact wherever it stops.
Weights are taken modulo 2**64, and the top bit has 2**63, so that what is carried out of it counts for nothing.
"""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gatec.logic.adders import CARRY, INPUTS, SUM, THIRD, XORS, Adders
from gatec.logic.network import Network

PLACES = 64
MODULUS = 1 << PLACES

_TOP = MODULUS // 2
_MOST_VISITS = 8  # to each adder, on average, before a search gives up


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
        self._visits_left = _MOST_VISITS * len(adders)

    def tops(self, uses: NDArray[np.intp]) -> list[int]:
        """The nodes that could be a top bit, latest first: a carry that no adder takes, or the XOR that it ends in."""
        is_full = self._table[:, THIRD] != 0
        full, halves = self._table[is_full] >> 1, self._table[~is_full] >> 1
        halves = halves[~np.isin(halves[:, SUM], [full[:, SUM], *self._network.operands[full[:, SUM], :2].T])]
        carries = full[:, CARRY]
        for _ in range(PLACES):
            more = np.isin(halves[:, INPUTS], carries).any(axis=1)
            if not more.any():
                break
            full, carries, halves = np.concatenate([full, halves[more]]), halves[more, CARRY], halves[~more]
        tops = np.setdiff1d(full[:, CARRY], full[:, INPUTS])
        next_xor = np.arange(len(uses))
        xors = np.flatnonzero(self._is_xor)
        next_xor[self._network.operands[xors, :2]] = xors[:, None]
        next_xor = np.where(uses == 1, next_xor, np.arange(len(uses)))
        while ((further := next_xor[next_xor]) != next_xor).any():
            next_xor = further
        return np.unique(next_xor[tops])[::-1].tolist()

    def sum_below(self, top: int) -> Sum:
        found = Sum([2 * top])
        xors = [top]
        while xors and self._visits_left > 0:
            self._visits_left -= 1
            if self._is_xor[node := xors.pop()]:
                found.add(int(self._network.table[node]) & 1, _TOP)
                xors += self._network.operands[node, :2].tolist()
            else:
                found.add(2 * node, _TOP)
        for node in xors:
            found.add(2 * node, _TOP)
        while len(found.bits) < PLACES and (bit := self._next_bit(found)):
            found.add(bit, _TOP >> len(found.bits))
            found.bits.append(bit)
            self._go_back(found, bit >> 1)
        return found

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
        while waiting and self._visits_left > 0:
            adder = self._adders[heapq.heappop(waiting)]
            weight = found.weight_of(adder[SUM])
            if not weight or found.weight_of(adder[CARRY]) != 2 * weight % MODULUS:
                continue
            self._visits_left -= 1
            found.add(adder[SUM], -weight)
            found.add(adder[CARRY], -2 * weight)
            for literal in adder[INPUTS]:
                found.add(literal, weight)
                for number in self._makers.get(literal >> 1, ()):
                    heapq.heappush(waiting, number)
