"""Run a scenario that differs from the user's on a chip that is at hand, and write no files."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass

from gatec_runtime.bundle import Bundle
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.observe.observer import Observer
from gatec_runtime.options import Options
from gatec_runtime.results.recorder import Recorder
from gatec_runtime.results.verdicts import Verdicts
from gatec_runtime.run.loop import Loop
from gatec_runtime.support.values import Values
from gatec_runtime.workers.loaded import LoadedChip


@dataclass(frozen=True, eq=False)
class Again:
    outputs: dict[str, Values]
    verdicts: Verdicts


def run_again(
    bundle: Bundle,
    chip: LoadedChip,
    scenario: Scenario,
    observers: Sequence[Observer] = (),
    keep_outputs: bool = False,
    is_started: bool = False,
) -> Again:
    """All the scenario's data sets are loaded at once, and the chip is left as they end."""
    if not is_started:
        scenario.start(chip, scenario.datasets)
    with contextlib.ExitStack() as stack:
        recorder = Recorder(bundle, scenario, Options(), stack)
        recorder.observers += observers
        recorder.allocate(keep_outputs)
        loop = Loop(scenario, chip, recorder, None)
        loop.run_on(0)
    return Again(recorder.outputs, loop.verdicts)
