"""Run statements symbolically: every branch is taken, and loops are unrolled."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour import effects, preload
from gatec.verilog.behaviour.declarations import Declarer
from gatec.verilog.behaviour.references import Access
from gatec.verilog.behaviour.variables import Layer
from gatec.verilog.draft import values, words
from gatec.verilog.draft.module import Bits, Draft, X, Z
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.draft.values import Data, Value
from gatec.verilog.parse.syntax import (
    Assignment,
    Block,
    Call,
    Case,
    Chain,
    Declaration,
    Expression,
    If,
    Loop,
    Name,
    Node,
    Override,
    Repeat,
    Routine,
    Unary,
    Unrunnable,
    Words,
    walk,
)
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Unsupported, Warnings

_WILDCARDS = {"case": (), "casez": (Z,), "casex": (X, Z)}
_REPORTING_TASKS = (
    *("$display", "$write", "$strobe", "$monitor", "$fdisplay", "$fwrite", "$fstrobe", "$fmonitor", "$fflush"),
    *("$fclose", "$info", "$warning", "$error", "$fatal", "$finish", "$stop", "$dump", "$timeformat"),
    *("$printtimescale", "$sdf_annotate"),
)
_REMEDY = "synthesize or remove this part, or hold all that its block assigns with --tie"
_WIDEST_FULL_CASE = 20
_MOST_UNDECIDED_STEPS = 1024
_STEPS_BEFORE_A_FORECAST = 4096


class Interpreter(Declarer):
    def __init__(self, draft: Draft, warnings: Warnings, scope: Scope) -> None:
        super().__init__(draft, warnings, scope)
        self.in_process = False
        self.steps = 0
        self.tied: set[Signal] = set()
        self.overrides: dict[Signal, tuple[Signal, Signal]] = {}
        """For each variable that a procedural `assign` holds, variables that say when it is held at 1, and at 0."""
        self.early: set[tuple[int, int]] = set()
        """Each value that an initial block has given to a variable of one bit, with its net."""
        self._call_depth = 0

    @contextmanager
    def within(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def only_keeps_time(self, statement: Node) -> bool:
        """Whether it reads or assigns a time stamp, and assigns nothing else but `x`."""
        if not self.stamps or isinstance(statement, Call | Block) or not effects.mentions(statement, self.stamps):
            return False
        return not effects.has_effect(statement, self.stamps, with_x=False)

    def run(self, statement: Node) -> None:
        if self.only_keeps_time(statement):
            self.drop(statement)
            return
        if isinstance(statement, Override):
            self._override(statement)
        elif isinstance(statement, Assignment):
            accesses = self.accesses(statement.target)
            data = self.assigned(statement.value, sum(access.window.width for access in accesses))
            self._assign(accesses, data, statement.blocking, statement.position)
        elif isinstance(statement, Block):
            self._block(statement)
        elif isinstance(statement, If):
            arms = (arm for arm in statement.arms if not self._checks_timing(*arm))
            self._branch(((self._test(condition), body) for condition, body in arms), statement.otherwise)
        elif isinstance(statement, Case):
            default = next((body for labels, body in statement.arms if not labels), None)
            self._branch(self.case_arms(statement), default)
        elif isinstance(statement, Loop):
            self._loop(statement)
        elif isinstance(statement, Repeat):
            for _ in range(min(self.constant(statement.times), limits.LOOP_STEPS + 1)):
                self._count_step(statement)
                self.run(statement.body)
        elif isinstance(statement, Call):
            self._task(statement)
        elif isinstance(statement, Words):
            for assignment in preload.load_words(self, statement):
                self.run(assignment)
        elif isinstance(statement, Unrunnable):
            raise Unsupported(statement.position, f"'{statement.keyword}' is not supported; {_REMEDY}")
        else:
            raise Unsupported(statement.position, "'@' is supported only at the start of an always block")

    def call(self, call: Call) -> Value:
        result = self._invoke(call, is_function=True)
        assert result
        return result

    def case_arms(self, case: Case) -> Iterator[tuple[int, Node]]:
        """Each labelled arm with its condition. That is 1 for an arm that completes the subject's values."""
        subject = self.bind(case.subject)
        arms = [([self.label(label) for label in labels], body) for labels, body in case.arms if labels]
        every = [subject, *(label for labels, _ in arms for label in labels)]
        width, signed = max(bound.width for bound in every), all(bound.signed for bound in every)
        bits = values.as_bits(self.finish(subject, width, signed, width), width)
        coverage = _Coverage(bits)
        for labels, body in arms:
            select = ZERO
            for label in labels:
                pattern = values.as_bits(self.finish(label, width, signed, width), width)
                hit = values.matches(self.draft, bits, pattern, _WILDCARDS[case.kind])
                is_full = hit != ZERO and (case.kind != "case" or Z not in pattern) and coverage.completed_by(pattern)
                select = ONE if is_full else self.draft.or_(select, hit)
            yield select, body

    def _checks_timing(self, condition: Expression, body: Node) -> bool:
        """Such a branch is never taken, as no timing is ever violated."""
        is_timed = bool(self.stamps) and effects.mentions(condition, self.stamps)
        return is_timed and effects.is_alarm(body) and not effects.has_effect(body, self.stamps, with_x=False)

    def _override(self, statement: Override) -> None:
        accesses, at = self.accesses(statement.target), statement.position
        width = sum(access.window.width for access in accesses)
        if any(each.signal.dimensions or each.signal.first < 0 or not each.signal.is_variable for each in accesses):
            raise Problem(at, "'assign' and 'deassign' in a block take only the module's variables, and not arrays")
        data = self.assigned(statement.value, width)
        bits = values.as_bits(data, width)
        if self.variables.on_edge and max(bits) > Z:
            raise Unsupported(at, "on an edge, 'assign' takes only a constant; use a block that waits for levels")
        if self.variables.at_start and not statement.ends:
            self._assign(accesses, data, True, at)
        high = [self.draft.and_(bit, ONE) for bit in bits]
        for side, held in enumerate((high, high if statement.ends else words.invert(self.draft, high))):
            self._assign([replace(each, signal=self._holders(each.signal)[side]) for each in accesses], held, True, at)

    def _holders(self, signal: Signal) -> tuple[Signal, Signal]:
        if signal not in self.overrides:
            high, low = (replace(signal, first=self.draft.new_nets(signal.width), is_read=True) for _ in range(2))
            self.draft.initial |= dict.fromkeys(range(high.first, low.first + signal.width), ZERO)
            self.overrides[signal] = high, low
        return self.overrides[signal]

    def _test(self, condition: Expression) -> int:
        """The `!` of an active-low reset or enable belongs to the flip-flop, and is not counted."""
        counted, self.widest_operand, widest = self.draft.gate_count, 0, self.widest_operand
        select = self.condition(condition)
        if isinstance(condition, Unary) and isinstance(condition.operand, Name) and self.widest_operand == 1:
            self.draft.gate_count = counted
        self.widest_operand = max(widest, self.widest_operand)
        return select

    def _branch(self, arms: Iterable[tuple[int, Node]], otherwise: Node | None) -> None:
        layers: list[tuple[int, Layer]] = []
        for select, body in arms:
            if select == ONE:
                otherwise = body
                break
            if select != ZERO:
                layers.append((select, self._apart(body)))
        if layers:
            self.variables.merge(layers, self._apart(otherwise) if otherwise else {})
        elif otherwise:
            self.run(otherwise)

    def _apart(self, body: Node) -> Layer:
        self.variables.push()
        self.run(body)
        return self.variables.pop()

    def _block(self, block: Block) -> None:
        scope = self.scope
        if declarations := [item for item in block.body if isinstance(item, Declaration)]:
            key = f"block at {block.position}"
            if key not in scope.children:
                scope.children[key] = Scope((*scope.path, block.name or "unnamed"), scope, scope.in_call)
                with self.within(scope.children[key]):
                    self.declare_locals(declarations)
            scope = scope.children[key]
        outer, self.scope = self.scope, scope
        for item in block.body:
            if not isinstance(item, Declaration):
                self.run(item)
        self.scope = outer

    def _loop(self, loop: Loop) -> None:
        """A step that may or may not be taken is nested, like an `if`, around all the steps after it."""
        if self.variables.at_start and not loop.step and not effects.has_effect(loop.body, self.stamps):
            return  # it only waits
        if loop.start:
            self.run(loop.start)
        undecided: list[int] = []
        counters_seen: dict[int, None] = {}
        while (select := self.condition(loop.condition)) != ZERO:
            self._count_step(loop, len(undecided) > _MOST_UNDECIDED_STEPS or self._is_endless(loop, counters_seen))
            if select != ONE:
                undecided.append(select)
                self.variables.push()
            self.run(loop.body)
            if loop.step:
                self.run(loop.step)
        for select in reversed(undecided):
            self.variables.merge([(select, self.variables.pop())], {})

    def _is_endless(self, loop: Loop, seen: dict[int, None]) -> bool:
        """Whether a `for` loop that only compares its counter has wrapped it, or at its pace will pass the limit."""
        test = loop.condition
        if not loop.step or not isinstance(test, Chain) or len(test.rest) > 1 or test.first != loop.step.target:
            return False
        counter = self.value(test.first)
        if counter.integer is None or counter.integer in seen:
            return counter.integer is not None
        seen[counter.integer] = None
        if len(seen) != _STEPS_BEFORE_A_FORECAST or 1 << counter.width <= limits.LOOP_STEPS:
            return False
        travelled, goal = counter.integer - next(iter(seen)), self.value(test.rest[0][1]).integer
        if goal is None or test.rest[0][0] not in ("<", "<=", ">", ">=", "!="):
            return False
        return not -2 <= (goal - counter.integer) * len(seen) // travelled <= limits.LOOP_STEPS

    def _count_step(self, statement: Node, endless: bool = False) -> None:
        self.steps += 1
        if endless or self.steps > limits.LOOP_STEPS:
            raise Problem(
                statement.position,
                f"this loop does not end within the limit of {limits.LOOP_STEPS:,} steps; give it constant bounds",
            )

    def _assign(self, accesses: list[Access], data: Data, blocking: bool, position: int) -> None:
        for access in accesses:
            signal = access.signal
            if signal.first >= 0 and not signal.is_variable:
                raise Problem(position, f"'{signal.name}' is a wire; declare it as 'reg' to assign it in a block")
            if signal.first >= 0 and not self.in_process:
                raise Unsupported(position, f"a function cannot assign '{signal.name}' here; make it a local variable")
        signal, window = accesses[0].signal, accesses[0].window
        whole = len(accesses) == 1 and window.offset == 0 and window.width == signal.width
        if self.variables.at_start and signal.width == 1 and signal.first > 0 and data in (ZERO, ONE):
            self.early.add((signal.first, int(data == ONE)))
        if whole and isinstance(data, int) and blocking and not signal.dimensions:
            self.variables.integers[signal] = data
        elif whole and isinstance(data, int) and signal.memory and self.variables.at_start:
            preload.set_word(self, accesses[0], (1 << signal.width) - 1, data, position)
        else:
            bits, start = values.as_bits(data, sum(access.window.width for access in accesses)), 0
            for access in accesses:
                self._assign_part(access, bits[start : start + access.window.width], blocking, position)
                start += access.window.width

    def _assign_part(self, access: Access, bits: Bits, blocking: bool, position: int) -> None:
        signal, word = access.signal, access.word
        offset, enables, bits = self.spread(access.window, bits, signal.width)
        if not enables or (isinstance(word, int) and word >= signal.depth):
            return
        if signal.memory:
            enables, bits = (words.resize([ZERO] * offset + part, signal.width) for part in (enables, bits))
            if self.variables.at_start:
                preload.set_word(self, access, words.to_integer(enables), bits, position)
            else:
                self.variables.write_memory(signal.memory, word, enables, bits, blocking)
        elif isinstance(word, int):
            self.variables.write(signal, signal.first + word * signal.width + offset, enables, bits, blocking)
        else:
            words.check_size(self.draft, signal.depth * signal.width)
            for row, hit in enumerate(words.shift_left(self.draft, [ONE], word, signal.depth)):
                allowed = [self.draft.control_mux(hit, enable, ZERO) for enable in enables]
                self.variables.write(signal, signal.first + row * signal.width + offset, allowed, bits, blocking)

    def drop(self, statement: Node) -> None:
        for task in (node for node in walk(statement) if isinstance(node, Call) and node.is_task):
            self.warnings.add("system tasks", task.position, f"{task.name} is dropped: gatec does not run system tasks")

    def _task(self, call: Call) -> None:
        if call.name in ("$readmemh", "$readmemb"):
            for access, word in preload.read_file(self, call):
                self._assign([access], word, True, call.position)
        elif call.name.startswith(_REPORTING_TASKS):
            self.drop(call)
        elif call.name[0] == "$":
            raise Unsupported(call.position, f"the system task {call.name} is not supported; remove it")
        else:
            self._invoke(call, is_function=False)

    def _invoke(self, call: Call, is_function: bool) -> Value | None:
        routine, home = self._routine(call, is_function)
        lowest = self.lowest_local
        scope = Scope(home.path, home, in_call=True)
        declarations = [item for item in (routine.result, *routine.body) if isinstance(item, Declaration)]
        with self.within(scope):
            self.declare_locals(declarations)
        ports = [signal for signal in scope.symbols.values() if isinstance(signal, Signal) and signal.direction]
        arguments = [argument for argument in call.arguments if argument]
        if not len(ports) == len(arguments) == len(call.arguments):
            raise Problem(call.position, f"'{call.name}' takes {len(ports)} arguments, not {len(arguments)}")
        if not self.is_dead:
            self._run_body(call, routine, scope, list(zip(ports, arguments, strict=True)))
        with self.within(scope):
            result = self.read(Name(call.position, call.name)) if is_function else None
        self.variables.forget(self.lowest_local, lowest)
        self.lowest_local = lowest
        return result

    def _routine(self, call: Call, is_function: bool) -> tuple[Routine, Scope]:
        for scope in self.scope.ancestors():
            routine = scope.symbols.get(call.name)
            if isinstance(routine, Routine) and bool(routine.result) == is_function:
                return routine, scope
        raise Problem(call.position, f"there is no {'function' if is_function else 'task'} '{call.name}'; declare it")

    def _run_body(self, call: Call, routine: Routine, scope: Scope, ports: list[tuple[Signal, Expression]]) -> None:
        at = call.position
        self._count_step(call)
        self._call_depth += 1
        if self._call_depth > limits.CALL_DEPTH:
            raise Problem(at, f"calls are nested deeper than the limit of {limits.CALL_DEPTH}")
        given = [(port, self.assigned(value, port.width)) for port, value in ports if port.direction != "output"]
        with self.within(scope):
            for port, data in given:
                self._assign(self.accesses(Name(at, port.name)), data, True, at)
            self.run(Block(at, None, [item for item in routine.body if not isinstance(item, Declaration)]))
            results = [(self.read(Name(at, port.name)), target) for port, target in ports if port.direction != "input"]
        for value, target in results:
            accesses = self.accesses(target)
            self._assign(accesses, self.fit(value, sum(access.window.width for access in accesses)), True, at)
        self._call_depth -= 1


class _Coverage:
    """Which values of a `case`'s subject have been matched, so that a full case with no default makes no latch."""

    def __init__(self, subject: Bits) -> None:
        self.places = [place for place, bit in enumerate(subject) if bit > Z]
        self.matched = 0

    def completed_by(self, pattern: Bits) -> bool:
        """For a pattern that can match, so that any `x` or `z` in it is a wildcard."""
        if len(self.places) > _WIDEST_FULL_CASE or max(pattern, default=ZERO) > Z:
            return False
        members = 1
        for power, place in enumerate(self.places):
            if pattern[place] != ZERO:
                members = members << (1 << power) | (0 if pattern[place] == ONE else members)
        self.matched |= members
        return self.matched.bit_count() == 1 << len(self.places)
