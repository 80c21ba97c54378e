"""The peers, each at its best. Rates are in cycles times data sets a second."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from benchmarks.peers.designs import Design, read, yosys
from benchmarks.peers.tools import built, call, cpu_seconds, newest, render
from gatec.support.toolchain import cores
from gatec_runtime.errors import RunError

Bits = NDArray[np.uint8]
Trial = Callable[[], float]
"""One timed run, which can be repeated. It gives its rate."""

_VERILATOR = (
    *("--cc", "--exe", "--build", "--top-module", "wrapper", "-O3", "--x-assign", "fast", "--x-initial", "0"),
    *("--no-timing", "--no-assert", "-Wno-fatal", "-Wno-lint", "-Wno-style", "-CFLAGS", "-march=native"),
    *("-MAKEFLAGS", "OPT_FAST=-O3 OPT_GLOBAL=-O3 CXX=g++ LINK=g++ AR=ar"),
)
_ABC_WORDS = (16, 64)  # of 32 patterns; the faster counts


@dataclass(frozen=True, eq=False)
class Sample:
    """gatec's first data set, which the peers must repeat."""

    inputs: Bits
    """Of shape (cycles, bits), with the ports end to end."""
    outputs: Bits
    memories: Sequence[str]
    """The paths of the memories, whose images are `memory0.hex` and so on."""
    folder: Path


def _vector_bits(design: Design, side: str) -> int:
    """Whole words, and enough of them for Verilator to hold the vector as an array."""
    return max(96, -(-sum(width for _, width in design.ports[side]) // 32) * 32)


def _around(design: Design, template: str, **values: object) -> str:
    widths = {f"{side}_bits": _vector_bits(design, side) for side in design.ports}
    return render(template, design=design, **widths, **values)


def _input_rows(design: Design, sample: Sample) -> Bits:
    padding = _vector_bits(design, "input") - sample.inputs.shape[1]
    return np.packbits(np.pad(sample.inputs, ((0, 0), (0, padding))), axis=1, bitorder="little")


def _check(design: Design, peer: str, outputs: Bits, sample: Sample) -> None:
    wrong = np.argwhere(outputs[:, : sample.outputs.shape[1]] != sample.outputs[: len(outputs)])
    if len(wrong):
        raise RunError("{}: {} and gatec differ in cycle {}, output bit {}".format(design.name, peer, *wrong[0]))


def build_verilator(design: Design, memories: Sequence[str], rtl: bool, may_build: bool) -> tuple[Path, float]:
    """The program, and the processor time that its build took."""
    tool, harness = newest("verilator"), Path(__file__).with_name("harness.cpp")
    verilog = "\n".join(map(read, design.rtl)) if rtl else design.verilog
    verilog += _around(design, "wrapper.v.j2", memories=memories)

    def build(folder: Path) -> None:
        (folder / "design.v").write_text(verilog)
        shutil.copy(harness, folder)
        call(tool.path, *_VERILATOR, "--build-jobs", cores(), "design.v", "harness.cpp", folder=folder)
        (folder / "obj_dir" / "Vwrapper").rename(folder / "harness")
        shutil.rmtree(folder / "obj_dir")

    folder, seconds = built(
        "verilator", [tool.version, *_VERILATOR, verilog, harness.read_bytes()], build if may_build else None
    )
    return folder / "harness", seconds


def run_verilator(design: Design, program: Path, sample: Sample, seconds: float) -> float:
    _input_rows(design, sample).tofile(sample.folder / "inputs.bin")
    rate = float(call(program, "inputs.bin", "outputs.bin", seconds, folder=sample.folder).split()[-1])
    rows = np.fromfile(sample.folder / "outputs.bin", np.uint8).reshape(len(sample.inputs), -1)
    _check(design, "Verilator", np.unpackbits(rows, axis=1, bitorder="little"), sample)
    return rate


def run_icarus(design: Design, sample: Sample, seconds: float) -> float:
    """Registers start at 0, as they do in the two-state simulators. The time to load the design is left out."""
    tool = newest("iverilog")
    verilog = re.sub(r"^(\s*reg\b(?:\s*\[[^]]*\])?\s*(?:\w+|\\\S+)\s*);", r"\1 = 0;", design.verilog, flags=re.M)
    verilog += _around(design, "wrapper.v.j2", memories=sample.memories)
    verilog += _around(design, "testbench.v.j2", rows=len(sample.inputs))

    def build(folder: Path) -> None:
        (folder / "design.v").write_text(verilog)
        call(tool.path, "-s", "testbench", "-o", "design.vvp", "design.v", folder=folder)

    def run(cycles: int) -> tuple[str, float]:
        start = cpu_seconds()
        text = call(tool.path.with_name("vvp"), "-n", folder / "design.vvp", f"+cycles={cycles}", folder=sample.folder)
        return text, cpu_seconds() - start

    folder, _ = built("icarus", [tool.version, verilog], build)
    (sample.folder / "inputs.hex").write_text(
        "\n".join(row[::-1].tobytes().hex() for row in _input_rows(design, sample))
    )
    loading, cycles = run(1)[1], 8
    while (result := run(cycles))[1] - loading < seconds and cycles < len(sample.inputs):
        cycles = min(4 * cycles, len(sample.inputs))
    rows = [list(row.encode()[::-1]) for row in re.findall(r"^outputs (\w+)", result[0], re.M)]
    _check(design, "Icarus", np.array(rows, np.uint8) - np.uint8(ord("0")), sample)
    return (cycles - 1) / max(result[1] - loading, 1e-6)


def abc_trial(design: Design, seconds: float) -> Trial:
    """`&sim` makes its own random inputs and gives no outputs, so it is only timed."""
    script = f"read_verilog netlist.v; hierarchy -top {design.top}; proc; flatten; techmap; opt -fast; async2sync; "
    script += "dffunmap; aigmap; setundef -zero -undriven; opt_clean; write_aiger -zinit design.aig"
    folder = yosys(script, design.verilog)

    def time(words: int, frames: int) -> float:
        start = cpu_seconds()
        commands = f"&read design.aig; &st; &sim -W {words} -F {frames}"
        call(newest("yosys").path.with_name("yosys-abc"), "-c", commands, folder=folder)
        return cpu_seconds() - start

    def trial(words: int) -> Trial:
        loading, frames = min(time(words, 1) for _ in range(3)), 64
        while time(words, frames) - loading < seconds / 2:
            frames *= 2
        return lambda: 32 * words * (frames - 1) / (time(words, frames) - loading)

    trials = [trial(words) for words in _ABC_WORDS]
    return lambda: max(run() for run in trials)
