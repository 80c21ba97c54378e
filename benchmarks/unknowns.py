"""Time Ibex with and without --xprop, on the programs of its corpus case, repeated.

Rates are cycles times data sets a second of processor time, on one thread. The two must give the same outputs.
"""

from __future__ import annotations

import argparse
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import gatec
from benchmarks.peers import designs
from gatec_runtime import Chip

_SIZES = ((1, 100_000), (1024, 2000))


def _rates(chips: list[Chip], programs: Path, datasets: int, cycles: int, rounds: int) -> list[float]:
    """The medians of runs that take turns."""
    with np.load(programs) as arrays:
        inputs = {
            port: array[np.ix_(np.arange(datasets) % len(array), np.arange(cycles) % array.shape[1])]
            for port, array in arrays.items()
        }
    plain, unknown = (chip.run(inputs, init="zero") for chip in chips)
    if any((plain[port] != unknown[port]).any() or unknown[f"{port}.unknown"].any() for port in plain):
        raise SystemExit("error: the outputs differ with --xprop")

    def rate(chip: Chip) -> float:
        start = time.process_time()
        chip.run(inputs, init="zero", threads=1)
        return datasets * cycles / (time.process_time() - start)

    rates = [[rate(chip) for chip in chips] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*rates, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.unknowns", description=__doc__)
    parser.add_argument("--corpus", type=Path, default=Path(__file__).parents[2] / "shared" / "corpus")
    parser.add_argument("--rounds", type=int, default=5, help="how often each is run; the median counts")
    arguments = parser.parse_args()
    if not (ibex := designs.find("ibex", arguments.corpus)):
        print(f"ibex is left out: there is no corpus at {arguments.corpus}", file=sys.stderr)
        return
    with tempfile.TemporaryDirectory(prefix="gatec-") as folder:
        chips = [
            gatec.compile(
                ibex.netlist,
                liberty=ibex.liberty,
                clocks=[ibex.clock],
                targets=["cpu"],
                xprop=xprop,
                output=Path(folder, str(xprop)),
            )
            for xprop in (False, True)
        ]
        print("| Data sets | Two states | `--xprop` | Ratio |\n|--:|--:|--:|--:|")
        for datasets, cycles in _SIZES:
            programs = ibex.netlist[0].with_name("stimulus.npz")
            plain, unknown = _rates(chips, programs, datasets, cycles, arguments.rounds)
            print(f"| {datasets:,} | {plain:,.0f} | {unknown:,.0f} | {unknown / plain:.2f} |", flush=True)


if __name__ == "__main__":
    main()
