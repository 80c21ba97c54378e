"""Pack the behavioural suite and the benchmarks for a machine that has a GPU but no compiler and no network.

example:
  python -m benchmarks.gpu.prepare build/gpu --target sm_90 --full
"""

from __future__ import annotations

import argparse
import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import gatec
import gatec_runtime
from benchmarks.gpu.run import ARCHIVE, JOBS
from gatec.designs.transformer import folder as files
from gatec.designs.transformer.stages import FULL, SMALL
from gatec.designs.transformer.workload import PATTERN, Workload
from gatec_runtime.bundle import PROBES
from gatec_runtime.engines.cuda import ways
from gatec_runtime.support.guard import guarded

ROOT = Path(__file__).resolve().parents[2]
MOST_BYTES = 50_000_000
_FOR_REBUILDING = ("gatec/backends/cuda/nvrtc.py", "gatec/support/toolchain.py")

Job = dict[str, Any]
"""A name, a bundle and the arguments of its `run`. One that is `timed` is given as many cycles as timing needs.
It is run again for each of its `ways`."""


def both_ways(*variables: str) -> list[str]:
    """Skipping is on unless it is turned off. The others are chosen for each run, so they are forced both ways."""
    return [f"{name}={value}" for name in variables for value in ("0" if name == ways.SKIP_IDLE else "01")]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where to write run.py and its archive")
    parser.add_argument("--target", action="append", required=True, metavar="sm_XX", help="the card's; repeatable")
    parser.add_argument("--full", action="store_true", help="add the chip of 16 layers of 1,024 full stages")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="gatec-gpu-") as scratch:
        kit = Path(scratch)
        add_suite(kit, arguments.target)
        jobs = add_mac8(kit, arguments.target) + add_core(kit, arguments.target)
        for parts in (1, 2, 4):
            jobs += add_chip(kit, arguments.target, Workload(SMALL, layers=4, experts=8, tokens=200), parts)
        if arguments.full:
            jobs += add_chip(kit, arguments.target, Workload(FULL, layers=16, experts=1024, tokens=4), parts=1)
        size = pack(kit, jobs, arguments.folder)
    print(f"{size / 1e6:.1f} MB. Copy {arguments.folder} to the machine, and there: python3 run.py results.json")
    return 0


def add_suite(kit: Path, targets: list[str], bundles: str = "*") -> None:
    """`bundles` is a pattern for those to compile, whose names are like `counter-1`."""
    only_sources = shutil.ignore_patterns("__pycache__", "test_demo_chip.py")  # the demo needs the compiler
    shutil.copytree(Path(gatec_runtime.__file__).parent, kit / "gatec_runtime", ignore=only_sources)
    shutil.copytree(ROOT / "tests" / "behaviour", kit / "tests" / "behaviour", ignore=only_sources)
    (kit / "tests" / "__init__.py").touch()
    (kit / "pytest.ini").write_text("[pytest]\npythonpath = .\naddopts = --import-mode=importlib\nmarkers = gpu\n")
    subprocess.run([sys.executable, "-m", "tests.behaviour.bundles", bundles, *targets], cwd=kit, check=True)


def add_mac8(kit: Path, targets: list[str]) -> list[Job]:
    """The card must first give what this machine's processor gives."""
    print("compiling mac8", file=sys.stderr)
    netlist = ROOT / "benchmarks" / "mac8_netlist.v.gz"
    on_cpu = gatec.compile(netlist, clocks=["clk"], targets=["cpu"])
    on_cpu.run(random=1, reset="rst", datasets=256, cycles=32, device="cpu", output=kit / "mac8.npz")
    gatec.compile(netlist, clocks=["clk"], targets=targets, output=kit / "mac8")
    inputs = ["--random", "1", "--reset", "rst", "--datasets"]
    checked: Job = {"name": "mac8, checked", "arguments": [*inputs, "256", "--cycles", "32", "--expect", "mac8.npz"]}
    timed: list[Job] = [
        {"name": f"mac8, {datasets:,} data sets", "arguments": [*inputs, str(datasets)], "timed": True}
        | {"ways": both_ways(ways.RESIDENT)}
        for datasets in (64, 4096, 1 << 16, 1 << 20)
    ]
    return [{"bundle": "mac8"} | job for job in (checked, *timed)]


