"""The whole hierarchy: what each instance's type means, with each module built once for each set of parameters."""

from __future__ import annotations

import logging
import re
from collections.abc import Hashable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from gatec.cells import Cell, Library, udp_cell, yosys_cell
from gatec.cells.cell import SUPPLY_NAME
from gatec.netlist.inline import inline
from gatec.netlist.module import Module, Names
from gatec.verilog.behaviour.declarations import Arguments, Overrides, overrides_for
from gatec.verilog.behaviour.effects import only_for_reports, time_stamps
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft.floating import PassesZ
from gatec.verilog.draft.module import Draft
from gatec.verilog.draft.resolve import Role
from gatec.verilog.draft.scope import Scope
from gatec.verilog.draft.units import Unit, from_cell
from gatec.verilog.draft.values import Constant
from gatec.verilog.elaborate import ties
from gatec.verilog.elaborate.module import Elaboration, value_key
from gatec.verilog.elaborate.patterns import pattern_cell
from gatec.verilog.elaborate.ties import Ties
from gatec.verilog.parse.catalogue import Catalogue, Definition, has_body
from gatec.verilog.parse.operands import IDENTIFIER, plain
from gatec.verilog.parse.scanner import parse_item
from gatec.verilog.parse.syntax import ModuleSyntax
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Warnings
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.support.names import hint

_LARGEST_CELL = 1_000  # rows of gates; a larger library module stays an instance, and can be a block
_MOST_HINTS = 20

Options = Mapping[str, str | int]


