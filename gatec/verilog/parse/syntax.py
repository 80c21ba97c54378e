"""Verilog as written, after parsing. Names have no backslash, and chains are flat, so length costs no depth."""

from __future__ import annotations

from array import array
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import count

PARAMETER_KINDS = frozenset({"parameter", "localparam", "specparam"})

LEVELS = ("highz", "small", "medium", "weak", "large", "pull", "strong", "supply")
HIGHZ, PULL, STRONG, SUPPLY = map(LEVELS.index, ("highz", "pull", "strong", "supply"))


def strength_of(zero: int, one: int) -> int:
    """A driver's *strength*: its level when it drives 0 and its level when it drives 1, as one number."""
    return one * len(LEVELS) + zero


PLAIN = strength_of(STRONG, STRONG)


@dataclass(slots=True)
class Node:
    position: int = field(compare=False)


@dataclass(slots=True)
class Number(Node):
    """An integer or a string. `value` has 0 wherever the masks `x` and `z` have 1."""

    width: int
    signed: bool
    value: int
    x: int = 0
    z: int = 0
    sized: bool = True


@dataclass(slots=True)
class Real(Node):
    value: float


@dataclass(slots=True)
class Select(Node):
    """`[first]`, or with the `kind` ":", "+:" or "-:", `[first kind second]`."""

    first: Expression
    kind: str = ""
    second: Expression | None = None


@dataclass(slots=True)
class Name(Node):
    """`within.identifier[select]...`"""

    identifier: str
    selects: tuple[Select, ...] = ()
    within: Name | None = None


@dataclass(slots=True)
class Unary(Node):
    operator: str
    operand: Expression


@dataclass(slots=True)
class Chain(Node):
    """Binary operators, applied from left to right."""

    first: Expression
    rest: list[tuple[str, Expression]]


@dataclass(slots=True)
class Choice(Node):
    """`condition ? value : condition ? value : otherwise`"""

    arms: list[tuple[Expression, Expression]]
    otherwise: Expression


@dataclass(slots=True)
class Concatenation(Node):
    parts: list[Expression]


@dataclass(slots=True)
class Replication(Node):
    times: Expression
    value: Expression


@dataclass(slots=True)
class Call(Node):
    """Of a function or a task. The system's have names that start with `$`."""

    name: str
    arguments: list[Expression | None]
    is_task: bool = False


Expression = Number | Real | Name | Unary | Chain | Choice | Concatenation | Replication | Call
Range = tuple[Expression, Expression]


@dataclass(slots=True)
class Declaration(Node):
    """Of ports, nets, variables or parameters. `kinds` are its keywords, such as `output`, `reg` and `signed`."""

    kinds: tuple[str, ...]
    range: Range | None
    names: list[str]
    dimensions: tuple[Range, ...] = ()
    value: Expression | None = None
    strength: int = PLAIN


@dataclass(slots=True)
class Assignment(Node):
    """Continuous among a module's items, and procedural among statements."""

    target: Expression
    value: Expression
    blocking: bool = True
    strength: int = PLAIN


@dataclass(slots=True)
class Override(Assignment):
    """`assign` among statements, or with `ends`, `deassign`."""

    ends: bool = False


@dataclass(slots=True)
class Block(Node):
    """`begin ... end`. Like `If`, `Case` and `Loop`, it serves for statements and for generate constructs."""

    name: str | None
    body: list[Node]


@dataclass(slots=True)
class If(Node):
    arms: list[tuple[Expression, Node]]
    otherwise: Node | None


@dataclass(slots=True)
class Case(Node):
    """The default arm has no labels."""

    kind: str
    subject: Expression
    arms: list[tuple[list[Expression], Node]]


@dataclass(slots=True)
class Loop(Node):
    """A `for` loop, or with only a condition, a `while` loop."""

    start: Assignment | None
    condition: Expression
    step: Assignment | None
    body: Node


@dataclass(slots=True)
class Repeat(Node):
    times: Expression
    body: Node


@dataclass(slots=True)
class Timed(Node):
    """`@(events) body`. An event's edge is "posedge", "negedge" or empty, and `@*` has no events."""

    events: list[tuple[str, Expression]]
    body: Node


@dataclass(slots=True)
class Unrunnable(Node):
    """A statement that gatec cannot model, such as `wait`. It does no harm in a block that is dropped."""

    keyword: str
    parts: list[Node]


@dataclass(slots=True)
class Words(Node):
    """`name[address] = literal;` many times over."""

    name: str
    lines: list[tuple[str, str]]


@dataclass(slots=True)
class Process(Node):
    is_initial: bool
    body: Node


@dataclass(slots=True)
class Routine(Node):
    """A function, which has a result, or a task."""

    name: str
    result: Declaration | None
    body: list[Node]


@dataclass(slots=True)
class Connection(Node):
    """To a port or a parameter, by name or by order; or a port in a module's header."""

    name: str | None
    value: Expression | None


@dataclass(slots=True)
class Instantiation(Node):
    type: str
    name: str | None
    connections: list[Connection]
    range: Range | None = None
    parameters: list[Connection] = field(default_factory=list)
    is_primitive: bool = False
    strength: int | None = None


@dataclass(slots=True)
class Defparam(Node):
    target: Name
    value: Expression


@dataclass(eq=False)
class Series:
    """Statements that differ only in their operands: each has a row of `operands`, numbered by `Bulk.operands`."""

    positions: array[int] = field(default_factory=lambda: array("i"))
    operands: array[int] = field(default_factory=lambda: array("i"))


@dataclass(eq=False)
class StatementSeries(Series):
    """Assigns or always blocks. In `pattern` the operands are named `p0`, `p1`, ..., and `p{target}` is driven."""

    pattern: str = ""
    target: int = 0


@dataclass(eq=False)
class InstanceSeries(Series):
    """Instances of one type. Each pin has its name, or none in a list by order, and whether it has an operand."""

    type: str = ""
    is_primitive: bool = False
    pins: tuple[tuple[str | None, bool], ...] = ()
    names: list[str | None] = field(default_factory=list)


@dataclass
class Bulk:
    """What the scanner took of a module, as tables. `operands` numbers each distinct text, such as `a[3]`."""

    operands: dict[str, int] = field(default_factory=lambda: defaultdict(count().__next__))
    statements: dict[str, StatementSeries] = field(default_factory=dict)
    instances: dict[object, InstanceSeries] = field(default_factory=dict)


@dataclass(eq=False)
class ModuleSyntax:
    position: int
    name: str
    ports: list[Connection]
    items: list[Node]
    bulk: Bulk = field(default_factory=Bulk)
    net_type: str = "wire"
    first_delay: int | None = None
    """The position of a delay in an always or initial block."""
    delays: list[int] = field(default_factory=list)
    """The positions of all its delays."""
    has_timing: bool = False
    """Whether it has delays or a specify block, as a simulation model does."""
    reached: set[str] = field(default_factory=set)
    """The names that stand before a dot in a hierarchical name."""
    stamps: frozenset[str] = frozenset()
    """The names that keep time. See `time_stamps`."""


def walk(root: object) -> Iterator[Node]:
    """The nodes in `root`, in source order."""
    pending = [root]
    while pending:
        item = pending.pop()
        if isinstance(item, Node):
            yield item
            pending += [getattr(item, name) for name in reversed(item.__match_args__)]
        elif isinstance(item, list | tuple):
            pending += reversed(item)


def targets(target: Expression) -> Iterator[Name]:
    """The names that an assignment to `target` writes."""
    if isinstance(target, Name):
        yield target
    elif isinstance(target, Concatenation):
        for part in target.parts:
            yield from targets(part)
