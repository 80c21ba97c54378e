"""The stuck-at faults and flips of random sequential netlists, against Icarus Verilog with each fault wired in.

python -m tests.faults.against_icarus --faults 20000
"""

import argparse
import itertools
import random
import subprocess
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np

import gatec
from tests.tools import need

CELLS = Path(__file__).with_name("cells.v")
INPUTS, OUTPUTS, CYCLES = 4, 3, 24
MOST_PINS = 40_000
FLIPS = 24
FLIPPED = {"dff": "{0}.Q = !{0}.Q", "dffr": "{0}.Q = !{0}.Q && !{0}.R", "dffn": "{0}.held = !{0}.held"}
GATES = {"and": (2, 4), "or": (2, 3), "nand": (2, 3), "nor": (2, 2), "xor": (2, 3), "not": (1, 1), "buf": (1, 1)}
LOGIC = {"aoi": "ABC", "mux": "SAB", "tie": ""}


@dataclass
class Cell:
    kind: str
    name: str
    outputs: dict
    inputs: dict
    """Nets by pin."""


def random_cells(rng, count, unit_uses):
    """Reads `clk`, `rst` and `i[...]`. Gives the cells and the nets for `o`."""
    flops = [f"q{n}" for n in range(max(2, count // 5))]
    nets = [f"i[{bit}]" for bit in range(INPUTS)] + flops
    cells = [Cell("buf", "tree", {"0": "ck"}, {"1": "clk"})]

    def pick():
        return rng.choice(nets[-8:] if rng.random() < 0.6 else nets)

    for n in range(count):
        kind = rng.choice([*GATES, *GATES, *LOGIC])
        if n < unit_uses:
            pins = {"clk": "ck", "rst": "rst", "i": "{" + ",".join(rng.choice(nets) for _ in range(INPUTS)) + "}"}
            cells.append(Cell("unit", f"u{n}", {"o": "{" + ",".join(f"n{n}_{b}" for b in range(OUTPUTS)) + "}"}, pins))
            nets += [f"n{n}_{b}" for b in range(OUTPUTS)]
            continue
        pins = LOGIC.get(kind, "") if kind in LOGIC else map(str, range(1, 1 + rng.randint(*GATES[kind])))
        cells.append(Cell(kind, f"g{n}", {"Y" if kind in LOGIC else "0": f"n{n}"}, {pin: pick() for pin in pins}))
        nets.append(f"n{n}")
    for q in flops:
        kind = rng.choice(["dff", "dffr", "dffn"])
        inputs = {"CK": rng.choice(["clk", "ck"]), "D": pick()} | ({"R": "rst"} if kind == "dffr" else {})
        cells.append(Cell(kind, f"f{q}", {"Q": q} | ({"QN": f"{q}n"} if kind == "dffn" else {}), inputs))
    return cells, [pick() for _ in range(OUTPUTS)]


def module(name, cells, results, sites=None):
    """With `sites`, a list to add their names to, the parameter F holds one of them."""
    lines = []

    def held(site, net):
        if sites is None:
            return net
        sites.append(site)
        return f"(F == {2 * len(sites) - 2} ? 1'b0 : F == {2 * len(sites) - 1} ? 1'b1 : {net})"

    for bit in range(INPUTS):
        lines.append(f"assign i[{bit}] = {held(f'x[{bit}]', f'x[{bit}]') if name == 'top' else f'x[{bit}]'};")
    lines.append(f"assign rst = {held('r', 'r') if name == 'top' else 'r'};")
    for bit, net in enumerate(results):
        lines.append(f"assign o[{bit}] = {held(f'o[{bit}]', net) if name == 'top' else net};")
    for cell in cells:
        if cell.kind == "unit":
            own = "" if sites is None else f"#(F - {2 * len(sites)})"
            lines.append(f"unit {own} {cell.name}(ck, rst, {cell.inputs['i']}, {cell.outputs['o']});")
            if sites is not None:
                sites += [f"{cell.name}.{site}" for site in sites.of_unit]
            continue
        pins = {pin: f"{net}_d" for pin, net in cell.outputs.items()}
        lines += [f"assign {net} = {held(f'{cell.name}.{pin}', f'{net}_d')};" for pin, net in cell.outputs.items()]
        pins |= {pin: held(f"{cell.name}.{pin}", net) for pin, net in cell.inputs.items()}
        connections = pins.values() if cell.kind in GATES else (f".{pin}({net})" for pin, net in pins.items())
        lines.append(f"{cell.kind} {cell.name}({', '.join(connections)});")
    wires = {net for cell in cells for nets in cell.outputs.values() for net in nets.strip("{}").split(",")}
    declared = f"wire rst, {', '.join(sorted(wires | {f'{net}_d' for net in wires}))}; wire [{INPUTS - 1}:0] i;"
    header = f"module {name} #(parameter F = -1) (input clk, r, input [{INPUTS - 1}:0] x, output [{OUTPUTS - 1}:0] o);"
    return "\n".join([header, declared, *lines, "endmodule\n"])


class Sites(list):
    of_unit = ()


def flip_flops(design, name="top", prefix=""):
    for cell in design[name][0]:
        if cell.kind == "unit":
            yield from flip_flops(design, "unit", f"{cell.name}.")
        elif cell.kind in FLIPPED:
            yield prefix + cell.name, cell.kind


def in_icarus(folder, design, stimulus, rng):
    """The first cycle in which each fault shows, or None. Each has a copy of the design, so large ones are sampled."""
    sites, text = Sites(), ""
    for name, (cells, results) in design.items():
        of_unit, sites = sites, Sites()
        sites.of_unit = of_unit
        text += module(name, cells, results, sites)
    tried = rng.sample(range(2 * len(sites)), min(2 * len(sites), MOST_PINS // len(sites)))
    faults = [(sites[fault // 2], f"sa{fault % 2}") for fault in tried]
    copies = "".join(f"top #({fault}) copy{k}(clk, r, x, o[{k}]);\n" for k, fault in enumerate(tried))
    for (path, kind), cycle in rng.sample(list(itertools.product(flip_flops(design), range(CYCLES))), FLIPS):
        k, flip = len(faults), FLIPPED[kind].format(f"copy{len(faults)}.{path}")
        copies += f"top copy{k}(clk, r, x, o[{k}]); initial #{4 * cycle + 1} {flip};\n"
        faults.append((f"{path}.Q", f"flip@{cycle}"))
    count = len(faults)
    cycles = "".join(f"r = {r}; x = {x}; cycle;\n" for r, x in zip(stimulus["r"][0], stimulus["x"][0], strict=True))
    text += f"""module bench;
      reg clk = 0, r; reg [{INPUTS - 1}:0] x; wire [{OUTPUTS - 1}:0] o [-1:{count - 1}]; integer k;
      top good(clk, r, x, o[-1]); {copies}
      task cycle; begin
        #2 for (k = 0; k < {count}; k = k + 1) $write("%b", o[k] !== o[-1]);
        $display; clk = 1; #1 clk = 0; #1;
      end endtask
      initial begin {cycles} end
    endmodule"""
    (folder / "bench.v").write_text(text)
    subprocess.run([need("iverilog"), "-g2012", "-DSTARTED=$time", "bench.v", CELLS], cwd=folder, check=True)
    lines = subprocess.run(
        [need("vvp"), "a.out"], cwd=folder, check=True, capture_output=True, text=True
    ).stdout.split()
    differs = np.array([list(line) for line in lines]) == "1"
    first = [int(column.argmax()) if column.any() else None for column in differs.T]
    return 2 * len(sites), dict(zip(faults, first, strict=True))


def small_regions():
    """So that a small design is compiled in variants, as a large one is."""
    return mock.patch("gatec.faults.FAULTS_A_REGION", 40)


def prepare(folder, seed, in_variants=False, **options):
    """A bundle in `folder`, its stimulus, and the right cycles. One design in four has a block."""
    rng = random.Random(seed)
    has_block = seed % 4 == 3
    design = {"unit": random_cells(rng, 70 if has_block else rng.randint(3, 6), 0)}
    design["top"] = random_cells(rng, rng.randint(8, 20), 4 if has_block else rng.randint(0, 2))
    (folder / "netlist.v").write_text("".join(module(name, *each) for name, each in design.items()))
    stimulus = {"r": [[int(rng.random() < 0.1) for _ in range(CYCLES)]], "x": [rng.choices(range(16), k=CYCLES)]}
    sources = {"top": "top", "clocks": ["clk"], "libraries": [CELLS], "output": folder / "bundle"}
    with small_regions() if in_variants else nullcontext():
        gatec.compile(folder / "netlist.v", faults=True, **sources, **options)
    return folder / "bundle", stimulus, in_icarus(folder, design, stimulus, rng)


def check(bundle, stimulus, right, **options):
    import gatec_runtime

    chip, (count, right) = gatec_runtime.load(bundle), right
    found, flips = chip.faults(stimulus, **options), chip.faults(stimulus, model="flip", window=":", **options)
    cycles = {(row["site"], row["fault"]): row["cycle"] for row in (*found, *flips)}
    assert {fault: cycles[fault] for fault in right} == right
    assert 0 < found.report["detected"] < found.report["faults"] == count > found.report["collapsed"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--faults", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=100)
    arguments = parser.parse_args()
    done, seed = 0, arguments.seed
    while done < arguments.faults:
        with tempfile.TemporaryDirectory() as folder:
            bundle, stimulus, right = prepare(
                Path(folder), seed, seed % 3 == 0, targets=["cpu"], parts=1 + seed % 3 // 2
            )
            check(bundle, stimulus, right)
        done, seed = done + len(right[1]), seed + 1
        print(f"seeds to {seed - 1}: {done:,} faults agree", flush=True)


if __name__ == "__main__":
    main()
