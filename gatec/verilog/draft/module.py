"""A module while it is being built: growing tables, in which a wire may still have any number of drivers.

Gates, storage, read ports and instances always put their results on new nets. A declared wire only *copies* those.
"""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntFlag

import numpy as np
from numpy.typing import ArrayLike

from gatec.netlist.module import MUX, NO_INITIAL, ONE, ZERO, A, B, Instance, Nets
from gatec.verilog.parse.syntax import PLAIN
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem

X, Z = 2, 3
"""The other two constants. Both read as 0, but `Z` drives nothing."""

Bits = list[int]
"""Nets, least significant first."""

NOT, AND, OR, XOR = 0xFF ^ A, A & B, A | B, A ^ B


class NetKind(IntFlag):
    PULL_DOWN = 1
    PULL_UP = 2
    WIRED_AND = 4
    WIRED_OR = 8
    SUPPLY_0 = 16
    SUPPLY_1 = 32
    TIED = 64
    """A supply that `--tie` made, and not the netlist."""


class Rows:
    """A table of integers that grows by a row or by many."""

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.values = array("i")
        self.add = self.values.extend

    def add_columns(self, *columns: ArrayLike) -> None:
        """Columns are broadcast against each other and flattened."""
        self.values.frombytes(np.stack(np.broadcast_arrays(*columns), axis=-1, dtype=np.int32).tobytes())

    def assign(self, table: Nets) -> None:
        self.values[:] = array("i", table.astype(np.int32).tobytes())

    def table(self) -> Nets:
        return np.array(self.values, np.int32).reshape(-1, self.columns)


@dataclass(frozen=True)
class Through:
    """Outputs of instances that only pass on `sources`, and so float when those do."""

    outputs: Nets
    sources: Nets


@dataclass(frozen=True)
class CellPins:
    """The wires on one output pin of some library cells."""

    paths: Sequence[tuple[str, ...]]
    pin: str
    wires: Nets
    positions: Nets
    is_hidden: bool
    """Those of primitives only tell which drives a wire."""


@dataclass(frozen=True)
class Switch:
    """A `tranif`, which joins its ends while `gate` is 1."""

    kind: str
    ends: Bits
    gate: int
    position: int


