"""Compiled chips, kept between runs for as long as gatec and their sources stay the same."""

from __future__ import annotations

import hashlib
import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.case_study import measure
from benchmarks.case_study.measure import Figures
from gatec.designs.transformer.stages import FOLDER
from gatec.designs.transformer.workload import PATTERN, Workload
from gatec.inspect.facts import cpu_costs
from gatec_runtime.bundle import Bundle

CHIP = (FOLDER / "chip.v").read_text()

_PACKAGES = ("gatec", "gatec.templates", "gatec_runtime")


@dataclass(frozen=True)
class Compiled:
    folder: Path
    figures: Figures
    """What compiling it took."""

    @cached_property
    def bundle(self) -> Bundle:
        return Bundle(self.folder)

    @property
    def operations(self) -> int:
        """What is left of the gates after optimisation, for the bundle's first CPU target."""
        plan, kernels = self.bundle.plan, cpu_costs(self.bundle)[self.bundle.targets[0]]
        return sum(
            len(part.groups[wiring.group].instances) * kernels[plan.kernels[wiring.kernel].name]["operations"]
            for part in plan.parts
            for wiring in part.wirings
        )

    def run(self, *options: object, **how: Any) -> Figures:
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as scratch:
            file = Path(scratch, "report.json")
            figures = measure.gatec("run", self.folder, "--report", file, *options, **how)
            report = json.loads(file.read_text())
        return {
            **{key: report.get(key) for key in ("gates", "parts", "datasets", "matching", "cycles", "device_name")},
            "operations": self.operations if cpu_costs(self.bundle) else None,
            "seconds_a_cycle": report["seconds"] / report["cycles"],
            "evaluations_a_second": report["evaluations_per_second"],
            **figures,
        }

    def check(self, workload: Workload, *options: object, **how: Any) -> Figures:
        """Run a workload against the C model."""
        with written(workload, self.folder.parent) as files:
            return self.run(*files, *options, **how)


@contextmanager
def written(workload: Workload, folder: Path) -> Iterator[tuple[object, ...]]:
    """The options of a run that name a workload's files."""
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        stimulus, expected, image = (Path(scratch, name) for name in ("stimulus", "expected", "weights.npy"))
        workload.write_vectors(stimulus, expected)
        np.save(image, workload.image)
        yield ("--stimulus", stimulus, "--expect", expected, "--image", f"{PATTERN}={image}")


@dataclass(frozen=True)
class Shelf:
    """The folder that holds the compiled chips."""

    folder: Path

    def chip(self, workload: Workload, parts: int, targets: Sequence[str] = ("cpu",)) -> Compiled:
        options = [*size_options(workload), "--parts", str(parts), *(f"--target={target}" for target in targets)]
        return self.compile([CHIP, workload.stage.netlist().decode()], "chip", options)

    def compile(self, sources: Sequence[str], top: str, options: Sequence[str]) -> Compiled:
        key = hashlib.sha256(repr([_gatec_digest(), sources, top, options]).encode())
        folder = self.folder / f"{top}-{key.hexdigest()[:12]}"
        record = folder / "compile.json"
        if not record.exists():
            record.write_text(json.dumps(compile_into(folder, sources, top, options)))
        return Compiled(folder / "bundle", json.loads(record.read_text()))


def compile_into(
    folder: Path, sources: Sequence[str], top: str, options: Sequence[str], environment: Mapping[str, str] | None = None
) -> Figures:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sources.v").write_text("\n".join(sources))
    command = ["compile", folder / "sources.v", "--top", top, "--clock", "clk", *options, "-o", folder / "bundle"]
    return measure.gatec(*command, environment=environment)


def size_options(workload: Workload) -> list[str]:
    return [f"-GLAYERS={workload.layers}", f"-GEXPERTS={workload.experts}", f"-GWIDTH={workload.stage.width}"]


@cache
def _gatec_digest() -> str:
    digest = hashlib.sha256()
    for file in sorted(file for package in _PACKAGES for file in Path(str(resources.files(package))).rglob("*")):
        if file.is_file() and file.suffix != ".pyc":
            digest.update(file.read_bytes())
    return digest.hexdigest()