class Design:
    def __init__(
        self, catalogue: Catalogue, library: Library, warnings: Warnings, has_libraries: bool, modelled: frozenset[str]
    ) -> None:
        self.catalogue, self.library, self.warnings, self.has_libraries = catalogue, library, warnings, has_libraries
        self._modelled = modelled
        self.keeps_cells = self.keeps_unknowns = False
        self._telling: frozenset[str] = frozenset()
        self._by_request: dict[tuple[str, Hashable], Unit | None] = {}
        self._by_parameters: dict[Hashable, Unit] = {}
        self._patterns: dict[str, Unit | None] = {}
        self._open: list[tuple[Hashable, str]] = []
        self._unknown: dict[str, tuple[int, int]] = {}
        self._fillers: dict[str, None] = {}
        self.tied: set[str] = set()
        self._reached: dict[str, frozenset[str]] = {}
        self._stamped: set[str] = set()

    def top(self, name: str | None, parameters: Options, tied: Options, drives: bool) -> Module:
        syntax = self._syntax(self.catalogue.top(name, frozenset(self.library.names)))
        arguments = [(key, self._option_value(key, value)) for key, value in parameters.items()]
        overrides = overrides_for(syntax, syntax.position, arguments, {})
        elaboration = Elaboration(syntax, overrides, ties.from_options(tied, syntax.name), self, self.warnings)
        self._open.append((elaboration.key(), syntax.name))
        module = self._build(elaboration, Role(is_top=True, says_when_floating=drives)).module
        if self._unknown:
            raise InputError(self._unknown_types())
        for pattern in (pattern for pattern in tied if pattern not in self.tied):
            raise InputError(f"--tie: '{pattern}' matches no net{hint(pattern, _some_names(module), 'nets')}")
        if self._fillers:
            names = ", ".join(self._fillers)
            logging.getLogger("gatec").info("ignoring undefined cells that have only power pins connected: %s", names)
        return module

    def unit(self, kind: str, position: int, arguments: Arguments, defparams: Overrides, tied: Ties) -> Unit | None:
        given = tuple((name, value_key(value)) for name, value in (*arguments, *defparams.items())), tied
        if (kind, given) not in self._by_request:
            self._by_request[kind, given] = self._find(kind, position, arguments, defparams, tied)
        return self._by_request[kind, given]

    def body(self, kind: str) -> ModuleSyntax | None:
        cell, definition = self.library.get(kind), self.catalogue.definitions.get(kind)
        if not definition or definition.is_primitive or kind in self._modelled:
            return None
        syntax = self._syntax(definition) if not cell or cell.refusal or cell.unmodelled else None
        return syntax if syntax and (has_body(syntax) or not syntax.ports) else None

    def reached_from(self, kind: str) -> frozenset[str]:
        if kind not in self._reached:
            self._reached[kind] = frozenset()
            with suppress(Problem):  # raised again if the module is used
                if kind in self.catalogue.definitions and (syntax := self.body(kind)):
                    below = map(self.reached_from, self.catalogue.types_in(self.catalogue.definitions[kind]))
                    self._reached[kind] = frozenset(syntax.reached).union(*below)
        return self._reached[kind]

    def _syntax(self, definition: Definition) -> ModuleSyntax:
        syntax, text = self.catalogue.syntax(definition), self.catalogue.text
        if syntax.name not in self._stamped:
            self._stamped.add(syntax.name)
            if any(
                text.find(word, definition.start, definition.end) >= 0 for word in ("real", "event", "$time", "$stime")
            ):
                syntax.stamps = frozenset(time_stamps(syntax.items))
            if definition.is_cell and text.find("$", definition.start, definition.end) >= 0:
                scanned = {plain(name) for name in re.findall(IDENTIFIER, " ".join(syntax.bulk.operands), re.ASCII)}
                syntax.stamps |= only_for_reports(syntax.items, scanned)
        return syntax

    def undefined(self, kind: str, position: int, count: int, pins: Sequence[str | None]) -> None:
        if self.has_libraries and all(pin and SUPPLY_NAME.fullmatch(pin) for pin in pins):
            self._fillers[kind] = None
        else:
            first, before = self._unknown.get(kind, (position, 0))
            self._unknown[kind] = (min(first, position), before + count)

    def pattern(self, text: str, target: int, operands: int) -> Unit | None:
        if self.keeps_unknowns and ("===" in text or "!==" in text):
            return None  # a pattern is built for two states
        if text not in self._patterns:
            self._patterns[text] = pattern_cell(text, target, operands, self, self.warnings.text)
        return self._patterns[text]

    def _find(self, kind: str, position: int, arguments: Arguments, defparams: Overrides, tied: Ties) -> Unit | None:
        """A Liberty cell with a function comes first, then Verilog with a body, and then what there is."""
        cell, definition = self.library.get(kind), self.catalogue.definitions.get(kind)
        if definition and kind in self._modelled and not definition.is_primitive:
            return self._module(definition, False, position, arguments, defparams, ())
        if definition and (not cell or cell.refusal or cell.unmodelled):
            if definition.is_primitive:
                text = self.catalogue.text[definition.start : definition.end]
                file, line = self.warnings.text.place(definition.start)
                return _cell_unit(udp_cell(text, file, line, self.keeps_unknowns), position, defparams)
            if has_body(self.catalogue.syntax(definition)) or not (cell or yosys_cell(kind)):
                return self._module(definition, definition.is_cell or bool(cell), position, arguments, defparams, tied)
        cell = cell or yosys_cell(kind)
        if not cell:
            return None
        if any(name for name, _ in arguments):  # values in order are delays
            raise Problem(position, f"the library cell '{kind}' has no parameters; remove them")
        return _cell_unit(self._in_verilog_order(cell, definition), position, defparams)

    def _in_verilog_order(self, cell: Cell, definition: Definition | None) -> Cell:
        """Connections by order were written for the cell's Verilog header, where there is one."""
        if not definition or definition.is_primitive:
            return cell
        listed = self.catalogue.port_names(definition)
        if not all(name in cell.pins or SUPPLY_NAME.fullmatch(name) for name in listed):
            return cell
        return replace(cell, pins=tuple(dict.fromkeys([*listed, *cell.pins])))

    def _module(
        self, definition: Definition, is_cell: bool, at: int, arguments: Arguments, defparams: Overrides, tied: Ties
    ) -> Unit:
        syntax, tied = self._syntax(definition), ties.in_a_cell(tied) if is_cell else tied
        is_modelled = syntax.name in self._modelled
        is_stub = not is_modelled and not has_body(syntax)
        warnings = Warnings(self.warnings.text) if is_cell or is_modelled or is_stub else self.warnings
        elaboration = Elaboration(syntax, overrides_for(syntax, at, arguments, defparams), tied, self, warnings)
        key = elaboration.key()
        if key in self._by_parameters:
            return self._by_parameters[key]
        self._check_depth(key, syntax.name, at)
        self._open.append((key, syntax.name))
        tells = syntax.name in self._telling
        unit = self._build(elaboration, Role(is_cell=is_cell, is_modelled=is_modelled, says_when_floating=tells))
        self._open.pop()
        if is_cell:
            unit = _as_cell(unit)
        if is_cell and not is_stub:
            self.warnings.absorb(warnings, with_counts=not unit.is_cell)
        if is_stub:
            outputs = [pin for pin in unit.pins if pin.direction == "output"]
            held = unit.kinds[:, 0].tolist()  # by --tie
            names = [str(pin.name) for pin in outputs if not {*range(pin.start, pin.start + pin.width)} <= {*held}]
            unit = replace(unit, unmodelled=dict.fromkeys(names, "it has no body"))
        self._by_parameters[key] = unit
        return unit

    def _build(self, elaboration: Elaboration, role: Role) -> Unit:
        """If a `z` turns out to pass through modules below, those are built again to say when, and then this one."""
        while True:
            unknown = dict(self._unknown)
            try:
                return elaboration.build(
                    replace(
                        role,
                        keeps_cells=self.keeps_cells,
                        keeps_unknowns=self.keeps_unknowns,
                        told=self._telling | self._modelled,
                    )
                )
            except PassesZ as found:
                self._telling |= found.modules
                self._unknown = unknown
                self._by_request = {key: unit for key, unit in self._by_request.items() if key[0] not in found.modules}
                self._by_parameters = {
                    key: unit for key, unit in self._by_parameters.items() if unit.module.name not in found.modules
                }
                elaboration = Elaboration(
                    elaboration.syntax, elaboration.overrides, elaboration.ties, self, elaboration.warnings
                )

    def _check_depth(self, key: Hashable, name: str, position: int) -> None:
        keys, names = [other for other, _ in self._open], [other for _, other in self._open]
        too_deep = len(keys) >= limits.HIERARCHY_DEPTH
        if key in keys or (too_deep and name in names):
            ring = " > ".join([*names[len(names) - 1 - names[::-1].index(name) :], name])
            raise Problem(position, f"the module '{name}' instantiates itself without end ({ring}); break the ring")
        if too_deep:
            raise Problem(position, f"the hierarchy is deeper than the limit of {limits.HIERARCHY_DEPTH} levels")
        if len(self._by_parameters) > limits.MODULES:
            raise Problem(position, f"there are more sets of parameters than the limit of {limits.MODULES:,}")

    def _option_value(self, name: str, given: str | int) -> Constant:
        text = f"localparam p = {int(given) if isinstance(given, bool) else given};"
        try:
            (declaration,), item = parse_item(text, 0, len(text))
            if item.end == len(text):
                interpreter = Interpreter(Draft(0), Warnings(self.warnings.text), Scope())
                return interpreter.parameter_value(declaration.value)
        except (Problem, ValueError):
            pass
        raise InputError(
            f'-G {name}={given}: expected a Verilog constant, such as 12, 8\'hff or "text" with its quotes'
        )

    def _unknown_types(self) -> str:
        known = [*self.catalogue.definitions, *self.library.names]
        lines: list[str] = []
        for kind, (position, count) in sorted(self._unknown.items(), key=lambda item: item[1]):
            near = nearest(kind, known) if len(lines) < _MOST_HINTS else ""
            message = f"unknown module or cell '{kind}'" + (f" ({count:,} instances)" if count > 1 else "") + near
            file, line = self.warnings.text.place(position)
            lines.append(f"{file}:{line}: {message}" if lines else self.warnings.text.describe(position, message))
        return "\n".join(
            [*lines, "Give the cell library with --liberty FILE, -v FILE or -y DIR, or add the missing source."]
        )


