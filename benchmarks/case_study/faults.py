"""Plant faults in one expert, and see which of them the layer's checksum shows."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

import gatec_runtime
from benchmarks.case_study.chips import CHIP, Shelf, size_options
from benchmarks.case_study.measure import Figures
from gatec.designs.transformer.workload import INPUTS, PATTERN, Ports, Workload, as_port

FAULTS = 100

# As Yosys writes them: an assignment with an operator, and the last assignment of a flip-flop.
_GATE = re.compile(r"^(?:  assign .* = (?=.*[~&|^?])|.* <= (?!.*\n\s*else))(.*);$", re.MULTILINE)


def with_faults(netlist: str, seed: int) -> str:
    """Bit n of a new input `fault` inverts the nth of some gates chosen at random. A flip-flop stores the inverse."""
    gates = [gate.span(1) for gate in _GATE.finditer(netlist)]
    chosen = sorted(np.random.default_rng(seed).choice(len(gates), FAULTS, replace=False))
    pieces, done = [], 0
    for number, (start, end) in enumerate(gates[index] for index in chosen):
        pieces += [netlist[done:start], f"({netlist[start:end]}) ^ fault[{number}]"]
        done = end
    header = rf"module stage(fault, \1);\n  input [{FAULTS - 1}:0] fault;"
    return re.sub(r"module stage\(([^)]*)\);", header, "".join([*pieces, netlist[done:]]), count=1)


def _chip_with_faults() -> str:
    """The chip, with `fault` led to expert 0 alone."""
    chip = CHIP.replace("input clk,", f"input clk, input [{FAULTS - 1}:0] fault,")
    chip = chip.replace("stage stage (", f"stage stage (.fault(n == 0 ? fault : {FAULTS}'b0),")
    return chip.replace("layer[LAYERS-1:0] (", "layer[LAYERS-1:0] (.fault(fault),")


def inject(shelf: Shelf, workload: Workload, seed: int = 0) -> Figures:
    """`workload` has one layer, and a data set for each fault and one more, which has none."""
    sources = [_chip_with_faults(), with_faults(workload.stage.netlist().decode(), seed)]
    chip = gatec_runtime.load(shelf.compile(sources, "chip", [*size_options(workload), "--target=cpu"]).folder)
    model = workload.vectors()
    inputs = {port: model[port] for port in INPUTS}

    one_each = np.packbits(np.eye(workload.datasets, FAULTS, dtype=np.uint8), axis=1, bitorder="little")
    seen = chip.run({**inputs, "fault": as_port(one_each)[:, None]}, images={PATTERN: workload.image})
    wrong = seen["checksums"][:FAULTS] != model["checksums"][:FAULTS]

    spare = next(expert for expert in range(workload.experts) if expert not in model["choices"][0])
    flipped = chip.run(inputs, hold={"fault": 0}, images={PATTERN: _with_flipped_weight(workload, spare)})
    return {
        "faults": FAULTS,
        "caught_by_the_checksum": int(wrong.any(axis=1).sum()),
        "caught_with_the_first_token": int(wrong[:, workload.leaves(0, 0)].sum()),
        "tokens": workload.tokens,
        "wrong_ports_without_a_fault": _wrong_ports(seen, model, FAULTS),
        "wrong_ports_with_a_flipped_weight_in_an_expert_never_picked": _wrong_ports(flipped, model, 0),
    }


def _with_flipped_weight(workload: Workload, expert: int) -> NDArray[np.uint64]:
    """The top bit of a weight of the last matrix of the feed-forward block, which the router's bid does not follow."""
    weights = workload.weights.copy()
    weights.view(np.uint8)[0, expert, -2, 0] ^= 0x80
    return as_port(weights.reshape(workload.experts, workload.stage.depth, -1))


def _wrong_ports(seen: Ports, model: Ports, dataset: int) -> list[str]:
    return [port for port in seen if not np.array_equal(seen[port][dataset], model[port][dataset])]
