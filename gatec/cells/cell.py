"""A library cell, a UDP or one of Yosys's internal cells, ready to be stamped into a netlist."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from gatec.netlist.module import Module, Nets
from gatec_runtime.support import names

SUPPLY_NAME = names.SUPPLY_NAME


class CannotModel(Exception):
    """A cell or one of its outputs has no exact model. The message is the reason, and starts in lower case."""


@dataclass(frozen=True)
class WeakDriver:
    """A pull or a keeper on one bit of a pin. `data` and `enable` are nets of the cell."""

    pin: str
    bit: int
    level: Literal["pull", "weak"]
    data: int
    enable: int


@dataclass(frozen=True, eq=False)
class Cell:
    """A flat module with no memories, instances or names, and what a netlist must know about its pins.

    `module.ports` holds the signal pins in declaration order. An `inout` pin is an input port, which is what the cell
    sees on the wire, and then an output port of the same name, which is what it drives. An output's net may be a
    constant, an input's net or another output's. `module.gate_count` is 1, or 0 for a cell with no outputs (fill, tap,
    decap, antenna diode).
    """

    module: Module
    pins: tuple[str, ...]
    """Every pin once, power pins too, in declaration order: the order of positional connections."""
    enables: Mapping[str, Nets] = field(default_factory=dict)
    """For each tri-state output, a net of `module` for each bit. The bit is driven while that is 1, and else is `z`."""
    power_pins: frozenset[str] = frozenset()
    """Pins that are not ports, and whose connections are ignored."""
    unmodelled: Mapping[str, str] = field(default_factory=dict)
    """For each output that has no model, the reason, such as "it has no function". The port is `ZERO`. A Verilog body
    should serve for the cell if there is one; if not, it is an error to use that output."""
    refusal: str | None = None
    """Why not even the pins could be read. Any instance is then an error, unless there is a Verilog body."""
    origin: str = ""
    """Where the cell is defined, as `file:line`."""
    weak_drivers: tuple[WeakDriver, ...] = ()


def refused(name: str, reason: str, origin: str) -> Cell:
    return Cell(Module(name, net_count=2, ports=(), gate_count=1), pins=(), refusal=reason, origin=origin)
