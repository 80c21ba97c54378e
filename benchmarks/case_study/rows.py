"""One function for each run of the case study. Each gives its figures."""

from __future__ import annotations

import os
import sys
import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import gatec_runtime
from benchmarks.case_study import faults as fault_injection
from benchmarks.case_study.chips import CHIP, Compiled, Shelf, compile_into, size_options, written
from benchmarks.case_study.measure import Figures
from gatec.designs.transformer.stages import FULL, SMALL, Stage
from gatec.designs.transformer.workload import INPUTS, PATTERN, Workload, as_port
from gatec.inspect import gpu_estimates
from gatec_runtime.bundle.plan import Plan

_PAIRS = 5
_STAND_IN = Path(__file__).parents[2] / "tests" / "with-fake-cuda"


@dataclass(frozen=True)
class Study:
    """Where the chips are kept, and their sizes. The defaults are the real ones."""

    shelf: Shelf
    stage: Stage = FULL
    layers: int = 16
    experts: int = 1024
    scaling_experts: int = 904
    """In each of four layers."""
    steady_cycles: int = 512
    long_experts: int = 16
    long_cycles: int = 82_109
    copies: int = 1200

    def cut_down(self) -> Study:
        experts = {"experts": 2, "scaling_experts": 2, "long_experts": 2}
        return Study(self.shelf, SMALL, layers=4, **experts, steady_cycles=64, long_cycles=5000, copies=3)

    @property
    def big(self) -> Workload:
        """Tokens enter back to back until the fourth has left the last layer."""
        endless = Workload(self.stage, self.layers, self.experts, tokens=None)
        return replace(endless, stop=endless.leaves(token=3, layer=self.layers - 1) + 1)


def big(study: Study) -> Figures:
    """16 layers of 1,024 experts in 4 parts."""
    chip = study.shelf.chip(study.big, parts=4)
    figures = chip.check(study.big)
    return figures | {
        "bytes_a_gate": figures["peak_bytes"] / figures["gates"],
        "layers_of_each_part": _layers_of_each_part(chip.bundle.plan),
        "crossing_signals": chip.bundle.plan.crossing_signals,
    }


def compiling(study: Study) -> Figures:
    """Compile one stage, and then that chip, each from an empty cache."""
    netlist = study.stage.netlist().decode()
    jobs = {"stage": ([netlist], []), "chip": ([CHIP, netlist], [*size_options(study.big), "--parts=4"])}
    figures = {}
    for top, (sources, options) in jobs.items():
        with tempfile.TemporaryDirectory(dir=study.shelf.folder) as scratch:
            environment = {**os.environ, "GATEC_CACHE": f"{scratch}/cache"}
            cost = compile_into(Path(scratch), sources, top, [*options, "--target=cpu"], environment)
            chip = Compiled(Path(scratch, "bundle"), cost)
            figures[top] = {"gates": chip.bundle.plan.gates, "operations": chip.operations, **cost}
    return figures


def scaling(study: Study) -> Figures:
    """2.41 billion gates: whole, split in 2 and in 4, and as 4 copies. Every process has one thread."""
    workload = Workload(study.stage, 4, study.scaling_experts, tokens=2)
    runs = {"whole": (1, 1), "two_parts": (2, 1), "four_parts": (4, 1), "four_copies": (1, 4)}
    chips = {parts: study.shelf.chip(workload, parts) for parts in (1, 2, 4)}
    figures: Figures = {}
    outputs = []
    with tempfile.TemporaryDirectory(dir=study.shelf.folder) as scratch:
        for name, (parts, copies) in runs.items():
            options = ("--threads", 1, "--copies", copies, "--output", f"{scratch}/{name}.npz")
            figures[name] = chips[parts].check(replace(workload, datasets=64 * copies), *options)
            with np.load(f"{scratch}/{name}.npz") as file:
                outputs.append({port: values[:64].tobytes() for port, values in file.items()})
    return figures | {
        "identical_outputs": all(each == outputs[0] for each in outputs),
        "two_parts_against_one": _speed_up(
            chips[1], chips[2], replace(workload, tokens=None, stop=study.steady_cycles)
        ),
    }


def _speed_up(whole: Compiled, split: Compiled, workload: Workload) -> Figures:
    """Pairs of runs with tokens back to back. They are long, as the second part is idle until a token reaches it."""
    with written(workload, whole.folder.parent) as files:
        runs = [[chip.run(*files, "--threads", 1) for chip in (whole, split)] for _ in range(_PAIRS)]
    seconds = np.array([[run["seconds_a_cycle"] for run in pair] for pair in runs])
    ratios = seconds[:, 0] / seconds[:, 1]
    return {
        "matching": min(run["matching"] for pair in runs for run in pair),
        "seconds_a_cycle": dict(zip(("whole", "two_parts"), np.median(seconds, axis=0).tolist(), strict=True)),
        "speed_up": {"least": ratios.min().item(), "median": np.median(ratios).item(), "most": ratios.max().item()},
    }


def long(study: Study) -> Figures:
    """82,109 cycles of 16 layers of 16 experts, and the first 1,000 of them."""
    workload = Workload(study.stage, study.layers, study.long_experts, tokens=None)
    chip = study.shelf.chip(workload, parts=2)
    start, whole = (chip.check(replace(workload, stop=cycles)) for cycles in (1000, study.long_cycles))
    return {"stage": study.stage.name, "first_1000_cycles": start, "all_cycles": whole}


def double(study: Study) -> Figures:
    """16 layers of 2,048 experts in 8 parts, for sm_89 too, until the first layer's checksum is out."""
    endless = Workload(study.stage, study.layers, 2 * study.experts, tokens=None)
    workload = replace(endless, stop=endless.leaves(token=0, layer=0) + 1)
    chip = study.shelf.chip(workload, parts=8, targets=("cpu", "sm_89"))
    run = chip.check(workload, "--device", "cpu")
    return {"targets": chip.bundle.targets, "compile": chip.figures, "run": run}


