"""What names mean: signals, parameters, functions, and the blocks that hold them."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from gatec.verilog.draft.memories import MemoryDraft
from gatec.verilog.draft.values import Constant
from gatec.verilog.parse.syntax import Name, Node, Routine
from gatec.verilog.source.diagnostics import Problem, Unsupported
from gatec_runtime.errors import nearest

_MOST_SUGGESTIONS = 20_000


@dataclass(slots=True, eq=False)
class Signal:
    """A wire, a variable or an array of them. Bit `b` of word `w` is net `first + w * width + b`.

    The variables of a function call have negative numbers, and never reach the netlist. A memory has no nets.
    """

    name: str
    position: int
    kinds: tuple[str, ...]
    left: int = 0
    right: int = 0
    is_vector: bool = False
    dimensions: tuple[range, ...] = ()
    first: int = 0
    memory: MemoryDraft | None = None
    is_read: bool = False

    @property
    def width(self) -> int:
        return abs(self.left - self.right) + 1

    @property
    def depth(self) -> int:
        return math.prod(map(len, self.dimensions))

    @property
    def nets(self) -> range:
        return range(self.first, self.first + self.width * self.depth)

    @property
    def signed(self) -> bool:
        return "signed" in self.kinds or "integer" in self.kinds

    @property
    def is_variable(self) -> bool:
        return "reg" in self.kinds or "integer" in self.kinds or "time" in self.kinds

    @property
    def direction(self) -> str | None:
        return next((kind for kind in self.kinds if kind in ("input", "output", "inout")), None)


@dataclass(slots=True)
class Parameter:
    """A named constant. A real variable has no value, nor has a genvar outside its loop."""

    position: int
    value: Constant | None
    left: int = 0
    right: int = 0
    is_genvar: bool = False


Symbol = Signal | Parameter | Routine


@dataclass(slots=True, eq=False)
class Scope:
    """A module, a generate block, a block of statements or one call of a function."""

    path: tuple[str, ...] = ()
    parent: Scope | None = None
    in_call: bool = False
    symbols: dict[str, Symbol] = field(default_factory=dict)
    children: dict[str, Scope] = field(default_factory=dict)
    items: list[Node] = field(default_factory=list)
    module: str | None = None
    """The name of the module, in its outermost scope."""
    host: Scope | None = None
    """For an instance that is built inside its parent, the scope that it stands in."""

    def add(self, name: str, symbol: Symbol) -> None:
        earlier = self.symbols.setdefault(name, symbol)
        if earlier is not symbol:
            note = (earlier.position, "first declared here")
            raise Problem(symbol.position, f"'{name}' is declared twice; rename or remove one", note)

    def lookup(self, identifier: str) -> Symbol | None:
        scope: Scope | None = self
        while scope and identifier not in scope.symbols:
            scope = scope.parent
        return scope.symbols[identifier] if scope else None

    def ancestors(self) -> list[Scope]:
        """This scope first, and the module last."""
        return [self, *self.parent.ancestors()] if self.parent else [self]

    def start_of(self, step: str) -> Scope | None:
        """The block, instance or module that the first step of a hierarchical name means."""
        *_, outermost = scopes = self.ancestors()
        if found := next((scope.children[step] for scope in scopes if step in scope.children), None):
            return found
        return outermost if outermost.module == step else outermost.host and outermost.host.start_of(step)

    def follow(self, path: list[str], name: Name) -> Symbol:
        """What `name` means at the end of a `path` of generate blocks and instances."""
        scope = self.start_of(path[0])
        for step in path[1:]:
            scope = scope.children.get(step) if scope else None
        reference = f"the hierarchical reference '{'.'.join([*path, name.identifier])}' cannot be resolved"
        if not scope:
            raise Unsupported(
                name.position,
                f"{reference}: it must start here, at a module above, or at one of global nets such as 'glbl'; "
                "add that module's source, or pass the signal through a port",
            )
        if name.identifier not in scope.symbols:
            raise Unsupported(name.position, f"{reference}: '{path[-1]}' declares no '{name.identifier}'")
        return scope.symbols[name.identifier]

    def undeclared(self, position: int, identifier: str) -> Problem:
        known = [name for scope in self.ancestors() for name in scope.symbols]
        hint = nearest(identifier, known[:_MOST_SUGGESTIONS]) or "; declare it"
        return Problem(position, f"'{identifier}' is not declared{hint}")
