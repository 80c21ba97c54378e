"""Unroll generate constructs into a tree of scopes, and declare what each holds."""

from __future__ import annotations

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.behaviour.declarations import Overrides
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft import values
from gatec.verilog.draft.scope import Parameter, Scope, Signal
from gatec.verilog.parse.syntax import (
    PARAMETER_KINDS,
    Assignment,
    Block,
    Call,
    Case,
    Declaration,
    Expression,
    If,
    Loop,
    Name,
    Node,
    Process,
    Routine,
)
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem

_FORECAST_MARGIN = 4  # the first steps of a loop may make more blocks than the later ones


def is_parameter(item: Node) -> bool:
    return isinstance(item, Declaration) and not PARAMETER_KINDS.isdisjoint(item.kinds)


class Generator:
    """Leaves in each scope's `items` only what is left to build: assignments, processes, instances and defparams."""

    def __init__(self, interpreter: Interpreter, overrides: Overrides) -> None:
        self.interpreter, self.overrides = interpreter, dict(overrides)
        self.blocks = 0
        self.defaults: dict[Signal, Expression] = {}
        """For the inputs that have one, the value when an instance leaves them out."""

    def declare_constants(self, scope: Scope, items: list[Node]) -> None:
        self.interpreter.scope = scope
        for item in items:
            if isinstance(item, Routine):
                scope.add(item.name, item)
        for item in items:
            if isinstance(item, Declaration) and is_parameter(item):
                self.interpreter.declare_parameter(item, self.overrides)

    def expand(self, scope: Scope, items: list[Node]) -> None:
        """After `declare_constants`."""
        constructs: list[Node] = []
        for item in items:
            if isinstance(item, Declaration):
                if not is_parameter(item):
                    self._declare(scope, item)
            elif isinstance(item, Block | If | Case | Loop):
                constructs.append(item)
            elif isinstance(item, Call):  # SystemVerilog's, but cell libraries check their parameters with it
                if item.name not in ("$info", "$warning"):
                    raise Problem(item.position, f"{item.name} is reached with this module's parameters; check them")
            elif not isinstance(item, Routine):
                scope.items.append(item)
        for number, construct in enumerate(constructs, 1):
            self._construct(scope, construct, f"genblk{number}")

    def _declare(self, scope: Scope, declaration: Declaration) -> None:
        self.interpreter.scope, at = scope, declaration.position
        self.interpreter.declare(declaration)
        if declaration.value and "input" in declaration.kinds:
            signal = scope.symbols[declaration.names[0]]
            assert isinstance(signal, Signal)
            self.defaults[signal] = declaration.value
        elif declaration.value and not {"real", "realtime"}.intersection(declaration.kinds):
            assignment = Assignment(
                at, Name(at, declaration.names[0]), declaration.value, strength=declaration.strength
            )
            is_variable = not {"reg", "integer", "time"}.isdisjoint(declaration.kinds)
            scope.items.append(Process(-1, True, assignment) if is_variable else assignment)

    def _construct(self, scope: Scope, construct: Node, unnamed: str) -> None:
        self.interpreter.scope = scope
        chosen: Node | None = construct
        if isinstance(construct, Loop):
            self._loop(scope, construct, unnamed)
            return
        while isinstance(chosen, If | Case):
            chosen = self._choose(chosen)
        if chosen:
            self._block(scope, chosen, _label(chosen) or unnamed, {})

    def _choose(self, construct: If | Case) -> Node | None:
        if isinstance(construct, If):
            return next((body for test, body in construct.arms if self.interpreter.constant(test)), construct.otherwise)
        for select, body in self.interpreter.case_arms(construct):
            if select == ONE:
                return body
            if select != ZERO:
                raise Problem(construct.position, "a case outside an always block must choose by constants")
        return next((body for labels, body in construct.arms if not labels), None)

    def _loop(self, scope: Scope, loop: Loop, unnamed: str) -> None:
        """All the values come first, so that a loop which never ends is refused before anything is built."""
        start, step, interpreter = loop.start, loop.step, self.interpreter
        if not start or not step or start.target != step.target or not isinstance(start.target, Name):
            raise Problem(loop.position, "a generate loop must start and step the same genvar")
        name = start.target.identifier
        interpreter.symbol(start.target)
        found: dict[int, Parameter] = {}
        number = interpreter.constant(start.value)
        interpreter.scope = Scope(scope.path, scope)
        while True:
            genvar = interpreter.scope.symbols[name] = Parameter(loop.position, values.of_integer(number), 31, 0)
            if not interpreter.constant(loop.condition):
                break
            if number in found or len(found) >= limits.GENERATE_STEPS:
                limit = f"the limit of {limits.GENERATE_STEPS:,} steps"
                raise Problem(loop.position, f"this generate loop does not end within {limit}; check its bounds")
            found[number] = genvar
            number = values.with_sign(interpreter.constant(step.value) & 0xFFFFFFFF, 32)
        before = self.blocks
        for done, (number, genvar) in enumerate(found.items(), 1):
            self._block(scope, loop.body, f"{_label(loop.body) or unnamed}[{number}]", {name: genvar})
            forecast = (self.blocks - before) // done * len(found) if done > 1 else 0
            if self.blocks > limits.GENERATE_BLOCKS or forecast > _FORECAST_MARGIN * limits.GENERATE_BLOCKS:
                limit = f"the limit of {limits.GENERATE_BLOCKS:,} blocks in one module"
                raise Problem(loop.position, f"generate makes more than {limit}; move a loop into a submodule")

    def _block(self, parent: Scope, body: Node, name: str, genvars: dict[str, Parameter]) -> None:
        self.blocks += 1
        if name in parent.children:
            raise Problem(body.position, f"two generate blocks are named '{name}'; rename one")
        scope = parent.children[name] = Scope((*parent.path, name), parent, symbols=dict(genvars))
        items = body.body if isinstance(body, Block) else [body]
        self.declare_constants(scope, items)
        self.expand(scope, items)


def _label(body: Node) -> str | None:
    return body.name if isinstance(body, Block) else None


def descendants(root: Scope) -> list[Scope]:
    """`root` and every scope in it, parents first."""
    found, pending = [], [root]
    while pending:
        found.append(pending.pop())
        pending += reversed(found[-1].children.values())
    return found
