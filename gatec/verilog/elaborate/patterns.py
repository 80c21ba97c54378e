"""A cell for each shape of statement that the scanner has found, built by the same route as any other Verilog."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gatec.netlist.module import MUX, ONE, ZERO, A, B, C, Gates, Module, Port, look_up
from gatec.verilog.draft.resolve import Role
from gatec.verilog.draft.units import Unit
from gatec.verilog.elaborate.instances import Units
from gatec.verilog.elaborate.module import Elaboration
from gatec.verilog.parse.scanner import parse_item
from gatec.verilog.parse.syntax import Connection, Declaration, ModuleSyntax, Name
from gatec.verilog.source.diagnostics import Problem, Text, Warnings


def pattern_cell(pattern: str, target: int, operands: int, units: Units, text: Text) -> Unit | None:
    """`None` if there is anything to say about the statement, which must then be said at its own place."""
    names = [f"p{column}" for column in range(operands)]
    ports = [Connection(0, None, Name(0, name)) for name in names]
    driven = Declaration(0, ("output", "reg"), None, [names.pop(target)])
    warnings = Warnings(text)
    try:
        items = [driven, Declaration(0, ("input",), None, names), *parse_item(pattern, 0, len(pattern))[0]]
        unit = Elaboration(ModuleSyntax(0, pattern, ports, items), {}, (), units, warnings).build(
            Role(is_modelled=True)
        )
    except Problem:
        return None
    if warnings.count or warnings.undriven_count:
        return None
    module = unit.module
    passes_z = MUX in module.gates.table[np.isin(module.gates.output, module.outputs)]
    if len(module.gates.table) > 1 and len(module.inputs) <= 3 and not len(module.storage.output) and not passes_z:
        module = _as_one_gate(module)
    return replace(unit, module=module, is_cell=True)


def _as_one_gate(module: Module) -> Module:
    """The gates of one expression are in order, so its truth table takes one pass."""
    tables = {ZERO: 0, ONE: 0xFF} | dict(zip(module.inputs.tolist(), (A, B, C), strict=False))
    gates = module.gates
    for table, inputs, output in zip(gates.table.tolist(), gates.inputs.tolist(), gates.output.tolist(), strict=True):
        if not tables.keys() >= set(inputs):
            return module
        tables[output] = look_up(table, *(tables[net] for net in inputs)) & 0xFF
    count = len(module.inputs)
    nets = np.arange(2, 3 + count, dtype=np.int32)
    inputs = np.array([[*nets[:count], ZERO, ZERO, ZERO][:3]], np.int32)
    ports = (Port("operands", "input", nets[:count]), Port("result", "output", nets[count:]))
    gate = Gates(np.array([tables[int(module.outputs[0])]], np.uint8), inputs, nets[count:])
    return Module(module.name, 3 + count, ports, module.gate_count, gate)
