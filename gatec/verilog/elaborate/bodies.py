"""Declare all that one draft holds: its own module, and the modules that hierarchical names lead into or out of.

Such an instance is *opened*: it is built in its parent's draft, as a generate block is, so its names can be read,
assigned and loaded. A module of global nets, such as `glbl`, has no inputs, so each reader opens a copy of its own.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from gatec.verilog.behaviour.declarations import Overrides, overrides_for
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.elaborate.bulk import BulkBuilder
from gatec.verilog.elaborate.generate import Generator, descendants
from gatec.verilog.elaborate.instances import Instances
from gatec.verilog.parse.syntax import (
    Assignment,
    Declaration,
    Defparam,
    Instantiation,
    ModuleSyntax,
    Node,
    targets,
    walk,
)
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem

Declare = Callable[[str, int], None]


class Bodies:
    def __init__(self, instances: Instances, overrides: Overrides) -> None:
        self.instances, self.interpreter = instances, instances.interpreter
        self.generator = Generator(self.interpreter, overrides)
        self.syntaxes: dict[Scope, ModuleSyntax] = {}
        """Of each module here, those inside others first."""
        self._enclosing: set[str] = set()
        self.opened: list[tuple[Scope, Instantiation, Scope]] = []
        """Each opened instance, with the scope that it stands in and its own."""

    def declare(self, root: Scope, syntax: ModuleSyntax) -> None:
        """After `declare_constants`."""
        self._declare(root, syntax, 0)
        instances = {path[-1] for path in self.instances.reached_paths}
        local = instances | {name.partition("[")[0] for scope in descendants(root) for name in scope.children}
        for name in sorted(self.instances.reached - local - {each.name for each in self.syntaxes.values()}):
            shared = self.instances.units.body(name)
            if shared and not shared.ports and not _has_instances(shared):
                copy = self._open(root, Instantiation(shared.position, name, name, []), shared, 0)
                self.interpreter.copies |= {symbol for symbol in copy.symbols.values() if isinstance(symbol, Signal)}

    def _declare(self, root: Scope, syntax: ModuleSyntax, depth: int) -> None:
        instances, declare = self.instances, partial(self._declare_implicit, syntax.net_type)
        root.module = syntax.name
        instances.reached |= syntax.reached
        self.interpreter.stamps |= syntax.stamps
        self.generator.expand(root, syntax.items)
        scopes = descendants(root)
        for scope in scopes:
            self._prepare(scope, scope.items, declare)
        self.interpreter.scope = root
        self._note_upward_names(scopes, syntax)
        left = BulkBuilder(syntax.bulk, root, instances, declare).build(scopes)
        self._prepare(root, left, declare)
        root.items = sorted(root.items + left, key=lambda item: item.position)
        for scope in scopes if instances.reached else ():
            scope.items = [item for item in scope.items if not self._opens(scope, item, depth)]
        self.syntaxes[root] = syntax
        self._enclosing.discard(syntax.name)

    def _note_upward_names(self, scopes: list[Scope], syntax: ModuleSyntax) -> None:
        instances = self.instances
        self._enclosing.add(syntax.name)
        kinds = {item.type for scope in scopes for item in scope.items if isinstance(item, Instantiation)}
        for kind in (kinds | {series.type for series in syntax.bulk.instances.values()}) - self._enclosing:
            if (names := instances.units.reached_from(kind)) & self._enclosing:
                instances.reaching_up.add(kind)
                instances.reached |= names

    def _opens(self, scope: Scope, item: Node, depth: int) -> bool:
        if not isinstance(item, Instantiation) or item.is_primitive or not item.name:
            return False
        if item.name not in self.instances.reached and item.type not in self.instances.reaching_up:
            return False
        self.instances.reached_paths.add((*scope.path, item.name))
        syntax = None if item.range else self.instances.units.body(item.type)
        if syntax:
            self.opened.append((scope, item, self._open(scope, item, syntax, depth)))
        return bool(syntax)

    def _open(self, host: Scope, instance: Instantiation, syntax: ModuleSyntax, depth: int) -> Scope:
        name, at = str(instance.name), instance.position
        if depth >= limits.HIERARCHY_DEPTH:
            raise Problem(at, f"the hierarchy is deeper than the limit of {limits.HIERARCHY_DEPTH} levels")
        scope = host.children[name] = Scope((*host.path, name), host=host)
        self.instances.claim(scope.path, at)
        self.interpreter.scope = host
        given = overrides_for(syntax, at, *self.instances.parameters(instance, scope.path, deepest=1))
        self.generator.overrides |= {(*scope.path, *path): value for path, value in given.items()}
        self.generator.declare_constants(scope, syntax.items)
        self._declare(scope, syntax, depth + 1)
        return scope

    def _prepare(self, scope: Scope, items: list[Node], declare: Declare) -> None:
        """Declare the implicit nets, and gather the defparams."""
        self.interpreter.scope = scope
        for item in items:
            if isinstance(item, Defparam):
                self.instances.defparam(item)
            elif isinstance(item, Assignment | Instantiation):
                sides = [item.target] if isinstance(item, Assignment) else [wire.value for wire in item.connections]
                for name in (name for side in sides if side for name in targets(side)):
                    if not name.selects and not name.within and scope.lookup(name.identifier) is None:
                        declare(name.identifier, name.position)

    def _declare_implicit(self, net_type: str, name: str, position: int) -> None:
        if net_type == "none":
            raise self.interpreter.scope.undeclared(position, name)
        self.interpreter.declare(Declaration(position, (net_type,), None, [name]))


def _has_instances(syntax: ModuleSyntax) -> bool:
    """Then it is a testbench, and not a module of global nets."""
    written = (node for node in walk(syntax.items) if isinstance(node, Instantiation))
    return any(not node.is_primitive for node in written) or any(
        not series.is_primitive for series in syntax.bulk.instances.values()
    )
