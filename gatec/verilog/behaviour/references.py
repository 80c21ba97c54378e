"""Names in expressions: which words and bits they select, and the nets behind those."""

from __future__ import annotations

import math
from dataclasses import dataclass

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour.expressions import Evaluator, check_width
from gatec.verilog.behaviour.reals import RealNumber
from gatec.verilog.behaviour.variables import Variables
from gatec.verilog.draft import values, words
from gatec.verilog.draft.module import Bits, Draft, X
from gatec.verilog.draft.scope import Parameter, Scope, Signal, Symbol
from gatec.verilog.draft.values import Data, Value
from gatec.verilog.parse.syntax import Concatenation, Expression, Name, Select
from gatec.verilog.source.diagnostics import Problem, Unsupported, Warnings


@dataclass(slots=True)
class Window:
    """`width` bits from `offset` up. The offset may be outside the vector; as nets, it is in two's complement."""

    offset: Data
    width: int

    def inside(self, size: int) -> range:
        """Which of the window's bits fall in a vector of `size` bits, for a constant offset."""
        assert isinstance(self.offset, int)
        start = min(self.width, max(0, -self.offset))
        return range(start, max(start, min(self.width, size - self.offset)))


@dataclass(slots=True)
class Access:
    """Part of a signal. `word` counts from 0, and is at least the signal's depth when an index is out of range."""

    signal: Signal
    word: Data
    window: Window
    signed: bool


