"""Unknown values on random netlists: a known bit is that of every fill, and each bit that Icarus knows is known.

python -m tests.unknowns.properties --count 2000
"""

import argparse
import random
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import gatec
import gatec_runtime
from tests.tools import need

CELLS = Path(__file__).with_name("cells.v")
INPUTS, OUTPUTS, CYCLES, FILLS = 6, 16, 30, 256
UNKNOWNS = ["nowhere", "1'bx"]
AT_ONCE = 25
"""Netlists are compiled side by side."""


def netlist(rng, name, is_structural):
    """Only those that are not structural have memories, and clocks that can rise while they stay unknown."""
    state = [f"q{n}" for n in range(rng.randint(3, 6))]
    nets, lines, clocks = [f"x[{bit}]" for bit in range(INPUTS)] + state, [], ["clk", "clk"]

    def some(count):
        return ", ".join(rng.choice(nets[:INPUTS] if rng.random() < 0.4 else nets) for _ in range(count))

    for n in range(rng.randint(8, 16)):
        kind = rng.choice(["and", "or", "nand", "nor", "xor", "not", "mux", "mux", "bus", "constant", "memory"])
        if kind == "bus":
            lines += [f"bufif1 (n{n}, {some(2)});" for _ in range(rng.randint(1, 3))] + [f"buf (b{n}, n{n});"]
            lines += [f"pullup (n{n});"] * (rng.random() < 0.4)
        elif kind == "memory" and not is_structural:
            lines += [f"reg [1:0] ram{n} [0:3]; wire [1:0] word{n} = ram{n}[{{{some(2)}}}];", f"wire b{n} = ^word{n};"]
            writes = [
                f"if ({some(1)}) ram{n}[{{{some(2)}}}]{part} <= {{{some(bits)}}};"
                for part, bits in rng.sample([("", 2), ("", 2), ("[0]", 1)], rng.randint(1, 2))
            ]
            lines.append(f"always @(posedge {rng.choice(clocks)}) begin {' '.join(writes)} end")
        elif kind in ("constant", "memory"):
            lines.append(f"and (b{n}, {some(1)}, {rng.choice(UNKNOWNS)});")
        else:
            lines.append(f"{kind} g{n} (b{n}, {some({'not': 1, 'mux': 3}.get(kind) or rng.randint(2, 3))});")
        nets.append(f"b{n}")
        if rng.random() < 0.15:
            lines.append(f"gate_clock c{n} (gated{n}, clk, {some(1)});")
            clocks.append(f"gated{n}")
    lines += ["not (low, clk);", f"latch first (half, {some(1)}, {rng.choice(['low', 'x[0]'])});"]
    for n, q in enumerate(state):
        clock = rng.choice([*clocks, "low", *state[:n] * (not is_structural)])
        reset = rng.choice(["1'b0", "1'b0", "x[5]"])
        lines.append(
            f"dff f{n} ({q}, {rng.choice([some(1), some(1), 'half' if clock == 'clk' else q])}, {clock}, {reset});"
        )
    shown = ", ".join([*state, "half", *rng.choices(nets[INPUTS:], k=OUTPUTS)][:OUTPUTS])
    header = f"module {name}(input clk, input [{INPUTS - 1}:0] x, output [{OUTPUTS - 1}:0] y);"
    wires = f"wire nowhere, half, {', '.join(net for net in nets[INPUTS:] if f'wire {net} ' not in ''.join(lines))};"
    return "\n".join([header, wires, *lines, f"assign y = {{{shown}}};", "endmodule\n"])


