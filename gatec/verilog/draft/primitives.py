"""Verilog's gate and switch primitives, as cells."""

from __future__ import annotations

from dataclasses import replace
from functools import cache

import numpy as np

from gatec.cells.cell import Cell
from gatec.netlist.module import ONE, ZERO, A, B, C, Gates, Module, Port
from gatec.verilog.draft.module import NetKind
from gatec.verilog.draft.strengths import RESISTIVE_SWITCH, SWITCH
from gatec.verilog.draft.units import Pin, Unit, from_cell, no_rows, with_strength

_GATES = {"and": (A & B, A & B & C), "or": (A | B, A | B | C), "xor": (A ^ B, A ^ B ^ C)}
_INVERSES = {"nand": "and", "nor": "or", "xnor": "xor"}
_ENABLES = {"bufif1": A, "notif1": A, "nmos": A, "bufif0": 0xFF ^ A, "notif0": 0xFF ^ A, "pmos": 0xFF ^ A}
_FIRST_INPUT = 2

_Row = tuple[int, list[int]]


@cache
def primitive(kind: str, terminals: int, strength: int | None = None) -> Unit | None:
    """`None` if the primitive cannot have that many terminals."""
    if strength is not None and kind in ("pullup", "pulldown") and terminals:
        level = np.array([ONE if kind == "pullup" else ZERO], np.int32)
        ports = tuple(Port(f"terminal {number + 1}", "output", level) for number in range(terminals))
        unit = from_cell(Cell(Module(kind, _FIRST_INPUT, ports, 1), tuple(port.name for port in ports)))
        return with_strength(unit, strength)
    if kind == "rtran" or "tranif" in kind:
        return None  # see `switches`
    if kind.endswith("mos"):
        strength = RESISTIVE_SWITCH if kind[0] == "r" else SWITCH
    plain = _plain(kind.removeprefix("r"), terminals)
    return with_strength(plain, strength) if plain and strength is not None else plain


def _plain(kind: str, terminals: int) -> Unit | None:
    if kind in ("tran", "pullup", "pulldown"):
        return _passive(kind, terminals)
    if terminals < 2:
        return None
    if kind in ("buf", "not"):
        return _cell(kind, terminals - 1, 1, [(A if kind == "buf" else 0xFF ^ A, [_FIRST_INPUT])])
    if kind in _GATES or kind in _INVERSES:
        return _cell(kind, 1, terminals - 1, _tree(kind, terminals - 1))
    if terminals != (4 if kind == "cmos" else 3):
        return None
    data, *controls = range(_FIRST_INPUT, _FIRST_INPUT + terminals - 1)
    enable = (_ENABLES.get(kind, A | 0xFF ^ B), controls)
    if kind.endswith("mos"):
        return _cell(kind, 1, terminals - 1, [enable], switched=True, output=data)  # passes `z` on
    return _cell(kind, 1, 2, [enable, (A if kind.startswith("buf") else 0xFF ^ A, [data])], switched=True)


def _tree(kind: str, inputs: int) -> list[_Row]:
    tables = (A, *_GATES[_INVERSES.get(kind, kind)])
    nets = list(range(_FIRST_INPUT, _FIRST_INPUT + inputs))
    rows: list[_Row] = []
    for start in range(0, max(1, inputs * 3 // 2), 3):
        taken = nets[start : start + 3]
        if len(taken) > 1 or not rows:
            rows.append((tables[len(taken) - 1], taken))
            nets.append(nets[-1] + 1)
    if kind in _INVERSES:
        rows[-1] = (0xFF ^ rows[-1][0], rows[-1][1])
    return rows


def _cell(kind: str, outputs: int, inputs: int, rows: list[_Row], switched: bool = False, output: int = ZERO) -> Unit:
    """The last row gives the outputs unless `output` does. If they are `switched`, the first row enables them."""
    nets = np.arange(_FIRST_INPUT, _FIRST_INPUT + inputs + len(rows), dtype=np.int32)
    gates = Gates(
        table=np.array([table for table, _ in rows], np.uint8),
        inputs=np.array([[*read, ZERO, ZERO][:3] for _, read in rows], np.int32),
        output=nets[inputs:],
    )
    names = tuple(f"terminal {number + 1}" for number in range(outputs + inputs))
    ports = [Port(name, "output", np.array([output or nets[-1]], np.int32)) for name in names[:outputs]]
    ports += [Port(name, "input", nets[index : index + 1]) for index, name in enumerate(names[outputs:])]
    module = Module(kind, _FIRST_INPUT + len(nets), tuple(ports), 1, gates)
    return from_cell(Cell(module, names, {names[0]: gates.output[:1]} if switched else {}))


def _passive(kind: str, terminals: int) -> Unit | None:
    pins = tuple(Pin(f"terminal {bit + 1}", "inout", bit, 1) for bit in range(terminals))
    unit = Unit(Module(kind, _FIRST_INPUT, (), int(kind != "tran")), pins, no_rows(1)[:, 0], no_rows(4), is_cell=True)
    if kind == "tran":
        return replace(unit, joins=np.array([[0, 1]], np.int32)) if terminals == 2 else None
    pull = NetKind.PULL_UP if kind == "pullup" else NetKind.PULL_DOWN
    return replace(unit, kinds=np.array([[bit, pull] for bit in range(terminals)], np.int32)) if terminals else None