class Draft:
    def __init__(self, position: int) -> None:
        self.position = position
        """Of the statement being built."""
        self.net_count = Z + 1
        self.gate_count = 0
        self.gates = Rows(6)  # table, three inputs, output, position
        self.storage = Rows(7)  # as the fields of `Storage`
        self.drivers = Rows(4)  # wire, source, position, strength
        self.probes = Rows(2)  # net, and a new net that says whether it is driven
        self.joins = Rows(2)  # two wires that are one
        self.kinds = Rows(2)  # wire, `NetKind`
        self.switches: list[Switch] = []
        self.tri_states = Rows(1)  # the outputs of `bufif`, `notif` and switches
        self.read_data = Rows(1)
        self.initial: dict[int, int] = {}
        self.constants: dict[int, int] = {}
        """The bits of a model's variables that keep their initial values."""
        self.pulsed: set[int] = set()
        """The variables that an initial block gives one value, and later the other."""
        self.delayed: set[int] = set()
        """The wires that are driven with a delay."""
        self.instances: list[Instance] = []
        self.keeps_cells = self.keeps_unknowns = False
        self.enabled: dict[int, tuple[int, int]] = {}
        """With `keeps_unknowns`: for a driver's data, which is 0 while it is off, its enable and its input."""
        self.cells: list[tuple[Instance, int]] = []
        """The cells that are kept, each with its position. Drivers are resolved as if they had been copied in."""
        self.cell_pins: list[CellPins] = []
        self.through: list[Through] = []
        self.forbidden: list[tuple[int, Problem]] = []
        """Wires that have no model behind them, each with the error to give if it is read."""
        self.floats: dict[int, int] = {Z: ONE}
        """For a net that an expression may make `Z`, the net that says when."""
        self.inverse: dict[int, int] = {}
        self._built: dict[tuple[int, int, int, int], int] = {}
        self._probes: dict[int, int] = {}
        self.declared = 0
        """The nets below this are those of the module's declared signals, and a few more."""

    def new_nets(self, count: int = 1) -> int:
        """The first of `count` new nets."""
        self.net_count += count
        if self.net_count > limits.MODULE_NETS:
            raise Problem(self.position, f"this module has more nets than the limit of {limits.MODULE_NETS:,}")
        return self.net_count - count

    def new_bits(self, count: int) -> Bits:
        first = self.new_nets(count)
        return list(range(first, first + count))

    def sources(self) -> Nets:
        """The nets that gates, storage, instances and read ports drive."""
        outputs = (instance.outputs for instance in (*self.instances, *(cell for cell, _ in self.cells)))
        return np.concatenate(
            [self.gates.table()[:, 4], self.storage.table()[:, 5], self.read_data.table()[:, 0], *outputs]
        )

    def drive(self, wires: Bits, sources: Bits, strength: int = PLAIN) -> None:
        if len(wires) > 32:
            self.drivers.add_columns(wires, sources, self.position, strength)
        else:
            for wire, source in zip(wires, sources, strict=True):
                self.drivers.add((wire, source, self.position, strength))

    def is_driven(self, net: int) -> int:
        """A net that is 0 while `net` is `z`."""
        if net <= Z:
            return int(net != Z)
        if net not in self._probes:
            self._probes[net] = self.new_nets()
            self.probes.add((net, self._probes[net]))
        return self._probes[net]

    def tie(self, wires: Bits, high: bool) -> None:
        for wire in wires:
            self.kinds.add((wire, NetKind.SUPPLY_1 if high else NetKind.SUPPLY_0))

    def store(self, is_latch: bool, control: int, data: int, set_: int = ZERO, clear: int = ZERO) -> int:
        output = self.new_nets()
        self.storage.add((is_latch, control, data, set_, clear, output, NO_INITIAL))
        self.gate_count += 1
        return output

    def gate(self, table: int, a: int, b: int = ZERO, c: int = ZERO) -> int:
        key = (table, a, b, c)
        output = self._built.get(key)
        if output is None:
            output = self._built[key] = self.new_nets()
            self.gates.add((table, a, b, c, output, self.position))
            self.gate_count += 1
        return output

    def not_(self, a: int) -> int:
        if a <= Z:
            return X if self._is_unknown(a) else int(a != ONE)
        if a not in self.inverse:
            output = self.inverse[a] = self.gate(NOT, a)
            self.inverse[output] = a
        return self.inverse[a]

    def and_(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a > Z:
            return self.gate(AND, a, b)
        if a != ZERO and self._is_unknown(a, b):
            return self.gate(AND, X, b) if b > Z else X
        return _known(b) if a == ONE else ZERO

    def or_(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a > Z:
            return ONE if self.inverse.get(a) == b else self.gate(OR, a, b)
        if ONE not in (a, b) and self._is_unknown(a, b):
            return self.gate(OR, X, b) if b > Z else X
        return ONE if ONE in (a, b) else _known(b)

    def xor(self, a: int, b: int) -> int:
        if a > b:
            a, b = b, a
        if a > Z:
            return self.gate(XOR, a, b)
        if self._is_unknown(a, b):
            return X
        return self.not_(b) if a == ONE else int(b == ONE) if b <= Z else b

    def mux(self, select: int, high: int, low: int) -> int:
        """`select ? high : low`. This is the one gate that passes `Z` on."""
        if self._is_unknown(select):
            select = X
        elif select <= Z:
            return high if select == ONE else low
        if high == low:
            return high
        if high < Z and low < Z and not self._is_unknown(select, high, low):
            return select if high == ONE else self.not_(select) if low == ONE else ZERO
        output = self.gate(MUX, select, high, low)
        if high in self.floats or low in self.floats:
            self.floats[output] = self.control_mux(select, self.floats.get(high, ZERO), self.floats.get(low, ZERO))
        return output

    @property
    def undefined(self) -> int:
        """What a read out of range or a division by 0 gives."""
        return X if self.keeps_unknowns else ZERO

    def sensed(self, bits: Bits) -> Bits:
        """What logic reads from the value of an expression. With `keeps_unknowns`, a `z` there is `x`."""
        if not self.keeps_unknowns:
            return bits
        return [
            X if bit == Z else self.gate(MUX, self.floats[bit], X, bit) if bit in self.floats else bit for bit in bits
        ]

    def _is_unknown(self, *nets: int) -> bool:
        return self.keeps_unknowns and (X in nets or Z in nets)

    def control_mux(self, select: int, high: int, low: int) -> int:
        """A `mux` that is part of an enable or a reset, and so is not counted as a gate."""
        counted = self.gate_count
        output = self.mux(select, high, low)
        self.gate_count = counted
        return output


def _known(net: int) -> int:
    return ZERO if net in (X, Z) else net
