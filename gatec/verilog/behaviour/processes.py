"""Run always blocks to learn what they do to each bit, and turn initial blocks into initial values."""

from __future__ import annotations

from dataclasses import dataclass, replace

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour import effects
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.behaviour.variables import Variables
from gatec.verilog.behaviour.writers import Write, Writers
from gatec.verilog.draft.constants import Constants
from gatec.verilog.draft.module import X, Z
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.parse.syntax import Block, Expression, Name, Node, Process, Timed, walk
from gatec.verilog.source.diagnostics import Problem, Unsupported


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


class Processes(Writers):
    """Takes the blocks of one module."""

    def __init__(self, interpreter: Interpreter, is_cell: bool, is_model: bool) -> None:
        """A *model* was written for a simulator, and not for synthesis."""
        super().__init__(interpreter)
        self.is_cell, self.is_model = is_cell, is_model
        self._unchanging: set[Signal] = set()
        self._unlisted: list[tuple[int, list[Signal], bool]] = []
        """For each list of events that leaves signals out: its place, those, and whether its block holds state."""

    def start(self, statements: list[tuple[Scope, Node]], unchanging: list[Signal], has_delays: bool) -> None:
        """Run the initial blocks. Nothing else assigns the `unchanging` variables."""
        draft, variables = self.draft, Variables(self.draft, at_start=True)
        counted, self._unchanging = draft.gate_count, set(unchanging)
        for self.interpreter.scope, statement in statements:
            if not self._is_idle(statement, is_quiet=self.is_cell):  # a cell checks its parameters so
                self._run(statement, variables)
        for net, (assigned, data) in variables.updates().items():
            if assigned != ONE or data > Z:
                self._from_wires[net] = variables.owners[net], assigned, data
            elif data <= ONE:
                draft.initial[net] = data
        nets = (net for each in unchanging for net in each.nets)
        draft.constants |= {net: draft.initial[net] for net in nets if net in draft.initial}
        draft.pulsed = {net for net, bit in self.interpreter.early if has_delays and draft.initial.get(net) == 1 - bit}
        draft.gate_count = counted

    def check(self) -> None:
        """What depends on whether wires are constant, which is known once they all have their drivers."""
        if not self._from_wires and not self._unlisted:
            return
        constants = Constants(self.draft)
        self._read_initial_wires(constants)
        for position, signals, holds_state in self._unlisted:
            nets = ((each.name, net) for each in signals for net in each.nets)
            name = next((name for name, net in nets if net not in constants.always), None)
            if name and holds_state:
                raise Unsupported(
                    position, f"this block holds state, but does not wait for '{name}'; use @* or an edge"
                )
            if name:
                message = f"'{name}' is missing from this list of events, which is read as @*, as synthesis does"
                self.interpreter.warnings.add("lists of events", position, message)

    def _read_initial_wires(self, constants: Constants) -> None:
        known = constants.following(constants.fixed | self.draft.initial, {})
        for net, (signal, assigned, data) in self._from_wires.items():
            if known.get(assigned) == ONE and data in known:
                self.draft.initial[net] = self.draft.initial[self._halves.get(net, net)] = known[data]
            elif known.get(assigned) != ZERO and constants.origin(data) not in (X, Z):
                raise Problem(signal.position, f"the initial value of '{signal.name}' must be a constant")

    def _is_idle(self, statement: Node, is_quiet: bool = False) -> bool:
        """Whether a block of a model, or one whose variables are tied, can change nothing. It may hold anything."""
        interpreter = self.interpreter
        if not self.is_model and not interpreter.tied and not interpreter.stamps:
            return False
        written = {name.identifier for name in effects.assigned_names(statement) if not name.within}
        symbols = {name: interpreter.scope.lookup(name) for name in written}
        tied = {name for name, signal in symbols.items() if isinstance(signal, Signal) and signal in interpreter.tied}
        if effects.has_effect(statement, interpreter.stamps | tied):
            return False
        if not is_quiet:
            interpreter.drop(statement)
        return True

    def _never_wakes(self, timed: Timed) -> bool:
        """Whether the block waits only for notifiers, which no timing check ever changes here."""
        for edge, expression in timed.events:
            signal = self.interpreter.scope.lookup(expression.identifier) if isinstance(expression, Name) else None
            if not isinstance(signal, Signal) or signal not in self._unchanging:
                return False
            if not edge and (signal.first in self.draft.initial or signal.first in self._from_wires):
                return False  # its initial value is an event
        return bool(timed.events)

    def always(self, process: Process) -> None:
        if self._is_idle(process) or self._never_wakes(timed := timed_body(process)):
            return
        draft = self.draft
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

    def _unclocked(self, timed: Timed) -> list[tuple[int, Write]]:
        variables = self._run(timed.body, Variables(self.draft))
        updates, warnings = variables.updates(), self.interpreter.warnings
        if variables.memory_writes():
            raise Unsupported(timed.position, "a memory can be written through a task only on a clock edge")
        if timed.events:
            listed = [self.interpreter.symbol(name) for name in _outermost_names(timed.events)]
            if updates and all(data == X for _, data in updates.values()):
                warnings.add("dropped blocks", timed.position, "this block assigns only x, and is dropped")
                return []
            known = {*(symbol for symbol in listed if isinstance(symbol, Signal)), *variables.owners.values()}
            known |= self._unchanging
            missing = [signal for signal in variables.signals_read if signal not in known and signal.first > 0]
            holds_state = any(assigned != ONE for assigned, _ in updates.values())
            (_, event), *others = timed.events
            if missing and holds_state and self.is_model and not others and self.interpreter.value(event).width == 1:
                edges = [self._edge(edge, event) for edge in ("posedge", "negedge")]
                return [drive for edge in edges for drive in self._clocked(timed, [edge])]
            if missing and updates:
                self._unlisted.append((timed.position, missing, holds_state))
        return [(net, Write(timed.position, variables.owners[net], *update)) for net, update in updates.items()]

    def _clocked(self, timed: Timed, edges: list[_Edge]) -> list[tuple[int, Write]]:
        """Run the block once for the clock's edge, and once for each asynchronous control, as the first one active."""
        draft = self.draft
        clock, controls = _split_edges(timed, edges)
        idle = {edge.net: 1 - edge.level for edge in controls}
        variables = self._run(timed.body, Variables(draft, {clock.net: clock.level} | idle))
        drives = {
            net: Write(timed.position, variables.owners[net], *update, self._active(clock))
            for net, update in variables.updates().items()
        }
        for signal, (high, _) in self.interpreter.overrides.items():
            if signal.first in drives and high.first in drives:
                message = f"this block both holds '{signal.name}' with 'assign' and clocks it; use a block for each"
                raise Unsupported(timed.position, message)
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
                drive = drives.setdefault(net, Write(timed.position, signal, ZERO, ZERO, self._active(clock)))
                drive.on_every_edge |= update[1] > Z and on_edge.get(net) == update
                self._force(drive, draft.control_mux(active, update[0], ZERO), update[1])
            for net, drive in drives.items():
                if updates.get(net, (ZERO,))[0] != ONE:
                    drive.assigned = draft.control_mux(active, ZERO, drive.assigned)
            none_before = draft.control_mux(self._active(control), ZERO, none_before)
        for memory, write in variables.memory_writes(none_before):
            memory.write(draft, replace(write, clock=self._active(clock)))
        return list(drives.items())

    def _force(self, drive: Write, active: int, data: int) -> None:
        mux = self.draft.control_mux
        drive.set = mux(mux(data, active, ZERO), ONE, drive.set)
        drive.clear = mux(mux(data, ZERO, active), ONE, drive.clear)
        drive.set_floating = mux(mux(active, self.draft.floats.get(data, ZERO), ZERO), ONE, drive.set_floating)


def _outermost_names(root: object) -> list[Name]:
    """Without the steps that lead to a hierarchical name."""
    names = [node for node in walk(root) if isinstance(node, Name)]
    steps = {id(name.within) for name in names}
    return [name for name in names if id(name) not in steps]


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
