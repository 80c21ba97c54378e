"""Find the modules and primitives that the sources define, and which module is the top."""

from __future__ import annotations

import re
from bisect import bisect_right
from contextlib import suppress
from dataclasses import dataclass

from gatec.verilog.parse.operands import IDENTIFIER, plain
from gatec.verilog.parse.scanner import read_header, read_module
from gatec.verilog.parse.syntax import (
    PARAMETER_KINDS,
    Block,
    Case,
    Declaration,
    Defparam,
    If,
    Instantiation,
    Loop,
    ModuleSyntax,
    Name,
    walk,
)
from gatec.verilog.parse.tokens import PRIMITIVES
from gatec.verilog.source.diagnostics import Problem, Unsupported
from gatec.verilog.source.preprocess import Preprocessed
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.support.names import listed

_SPACE = re.compile(r"[\s;]*+", re.ASCII)
_START = re.compile(rf"(module|macromodule|primitive)(?![\w$])\s*+({IDENTIFIER})", re.ASCII)
_END = re.compile(r'\\\S*+|"(?:[^"\\\n]++|\\.)*+"|(?<![\w$])end(module|primitive)(?![\w$])', re.ASCII)
_DRIVING_TYPES = frozenset({"supply0", "supply1", "tri0", "tri1"})


@dataclass
class Definition:
    name: str
    start: int
    end: int
    is_primitive: bool
    is_cell: bool
    """From a `-v` library, or inside `` `celldefine ``. A cell is parsed only if it is used."""
    in_library: bool
    net_type: str
    syntax: ModuleSyntax | None = None


