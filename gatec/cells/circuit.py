"""Build the few gates of one cell from Boolean functions.

Functions are held as truth tables and become gates only when a net is asked for. The result therefore does not depend
on how a library spells them: a nine-input AND-OR written as 27 products is still four gates.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.module import NO_INITIAL, ONE, STANDS_FOR_X, ZERO, A, Gates, Module, Port, Storage

Table = NDArray[np.bool_]
"""A truth table with one axis of length 2 for each variable."""

WIDEST_TABLE = 12
GATE_INPUTS = 3


@dataclass(frozen=True, eq=False)
class Function:
    """A function of some nets of a circuit. The nets are in rising order, and it depends on all of them."""

    circuit: Circuit
    nets: tuple[int, ...]
    table: Table

    def __invert__(self) -> Function:
        return Function(self.circuit, self.nets, ~self.table)

    def __and__(self, other: Function) -> Function:
        return self.circuit.apply(np.logical_and, self, other)

    def __or__(self, other: Function) -> Function:
        return self.circuit.apply(np.logical_or, self, other)

    def __xor__(self, other: Function) -> Function:
        return self.circuit.apply(np.logical_xor, self, other)

    def choose(self, if_one: Function, if_zero: Function) -> Function:
        return self.circuit.apply(np.where, self, if_one, if_zero)

    @property
    def is_zero(self) -> bool:
        return not self.table.any()


class Circuit:
    """A cell under construction."""

    def __init__(self) -> None:
        self.zero = Function(self, (), np.array(False))
        self.one = ~self.zero
        self._net_count = 2
        self._gates: dict[tuple[int, ...], int] = {}  # (table, three inputs) -> output
        self._buffers: list[tuple[int, int]] = []  # (input, output)
        self._storage: list[tuple[int, ...]] = []

    def variable(self) -> Function:
        """A new net, for an input or for the output of a flip-flop or latch."""
        return self._of_net(self._new_net())

    def unknown_while(self, when: Function, otherwise: Function) -> Function:
        """For `--xprop`, to which `x` is storage that has no value and never takes one."""
        if when.is_zero:
            return otherwise
        unknown, zero = self.variable(), self.zero
        self.store(unknown, is_latch=False, control=zero, data=zero, preset=zero, clear=zero, initial=STANDS_FOR_X)
        return when.choose(unknown, otherwise)

    def apply(self, operator: Callable[..., Table], *operands: Function) -> Function:
        """Combine functions with an operator that works element by element on their tables."""
        if len(_support(operands)) > WIDEST_TABLE:
            operands = tuple(self.as_one_net(operand) for operand in operands)
        nets = _support(operands)
        tables = [each.table.reshape([2 if net in each.nets else 1 for net in nets]) for each in operands]
        return self._function(nets, operator(*tables))

    def look_up(self, table: Table, inputs: Sequence[Function]) -> Function:
        """The entry of `table` that `inputs` select."""
        if len(inputs) > WIDEST_TABLE:
            return inputs[0].choose(self.look_up(table[1], inputs[1:]), self.look_up(table[0], inputs[1:]))
        return self.apply(lambda *bits: table[tuple(bit.astype(np.intp) for bit in bits)], *inputs)

    def as_one_net(self, function: Function) -> Function:
        """The same function, as one net or its inverse. A function and its inverse share their gates."""
        if len(function.nets) <= 1:
            return function
        if function.table.flat[0]:
            return ~self.as_one_net(~function)
        return self._of_net(self.net(function))

    def net(self, function: Function) -> int:
        """A net that carries a function."""
        while len(function.nets) > GATE_INPUTS:
            function = self._with_group_replaced(function) or self._as_multiplexer(function)
        if not function.nets:
            return ONE if function.table else ZERO
        if len(function.nets) == 1 and function.table[1]:
            return function.nets[0]
        unused = GATE_INPUTS - len(function.nets)
        bits = np.repeat(function.table.ravel(), 1 << unused)
        key = (int(np.packbits(bits, bitorder="little")[0]), *function.nets, *[ZERO] * unused)
        if key not in self._gates:
            self._gates[key] = self._new_net()
        return self._gates[key]

    def port_nets(self, bits: Iterable[Function]) -> NDArray[np.int32]:
        return np.array([self.net(bit) for bit in bits], np.int32)

    def store(
        self,
        output: Function,
        *,
        is_latch: bool,
        control: Function,
        data: Function,
        preset: Function,
        clear: Function,
        initial: int = NO_INITIAL,
    ) -> None:
        """Drive `output`, which `variable` made, from a flip-flop or a latch. `clear` wins over `preset`."""
        pins = [self.net(pin) for pin in (control, data, preset, clear, output)]
        self._storage.append((is_latch, *pins, initial))

    def drive(self, output: Function, function: Function) -> None:
        """Drive `output`, which `variable` made, from a function."""
        self._buffers.append((self.net(function), self.net(output)))

    def module(self, name: str, ports: Sequence[Port], file: str, line: int) -> Module:
        listed = [(*gate, output) for gate, output in self._gates.items()]
        listed += [(A, source, ZERO, ZERO, output) for source, output in self._buffers]
        rows = np.array(listed, np.int32).reshape(-1, GATE_INPUTS + 2)
        gates = Gates(
            table=rows[:, 0].astype(np.uint8),
            inputs=rows[:, 1:-1].copy(),
            output=rows[:, -1].copy(),
            file=np.zeros(len(rows), np.int32),
            line=np.full(len(rows), line, np.int32),
        )
        is_latch, control, data, preset, clear, output, initial = np.array(self._storage, np.int32).reshape(-1, 7).T
        storage = Storage(is_latch.astype(np.bool_), control, data, preset, clear, output, initial.astype(np.int8))
        gate_count = int(any(port.direction == "output" for port in ports))
        return Module(name, self._net_count, tuple(ports), gate_count, gates, storage, files=(file,))

    def _new_net(self) -> int:
        self._net_count += 1
        return self._net_count - 1

    def _of_net(self, net: int) -> Function:
        return Function(self, (net,), np.array([False, True]))

    def _function(self, nets: Sequence[int], table: Table) -> Function:
        used, table = without_unused_axes(np.broadcast_to(table, (2,) * len(nets)))
        return Function(self, tuple(nets[axis] for axis in used), table)

    def _with_group_replaced(self, function: Function) -> Function | None:
        """Replace three or two nets by one gate, if the function sees them only through one bit."""
        axes = range(len(function.nets))
        for group in (*combinations(axes, GATE_INPUTS), *combinations(axes, 2)):
            rest = [axis for axis in axes if axis not in group]
            rows = function.table.transpose(*group, *rest).reshape(1 << len(group), -1)
            differs = (rows != rows[0]).any(axis=1)
            other = rows[differs.argmax()]
            if (rows[differs] == other).all():
                inner = Function(self, tuple(function.nets[axis] for axis in group), differs.reshape([2] * len(group)))
                nets = [function.nets[axis] for axis in rest]
                if_one, if_zero = (self._function(nets, row.reshape([2] * len(rest))) for row in (other, rows[0]))
                return self.as_one_net(inner).choose(if_one, if_zero)
        return None

    def _as_multiplexer(self, function: Function) -> Function:
        """Split on the net that leaves the two smallest halves."""

        def halves(select: int) -> list[Function]:
            nets = [net for net in function.nets if net != select]
            low, high = np.moveaxis(function.table, function.nets.index(select), 0)
            return [self._function(nets, high), self._function(nets, low)]

        select = min(function.nets, key=lambda net: sum(len(half.nets) for half in halves(net)))
        if_one, if_zero = halves(select)
        return self._of_net(select).choose(self.as_one_net(if_one), self.as_one_net(if_zero))


def without_unused_axes(table: Table) -> tuple[list[int], Table]:
    """The axes that a table depends on, and the table over those alone."""
    used = [axis for axis in range(table.ndim) if (table.take(0, axis) != table.take(1, axis)).any()]
    return used, np.array(table[tuple(slice(None) if axis in used else 0 for axis in range(table.ndim))])


def _support(functions: Iterable[Function]) -> list[int]:
    return sorted({net for function in functions for net in function.nets})
