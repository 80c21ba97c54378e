"""gatec itself, through its command line. Rates are in cycles times data sets a second, from the run's report."""

from __future__ import annotations

import json
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.peers.designs import Design
from benchmarks.peers.simulators import Bits, Sample, Trial
from benchmarks.peers.tools import call
from gatec.inspect.facts import cpu_costs
from gatec_runtime.bundle import Bundle

DATASETS = 4096

_SAMPLE_CYCLES = 500
_MOST_FILE_BYTES = 1 << 29


class Subject:
    """A design compiled into `folder`, with a cache in which only gatec's own libraries have been built."""

    def __init__(self, design: Design, folder: Path, cache: Path, target: str) -> None:
        self.design, self.folder, self.target = design, folder, target
        self._cache = cache
        self._bare_rates: dict[int, float] = {}
        start = time.perf_counter()
        libraries = [word for file in design.liberty for word in ("--liberty", file)]
        options = ["--top", design.top, "--clock", design.clock, "--target", target, *libraries]
        self._gatec("compile", *design.netlist, *options, "-o", "bundle")
        self.bundle = Bundle(folder / "bundle")
        self.memories, self._images = self._write_images()
        self._run(1, 1, *self._random, "--output", "first.npz")
        self.seconds_to_first_result = time.perf_counter() - start

    def _gatec(self, *arguments: object, skipping: bool = False) -> None:
        environment = {"GATEC_CACHE": str(self._cache), "GATEC_SKIP_IDLE": str(int(skipping))}
        call(sys.executable, "-m", "gatec", *arguments, folder=self.folder, environment=environment)

    @property
    def _random(self) -> list[str]:
        return ["--random", "1", *(f"--reset={port}={level}" for port, level in self.design.resets.items())]

    def _write_images(self) -> tuple[list[str], list[str]]:
        """Random contents for every memory. Gives the memories' paths and the options that load them."""
        memories = {
            f"{path}.{memory.name}".lstrip("."): memory
            for block in self.bundle.plan.blocks
            for path in block.paths
            for memory in block.memories
        }
        random, options = np.random.default_rng(1), []
        for number, (path, memory) in enumerate(sorted(memories.items())):
            words = [int.from_bytes(random.bytes(memory.width)) % (1 << memory.width) for _ in range(memory.depth)]
            (self.folder / f"memory{number}.hex").write_text("\n".join(f"{word:x}" for word in words))
            options.append(f"--image={path}=memory{number}.hex")
        return sorted(memories), options

    def _run(self, datasets: int, cycles: int, *options: object, skipping: bool = False) -> float:
        size = ["--datasets", datasets, "--cycles", cycles]
        self._gatec("run", "bundle", *size, *self._images, *options, "--report", "report.json", skipping=skipping)
        return datasets * cycles / json.loads((self.folder / "report.json").read_text())["seconds"]

    def sample(self) -> Sample:
        self._run(DATASETS, _SAMPLE_CYCLES, *self._random, "--select=0:1", "--save-stimulus=in.npz", "--output=out.npz")
        return Sample(self._bits("in.npz", "input"), self._bits("out.npz", "output"), self.memories, self.folder)

    def _bits(self, file: str, side: str) -> Bits:
        """An input that reaches no logic has no array, and stays 0."""
        with np.load(self.folder / file) as arrays:
            ports = [
                np.unpackbits(arrays[name][0].reshape(_SAMPLE_CYCLES, -1).view(np.uint8), 1, width, "little")
                if name in arrays
                else np.zeros((_SAMPLE_CYCLES, width), np.uint8)
                for name, width in self.design.ports[side]
            ]
        return np.concatenate(ports, axis=1)

    def _cycles_for(self, seconds: float, datasets: int, sides: tuple[str, ...]) -> int:
        """A run of about that length, if its files are then not too large."""
        if datasets not in self._bare_rates:
            self._bare_rates[datasets] = self._run(datasets, max(256, 4096 // datasets), *self._random, "--threads=1")
        rate = self._bare_rates[datasets]
        cycle_bytes = datasets * sum(-(-width // 8) for side in sides for _, width in self.design.ports[side])
        return max(64, int(min(seconds * rate / datasets, _MOST_FILE_BYTES / cycle_bytes)) // 64 * 64)

    def trial(self, seconds: float, datasets: int = DATASETS, threads: int = 1, skipping: bool = False) -> Trial:
        """With random inputs and the outputs written."""
        cycles = self._cycles_for(seconds, datasets, ("output",))
        output = self.folder / f"timed-{datasets}.npz"
        options = [*self._random, f"--output={output}", f"--threads={threads}"]
        self._run(datasets, cycles, *options)

        def run() -> float:
            # A virtual machine may give long-free memory back to its host, and is then slow to write any new file.
            output.unlink()
            return self._run(datasets, cycles, *options, skipping=skipping)

        return run

    def trial_without_outputs(self, seconds: float) -> Trial:
        cycles = self._cycles_for(seconds, DATASETS, ("output",))
        return lambda: self._run(DATASETS, cycles, *self._random, "--threads=1")

    def trial_with_files(self, seconds: float) -> Trial:
        cycles = self._cycles_for(seconds, DATASETS, ("input", "output"))
        self._run(DATASETS, cycles, *self._random, "--save-stimulus=stimulus.npz", "--output=expected.npz")
        return lambda: self._run(DATASETS, cycles, "--stimulus=stimulus.npz", "--expect=expected.npz", "--threads=1")

    def operations(self) -> int:
        """The logic operations that one data set needs in a cycle."""
        plan, counts = self.bundle.plan, cpu_costs(self.bundle)[self.target]
        return sum(
            counts[plan.kernels[wiring.kernel].name]["operations"] * len(part.groups[wiring.group].instances)
            for part in plan.parts
            for wiring in part.wirings
        )
