"""Decide which arrays of variables are memories, and which are registers that happen to have an index."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from gatec.verilog.behaviour.effects import assigned_names, is_all_x
from gatec.verilog.behaviour.processes import timed_body
from gatec.verilog.behaviour.statements import Interpreter
from gatec.verilog.draft.memories import MemoryDraft
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.parse.syntax import (
    Assignment,
    Loop,
    Name,
    Node,
    Process,
    targets,
    walk,
)
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem


def allocate_arrays(interpreter: Interpreter, scopes: Sequence[Scope]) -> None:
    arrays = [
        (scope, symbol)
        for scope in scopes
        for symbol in scope.symbols.values()
        if isinstance(symbol, Signal) and symbol.dimensions and symbol.is_variable
    ]
    if not arrays:
        return
    registers = {signal for scope in scopes for item in scope.items for signal in _registers(scope, item)}
    for scope, signal in arrays:
        if signal in registers:
            interpreter.allocate(signal)
        elif signal.depth > limits.MEMORY_DEPTH:
            raise Problem(signal.position, f"'{signal.name}' is deeper than the limit of {limits.MEMORY_DEPTH:,} words")
        else:
            first = signal.dimensions[0].start if len(signal.dimensions) == 1 else 0
            signal.memory = MemoryDraft((*scope.path, signal.name), signal.width, signal.depth, first)


def _writes_a_word(process: Process) -> bool:
    return any(name.selects for name in assigned_names(process))


def _registers(scope: Scope, item: Node) -> Iterator[Signal]:
    """The arrays that `item` writes in a way that no memory port can: without a clock, in a reset, or in a loop."""
    if isinstance(item, Assignment):
        edges, counters = 0, set()
    elif isinstance(item, Process) and not item.is_initial and _writes_a_word(item):
        edges = sum(bool(edge) for edge, _ in timed_body(item).events)
        steps = [node.step for node in walk(item) if isinstance(node, Loop) and node.step]
        counters = {name.identifier for step in steps for name in targets(step.target)}
    else:
        return
    writes = [node for node in walk(item) if isinstance(node, Assignment) and not (edges and is_all_x(node.value))]
    for name in (name for write in writes for name in targets(write.target)):
        signal = scope.lookup(name.identifier)
        if isinstance(signal, Signal) and signal.dimensions:
            used = {node.identifier for node in walk(name.selects[: len(signal.dimensions)]) if isinstance(node, Name)}
            is_fixed = not any(isinstance(scope.lookup(other), Signal) for other in used - counters)
            is_generated = bool(scope.parent) and bool(used) and signal.name not in scope.symbols
            if not edges or (is_fixed and (edges > 1 or used & counters or is_generated)):
                yield signal