class Reader(Evaluator):
    """Evaluates expressions in `scope`, seeing what the statements so far have put in `variables`."""

    def __init__(self, draft: Draft, warnings: Warnings, scope: Scope) -> None:
        super().__init__(draft, warnings)
        self.scope = scope
        self.variables = Variables(draft)
        self.stamps: frozenset[str] = frozenset()
        """The names that keep time. They have no values, so only each other may read them."""
        self.copies: set[Signal] = set()
        """Global nets, of which this module has a copy."""

    def path(self, name: Name) -> list[str]:
        """The steps of a hierarchical name, such as `layer[3]`."""
        steps = self.path(name.within) if name.within else []
        return [*steps, name.identifier + "".join(f"[{self.constant(select.first)}]" for select in name.selects)]

    def symbol(self, name: Name) -> Symbol:
        if name.identifier in self.stamps:
            message = f"'{name.identifier}' is an event or a real variable, or follows from one or from $time"
            message += ", so it cannot decide any value; hold what it decides with --tie, or give another model with -v"
            raise Unsupported(name.position, message)
        if name.within:
            return self.scope.follow(self.path(name.within), name)
        symbol = self.scope.lookup(name.identifier)
        if symbol is None:
            raise self.scope.undeclared(name.position, name.identifier)
        return symbol

    def real(self, name: Name) -> float:
        symbol = self.symbol(name)
        if not isinstance(symbol, Parameter) or not isinstance(symbol.value, float) or math.isnan(symbol.value):
            raise RealNumber(name.position)
        return symbol.value

    def read(self, name: Name) -> Value:
        symbol = self.symbol(name)
        if isinstance(symbol, Parameter):
            return self._read_parameter(symbol, name)
        access = self._access(symbol, name)
        signal, word, window = access.signal, access.word, access.window
        if self.is_dead:
            return Value(window.width, access.signed, 0)
        if not name.selects and signal in self.variables.integers:
            return Value(window.width, access.signed, self.variables.integers[signal])
        if isinstance(word, int) and word >= signal.depth:
            bits = [X] * window.width
        elif signal.memory:
            bits = self._extract(self.variables.read_memory(signal.memory, word), window)
        elif isinstance(word, int) and isinstance(window.offset, int):
            inside, first = window.inside(signal.width), signal.first + word * signal.width + window.offset
            bits = self.variables.read(signal, first + inside.start, len(inside))
            if len(inside) < window.width:
                bits = [X] * inside.start + bits + [X] * (window.width - inside.stop)
        else:
            choices = range(word, word + 1) if isinstance(word, int) else range(signal.depth)
            words.check_size(self.draft, len(choices) * signal.width)
            rows = [self.variables.read(signal, signal.first + row * signal.width, signal.width) for row in choices]
            bits = self._extract(rows[0] if isinstance(word, int) else words.pick(self.draft, word, rows), window)
        return Value(window.width, access.signed, values.simplest(bits))

    def accesses(self, target: Expression) -> list[Access]:
        """The parts of an assignment's target, least significant first."""
        if isinstance(target, Concatenation):
            found = [access for part in reversed(target.parts) for access in self.accesses(part)]
            check_width(target.position, sum(access.window.width for access in found))
            return found
        if not isinstance(target, Name):
            raise Problem(
                target.position, "this is driven, so it must be a signal, a select or a concatenation of them"
            )
        access = self._access(self.symbol(target), target)
        if target.within and access.signal in self.copies:
            raise Unsupported(target.position, f"the global net '{target.identifier}' can be read here, but not driven")
        return [access]

    def wires(self, target: Expression) -> Bits:
        """The nets of a target whose selects are constant. Bits outside their signal get nets that nothing reads."""
        nets: Bits = []
        for access in self.accesses(target):
            signal, word, window = access.signal, access.word, access.window
            if signal.memory:
                raise Problem(target.position, f"the memory '{signal.name}' can be written only in an always block")
            if not isinstance(word, int) or not isinstance(window.offset, int):
                raise Problem(target.position, f"outside an always block, '{signal.name}' needs a constant index here")
            inside = window.inside(signal.width if word < signal.depth else 0)
            first = signal.first + word * signal.width + window.offset
            nets += self.draft.new_bits(inside.start)
            nets += range(first + inside.start, first + inside.stop)
            nets += self.draft.new_bits(window.width - inside.stop)
        return nets

    def _read_parameter(self, parameter: Parameter, name: Name) -> Value:
        value = parameter.value
        if parameter.is_genvar:
            raise Problem(name.position, f"the genvar '{name.identifier}' has a value only inside its generate loop")
        if not isinstance(value, Value):
            raise RealNumber(name.position)
        if not name.selects:
            return value
        window = self._window(parameter, name, name.selects)
        if isinstance(value.data, int) and isinstance(window.offset, int) and window.offset >= 0:
            has_x = self.draft.keeps_unknowns and window.offset + window.width > value.width
            if not has_x:
                return Value(window.width, False, value.data >> window.offset & (1 << window.width) - 1)
        return Value(window.width, False, values.simplest(self._extract(value.bits, window)))

    def _access(self, signal: Symbol, name: Name) -> Access:
        if not isinstance(signal, Signal):
            raise Problem(name.position, f"'{name.identifier}' is not a wire or a variable")
        if not signal.first and not signal.memory:
            raise Problem(name.position, f"the array '{signal.name}' cannot be used where a constant is needed")
        count = len(signal.dimensions)
        word = self._word(signal, name) if count else 0
        if len(name.selects) == count:
            return Access(signal, word, Window(0, signal.width), signal.signed)
        return Access(signal, word, self._window(signal, name, name.selects[count:]), False)

    def _word(self, signal: Signal, name: Name) -> Data:
        selects = name.selects[: len(signal.dimensions)]
        if len(selects) < len(signal.dimensions) or any(select.kind for select in selects):
            raise Problem(
                name.position, f"'{signal.name}' is an array; select one word of it, with an index for each range"
            )
        indices = [self.value(select.first) for select in selects]
        word = 0
        for index, dimension in zip(indices, signal.dimensions, strict=True):
            number = index.integer
            if number is None:
                return self._address(signal, indices)
            if number not in dimension or self._is_unknown(index):
                self._out_of_range(name)
                return signal.depth
            word = word * len(dimension) + number - dimension.start
        return word

    def _address(self, signal: Signal, indices: list[Value]) -> Bits:
        """One bit more than the depth needs at most, which is set when an index is out of range."""
        draft, size = self.draft, max(1, (signal.depth - 1).bit_length())
        address, outside = [ZERO] * size, ZERO
        for index, dimension in zip(indices, signal.dimensions, strict=True):
            offset = self._offset(index, 1, -dimension.start, len(dimension))
            if len(indices) == 1:
                return words.trim([*words.resize(offset, size), words.any_of(draft, offset[size:])])
            fits = words.less(draft, offset, words.from_integer(len(dimension), len(offset)), False)
            outside = draft.or_(outside, draft.not_(fits))
            address = words.multiply(draft, address, words.from_integer(len(dimension), size))
            address = words.add(draft, address, words.resize(offset, size))
        return words.trim([*address, outside])

    def _window(self, vector: Signal | Parameter, name: Name, selects: tuple[Select, ...]) -> Window:
        if len(selects) > 1:
            raise Problem(name.position, f"'{name.identifier}' has too many selects")
        select, step = selects[0], 1 if vector.left >= vector.right else -1
        size = abs(vector.left - vector.right) + 1
        if select.second is None:
            index, width, below = self.value(select.first), 1, 0
        elif select.kind == ":":
            first, second = self.constant(select.first), self.constant(select.second)
            index, width, below = values.of_integer(second), (first - second) * step + 1, 0
            if vector.left == vector.right or self.is_dead:
                width = abs(first - second) + 1
            if width < 1:
                declared = f"'{name.identifier}' is declared [{vector.left}:{vector.right}]"
                raise Problem(name.position, f"the select [{first}:{second}] is reversed: {declared}")
        else:
            index, width = self.value(select.first), self.constant(select.second)
            width = max(1, width) if self.is_dead else width
            below = width - 1 if (select.kind == "+:") != (step == 1) else 0
            if width < 1:
                raise Problem(name.position, f"the width of a part-select must be at least 1, not {width}")
        check_width(name.position, width)
        constant, number = -step * vector.right - below, index.integer
        if number is None:
            return Window(self._offset(index, step, constant, size + width), width)
        offset = size if self._is_unknown(index) else step * number + constant
        if offset < 0 or offset + width > size:
            self._out_of_range(name)
        return Window(max(-width, min(offset, size)), width)

    def _is_unknown(self, index: Value) -> bool:
        """Whether a constant index has an `x` or a `z` that counts, so that it selects nothing."""
        return self.draft.keeps_unknowns and not isinstance(values.simplest(index.data), int)

    def _offset(self, index: Value, step: int, constant: int, reach: int) -> Bits:
        """`step * index + constant`, wide enough that a negative result, read without sign, is beyond `reach`."""
        self.widest_operand = max(self.widest_operand, 2)
        bits = index.bits if index.signed else [*index.bits, ZERO]
        width = max(len(words.trim(bits)), constant.bit_length(), reach.bit_length()) + 2
        combine = words.add if step == 1 else words.subtract
        return combine(self.draft, words.from_integer(constant, width), words.resize(bits, width, True))

    def without_sign(self, window: Window) -> tuple[Bits, int]:
        """A variable offset plus a margin, which makes it negative only if nothing is selected. And that margin."""
        assert not isinstance(window.offset, int)
        margin = 0 if window.offset[-1] == ZERO else window.width - 1
        return words.add(self.draft, window.offset, words.from_integer(margin, len(window.offset))), margin

    def _extract(self, bits: Bits, window: Window) -> Bits:
        if isinstance(window.offset, int):
            inside = window.inside(len(bits))
            middle = bits[window.offset + inside.start : window.offset + inside.stop] if inside else []
            return [X] * inside.start + middle + [X] * (window.width - inside.stop)
        amount, margin = self.without_sign(window)
        return words.shift_right(
            self.draft, [self.draft.undefined] * margin + bits, amount, window.width, self.draft.undefined
        )

    def spread(self, window: Window, bits: Bits, size: int) -> tuple[int, Bits, Bits]:
        """A write to a window in a word of `size` bits: the first bit touched, and from there the enables and data."""
        if isinstance(window.offset, int):
            inside = window.inside(size)
            return max(0, window.offset), [ONE] * len(inside), bits[inside.start : inside.stop]
        amount, margin = self.without_sign(window)
        enables = words.shift_left(self.draft, [ONE] * window.width, amount, size + margin)[margin:]
        if window.width == 1:
            return 0, enables, bits * size
        return 0, enables, words.shift_left(self.draft, bits, amount, size + margin)[margin:]

    def _out_of_range(self, name: Name) -> None:
        if not self.is_dead:
            value = "x" if self.draft.keeps_unknowns else "0"
            message = (
                f"a select of '{name.identifier}' is out of range: those bits read as {value}, and cannot be written"
            )
            self.warnings.add("selects", name.position, message)
