"""Lay out the pins of a resolved module, which may work both ways or float, as plain inputs and outputs."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.module import ONE, ZERO, Module, Nets, Port, no_nets
from gatec.verilog.draft import words
from gatec.verilog.draft.module import Draft, Z
from gatec.verilog.draft.resolve import Resolution
from gatec.verilog.draft.strengths import FLOATING, Drive
from gatec.verilog.draft.units import ALWAYS, Pin, Unit, no_rows, supply_level
from gatec.verilog.parse.syntax import LEVELS, PULL, STRONG, strength_of

Used = NDArray[np.bool_]


def top_ports(pins: tuple[Pin, ...], wires: Nets, resolution: Resolution, used: Used, alone: bool) -> Iterator[Port]:
    """An `inout` with a keeper or a pull that can be switched has one more input, `NAME.driven`.

    The module is `alone` unless a testbench will drive it.
    """
    for pin in pins:
        bits, name = slice(pin.start, pin.start + pin.width), str(pin.name)
        seen, weak = resolution.seen[bits], _at_level(resolution, pin, PULL)
        if pin.direction == "inout":
            yield Port(name, "input", seen, words.to_integer([int(drive == (ONE, ONE)) for drive in weak]), pin.signed)
            if used[resolution.driven[bits]].any():
                yield Port(f"{name}.driven", "input", resolution.driven[bits], 0)
            if alone and pin.width == 1 and used[seen[0]] and supply_level(name):
                message = "the power pin '%s' reaches logic, and reads 0 unless it is given; run with --hold %s=1"
                logging.getLogger("gatec").warning(message, name, name)
        elif pin.direction == "input" and pin.width:
            yield Port(name, "input", seen, signed=pin.signed)
        is_live = used[seen].any() or resolution.enable[bits].any() or set(weak) != {FLOATING}
        if pin.direction == "output" or (pin.direction == "inout" and is_live):
            yield Port(name, "output", wires[bits], signed=pin.signed)


def weak_only(draft: Draft, resolution: Resolution) -> dict[int, int]:
    """For the top module's pin bits with a weak driver, the net that says when that decides."""
    return {
        bit: draft.control_mux(int(resolution.enable[bit]), ZERO, levels[PULL].enable)
        for bit, levels in resolution.others.items()
    }


def with_drives(
    ports: tuple[Port, ...], pins: tuple[Pin, ...], resolution: Resolution, weak: dict[int, int]
) -> Iterator[Port]:
    """The top module's ports for a simulator that resolves the wires outside. See `Sources.drives`."""
    by_name = {pin.name: pin for pin in pins}
    for port in ports:
        if port.direction == "input":
            yield port
            continue
        bits = range(by_name[port.name].start, by_name[port.name].start + len(port.nets))
        yield replace(port, nets=resolution.data[bits])
        if (resolution.enable[bits] != ONE).any():
            yield Port(f"{port.name} enable", "output", resolution.enable[bits])
        if any(weak.get(bit) for bit in bits):
            yield Port(f"{port.name} weak", "output", np.array([weak.get(bit, ZERO) for bit in bits], np.int32))


def direction_notes(pins: tuple[Pin, ...], resolution: Resolution) -> Iterator[Port]:
    """More outputs for such a simulator, which show where a port is used beyond its direction.

    `NAME drives` is 1 while the design drives an input. `NAME read` has the nets through which the design reads an
    output that may be off. `NAME joins OTHER` has the enables of the bits that are one wire with bits of another port.
    """
    owners = [pin for pin in pins for _ in range(pin.width)]
    for pin in pins:
        bits = range(pin.start, pin.start + pin.width)
        if any(nets := [resolution.backwards.get(bit, ZERO) for bit in bits]):
            note = "drives" if pin.direction == "input" else "read"
            yield Port(f"{pin.name} {note}", "output", np.array(nets, np.int32))
        shared: dict[str | None, list[int]] = {}
        for bit in bits:
            if resolution.leader[bit] != bit:
                shared.setdefault(owners[resolution.leader[bit]].name, []).append(bit)
        yield from (Port(f"{pin.name} joins {name}", "output", resolution.enable[own]) for name, own in shared.items())


def inner_unit(module: Module, pins: tuple[Pin, ...], resolution: Resolution, used: Used) -> Unit:
    """A pin that works both ways becomes an input and an output of one name, and `NAME enable` if it may float.

    Its other drivers are `NAME weak`, `NAME weak enable` and so on. `NAME driven` is 0 while the wire outside is `z`.
    """
    every = np.arange(len(resolution.seen), dtype=np.int32)
    is_read, joined = used[resolution.seen] | resolution.listens, resolution.leader != every
    special = resolution.kinds != 0
    is_open = resolution.listens | joined | special | (resolution.enable != ZERO)
    is_open[resolution.leader[joined]] = True
    ports, open_pins, reads, drives = [], [], [no_nets()], [no_rows(4)]
    outputs = 0
    for number, pin in enumerate(pins):
        bits, name = slice(pin.start, pin.start + pin.width), pin.name or f"port {number + 1}"
        if pin.direction == "input" or is_read[bits].any():
            ports.append(Port(name, "input", resolution.seen[bits]))
            reads.append(every[bits])
        if used[resolution.driven[bits]].any():
            ports.append(Port(f"{name} driven", "input", resolution.driven[bits]))
            reads.append(~every[bits])
        for level, enable, data in _drivers(resolution, pin):
            port = name if level == STRONG else f"{name} {LEVELS[level]}"
            ports.append(Port(port, "output", data))
            places = np.arange(outputs, outputs + pin.width)
            switches = np.where(enable == ONE, ALWAYS, places + pin.width)
            rows = np.stack(np.broadcast_arrays(every[bits], places, switches, strength_of(level, level)), axis=1)
            drives.append(rows[enable != ZERO])
            outputs += pin.width
            if (enable > ONE).any():
                ports.append(Port(f"{port} enable", "output", enable))
                outputs += pin.width
        open_pins.append(replace(pin, direction="inout") if pin.direction == "input" and is_open[bits].any() else pin)
    module = replace(module, ports=tuple(ports))
    sources = resolution.root[module.outputs]
    return Unit(
        module=module,
        pins=tuple(open_pins),
        reads=np.concatenate(reads),
        drives=np.concatenate(drives).astype(np.int32),
        floating=np.flatnonzero(resolution.undriven[sources] | (sources == Z)).astype(np.int32),
        joins=np.stack([every[joined], resolution.leader[joined]], axis=1),
        kinds=np.stack([every[special], resolution.kinds[special]], axis=1),
    )


def _drivers(resolution: Resolution, pin: Pin) -> Iterator[tuple[int, Nets, Nets]]:
    """Each level at which the module drives a pin, with the enables and the data."""
    bits = slice(pin.start, pin.start + pin.width)
    if pin.direction == "output" or resolution.enable[bits].any():
        yield STRONG, resolution.enable[bits], resolution.data[bits]
    if resolution.others:
        for level in sorted(
            {level for bit in range(bits.start, bits.stop) for level in resolution.others.get(bit, ())}
        ):
            enable, data = np.array(_at_level(resolution, pin, level), np.int32).T
            yield level, enable, data


def _at_level(resolution: Resolution, pin: Pin, level: int) -> list[Drive]:
    return [resolution.others.get(bit, {}).get(level, FLOATING) for bit in range(pin.start, pin.start + pin.width)]
