"""Icarus Verilog as a second opinion, stepping through a cycle as gatec does."""

import subprocess

import numpy as np

import gatec
from gatec_runtime.bundle import Bundle
from tests.tools import need


def icarus(folder, sources, plan, stimulus, language="2005"):
    """The outputs for one data set of ports up to 64 bits. A bit that is x or z fails the test."""
    ports = [*plan.inputs, *plan.outputs]
    clocks = "{" + ", ".join(["spare_clock", *plan.clocks]) + "}"
    lines = ["module bench;", *(f"reg {clock} = 0;" for clock in ("spare_clock", *plan.clocks))]
    lines += [f"reg [{p.width - 1}:0] {p.name} = {stimulus[p.name][0]};" for p in plan.inputs]
    lines += [f"wire [{p.width - 1}:0] {p.name};" for p in plan.outputs]
    lines += [f"{plan.top} chip ({', '.join(f'.{n}({n})' for n in [*plan.clocks, *(p.name for p in ports)])});"]
    lines += ["initial begin"]
    for cycle in range(len(next(iter(stimulus.values())))):
        lines += [f"{p.name} = {p.width}'d{stimulus[p.name][cycle]};" for p in plan.inputs]
        lines += [f"#10 $display({', '.join(f'{chr(34)} %0d{chr(34)}, {p.name}' for p in plan.outputs)});"]
        lines += [f"{clocks} = -1; #10 {clocks} = 0; #10;"]
    (folder / "bench.v").write_text("\n".join([*lines, "end", "endmodule"]))
    options = [f"-g{language}", "-s", "bench", "-o", "bench.vvp"]
    subprocess.run([need("iverilog"), *options, "bench.v", *sources], cwd=folder, check=True)
    text = subprocess.run([need("vvp"), "bench.vvp"], cwd=folder, check=True, capture_output=True, text=True).stdout
    rows = np.array([[int(word) for word in line.split()] for line in text.splitlines()], np.uint64)
    return {port.name: column for port, column in zip(plan.outputs, rows.T, strict=True)}


def agree(folder, verilog, parts=1, clocks=("clk",), cycles=60, first=None, language="2005"):
    """Hold gatec to Icarus on random inputs, and give the plan. `first` has values for the first cycle."""
    (folder / "chip.v").write_text(verilog)
    chip = gatec.compile(folder / "chip.v", top="top", clocks=clocks, parts=parts, output=folder / "bundle")
    plan = Bundle(folder / "bundle").plan
    random = np.random.default_rng(1)
    stimulus = {p.name: random.integers(0, 1 << p.width, (2, cycles), np.uint64) for p in plan.inputs}
    for name, value in (first or {}).items():
        stimulus[name][:, 0] = value
    outputs = chip.run(stimulus)
    for dataset in range(2):
        given = {name: values[dataset] for name, values in stimulus.items()}
        wanted = icarus(folder, ["chip.v"], plan, given, language)
        for name, values in wanted.items():
            assert len(set(values.tolist())) > 1, f"{name} never moves"
            assert outputs[name][dataset].tolist() == values.tolist(), name
    return plan


def instances(plan):
    """The number of instances of each block below the top."""
    return {block.module: len(block.paths) for block in plan.blocks[1:]}
