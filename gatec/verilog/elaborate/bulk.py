"""Build what the scanner took, a table at a time. A row that is not all single bits goes back to being a statement."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.module import Nets, no_nets
from gatec.verilog.behaviour.effects import assigned_names
from gatec.verilog.draft.primitives import primitive
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.draft.units import place
from gatec.verilog.elaborate import ties
from gatec.verilog.elaborate.instances import Instances, match_pins
from gatec.verilog.parse.operands import plain
from gatec.verilog.parse.scanner import instantiation, parse_item
from gatec.verilog.parse.syntax import Bulk, InstanceSeries, Node, Process, Series, StatementSeries
from gatec.verilog.parse.tokens import KEYWORDS

_NOT_A_BIT = -1
_CONSTANTS = {f"1'{base}{digit}": digit for base in "bdhBDH" for digit in (0, 1)}


class BulkBuilder:
    def __init__(self, bulk: Bulk, scope: Scope, instances: Instances, declare: Callable[[str, int], None]) -> None:
        """`declare` makes an implicit net."""
        self.bulk, self.scope, self.instances = bulk, scope, instances
        self.draft, self.units = instances.draft, instances.units
        self.text = instances.interpreter.warnings.text.text
        self.stamps = instances.interpreter.stamps
        self.operands = list(bulk.operands)
        self._declare_implicit_nets(declare)
        self.signals: list[Signal | None] = []
        self.nets = np.array([self._net(text) for text in self.operands], np.int32)

    def build(self, scopes: list[Scope]) -> list[Node]:
        """Returns the rows that are left to be built one by one."""
        left: list[Node] = []
        is_register = self._lone_registers(scopes)
        for statements in self.bulk.statements.values():
            for position in self._statements(statements, is_register).tolist():
                left += parse_item(self.text, position, len(self.text))[0]
        for series in self.bulk.instances.values():
            left += [
                instantiation(series, row, self.operands) for row in np.flatnonzero(~self._instances(series)).tolist()
            ]
        return left

    def _declare_implicit_nets(self, declare: Callable[[str, int], None]) -> None:
        symbols = self.scope.symbols
        unknown = np.array([text not in symbols and text[-1] not in "]}" for text in self.operands], np.bool_)
        tables = [(series, _rows(series)) for series in self.bulk.instances.values()]
        assigns = [series for series in self.bulk.statements.values() if series.pattern.startswith("assign")]
        for series, rows in (*tables, *((series, _rows(series)[:, [series.target]]) for series in assigns)):
            hits = np.argwhere(unknown[rows])
            numbers, first = np.unique(rows[hits[:, 0], hits[:, 1]], return_index=True)
            unknown[numbers] = False
            for number, row in zip(numbers.tolist(), hits[first, 0].tolist(), strict=True):
                text = self.operands[number]
                if not text[0].isdigit() and text not in KEYWORDS and plain(text) not in symbols:
                    declare(plain(text), series.positions[row])

    def _net(self, text: str) -> int:
        """The net of an operand that is one unsigned bit."""
        name, index = text, None
        if text[0] == "\\":
            name, *select = text[1:].split()
            index = select[0][1:-1] if select else None
        elif text[-1] == "]":
            name, _, index = text[:-1].partition("[")
        signal = (
            self.scope.symbols.get(name.rstrip()) if text[0] not in "{0123456789" and text not in KEYWORDS else None
        )
        if (
            not isinstance(signal, Signal)
            or signal.dimensions
            or signal.name in self.stamps
            or (index and ":" in index)
        ):
            self.signals.append(None)
            return _CONSTANTS.get(text, _NOT_A_BIT)
        self.signals.append(signal)
        signal.is_read = True
        if index is None:
            return signal.first if signal.left == signal.right and "signed" not in signal.kinds else _NOT_A_BIT
        offset = int(index) - signal.right if signal.left >= signal.right else signal.right - int(index)
        return signal.first + offset if 0 <= offset < signal.width else _NOT_A_BIT

    def _lone_registers(self, scopes: list[Scope]) -> NDArray[np.bool_]:
        """For each operand, whether it is a variable's bit that exactly one always block assigns."""
        all_series = [series for series in self.bulk.statements.values() if series.pattern.startswith("always")]
        targets = np.concatenate([no_nets(), *(_rows(series)[:, series.target] for series in all_series)])
        lone = np.zeros(len(self.operands), np.bool_)
        if not all_series:
            return lone
        processes = [
            item for scope in scopes for item in scope.items if isinstance(item, Process) and not item.is_initial
        ]
        contested = {name.identifier for process in processes for name in assigned_names(process)}
        _, inverse, counts = np.unique(self.nets[targets], return_inverse=True, return_counts=True)
        doubtful = (self.nets[targets] == _NOT_A_BIT) | (counts[inverse] > 1)
        contested |= {signal.name for number in targets[doubtful].tolist() if (signal := self.signals[number])}
        for number in targets.tolist():
            signal = self.signals[number]
            lone[number] = signal is not None and signal.is_variable and signal.name not in contested
        return lone

    def _statements(self, series: StatementSeries, is_register: NDArray[np.bool_]) -> Nets:
        """Returns the positions of the rows that are left."""
        rows, positions = _rows(series), np.array(series.positions, np.int32)
        wires = self.nets[rows]
        simple = (wires != _NOT_A_BIT).all(axis=1)
        if series.pattern.startswith("always"):
            simple &= is_register[rows[:, series.target]]
        unit = self.units.pattern(series.pattern, series.target, rows.shape[1]) if simple.any() else None
        if not unit:
            return positions
        place(self.draft, unit, wires[simple], positions[simple], ())
        return positions[~simple]

    def _instances(self, series: InstanceSeries) -> NDArray[np.bool_]:
        """Returns which rows were built."""
        rows, positions = _rows(series), np.array(series.positions, np.int32)
        none = np.zeros(len(rows), np.bool_)
        simple = ~none
        if self.instances.by_instance or self.instances.reached:
            simple = np.array([not self.instances.is_named((*self.scope.path, name or "")) for name in series.names])
        names = [name for name, _ in series.pins]
        if not simple.any() or series.type in self.instances.reaching_up or (series.is_primitive and any(names)):
            return none
        at = int(positions[simple][0])
        unit = (
            primitive(series.type, len(names)) if series.is_primitive else self.units.unit(series.type, at, (), {}, ())
        )
        if not unit and not series.is_primitive:
            self.units.undefined(series.type, at, int(simple.sum()), [name for name, given in series.pins if given])
            return simple
        if not unit or unit.unmodelled or (not unit.is_cell and None in series.names):
            return none
        if tied := ties.in_a_cell(self.instances.ties) if unit.is_cell else self.instances.ties:
            simple &= [not ties.below(tied, (*self.scope.path, name or "")) for name in series.names]
        pins = [
            pin for pin, (_, given) in zip(match_pins(unit, series.type, names, at), series.pins, strict=True) if given
        ]
        has_defaults = any(pin.default and pin.name not in names and pin not in pins for pin in unit.pins)
        if has_defaults or any(pin and pin.width != 1 for pin in pins):
            return none
        columns = {pin.start: (pin, self.nets[rows[:, column]]) for column, pin in enumerate(pins) if pin}
        for pin, nets in columns.values():
            simple &= nets > (_NOT_A_BIT if pin.direction == "input" else 1)
        count = int(simple.sum())
        wires = np.empty((count, unit.width), np.int32)
        for bit in range(unit.width if count else 0):
            wires[:, bit] = columns[bit][1][simple] if bit in columns else np.arange(count) + self.draft.new_nets(count)
        with_paths = (
            []
            if series.is_primitive and not (self.draft.keeps_cells or any(series.names))
            else np.flatnonzero(simple).tolist()
        )
        paths = [(*self.scope.path, series.names[row] or f"unnamed at {positions[row]}") for row in with_paths]
        for path, position in () if unit.is_cell else zip(paths, positions[simple].tolist(), strict=True):
            self.instances.claim(path, position)
        if count:
            place(self.draft, unit, wires, positions[simple], paths)
        return simple


def _rows(series: Series) -> Nets:
    count = len(series.positions)
    return np.array(series.operands, np.int32).reshape(count, len(series.operands) // count)
