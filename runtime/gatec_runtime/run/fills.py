"""Run one failed data set with its unknown state filled in at random, many times side by side."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import UNKNOWN
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.results.report import Result, Results
from gatec_runtime.results.unknowns import Fills
from gatec_runtime.run.again import run_again
from gatec_runtime.workers.loaded import LoadedChip

FILLS = 256
_FIRST_SEED = 1


def try_fills(bundle: Bundle, chip: LoadedChip, scenario: Scenario, failed: Result, count: int) -> Fills:
    """A mismatch is looked at on its own port and in its own cycle. It is harmless only if no other check varies."""
    if not failed.mismatch:
        return _fills(bundle, chip, replace(scenario, expected={}, dumps=[]), failed, count)
    names, cycle = (failed.mismatch.port, failed.mismatch.port + UNKNOWN), failed.mismatch.cycle
    expected = {port: each for port, each in scenario.expected.items() if scenario.plan.outputs[port].name in names}
    narrow = replace(scenario.unchecked(), expected=expected, compare_from=cycle, cycles=cycle + 1)
    if (fills := _fills(bundle, chip, narrow, failed, count)).varies or fills.failed or fills.still_unknown:
        return fills
    whole = _fills(bundle, chip, replace(scenario, dumps=[]), failed, count)
    return whole if whole.varies and whole.failed else fills


def _fills(bundle: Bundle, chip: LoadedChip, scenario: Scenario, failed: Result, count: int) -> Fills:
    own = range(failed.dataset, failed.dataset + 1)
    lanes = scenario.repeated(own, np.zeros(count, np.int64))
    replace(scenario, fill=scenario.fill.tried(failed.dataset, _FIRST_SEED)).start(chip, lanes.datasets, own)
    results = Results(lanes, run_again(bundle, chip, lanes, is_started=True).verdicts).all()

    known = [each for each in results if not each.unknown_bits]
    outcomes = {(each.status, each.cycle, each.reason) for each in known}
    failing = [each.dataset for each in known if each.status != "pass"]
    seed = _FIRST_SEED + failing[0] if failing else None
    return Fills(count, len(failing), count - len(known), varies=len(outcomes) > 1, failing_seed=seed)
