"""Turn always blocks into gates, latches, flip-flops and write ports, and initial blocks into initial values."""

from __future__ import annotations

from dataclasses import dataclass, replace

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.behaviour.variables import Variables
from gatec.verilog.draft import words
from gatec.verilog.draft.module import X, Z
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.parse.syntax import Block, Expression, Name, Node, Process, Timed, walk
from gatec.verilog.source.diagnostics import Problem, Unsupported


@dataclass(slots=True)
class _Drive:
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


@dataclass(frozen=True)
class _Edge:
    expression: Expression
    net: int
    level: int
    """That the edge leads to."""


def timed_body(process: Process) -> Timed:
    body = process.body
    while isinstance(body, Block) and len(body.body) == 1:
        body = body.body[0]
    if not isinstance(body, Timed):
        message = "an always block must start with '@(...)'; for a clock, use an input port and --clock"
        raise Unsupported(process.position, message)
    return body


class Processes:
    """Takes the blocks of one module. Nothing is driven before `finish`, as several blocks may assign one variable."""

    def __init__(self, interpreter: Interpreter) -> None:
        self.interpreter, self.draft = interpreter, interpreter.draft
        self.drives: dict[int, list[_Drive]] = {}

    def start(self, statements: list[tuple[Scope, Node]]) -> None:
        variables = Variables(self.draft, at_start=True)
        counted = self.draft.gate_count
        for self.interpreter.scope, statement in statements:
            self._run(statement, variables)
        for net, (assigned, data) in variables.updates().items():
            if assigned != ONE or data > Z:
                signal = variables.owners[net]
                raise Problem(signal.position, f"the initial value of '{signal.name}' must be a constant")
            if data <= ONE:
                self.draft.initial[net] = data
        self.draft.gate_count = counted

    def always(self, process: Process) -> None:
        timed, draft = timed_body(process), self.draft
        counted, self.interpreter.widest_operand = draft.gate_count, 0
        edges = [self._edge(edge, expression) for edge, expression in timed.events if edge]
        if edges and len(edges) < len(timed.events):
            raise Unsupported(timed.position, "a list of events cannot mix edges and levels; give each an edge")
        if len(edges) == 2 and edges[0].net == edges[1].net and edges[0].level != edges[1].level:
            drives = [*self._clocked(timed, edges[:1]), *self._clocked(timed, edges[1:])]
        else:
            drives = self._clocked(timed, edges) if edges else self._unclocked(timed)
        for net, drive in drives:
            self.drives.setdefault(net, []).append(drive)
        if len(drives) == 1 and self.interpreter.widest_operand <= 1:
            drive = drives[0][1]
            is_logic = drive.clock is None and drive.assigned == ONE
            draft.gate_count = counted + (is_logic and self.interpreter.widest_operand)

    def finish(self) -> None:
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

    def _run(self, statement: Node, variables: Variables) -> Variables:
        interpreter = self.interpreter
        interpreter.variables, interpreter.in_process, interpreter.steps = variables, True, 0
        interpreter.run(statement)
        interpreter.variables, interpreter.in_process = Variables(self.draft), False
        return variables

    def _edge(self, edge: str, expression: Expression) -> _Edge:
        bits = self.interpreter.value(expression).bits
        return _Edge(expression, bits[0] if bits else ZERO, int(edge == "posedge"))

    def _active(self, edge: _Edge) -> int:
        return self.draft.control_mux(edge.net, edge.level, 1 - edge.level)

    def _unclocked(self, timed: Timed) -> list[tuple[int, _Drive]]:
        variables = self._run(timed.body, Variables(self.draft))
        updates, warnings = variables.updates(), self.interpreter.warnings
        if variables.memory_writes():
            raise Unsupported(timed.position, "a memory can be written through a task only on a clock edge")
        if timed.events:
            listed = [self.interpreter.symbol(name) for name in walk(timed.events) if isinstance(name, Name)]
            if updates and all(data == X for _, data in updates.values()):
                warnings.add("dropped blocks", timed.position, "this block assigns only x, and is dropped")
                return []
            known = {*(symbol for symbol in listed if isinstance(symbol, Signal)), *variables.owners.values()}
            missing = [signal.name for signal in variables.signals_read if signal not in known and signal.first > 0]
            if missing and any(assigned != ONE for assigned, _ in updates.values()):
                message = f"this block holds state, but does not wait for '{missing[0]}'; use @* or an edge"
                raise Unsupported(timed.position, message)
            if missing and updates:
                message = f"'{missing[0]}' is missing from this list of events, which is read as @*, as synthesis does"
                warnings.add("lists of events", timed.position, message)
        return [(net, _Drive(timed.position, variables.owners[net], *update)) for net, update in updates.items()]

    def _clocked(self, timed: Timed, edges: list[_Edge]) -> list[tuple[int, _Drive]]:
        """Run the block once for the clock's edge, and once for each asynchronous control, as the first one active."""
        draft = self.draft
        clock, controls = _split_edges(timed, edges)
        idle = {edge.net: 1 - edge.level for edge in controls}
        variables = self._run(timed.body, Variables(draft, {clock.net: clock.level} | idle))
        drives = {
            net: _Drive(timed.position, variables.owners[net], *update, self._active(clock))
            for net, update in variables.updates().items()
        }
        on_edge = {net: (drive.assigned, drive.data) for net, drive in drives.items()}
        none_before = ONE
        for index, control in enumerate(controls):
            assumed = {edge.net: 1 - edge.level for edge in controls[:index]} | {control.net: control.level}
            forced = self._run(timed.body, Variables(draft, assumed))
            updates, active = forced.updates(), draft.control_mux(none_before, self._active(control), ZERO)
            if forced.memory_writes():
                raise Unsupported(timed.position, "a memory cannot be written while an asynchronous reset is active")
            for net, update in updates.items():
                signal = forced.owners[net]
                drive = drives.setdefault(net, _Drive(timed.position, signal, ZERO, ZERO, self._active(clock)))
                drive.on_every_edge |= update[1] > Z and on_edge.get(net) == update
                self._force(drive, draft.control_mux(active, update[0], ZERO), update[1])
            for net, drive in drives.items():
                if updates.get(net, (ZERO,))[0] != ONE:
                    drive.assigned = draft.control_mux(active, ZERO, drive.assigned)
            none_before = draft.control_mux(self._active(control), ZERO, none_before)
        for memory, write in variables.memory_writes(none_before):
            memory.write(draft, replace(write, clock=self._active(clock)))
        return list(drives.items())

    def _force(self, drive: _Drive, active: int, data: int) -> None:
        mux = self.draft.control_mux
        drive.set = mux(mux(data, active, ZERO), ONE, drive.set)
        drive.clear = mux(mux(data, ZERO, active), ONE, drive.clear)
        drive.set_floating = mux(mux(active, self.draft.floats.get(data, ZERO), ZERO), ONE, drive.set_floating)

    def _one_writer(self, net: int, drive: _Drive) -> int:
        draft = self.draft
        if drive.clock is None and drive.assigned == ONE:
            return drive.data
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

    def _store(self, net: int, drive: _Drive) -> int:
        if drive.clock is None:
            return self.draft.store(True, drive.assigned, drive.data)
        data = self.draft.control_mux(drive.assigned, drive.data, net)
        return self.draft.store(False, drive.clock, data, drive.set, drive.clear)

    def _move_initial(self, net: int, value: int, helper: int) -> None:
        self.draft.initial[helper] = ZERO
        if net in self.draft.initial:
            self.draft.initial[value] = self.draft.initial[net]

    def _writers(self, net: int, drives: list[_Drive]) -> int:
        """A bit that is assigned on both edges of a clock is the XOR of two flip-flops, one for each edge."""
        draft, first = self.draft, drives[0]
        by_clock: dict[int, _Drive] = {}
        for drive in drives:
            earlier = by_clock.get(drive.clock or ZERO)
            related = drive.clock in (first.clock, draft.inverse.get(first.clock or ZERO))
            if not drive.clock or not related or drive.set or drive.clear or (earlier and not drive.signal.dimensions):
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
        for half, partner, (clock, drive) in zip(halves, halves[::-1], by_clock.items(), strict=True):
            data = draft.mux(drive.assigned, draft.xor(drive.data, partner), half)
            draft.drive([half], [draft.store(False, clock, data)])
        self._move_initial(net, *halves)
        value = words.reduce(draft.xor, halves, ZERO)
        draft.gate_count = counted + 1
        return value


def _split_edges(timed: Timed, edges: list[_Edge]) -> tuple[_Edge, list[_Edge]]:
    """The clock is the edge that the block does not test. The others follow in the order in which it tests them."""
    if len(edges) == 1:
        return edges[0], []
    names = [node for node in walk(timed.body) if isinstance(node, Name)]

    def first_use(edge: _Edge) -> int:
        return names.index(edge.expression) if edge.expression in names else len(names)

    *controls, clock = sorted(edges, key=first_use)
    if first_use(controls[-1]) == len(names):
        raise Unsupported(
            timed.position,
            "this block has more than one clock; test each asynchronous set or reset in an 'if', by the same name",
        )
    return clock, controls
