"""Hold gatec to Icarus Verilog on random netlists. For a long run:

    python -m tests.properties.against_icarus --count 2000

Some have wires with drivers of several strengths, keepers, and a renamed copy of a module for each instance.

A netlist that fails is kept in the folder `--keep`, and `--first SEED --count 1` runs it again.
"""

import argparse
import logging
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import gatec
from gatec_runtime.bundle import Bundle
from tests.properties.netlists import INPUT_BITS, OUTPUT_BITS, random_netlist
from tests.tools import need

HERE = Path(__file__).parent
DATASETS, CYCLES = 70, 40
PARTS = (1, 2, 1, 1, 3, 1, 1, 2, 1, 1, 1, 5, 1, 1, 1, 1)  # most are 1, since each part costs a process


def icarus(folder, stimulus):
    (folder / "stimulus.hex").write_text("\n".join(f"{value:x}" for value in stimulus))
    sizes = {"CYCLES": CYCLES, "INPUT_BITS": INPUT_BITS, "OUTPUT_BITS": OUTPUT_BITS}
    options = ["-g2012", "-s", "bench", "-o", "bench.vvp", *(f"-Pbench.{name}={size}" for name, size in sizes.items())]
    subprocess.run(
        [need("iverilog"), *options, HERE / "bench.v", HERE / "timed_cells.v", "top.v"], cwd=folder, check=True
    )
    printed = subprocess.run([need("vvp"), "bench.vvp"], cwd=folder, check=True, capture_output=True, text=True).stdout
    return np.array([int(word) for word in printed.split()])


def check(folder, seed, parts):
    """Compare the netlist of this seed, split into so many parts, and give its plan."""
    (folder / "top.v").write_text(random_netlist(seed))
    stimulus = np.random.default_rng(seed).integers(1 << INPUT_BITS, size=(DATASETS, CYCLES))
    dataset = seed % DATASETS  # Icarus is slow, so it runs only this one
    wanted = icarus(folder, stimulus[dataset])
    chip = gatec.compile(folder / "top.v", top="top", clocks=["clk"], parts=parts, output=folder / "bundle")
    differences = chip.run({"in": stimulus}, device="cpu", threads=1)["out"][dataset] ^ wanted
    for cycle, bits in enumerate(differences):
        assert not bits, f"seed {seed} in {parts} parts: bits {bits:#x} differ in cycle {cycle}"
    return Bundle(folder / "bundle").plan


def parts_for(seed):
    return PARTS[seed % len(PARTS)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--keep", type=Path, default=Path("build/failures"))
    parser.add_argument("--one-part", action="store_true", help="never split a netlist, which saves starting workers")
    arguments = parser.parse_args()
    logging.getLogger("gatec").setLevel(logging.ERROR)
    tally = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(arguments.first, arguments.first + arguments.count):
            try:
                plan = check(Path(scratch), seed, 1 if arguments.one_part else parts_for(seed))
            except Exception as error:
                tally["failed"] += 1
                print(f"seed {seed}: {error!r}", flush=True)
                arguments.keep.mkdir(parents=True, exist_ok=True)
                shutil.copy(Path(scratch) / "top.v", arguments.keep / f"seed{seed}.v")
            else:
                tally.update(
                    {"agreed": 1, "had blocks": len(plan.blocks) > 1, "had several parts": len(plan.parts) > 1}
                )
    print(", ".join(f"{count} {what}" for what, count in tally.items()))
    return int(tally["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
