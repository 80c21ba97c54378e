"""Build a weighted sum of bits anew, with the fewest adders, as an accumulator that takes one product after another."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence

from networkx.utils import UnionFind

from gatec.optimise.sums.trace import MODULUS, PLACES, Sum

Gate = tuple[int, int, int]
"""Two nodes, and the table of a function of them."""

_AND, _XOR = int.__and__, int.__xor__


class Accumulator:
    """Holds up to two bits in each place. Its gates are numbered from `first_node`."""

    def __init__(self, first_node: int) -> None:
        self.gates: list[Gate] = []
        self._first_node = first_node
        self._held: list[list[int]] = [[] for _ in range(PLACES)]

    def add(self, terms: dict[int, list[int]], most_held: int = 2) -> None:
        """Add literals, given by place."""
        carries: list[int] = []
        for place in range(min(terms), PLACES):
            held = self._held[place]
            bits = deque([*held[:1], *terms.get(place, ()), *held[1:], *carries])  # new terms in pairs
            carries = []
            while len(bits) > most_held:
                if place == PLACES - 1:
                    total = self._gate(_XOR, bits.popleft(), bits.popleft())
                else:
                    total, carry = self._adder(*(bits.popleft() for _ in range(min(3, len(bits)))))
                    carries.append(carry)
                bits.appendleft(total)
            self._held[place] = list(bits)

    def total(self, bits: int) -> list[int]:
        """The literals of the highest places, from the top down."""
        self.add({0: []}, most_held=1)
        return [held[0] if held else 0 for held in self._held[::-1][:bits]]

    def _adder(self, a: int, b: int, c: int = 0) -> tuple[int, int]:
        """The carry reads neither `b` nor `c`, so that an operation of three inputs can compute each in passing."""
        half = self._gate(_XOR, a, b)
        if not c:
            return half, self._gate(_AND, a, b)
        total = self._gate(_XOR, half, c)
        return total, self._gate(_XOR, a, self._gate(_AND, half, self._gate(_XOR, a, total ^ 1)))

    def _gate(self, function: Callable[[int, int], int], a: int, b: int) -> int:
        if a < b:  # a constant goes last
            a, b = b, a
        self.gates.append((a >> 1, b >> 1, function(0xF0 ^ 0xFF * (a & 1), 0xCC ^ 0xFF * (b & 1))))
        return 2 * (self._first_node + len(self.gates) - 1)


def accumulate(wanted: Sum, operands: Sequence[Sequence[int]], first_node: int) -> tuple[list[Gate], list[int]]:
    """The gates, and a literal for each of the sum's bits."""
    accumulator, constant = Accumulator(first_node), wanted.weights.get(0, 0)
    for nodes in _products([node for node in wanted.weights if node], operands):
        terms: dict[int, list[int]] = defaultdict(list)
        for node in nodes:
            for place, is_negative in _digits(wanted.weights[node]):
                terms[place].append(2 * node + is_negative)
                constant -= is_negative << place  # -x is (not x) - 1
        accumulator.add(terms)
    if constant := constant % MODULUS:
        accumulator.add({place: [1] for place in range(PLACES) if constant >> place & 1})
    return accumulator.gates, accumulator.total(len(wanted.bits))


def _products(nodes: list[int], operands: Sequence[Sequence[int]]) -> list[list[int]]:
    """Groups of the nodes that share operands, as the partial products of one multiplier do."""
    factors = UnionFind()
    for node in nodes:
        factors.union(-node, *filter(None, operands[node]))  # a term is not joined to one that reads it
    groups: dict[int, list[int]] = defaultdict(list)
    for node in sorted(nodes):
        groups[factors[-node]].append(node)
    alone = [group[0] for group in groups.values() if len(group) == 1]
    return [group for group in groups.values() if len(group) > 1] + [alone] * bool(alone)


def _digits(weight: int) -> Iterator[tuple[int, bool]]:
    """The fewest powers of two, each with a sign, that add up to a weight."""
    while weight := weight % MODULUS:
        place = (weight & -weight).bit_length() - 1
        is_negative = weight >> place & 3 == 3
        weight += 1 << place if is_negative else -(1 << place)
        yield place, is_negative
