"""Sums and products as synthesis would build them, in several styles."""

import functools

from gatec_runtime.bundle.logic import AND, XOR
from tests.optimise.circuits import Circuit, full_adder_of_nands


class Arithmetic(Circuit):
    """Equal gates are built once, so that repeated sign bits share their adders."""

    def __init__(self, *arguments):
        self._built = {}
        super().__init__(*arguments)

    def node(self, kind, a, b=0):
        if kind in (AND, XOR):
            a, b = sorted((a, b))
            if a < 2:
                return a * b if kind == AND else a ^ b
            if a >> 1 == b >> 1:
                return a * (a == b) if kind == AND else a ^ b
        if (kind, a, b) not in self._built:
            self._built[kind, a, b] = super().node(kind, a, b)
        return self._built[kind, a, b]

    def either(self, a, b):
        return self.nand(a ^ 1, b ^ 1)

    def full_adder(self, style, a, b, c):
        if c in (a, b):
            return a + b - c, c
        if style == "nands":
            return full_adder_of_nands(self, a, b, c)
        half = self.node(XOR, a, b)
        carry = (
            self.choose(half, c, a) if style == "mux" else self.either(self.node(AND, a, b), self.node(AND, half, c))
        )
        return self.node(XOR, half, c), carry

    def product_rows(self, xs, ys, width, signed):
        xs, ys = ([*bits, *[bits[-1] * signed] * width][:width] for bits in (xs, ys))
        return [[0] * place + [self.node(AND, x, y) for x in xs[: width - place]] for place, y in enumerate(ys) if y]

    def two_rows(self, rows, style):
        rows = list(rows)
        while len(rows) > 2:
            sums, carries = zip(*map(functools.partial(self.full_adder, style), *rows[:3]), strict=True)
            rows = [*rows[3:], sums, (0, *carries[:-1])]
        return rows

    def look_ahead(self, xs, ys, reach=1000):
        """A Sklansky adder, with its carry out. A carry is lost if it would have to cross a multiple of `reach`."""
        halves = [self.node(XOR, x, y) for x, y in zip(xs, ys, strict=True)]
        spans = [(self.node(AND, x, y), half) for x, y, half in zip(xs, ys, halves, strict=True)]
        step = 1
        while step < min(len(spans), reach):
            for place in (place for place in range(len(spans)) if place & step):
                (makes, passes), below = spans[place], spans[place // step * step - 1]
                spans[place] = self.either(makes, self.node(AND, passes, below[0])), self.node(AND, passes, below[1])
            step *= 2
        carries = [0, *(makes for makes, _ in spans)]
        return [*(self.node(XOR, half, carry) for half, carry in zip(halves, carries, strict=False)), carries[-1]]


def dot_product(length, bits, width, style="gates", signed=True):
    circuit = Arithmetic(2 * length * bits)
    factors = [circuit.inputs[start : start + bits] for start in range(0, len(circuit.inputs), bits)]
    pairs = zip(factors[::2], factors[1::2], strict=True)
    rows = [row for xs, ys in pairs for row in circuit.product_rows(xs, ys, width, signed)]
    return circuit.kernel(circuit.look_ahead(*circuit.two_rows(rows, style))[:width])
