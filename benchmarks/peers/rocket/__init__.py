"""A Rocket core that runs programs: gatec on its gates, and Verilator on its RTL.

The core comes from a PyPI package. Rates count each data set's cycles up to its own end, and no further.
"""

from __future__ import annotations

import json
import re
import shutil
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.peers.simulators import Trial
from benchmarks.peers.tools import built, call, newest
from gatec.support.toolchain import c_compiler, cores
from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import RunError

PROGRAMS = 1024

_HERE = Path(__file__).parent
_SOC = _HERE / "rocket_soc.v"
_PACKAGE = "pythondata-cpu-rocket==0.0.post7146"
_CORE = "generated-src/freechips.rocketchip.system.LitexFullConfig"
_VERILATOR = (
    *("--cc", "--exe", "--build", "--top-module", "rocket_soc", "-DSYNTHESIS", "-o", "harness"),
    *("-O3", "--x-assign", "fast", "--x-initial", "fast", "--no-assert", "--no-timing"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "-CFLAGS", "-march=native"),
    *("-MAKEFLAGS", "OPT_FAST=-O3 OPT_GLOBAL=-O3 CXX=g++ LINK=g++ AR=ar"),
)
_MIX_CHECKSUM = 0xE50C8D83  # what mix.c prints when it is built for the host
_MOST_CYCLES = 400_000
_VERILATED_PROGRAMS = 8


def _rtl() -> list[Path]:
    def install(folder: Path) -> None:
        call(sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", folder, _PACKAGE)

    folder = built("rocket-rtl", [_PACKAGE], install)[0] / "pythondata_cpu_rocket" / "verilog"
    files = (f"{_CORE}.v", f"{_CORE}.behav_srams.v", "vsrc/plusarg_reader.v")
    return [_SOC, *(folder / file for file in files)]


def netlist(may_build: bool) -> Path:
    def synthesize(folder: Path) -> None:
        options = ["-D", "SYNTHESIS", "--top", "rocket_soc", "-o", folder / "netlist.v"]
        call(sys.executable, "-m", "gatec", "synth", *_rtl(), *options)

    key: list[str | bytes] = [_PACKAGE, _SOC.read_bytes()]
    return built("rocket-netlist", key, synthesize if may_build else None)[0] / "netlist.v"


def build_verilator(may_build: bool) -> tuple[Path, float]:
    """The program, and the processor time that its build took."""
    tool, harness = newest("verilator"), _HERE / "harness.cpp"

    def build(folder: Path) -> None:
        call(tool.path, *_VERILATOR, "--build-jobs", cores(), *_rtl(), harness, folder=folder)
        (folder / "obj_dir" / "harness").rename(folder / "harness")
        shutil.rmtree(folder / "obj_dir")

    key: list[str | bytes] = [tool.version, *_VERILATOR, _PACKAGE, _SOC.read_bytes(), harness.read_bytes()]
    folder, seconds = built("rocket-verilator", key, build if may_build else None)
    return folder / "harness", seconds


@dataclass(frozen=True)
class Programs:
    images: Sequence[Path]
    result: int
    """What each of them must give."""


def write_programs(folder: Path, count: int) -> Programs:
    """Images of shuffle.c, each with its own seed and the checksum that the host gets from that."""
    code, seeds = (_HERE / "shuffle.hex").read_text(), np.random.default_rng(1).integers(1, 1 << 32, count).tolist()
    call(*c_compiler(), "-O2", _HERE / "shuffle.c", "-o", folder / "shuffle")
    images = [folder / f"shuffle{number}.hex" for number in range(count)]
    for image, seed, checksum in zip(images, seeds, call(folder / "shuffle", *seeds).split(), strict=True):
        image.write_text(f"{code}{int(checksum, 16):08x}{seed:08x}\n")
    return Programs(images, result=0)


class Rocket:
    """The netlist, compiled into `folder`. Every run must give the right result, and end when the others did."""

    def __init__(self, netlist: Path, folder: Path, cache: Path, target: str) -> None:
        self._folder, self._cache = folder, cache
        self._ends: dict[Path, tuple[str, int]] = {}
        start = time.perf_counter()
        self._gatec("compile", netlist.resolve(), "--clock", "clk", "--target", target, "-o", "bundle")
        self._gatec("run", "bundle", "--reset=rst", "--cycles=1")
        self.figures = {
            "gates": Bundle(folder / "bundle").plan.gates,
            "gatec_first_result": time.perf_counter() - start,
        }

    def trials(self, verilator: Path | None) -> dict[str, Trial]:
        one, many = Programs([_HERE / "mix.hex"], _MIX_CHECKSUM), write_programs(self._folder, PROGRAMS)
        trials: dict[str, Trial] = {
            "gatec_one": partial(self._run_gatec, one),
            "gatec_programs": partial(self._run_gatec, many),
        }
        if verilator:
            some = replace(many, images=many.images[:: PROGRAMS // _VERILATED_PROGRAMS])
            trials["verilator_rtl"] = partial(self._run_verilator, verilator, one)
            trials["verilator_programs"] = partial(self._run_verilator, verilator, some)
        return trials

    def _gatec(self, *arguments: object) -> None:
        environment = {"GATEC_CACHE": str(self._cache), "GATEC_SKIP_IDLE": "1"}
        call(sys.executable, "-m", "gatec", *arguments, folder=self._folder, environment=environment)

    def _run_gatec(self, programs: Programs) -> float:
        (self._folder / "images.txt").write_text("\n".join(map(str, programs.images)))
        ending = ["--until=done", f"--pass=result={programs.result}", f"--cycles={_MOST_CYCLES}"]
        self._gatec(
            "run", "bundle", "--image=ram=@images.txt", "--reset=rst", *ending, "--threads=1", "--report=r.json"
        )
        report = json.loads((self._folder / "r.json").read_text())
        for result in report["results"]:
            check_end(self._ends, programs.images[result["dataset"]], "gatec", result["cycle"])
        return float(sum(result["cycle"] for result in report["results"]) / report["seconds"])

    def _run_verilator(self, program: Path, programs: Programs) -> float:
        cycles, seconds = 0, 0.0
        for image in programs.images:
            result, cycle, rate = (int(number, 0) for number in re.findall(r"\b\d\w*", call(program, image)))
            if result != programs.result:
                raise RunError(f"rocket: {image.name} gives {result:#x} in Verilator, not {programs.result:#x}")
            check_end(self._ends, image, "Verilator", cycle)
            cycles, seconds = cycles + cycle, seconds + cycle / rate
        return cycles / seconds


def check_end(ends: dict[Path, tuple[str, int]], image: Path, simulator: str, cycle: int) -> None:
    other, wanted = ends.setdefault(image, (simulator, cycle))
    if cycle != wanted:
        raise RunError(f"rocket: {image.name} ends in cycle {cycle:,} in {simulator}, but in {wanted:,} in {other}")