def copies(study: Study) -> Figures:
    """1,200 unconnected copies of 13 stages in one part, each with weights and tokens of its own."""
    workloads = [Workload(study.stage, 1, 13, tokens=2, seed=seed) for seed in range(study.copies)]
    sources = [Path(__file__).with_name("copies.v").read_text(), CHIP, study.stage.netlist().decode()]
    chip = study.shelf.compile(
        sources, "copies", [*size_options(workloads[0]), f"-GCOPIES={study.copies}", "--target=cpu"]
    )

    each = [workload.vectors() for workload in workloads]
    ports = {port: each[0][port] for port in ("rst", "start")}
    ports["done"] = as_port(np.packbits(np.stack([copy["done"] for copy in each], axis=2), axis=2, bitorder="little"))
    for port in ("token", "result", "choices", "checksums"):
        ports[port] = as_port(np.concatenate([np.atleast_3d(copy[port]) for copy in each], axis=2))
    with tempfile.TemporaryDirectory(dir=study.shelf.folder) as scratch:
        stimulus, expected, image = (f"{scratch}/{name}" for name in ("stimulus.npz", "expected.npz", "weights.npy"))
        np.savez(stimulus, allow_pickle=False, **{port: ports.pop(port) for port in INPUTS})
        np.savez(expected, allow_pickle=False, **ports)
        np.save(image, np.concatenate([workload.image for workload in workloads]))
        run = chip.run("--stimulus", stimulus, "--expect", expected, "--image", f"{PATTERN}={image}")
    return {"copies": study.copies, "compile": chip.figures, "run": run}


def busy(study: Study) -> Figures:
    """The big chip with all its layers busy against mac8.v, per gate, on one and the same core."""
    from benchmarks.peers.designs import find

    design = find("mac8", Path())
    assert design
    mac8 = study.shelf.compile([design.verilog], "mac8", ["--target=cpu"])
    chip = study.shelf.chip(study.big, parts=4)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        reference = mac8.run("--random", 1, "--reset", "rst", "--datasets", 4096, "--cycles", study.long_cycles // 5)
        seconds = _busy_seconds_a_cycle(chip, study.big)
        # Even then a token uses each step of a stage in only one cycle of six, and gatec skips the rest.
        options = ("--random", 1, "--reset", "rst", "--datasets", 64, "--cycles", 24)
        unskipped = chip.run(*options, environment={**os.environ, "GATEC_SKIP_IDLE": "0"})
    finally:
        os.sched_setaffinity(0, cores)
    rates = {
        "mac8": reference["evaluations_a_second"],
        "all_layers_busy": chip.bundle.plan.gates * study.big.datasets / seconds,
        "without_skipping_idle_logic": unskipped["evaluations_a_second"],
    }
    return {"evaluations_a_second": rates, "against_mac8": {name: rate / rates["mac8"] for name, rate in rates.items()}}


def faults(study: Study) -> Figures:
    """100 inverted gates, and a flipped weight in an expert that is never picked."""
    return fault_injection.inject(study.shelf, Workload(study.stage, 1, 8, fault_injection.FAULTS + 1, tokens=4))


def card(study: Study) -> Figures:
    """The estimates of `gatec inspect` for the big chip on an L40S."""
    chip = study.shelf.chip(study.big, parts=4, targets=["sm_89"])
    costs = gpu_estimates.costs(chip.bundle, datasets=64)["sm_89"]
    return {
        "compile": chip.figures,
        "chip": {key: value for key, value in costs.items() if key not in ("blocks", "cards")},
        "stage": next(block for block in costs["blocks"] if block["module"] == "stage"),
        "card": next(each for each in costs["cards"] if each["name"] == "L40S"),
    }


def stand_in(study: Study) -> Figures:
    """One layer of two stages under the stand-in CUDA driver. Its times say nothing of a GPU."""
    workload = Workload(study.stage, 1, 2, tokens=study.stage.context + 1)
    chip = study.shelf.chip(workload, parts=1, targets=["sm_89"])
    run = chip.check(workload, "--device", "cuda", under=[sys.executable, _STAND_IN, "--target", "sm_89"])
    return {key: run[key] for key in ("gates", "datasets", "matching", "cycles", "device_name")}


ROWS = {row.__name__: row for row in (big, compiling, scaling, long, double, copies, busy, faults, card, stand_in)}


def _layers_of_each_part(plan: Plan) -> list[list[int]]:
    """The layers of which each part holds a stage."""
    stage = next(number for number, block in enumerate(plan.blocks) if block.module == "stage")
    layer = np.array([int(path.removeprefix("layer[").partition("]")[0]) for path in plan.blocks[stage].paths])
    held = [[group.instances for group in part.groups if group.block == stage] for part in plan.parts]
    return [np.unique(layer[np.concatenate(instances)]).tolist() if instances else [] for instances in held]


def _busy_seconds_a_cycle(chip: Compiled, workload: Workload) -> float:
    """Timed from the cycle in which the first token enters the last layer."""
    vectors, first = workload.vectors(), workload.leaves(token=0, layer=workload.layers - 2)
    with gatec_runtime.load(chip.folder).start(workload.datasets, images={PATTERN: workload.image}) as simulation:
        for cycle in range(workload.cycles):
            if cycle == first:
                began = time.perf_counter()
            outputs = simulation.step({port: vectors[port][:, cycle] for port in INPUTS})
        seconds = time.perf_counter() - began
    assert np.array_equal(outputs["checksums"], vectors["checksums"][:, -1])
    return seconds / (workload.cycles - first)