def prepare(folder, seed, count=AT_ONCE, **options):
    """The bundles with and without --xprop, a stimulus, and what Icarus gives for the even netlists."""
    rng, values = random.Random(seed), np.random.default_rng(seed)
    ports = "".join(f", output [{OUTPUTS - 1}:0] y{n}" for n in range(count))
    text = "".join(netlist(rng, f"m{n}", n % 2 == 0) for n in range(count))
    text += f"module top(input clk, input [{INPUTS - 1}:0] x{ports});\n"
    (folder / "top.v").write_text(text + "".join(f"m{n} u{n}(clk, x, y{n});\n" for n in range(count)) + "endmodule\n")
    sources = {"top": "top", "clocks": ["clk"], "libraries": [CELLS]}
    gatec.compile(folder / "top.v", output=folder / "plain", targets=["cpu"], **sources)
    gatec.compile(folder / "top.v", output=folder / "xprop", xprop=True, **sources, **options)

    x = values.integers(1 << INPUTS, size=(1, CYCLES)) & values.choice([0x1F, 0x1F, 0x1F, 0x3F], (1, CYCLES))
    unknown = (values.random((1, CYCLES, INPUTS)) < 0.04) @ (1 << np.arange(INPUTS))
    return folder, {"x": x, "x.unknown": unknown}, in_icarus(folder, x[0], unknown[0], count)


def in_icarus(folder, x, unknown, count):
    def spelt(value, hidden):
        return "".join("x" if hidden >> bit & 1 else str(value >> bit & 1) for bit in reversed(range(INPUTS)))

    outputs = [f"y{n}" for n in range(count)]
    cycles = "".join(f"x = 'b0{spelt(*each)}; cycle;\n" for each in zip(x, unknown, strict=True))
    (folder / "bench.v").write_text(f"""module bench;
      reg clk = 0; reg [{INPUTS - 1}:0] x; wire [{OUTPUTS - 1}:0] {", ".join(outputs)};
      top top(clk, x, {", ".join(outputs)});
      task cycle; begin #10 $display("{" ".join(["%b"] * count)}", {", ".join(outputs)});
        clk = 1; #10 clk = 0; #10; end endtask
      initial begin #10 {cycles} end
    endmodule""")
    subprocess.run([need("iverilog"), "-g2012", "-DDELAY=#1", "bench.v", "top.v", CELLS], cwd=folder, check=True)
    rows = subprocess.run([need("vvp"), "a.out"], cwd=folder, check=True, capture_output=True, text=True).stdout
    bits = np.array([[list(word[::-1]) for word in row.split()] for row in rows.splitlines()])
    return {
        name: [(bits[:, n] == level) @ (1 << np.arange(OUTPUTS)) for level in "01"] for n, name in enumerate(outputs)
    }


def check(folder, stimulus, icarus, **place):
    """Gives the shares of the bits that are known, and that vary among the fills."""
    seen = gatec_runtime.load(folder / "xprop").run(stimulus, **place)
    noise = np.random.default_rng(0).integers(1 << INPUTS, size=(FILLS, CYCLES))
    filled = {"x": stimulus["x"] & ~stimulus["x.unknown"] | noise & stimulus["x.unknown"]}
    fills, known, varying = gatec_runtime.load(folder / "plain").run(filled, init="random:1"), [], []
    for n, (name, (zeros, ones)) in enumerate(icarus.items()):
        value, unknown = seen[name][0], seen[f"{name}.unknown"][0]
        differing = np.bitwise_or.reduce(fills[name] ^ value)
        assert not (value & unknown).any(), name
        assert not (differing & ~unknown).any(), f"{name} is not sound in cycles {np.flatnonzero(differing & ~unknown)}"
        if n % 2 == 0:
            lost = (zeros | ones) & unknown | zeros & value | ones & ~value
            assert not lost.any(), f"{name} knows less than Icarus in cycles {np.flatnonzero(lost)}: {lost[lost > 0]}"
        known.append(np.bitwise_count(~unknown).mean() / OUTPUTS)
        varying.append(np.bitwise_count(differing).mean() / OUTPUTS)
    return np.mean(known), np.mean(varying)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    for done in range(0, arguments.count, AT_ONCE):
        with tempfile.TemporaryDirectory() as folder:
            known, varying = check(*prepare(Path(folder), arguments.seed + done, targets=["cpu"]))
        print(f"{done + AT_ONCE} netlists are clean; {known:.0%} of the bits known, {varying:.0%} varying", flush=True)


if __name__ == "__main__":
    main()