def _some_names(top: Module) -> list[str]:
    """Those of the top module and of its first few instances, to suggest one."""
    modules = [((), top), *((instance.path, instance.module) for instance in top.instances[:_MOST_HINTS])]
    return [
        ".".join((*path, *module.names.scopes[scope], name))
        for path, module in modules
        for scope, name in zip(module.names.scope.tolist(), module.names.name, strict=True)
        if " " not in name
    ]


def _cell_unit(cell: Cell, position: int, defparams: Overrides) -> Unit:
    name = cell.module.name
    if cell.refusal:
        raise Problem(position, f"the cell '{name}' ({cell.origin}) cannot be modelled: {cell.refusal}")
    if defparams:
        raise Problem(position, f"the cell '{name}' has no parameters; remove the defparam that names this instance")
    return replace(from_cell(cell), is_library_cell=True)


def _as_cell(unit: Unit) -> Unit:
    """A small library module without memories is one gate, or none if it drives nothing, as a fill cell does."""
    module = replace(unit.module, is_cell=True)
    unit = replace(unit, module=module)
    if len(module.instances) > _LARGEST_CELL or any(inner.module.instances for inner in module.instances):
        return unit
    flat = inline(module, lambda _: False)
    if flat.memories or len(flat.gates.table) > _LARGEST_CELL:
        return unit
    flat = replace(flat, names=Names(), gate_count=min(1, len(unit.drives)))
    return replace(unit, module=flat, is_cell=True, is_library_cell=True)
