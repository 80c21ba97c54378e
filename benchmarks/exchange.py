"""Measure what it costs a cycle to exchange 14,000 signals between 4 parts.

The same stages run twice, a part each: joined in a ring, and each feeding itself. The difference is the exchange:
gathering the signals, the barrier and scattering them.

    python benchmarks/exchange.py
    UCX_TLS=self,sm python benchmarks/exchange.py --mpiexec mpiexec.gforker
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gatec
from gatec.support.toolchain import cores
from gatec_runtime.bundle import Bundle


def measure(folder: Path, arguments: argparse.Namespace, joined: bool) -> dict[str, Any]:
    """A run's report, with the least times of the repeats and the bundle's crossing signals."""
    parameters = {"STAGES": arguments.parts, "WIDTH": arguments.signals // arguments.parts, "JOINED": int(joined)}
    source, bundle, report = Path(__file__).with_suffix(".v"), folder / "bundle", folder / "report.json"
    gatec.compile([source], top="ring", clocks=["clk"], parameters=parameters, parts=arguments.parts, output=bundle)
    command = [sys.executable, "-m", "gatec", "run", str(bundle), "--random", "1", "--report", str(report)]
    command += ["--datasets", str(arguments.datasets), "--cycles", str(arguments.cycles), "--threads", "1"]
    if arguments.mpiexec:
        command = [arguments.mpiexec, "-n", str(arguments.parts), *command, "--mpi"]
    runs = []
    for _ in range(arguments.repeats):
        before = _children_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        runs.append(json.loads(report.read_text()) | {"processor_seconds": _children_seconds() - before})
    least = {key: min(run[key] for run in runs) for key in ("seconds", "processor_seconds")}
    return runs[0] | least | {"crossing": Bundle(bundle).plan.crossing_signals}


def _children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for option, default in {"signals": 14_000, "parts": 4, "datasets": 64, "cycles": 20_000, "repeats": 3}.items():
        parser.add_argument(f"--{option}", type=int, default=default, help=f"default: {default}")
    parser.add_argument("--mpiexec", metavar="PROGRAM", help="run the parts as MPI ranks, started by this program")
    arguments = parser.parse_args(argv)
    with tempfile.TemporaryDirectory() as folder:
        ring, apart = (measure(Path(folder), arguments, joined) for joined in (True, False))

    link = "MPI" if arguments.mpiexec else "shared memory"
    print(f"{ring['parts']} parts, {ring['datasets']} data sets, {link}, {cores()} cores, {ring['device_name']}")
    for run in (ring, apart):
        print(
            f"{run['crossing']:7,} signals crossing: {1e6 * run['seconds'] / run['cycles']:7.1f} microseconds a cycle"
        )
    elapsed, busy = (1e6 * (ring[key] - apart[key]) / ring["cycles"] for key in ("seconds", "processor_seconds"))
    print(f"the exchange: {elapsed:.1f} microseconds a cycle, and {busy / ring['parts']:.1f} of CPU time in each part")


if __name__ == "__main__":
    main()