def add_core(kit: Path, targets: list[str], datasets: int = 4096, cycles: int = 8000) -> list[Job]:
    """A processor with a different random program in each data set, and so with every lane at its own address."""
    print("compiling the core", file=sys.stderr)
    source, random = Path(__file__).with_name("core.v"), np.random.default_rng(0)
    programs = random.integers(1 << 32, size=(1, datasets, 256), dtype=np.uint32)
    programs[0, :, 0] = random.integers(cycles // 2, cycles - 8, datasets)
    np.save(kit / "programs.npy", programs)
    on_cpu, checked = gatec.compile(source, clocks=["clk"], targets=["cpu"]), min(cycles, 64)
    on_cpu.run(images={"ram": programs}, reset="rst", cycles=checked, device="cpu", output=kit / "core.npz")
    gatec.compile(source, clocks=["clk"], targets=targets, output=kit / "core")
    inputs = ["--image", "ram=programs.npy", "--reset", "rst", "--cycles"]
    jobs = {
        "core, checked": [*inputs, str(checked), "--expect", "core.npz"],
        f"core, {datasets:,} programs": [*inputs, str(cycles), "--until", "done"],
    }
    common = {"bundle": "core", "ways": both_ways(ways.SKIP_IDLE, ways.RESIDENT, ways.BY_LANE)}
    return [{"name": name, "arguments": arguments} | common for name, arguments in jobs.items()]


def add_chip(kit: Path, targets: list[str], workload: Workload, parts: int) -> list[Job]:
    name = f"{workload.stage.name}-{workload.layers}x{workload.experts}-in-{parts}"
    print("compiling", name, file=sys.stderr)
    folder = kit / name
    files.write_design(folder, workload, parts)
    gatec.compile(folder / files.PROJECT, targets=targets, output=folder / files.BUNDLE)
    (folder / files.NETLIST).unlink()
    workload.write_vectors(folder / "stimulus", folder / "expected")
    arguments = ["--image", f"{PATTERN}={name}/{files.IMAGE}"]
    arguments += ["--stimulus", f"{name}/stimulus", "--expect", f"{name}/expected"]
    job = {"name": f"transformer chip, {name}", "bundle": f"{name}/{files.BUNDLE}", "arguments": arguments}
    return [job | {"ways": both_ways(ways.SKIP_IDLE, ways.RESIDENT, ways.BY_LANE) if parts == 1 else []}]


def pack(kit: Path, jobs: list[Job], folder: Path) -> int:
    """Gives the archive's size."""
    (kit / JOBS).write_text(json.dumps(jobs, indent=2))
    for bundle in {job["bundle"] for job in jobs}:
        (kit / bundle / PROBES).unlink()  # only a run that traces reads the netlist
    for script in ("journal.py", "rebuild.py"):
        shutil.copy(Path(__file__).with_name(script), kit)
    for module in _FOR_REBUILDING:
        (kit / module).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / module, kit / module)
    (kit / "gatec" / "__init__.py").touch()
    folder.mkdir(parents=True, exist_ok=True)
    with tarfile.open(folder / ARCHIVE, "w:xz", preset=3) as archive:
        archive.add(kit, ".")
    size = (folder / ARCHIVE).stat().st_size
    if size > MOST_BYTES:
        (folder / ARCHIVE).unlink()
        raise gatec.InputError(f"the archive would be {size / 1e6:.0f} MB, and 50 is the limit; name fewer targets")
    shutil.copy(Path(__file__).with_name("run.py"), folder)
    return size


if __name__ == "__main__":
    sys.exit(guarded(main, False))
