"""What each design in designs/ should do, worked out with Python's integers and without gatec.

A model is a generator for all data sets at once. It takes the cycles' inputs, as arrays of Python integers with one
element for each data set, and yields each cycle's outputs. Names are those of the Verilog.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


def bits(value, first, count):
    return value >> first & (1 << count) - 1


def rotated(value, left, width):
    return bits(value << left | value >> width - left, 0, width)


def joined(values, width):
    return sum(value << width * index for index, value in enumerate(values))


def choose(condition, chosen, otherwise):
    return np.where(condition != 0, np.asarray(chosen, object), np.asarray(otherwise, object))


def counter(cycles):
    count = 0xFFD
    for now in cycles:
        yield {"count": count, "wraps": choose(count == 0xFFF, now.enable, 0)}
        count = choose(now.rst, 0, choose(now.load, now.value, count + now.enable & 0xFFF))


def ring(cycles):
    values = [0] * 40
    for now in cycles:
        yield {"first": values[0], "middle": values[21]}
        values = [(rotated(values[g - 1], 1, 8) + (now.seed ^ g) & 0xFF) ^ values[g] >> 1 for g in range(40)]


def chain(cycles):
    keys = [0] * 64
    for now in cycles:
        path = [now.x]
        for key in keys:
            path.append(rotated(path[-1], 3, 8) + key & 0xFF)
        yield {"y": path[64], "halfway": path[32]}
        keys = [key ^ x + 29 & 0xFF for key, x in zip(keys, path, strict=False)]


def gated(cycles):
    totals = [0] * 16
    for now in cycles:
        yield {"last": totals[15], "third": totals[2]}
        totals = [
            choose(bits(now.enable, g, 1), total + (before ^ now.x ^ rotated(total, 15, 16)) & 0xFFFF, total)
            for g, (before, total) in enumerate(zip([0x1234, *totals], totals, strict=False))
        ]


def clocking(cycles):
    risen, latched, slow, fallen = ([0] * 8 for _ in range(4))
    for cycle, now in enumerate(cycles):
        running = [bits(now.rst_n, g, 1) for g in range(8)]
        risen = [choose(running[g], risen[g], 0x5A) for g in range(8)]
        yield {"fallen": joined(fallen, 8), "mixed": joined([latched[g] ^ slow[g] ^ risen[g] for g in range(8)], 8)}
        risen = [choose(running[g], risen[g] + [now.x, *fallen][g] & 0xFF, 0x5A) for g in range(8)]
        if cycle % 2 == 0:
            slow = [slow[g] + fallen[g] & 0xFF for g in range(8)]
        latched = [risen[g] + slow[g] & 0xFF for g in range(8)]
        fallen = [fallen[g] + risen[g] & 0xFF for g in range(8)]


def memories(cycles, ram, rom, pointers):
    def to_32_rows(image):
        """Rows past the end read as 0."""
        return np.concatenate([image, np.zeros((*image.shape[:-1], 32 - image.shape[-1]), object)], axis=-1)

    ram, rom, constants = to_32_rows(ram), to_32_rows(rom), [0] * 4
    every = np.arange(ram.shape[1])

    def write(cells, enable, address, data, first, count):
        old = cells[every, address]
        new = old ^ (bits(old, first, count) ^ bits(data, 0, count)) << first
        cells[every, address] = choose(enable * (address < 24), new, old)

    for now in cycles:
        chased, constant = [], joined(constants, 70)
        for g in range(4):
            address = bits(now.address, 5 * g, 5).astype(int)
            first = ram[g, every, pointers[g, every, address].astype(int)]
            chased.append(ram[g, every, bits(first, 0, 5).astype(int)] ^ first)
            constants[g] = rom[g, address]
            neighbour = (address & ~1 | now.data & 1).astype(int)
            write(ram[g], bits(now.enable, 3 * g, 1), address, now.data, 0, 40)
            write(ram[g], bits(now.enable, 3 * g + 1, 1), neighbour, ~now.data, 0, 8)
            write(ram[g], bits(now.enable, 3 * g + 2, 1), neighbour, first, 30, 10)
        yield {"chased": joined(chased, 40), "constant": constant}


def wide(cycles):
    total = 0
    for now in cycles:
        yield {
            "total": total,
            "mixed": now.b ^ bits(total, 100, 65),
            "through": now.c,
            "inverted": bits(~now.d, 0, 33),
            "odd": 2 << 15 | bits(now.e, 0, 6) << 9 | now.e,
        }
        total = bits(rotated(total, 1, 200) + now.a, 0, 200)


def products(cycles):
    held = total = 0
    for now in cycles:
        product = now.a * held
        yield {"total": total, "now": bits(bits(product, 16, 32) * now.b, 0, 32)}
        held, total = now.b ^ bits(total, 9, 32), bits(total + product, 0, 64)


@dataclass(frozen=True)
class Image:
    instances: int
    depth: int
    width: int
    for_each_dataset: bool


@dataclass(frozen=True)
class Design:
    model: Callable
    inputs: dict
    outputs: dict
    """The widths, by port."""
    images: dict = field(default_factory=dict)
    rare: tuple = ()
    """Inputs whose bits are seldom 1."""
    usual: tuple = ()
    """Inputs whose bits are seldom 0."""


DESIGNS = {
    "counter": Design(
        counter,
        {"rst": 1, "load": 1, "enable": 1, "value": 12},
        {"count": 12, "wraps": 1},
        rare=("rst", "load"),
        usual=("enable",),
    ),
    "ring": Design(ring, {"seed": 8}, {"first": 8, "middle": 8}),
    "chain": Design(chain, {"x": 8}, {"y": 8, "halfway": 8}),
    "gated": Design(gated, {"enable": 16, "x": 16}, {"last": 16, "third": 16}),
    "clocking": Design(clocking, {"rst_n": 8, "x": 8}, {"fallen": 64, "mixed": 64}, usual=("rst_n",)),
    "memories": Design(
        memories,
        {"enable": 12, "address": 20, "data": 40},
        {"chased": 160, "constant": 280},
        images={"ram": Image(4, 24, 40, True), "rom": Image(4, 20, 70, False), "pointers": Image(4, 32, 5, True)},
    ),
    "wide": Design(
        wide,
        {"a": 200, "b": 65, "c": 64, "d": 33, "e": 9},
        {"total": 200, "mixed": 65, "through": 64, "inverted": 33, "odd": 17},
    ),
    "products": Design(products, {"a": 32, "b": 32}, {"total": 64, "now": 32}),
}
