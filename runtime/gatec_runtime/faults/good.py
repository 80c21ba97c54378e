"""The good machine's run of some data sets, which the faulty ones are compared with."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.observe.observer import Observer
from gatec_runtime.results.verdicts import Verdicts
from gatec_runtime.run.again import run_again
from gatec_runtime.support.values import Values
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.snapshot import Snapshot


@dataclass(frozen=True, eq=False)
class GoodRun:
    scenario: Scenario
    start: Snapshot
    outputs: list[Values]
    """By port."""
    verdicts: Verdicts
    lengths: NDArray[np.int64]


def started(chip: LoadedChip, scenario: Scenario) -> Snapshot:
    scenario.start(chip, scenario.datasets)
    return Snapshot.of(chip, np.arange(len(scenario.datasets)))


def run_good(
    bundle: Bundle, chip: LoadedChip, scenario: Scenario, datasets: range, observers: list[Observer]
) -> GoodRun:
    scenario = replace(scenario, datasets=datasets)
    start = started(chip, scenario)
    run = run_again(bundle, chip, scenario, observers, keep_outputs=True, is_started=True)
    return GoodRun(scenario, start, list(run.outputs.values()), run.verdicts, run.verdicts.lengths())
