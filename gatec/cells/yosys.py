"""Yosys's internal one-bit cells, `$_AND_` to `$_SDFFCE_PN0P_`, which netlists use without defining them."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache

from gatec.cells.cell import Cell, refused
from gatec.cells.circuit import Circuit, Function
from gatec.netlist.module import Port

_ORIGIN = "Yosys"


def _tree(*pins: Function) -> Function:
    """A multiplexer whose data pins are followed by its select pins, least significant first."""
    select_count = len(pins).bit_length() - 1
    level = pins[:-select_count]
    for select in pins[-select_count:]:
        pairs = zip(level[1::2], level[::2], strict=True)
        level = tuple(select.circuit.as_one_net(select.choose(odd, even)) for odd, even in pairs)
    return level[0]


_GATES: dict[str, tuple[str, Callable[..., Function]]] = {
    "BUF": ("A", lambda a: a),
    "NOT": ("A", lambda a: ~a),
    "AND": ("AB", lambda a, b: a & b),
    "NAND": ("AB", lambda a, b: ~(a & b)),
    "OR": ("AB", lambda a, b: a | b),
    "NOR": ("AB", lambda a, b: ~(a | b)),
    "XOR": ("AB", lambda a, b: a ^ b),
    "XNOR": ("AB", lambda a, b: ~(a ^ b)),
    "ANDNOT": ("AB", lambda a, b: a & ~b),
    "ORNOT": ("AB", lambda a, b: a | ~b),
    "AOI3": ("ABC", lambda a, b, c: ~((a & b) | c)),
    "OAI3": ("ABC", lambda a, b, c: ~((a | b) & c)),
    "AOI4": ("ABCD", lambda a, b, c, d: ~((a & b) | (c & d))),
    "OAI4": ("ABCD", lambda a, b, c, d: ~((a | b) & (c | d))),
    "MUX": ("ABS", _tree),
    "NMUX": ("ABS", lambda a, b, s: ~s.choose(b, a)),
    "MUX4": ("ABCDST", _tree),
    "MUX8": ("ABCDEFGHSTU", _tree),
    "MUX16": ("ABCDEFGHIJKLMNOPSTUV", _tree),
    "TBUF": ("AE", lambda a, _enable: a),
}

# A family, what each letter of its suffix gives (a pin's polarity, or V for the value after a reset), and its inputs.
_STORAGE = [
    ("SR", "SR", "S R"),
    ("DFF", "C", "D C"),
    ("DFF", "CRV", "D C R"),
    ("DFFE", "CE", "D C E"),
    ("DFFE", "CRVE", "D C R E"),
    ("ALDFF", "CL", "D C L AD"),
    ("ALDFFE", "CLE", "D C L AD E"),
    ("DFFSR", "CSR", "C S R D"),
    ("DFFSRE", "CSRE", "C S R E D"),
    ("SDFF", "CRV", "D C R"),
    ("SDFFE", "CRVE", "D C R E"),
    ("SDFFCE", "CRVE", "D C R E"),
    ("DLATCH", "E", "E D"),
    ("DLATCH", "ERV", "E R D"),
    ("DLATCHSR", "ESR", "E S R D"),
]


@cache
def yosys_cell(name: str) -> Cell | None:
    """The internal cell of that name, written without a backslash, if there is one."""
    found = re.fullmatch(r"\$_([A-Z0-9]+)_(?:([NP01]+)_)?", name)
    if not found:
        return None
    family, suffix = found[1], found[2] or ""
    if family == "FF" and not suffix:
        reason = "it runs on the implicit clock of formal verification; write the netlist without 'clk2fflogic'"
        return refused(name, reason, _ORIGIN)
    if family in _GATES and not suffix:
        return _gate(name, *_GATES[family])
    for known, letters, pins in _STORAGE:
        if known == family and re.fullmatch("".join("[01]" if each == "V" else "[NP]" for each in letters), suffix):
            return _storage(name, family, dict(zip(letters, suffix, strict=True)), pins.split())
    return None


def _gate(name: str, pins: Sequence[str], function: Callable[..., Function]) -> Cell:
    circuit = Circuit()
    inputs = {pin: circuit.variable() for pin in pins}
    return _cell(circuit, name, inputs, "Y", function(*inputs.values()), inputs["E"] if name == "$_TBUF_" else None)


def _storage(name: str, family: str, suffix: dict[str, str], pins: Sequence[str]) -> Cell:
    circuit = Circuit()
    inputs = {pin: circuit.variable() for pin in pins}
    state = circuit.variable()

    def active(pin: str, absent: Function = circuit.zero) -> Function:
        if pin not in inputs:
            return absent
        return ~inputs[pin] if suffix.get(pin) == "N" else inputs[pin]

    reset, enable, data = active("R"), active("E", absent=circuit.one), active("D")
    value = circuit.one if suffix.get("V") == "1" else circuit.zero
    preset = clear = circuit.zero
    if not family.startswith("SDFF"):
        preset = active("S") | (reset & value) | (active("L") & active("AD"))
        clear = (reset & ~value) | (active("L") & ~active("AD"))

    if family == "SDFFCE":
        data = enable.choose(reset.choose(value, data), state)
    elif family.startswith("SDFF"):
        data = reset.choose(value, enable.choose(data, state))
    elif "C" in inputs:
        data = enable.choose(data, state)
    control = active("C", absent=active("E"))
    circuit.store(state, is_latch="C" not in inputs, control=control, data=data, preset=preset, clear=clear)
    return _cell(circuit, name, inputs, "Q", state, None)


def _cell(
    circuit: Circuit, name: str, inputs: dict[str, Function], output: str, value: Function, enable: Function | None
) -> Cell:
    ports = [Port(pin, "input", circuit.port_nets([bit])) for pin, bit in inputs.items()]
    ports.append(Port(output, "output", circuit.port_nets([value])))
    enables = {output: circuit.port_nets([enable])} if enable else {}
    return Cell(circuit.module(name, ports, _ORIGIN, 0), (*inputs, output), enables, origin=_ORIGIN)