class Catalogue:
    def __init__(self, sources: Preprocessed, design_files: int, fast: bool) -> None:
        """The files after the first `design_files` are libraries."""
        self.design_files, self.fast = design_files, fast
        self.definitions: dict[str, Definition] = {}
        self._files_done = 0
        self.extend(sources)

    def extend(self, sources: Preprocessed) -> None:
        """Take in the files that have been added to the sources."""
        self.sources, self.text = sources, sources.text.text
        for number in range(self._files_done, len(sources.ends)):
            start, stop = sources.ends[number - 1] if number else 0, sources.ends[number]
            while (space := _SPACE.match(self.text, start, stop)) and space.end() < stop:
                start = self._define(space.end(), stop, in_library=number >= self.design_files)
        self._files_done = len(sources.ends)

    def missing(self, top: str | None) -> list[str]:
        """The names that the design may need a module for, at any depth, and that nothing defines yet."""
        pending = [top] if top else [name for name, item in self.definitions.items() if not item.in_library]
        found = set(pending)
        while pending:
            definition = self.definitions.get(pending.pop())
            if definition and not definition.is_primitive:
                with suppress(Problem):  # raised again if the module is used
                    pending += (more := (self.types_in(definition) | self.syntax(definition).reached) - found)
                    found |= more
        return sorted(found - self.definitions.keys())

    def syntax(self, definition: Definition) -> ModuleSyntax:
        if definition.syntax is None:
            definition.syntax, definition.end = read_module(self.text, definition.start, definition.end, self.fast)
            definition.syntax.net_type = definition.net_type
        return definition.syntax

    def port_names(self, definition: Definition) -> list[str]:
        """From the header alone, since the body may be one that gatec cannot model."""
        header, _ = read_header(self.text, definition.start, definition.end, self.fast)
        return [port.name or (port.value.identifier if isinstance(port.value, Name) else "") for port in header.ports]

    def top(self, name: str | None, cells: frozenset[str]) -> Definition:
        """`cells` are defined elsewhere too, so their modules here are only stand-ins."""
        modules = {key: item for key, item in self.definitions.items() if not item.is_primitive}
        if name is not None:
            found = modules.get(name) or modules.get(name.removeprefix("\\").strip())
            if not found:
                hint = nearest(name, modules) or f"; the modules are: {listed(list(modules), 12) or 'none'}"
                raise InputError(f"there is no module '{name}' to be the top{hint}")
            return found
        given = [item for item in modules.values() if not item.in_library and item.name not in cells]
        own = [item for item in given if not item.is_cell]
        if not own:
            raise InputError(f"{', '.join(self.sources.text.files)}: there is no module here; give a netlist, or --top")
        wrappers = [item for item in given if item.is_cell and self._uses_any(item, {each.name for each in own})]
        used = {kind for item in (*own, *wrappers) for kind in self.types_in(item) if kind != item.name}
        candidates = [item for item in own if item.name not in used]
        if not any(map(self._could_be_a_design, candidates)):
            candidates += [item for item in wrappers if item.name not in used]
        candidates = candidates or own[:1]
        for item in candidates:
            if len(candidates) > 1 and item.syntax:
                _refuse_annotations(item.syntax)
        candidates = list(filter(self._could_be_a_design, candidates)) or candidates
        if len(candidates) > 1:
            names = listed([item.name for item in candidates], 12)
            raise InputError(f"more than one module could be the top: {names}; choose one with --top")
        return candidates[0]

    def _could_be_a_design(self, definition: Definition) -> bool:
        """Not so a module with no ports and no instances, such as `glbl`."""
        return not definition.syntax or bool(definition.syntax.ports or self.types_in(definition) - set(PRIMITIVES))

    def _uses_any(self, cell: Definition, modules: set[str]) -> bool:
        """A cell is parsed for this only if it has one of the names in it."""
        return not modules.isdisjoint(self._words_in(cell)) and not modules.isdisjoint(self.types_in(cell))

    def _words_in(self, definition: Definition) -> set[str]:
        return set(map(plain, re.findall(IDENTIFIER, self.text[definition.start : definition.end], re.ASCII)))

    def types_in(self, definition: Definition) -> set[str]:
        try:
            syntax = self.syntax(definition)
        except Problem:
            return self._words_in(definition)
        nested = walk([item for item in syntax.items if isinstance(item, Block | If | Case | Loop)])
        written = {item.type for item in (*syntax.items, *nested) if isinstance(item, Instantiation)}
        return written | {series.type for series in syntax.bulk.instances.values()}

    def _define(self, start: int, stop: int, in_library: bool) -> int:
        found = _START.match(self.text, start, stop)
        if not found:
            raise Problem(start, "syntax error: expected 'module' or 'primitive' and a name; gatec reads Verilog-2005")
        settings = self.sources.settings[bisect_right(self.sources.settings, start, key=lambda item: item.position) - 1]
        name, is_primitive = plain(found[2]), found[1] == "primitive"
        is_cell = in_library or settings.in_cell
        definition = Definition(name, start, stop, is_primitive, is_cell, in_library, settings.net_type)
        if not is_primitive and not definition.is_cell:
            with suppress(Unsupported):  # raised again if the module is used
                self.syntax(definition)
        if definition.syntax is None:
            definition.end = self._end(definition, stop)
        earlier = self.definitions.setdefault(name, definition)
        if earlier is definition or self._same(earlier, definition):
            return definition.end
        if self._is_stub(earlier):
            self.definitions[name] = definition
        elif not in_library and not self._is_stub(definition):
            raise Problem(start, f"'{name}' is defined twice; remove one", (earlier.start, "first defined here"))
        return definition.end

    def _is_stub(self, definition: Definition) -> bool:
        """A stub gives way to any other definition. A library's fault matters only if the module is used."""
        try:
            return not definition.is_primitive and not has_body(self.syntax(definition))
        except Problem:
            return False

    def _same(self, first: Definition, second: Definition) -> bool:
        """Cell libraries include one model from many files."""
        texts = {self.text[item.start : item.end] for item in (first, second)}
        return (first.is_cell or first.is_primitive) and len(texts) == 1

    def _end(self, definition: Definition, stop: int) -> int:
        word = "primitive" if definition.is_primitive else "module"
        end = next((found for found in _END.finditer(self.text, definition.start, stop) if found[1]), None)
        if not end or end[1] != word:
            raise Problem(definition.start, f"syntax error: the {word} '{definition.name}' has no 'end{word}'")
        return end.end()


def has_body(syntax: ModuleSyntax) -> bool:
    """False for a stub, which only declares its ports, as tools write for a black box."""

    def only_declares(item: object) -> bool:
        if not isinstance(item, Declaration) or _DRIVING_TYPES.intersection(item.kinds):
            return False
        return not item.value or "input" in item.kinds or not PARAMETER_KINDS.isdisjoint(item.kinds)

    if syntax.bulk.statements or syntax.bulk.instances or any(port.name for port in syntax.ports):
        return True
    return not all(map(only_declares, syntax.items))


def _refuse_annotations(syntax: ModuleSyntax) -> None:
    """A simulator that is not told the top would obey a module that only sets the parameters of others."""
    if syntax.items and not syntax.ports and all(isinstance(item, Defparam) for item in syntax.items):
        message = f"nothing instantiates '{syntax.name}', so its defparams cannot act; move them into the top module"
        raise Problem(syntax.items[0].position, message)
