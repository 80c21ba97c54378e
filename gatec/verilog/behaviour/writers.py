"""Turn what always blocks do to each bit into gates, latches and flip-flops."""

from __future__ import annotations

from dataclasses import dataclass, replace

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft import words
from gatec.verilog.draft.module import X, Z
from gatec.verilog.draft.scope import Signal
from gatec.verilog.source.diagnostics import Problem, Unsupported


@dataclass(slots=True)
class Write:
    """What one always block does to one bit. With no clock it is logic, or a latch unless it is always `assigned`."""

    position: int
    signal: Signal
    assigned: int
    data: int
    clock: int | None = None
    set: int = ZERO
    clear: int = ZERO
    set_floating: int = ZERO
    """When an asynchronous control assigns `z`."""
    on_every_edge: bool = False
    """Assigned outside the test of a reset, so that the reset's edge is a second clock."""


class Writers:
    """Nothing is driven before `finish`, as several blocks may assign one variable."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter, self.draft = interpreter, interpreter.draft
        self.drives: dict[int, list[Write]] = {}
        self._halves: dict[int, int] = {}
        """The bit of storage that takes a variable's initial value, where that has two."""
        self._from_wires: dict[int, tuple[Signal, int, int]] = {}
        """The bits whose initial value reads a wire, each with whether it is assigned, and with what."""

    def finish(self) -> None:
        for signal, (high, low) in self.interpreter.overrides.items():
            for bit in range(signal.width):
                self._hold(signal, signal.first + bit, high.first + bit, low.first + bit)
        for net, drives in self.drives.items():
            first = drives[0]
            is_scratch = len(drives) > 1 or ("integer" in first.signal.kinds and first.clock is not None)
            if (is_scratch or first.on_every_edge) and not first.signal.is_read and not first.signal.direction:
                continue
            if first.on_every_edge:
                message = f"'{first.signal.name}' is assigned on every edge here; move it under the reset's 'else'"
                raise Unsupported(first.position, message)
            self.draft.position = first.position
            self.draft.drive([net], [self._one_writer(net, first) if len(drives) == 1 else self._writers(net, drives)])

    def _hold(self, signal: Signal, net: int, high: int, low: int) -> None:
        """A procedural `assign` is an asynchronous set or clear, which wins over the variable's own."""
        mux = self.draft.control_mux
        if any(each in self.drives or self.draft.initial[each] for each in (high, low)):
            for drive in self.drives.setdefault(net, [Write(signal.position, signal, ZERO, ZERO)]):
                drive.set, drive.clear = mux(high, ONE, drive.set), mux(high, ZERO, mux(low, ONE, drive.clear))

    def _one_writer(self, net: int, drive: Write) -> int:
        draft = self.draft
        if drive.clock is None and drive.assigned == ONE:
            return draft.control_mux(drive.clear, ZERO, draft.control_mux(drive.set, ONE, drive.data))
        if drive.data not in draft.floats and drive.set_floating == ZERO:
            return self._store(net, drive)
        # A variable that can hold `z` takes a second bit of state, which says that it does.
        value, floating = draft.new_bits(2)
        reset = draft.control_mux(drive.set_floating, ZERO, draft.control_mux(drive.set, ONE, drive.clear))
        second = replace(drive, data=draft.floats.get(drive.data, ZERO), set=drive.set_floating, clear=reset)
        draft.drive([value, floating], [self._store(value, drive), self._store(floating, second)])
        self._move_initial(net, value, floating)
        draft.gate_count -= 1
        return draft.control_mux(floating, Z, value)

    def _store(self, net: int, drive: Write) -> int:
        if drive.clock is None:
            return self.draft.store(True, drive.assigned, drive.data, drive.set, drive.clear)
        data = self.draft.control_mux(drive.assigned, drive.data, net)
        return self.draft.store(False, drive.clock, data, drive.set, drive.clear)

    def _move_initial(self, net: int, value: int, helper: int) -> None:
        self.draft.initial[helper], self._halves[net] = ZERO, value
        if net in self.draft.initial:
            self.draft.initial[value] = self.draft.initial[net]

    def _writers(self, net: int, drives: list[Write]) -> int:
        """A bit that is assigned on both edges of a clock is the XOR of two flip-flops, one for each edge."""
        draft, first = self.draft, drives[0]
        by_clock: dict[int, Write] = {}
        for drive in drives:
            earlier = by_clock.get(drive.clock or ZERO)
            related = drive.clock in (first.clock, draft.inverse.get(first.clock or ZERO))
            same_controls = (drive.set, drive.clear) == (first.set, first.clear)
            if not drive.clock or not related or not same_controls or (earlier and not drive.signal.dimensions):
                if (value := self._without_conflict(net, drives)) is not None:
                    return value
                other = drives[1] if drive is first else drive
                message = f"'{first.signal.name}' has two drivers; assign it in only one always block"
                raise Problem(other.position, message, (first.position, "the other driver"))
            if drive.data in draft.floats:
                raise Unsupported(drive.position, f"'{first.signal.name}' cannot hold z, as two blocks assign it")
            if earlier:
                data = draft.control_mux(drive.assigned, drive.data, earlier.data)
                drive = replace(drive, assigned=draft.control_mux(drive.assigned, ONE, earlier.assigned), data=data)
            by_clock[drive.clock or ZERO] = drive
        if len(by_clock) == 1:
            return self._one_writer(net, *by_clock.values())
        counted, halves = draft.gate_count, draft.new_bits(2)
        controls = (first.set, first.clear), (ZERO, draft.or_(first.set, first.clear))
        for half, partner, pins, (clock, drive) in zip(halves, halves[::-1], controls, by_clock.items(), strict=True):
            data = draft.mux(drive.assigned, draft.xor(drive.data, partner), half)
            draft.drive([half], [draft.store(False, clock, data, *pins)])
        self._move_initial(net, *halves)
        value = words.reduce(draft.xor, halves, ZERO)
        draft.gate_count = counted + 1
        return value

    def _without_conflict(self, net: int, drives: list[Write]) -> int | None:
        """Blocks may all clear a flag that starts clear, and those that assign only `x` are for timing violations."""
        real = [drive for drive in drives if drive.data != X or drive.set or drive.clear]
        if 0 < len(real) < len(drives):
            return self._one_writer(net, real[0]) if len(real) == 1 else self._writers(net, real)
        given = {drive.data for drive in drives if drive.assigned} | {self.draft.initial.get(net, X)}
        given |= {bit for drive in drives for bit, pin in ((ONE, drive.set), (ZERO, drive.clear)) if pin}
        value, *others = sorted(given - {X}) or [X]
        return value if value <= X and not others and net not in self._from_wires else None
