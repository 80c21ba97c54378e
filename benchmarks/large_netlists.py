"""Measure how compile time and memory grow with a flat netlist that is mapped to a Liberty library.

Each netlist is generated and then compiled for the CPU by the `gatec` command, with an empty cache. The time is that
of the CPU, the C compiler's included. The memory is the peak of the largest process. The exit status is 1 if time grows
over 1.2 times as fast as the netlist, or a compile takes 4 GB.

    python benchmarks/large_netlists.py
    python benchmarks/large_netlists.py --cells 10000 100000 --depth 1000
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

GATES = {  # name: inputs, function, and share of the logic
    "INV": ("A", "!A", 12),
    "BUF": ("A", "A", 8),
    "NAND2": ("AB", "!(A&B)", 20),
    "NOR2": ("AB", "!(A|B)", 14),
    "NAND3": ("ABC", "!(A&B&C)", 6),
    "XOR2": ("AB", "A^B", 8),
    "AOI21": ("ABC", "!((A&B)|C)", 10),
    "OAI21": ("ABC", "!((A|B)&C)", 10),
    "AOI22": ("ABCD", "!((A&B)|(C&D))", 5),
    "MUX2": ("ABS", "(A&!S)|(B&S)", 7),
}
LEVELS = 9  # of gates, between two of flip-flops
PORT_BITS = 128
REACH = 200  # how many columns away most inputs are found
FAR_SHARE = 0.02  # of inputs, which come from anywhere
WITH_RESET_SHARE = 0.25
SLACK = 1.2
MOST_BYTES = 4e9


@dataclass(frozen=True)
class Cost:
    seconds: float
    bytes: int


def library() -> Iterator[str]:
    def inputs(pins: Iterable[str]) -> str:
        return " ".join(f"pin ({pin}) {{ direction : input; }}" for pin in pins)

    def output(pin: str, function: str) -> str:
        return f'pin ({pin}) {{ direction : output; function : "{function}"; }}'

    yield "library (generated) {"
    for name, (pins, function, _) in GATES.items():
        yield f"cell ({name}) {{ {inputs(pins)} {output('Y', function)} }}"
    for name, pins, clear in (("DFF", "CK D", ""), ("DFFR", "CK D RN", 'clear : "!RN";')):
        state = f'ff (IQ, IQN) {{ clocked_on : "CK"; next_state : "D"; {clear} }}'
        yield f"cell ({name}) {{ {state} {inputs(pins.split())} {output('Q', 'IQ')} }}"
    yield "}"


def random_logic(cells: int) -> Iterator[str]:
    """Columns of a flip-flop and `LEVELS` gates. Each gate reads the one below it, so no cell is dead."""
    chance = random.Random(1)
    columns = cells // (LEVELS + 1)
    kinds = iter(chance.choices(list(GATES), [share for _, _, share in GATES.values()], k=columns * LEVELS))

    def earlier(column: int, level: int) -> str:
        if chance.random() < FAR_SHARE:
            return chance.choice([f"in[{chance.randrange(PORT_BITS)}]", f"n{chance.randrange(columns)}_0"])
        return f"n{(column + chance.randint(-REACH, REACH)) % columns}_{chance.randrange(level)}"

    yield f"module top (clk, rst_n, in, out);\n  input clk, rst_n;\n  input [{PORT_BITS - 1}:0] in;"
    yield f"  output [{PORT_BITS - 1}:0] out;"
    yield from (f"  wire n{column}_{level};" for column in range(columns) for level in range(LEVELS + 1))
    for column in range(columns):
        kind, reset = ("DFFR", " .RN(rst_n),") if chance.random() < WITH_RESET_SHARE else ("DFF", "")
        yield f"  {kind} r{column} (.CK(clk),{reset} .D(n{(column - 1) % columns}_{LEVELS}), .Q(n{column}_0));"
        for level in range(1, LEVELS + 1):
            kind = next(kinds)
            first, others = GATES[kind][0][0], GATES[kind][0][1:]
            pins = [f".{first}(n{column}_{level - 1})", *(f".{pin}({earlier(column, level)})" for pin in others)]
            yield f"  {kind} g{column}_{level} ({', '.join(pins)}, .Y(n{column}_{level}));"
    yield from (f"  assign out[{bit}] = n{bit * columns // PORT_BITS}_0;" for bit in range(PORT_BITS))
    yield "endmodule"


def chain(depth: int) -> Iterator[str]:
    """One path through every gate, each of which also reads an input."""
    chance = random.Random(1)
    yield f"module top (clk, in, out);\n  input clk;\n  input [{PORT_BITS - 1}:0] in;\n  output out;"
    yield from (f"  wire n{link};" for link in range(depth + 1))
    for link in range(depth):
        kind = chance.choice(["NAND2", "NOR2", "XOR2"])
        yield f"  {kind} g{link} (.A(n{link}), .B(in[{chance.randrange(PORT_BITS)}]), .Y(n{link + 1}));"
    yield f"  DFF r (.CK(clk), .D(n{depth}), .Q(n0));\n  assign out = n{depth};\nendmodule"


def compile_cost(netlist: Iterable[str]) -> Cost:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for file, lines in (("cells.lib", library()), ("top.v", netlist)):
            with (folder / file).open("w") as text:
                text.writelines(f"{line}\n" for line in lines)
        command = [sys.executable, "-m", "gatec", "compile", str(folder / "top.v"), "-o", str(folder / "bundle")]
        command += ["--liberty", str(folder / "cells.lib"), "--clock", "clk", "--target", "cpu"]
        process = os.posix_spawn(sys.executable, command, os.environ | {"GATEC_CACHE": str(folder / "cache")})
        _, status, usage = os.wait4(process, 0)
    if status:
        sys.exit("the compile failed")
    return Cost(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def measure(title: str, netlist: Iterable[str]) -> Cost:
    cost = compile_cost(netlist)
    print(f"{title}: {cost.seconds:.1f} CPU seconds, {cost.bytes / 1e9:.2f} GB", flush=True)
    return cost


def main(argv: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--cells", type=int, nargs=2, default=[100_000, 1_000_000], metavar=("SMALL", "LARGE"))
    parser.add_argument("--depth", type=int, default=100_000, help="of the chain; default: 100000")
    arguments = parser.parse_args(argv)
    small, large = (measure(f"{cells:,} cells", random_logic(cells)) for cells in arguments.cells)
    deep = measure(f"a chain of {arguments.depth:,} gates", chain(arguments.depth))

    growth, slowdown = arguments.cells[1] / arguments.cells[0], large.seconds / small.seconds
    print(f"{growth:.0f} times the cells take {slowdown:.1f} times as long")
    return int(slowdown > SLACK * growth or max(large.bytes, deep.bytes) >= MOST_BYTES)


if __name__ == "__main__":
    sys.exit(main())
