"""One fault with a waveform, and the command that asks for that."""

from __future__ import annotations

import contextlib
import shlex
from dataclasses import replace

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.faults.options import FaultOptions
from gatec_runtime.faults.results import Grades
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.options import Options, several, to_range
from gatec_runtime.results.recorder import Recorder
from gatec_runtime.results.replay import input_words, is_in_files, window_around
from gatec_runtime.run.bursts import Timing
from gatec_runtime.run.loop import Loop
from gatec_runtime.workers.loaded import LoadedChip

_BURST = 4096


def _dataset_to_show(record: np.void, scenario: Scenario) -> int:
    """The one that detects the fault, or else the first."""
    return max(int(record["dataset"]), scenario.datasets.start)


def trace_fault(bundle: Bundle, chip: LoadedChip, scenario: Scenario, options: Options, grades: Grades) -> list[str]:
    """From the cycle in which the fault starts."""
    choice, record = grades.choice, grades.records[0]
    first, dataset = int(choice.model.starts(choice.leaders)[0]), _dataset_to_show(record, scenario)
    scenario = replace(scenario, datasets=range(dataset, dataset + 1))
    scenario.start(chip, scenario.datasets)
    for cycle in range(0, first, _BURST):
        Timing.of(scenario, range(cycle, min(cycle + _BURST, first)), cycle).run(chip, {}, {}, False)
    choice.model.inject(chip, np.zeros(1, np.int64), choice.leaders)
    cycles = to_range(options.trace_cycles or ":", "--trace-cycles")
    cycles = range(max(cycles.start, first), max(cycles.stop, first + 1))
    traced = Options(trace=options.trace, trace_nets=options.trace_nets, trace_cycles=cycles, period=options.period)
    with contextlib.ExitStack() as stack:
        recorder = Recorder(bundle, scenario, traced, stack)
        recorder.allocate(keep_outputs=False)
        notes = Loop(scenario, chip, recorder, None).run_on(first)
        recorder.commit()
    verdict = f"detects the fault in cycle {record['cycle']}" if grades.is_detected[0] else "does not detect the fault"
    return [*notes, f"{options.trace} shows data set {dataset}, which {verdict}"]


def replay_lines(
    start: list[str], options: Options, wanted: FaultOptions, grades: Grades, scenario: Scenario
) -> list[str]:
    """For the fault that most needs a look: one that no alarm reports, else one that was activated and not detected."""
    if options.trace or not is_in_files(options) or not len(grades.records):
        return []
    unreported = (grades.classes() == 1) & grades.has_alarms
    number = int((2 * unreported + (grades.records["is_activated"] & ~grades.is_detected)).argmax())
    model, fault, record = grades.choice.model, grades.choice.faults[number : number + 1], grades.records[number]
    name = f"{model.describe(int(fault.site[0]))[0]}={model.spell(int(fault.kind[0]))}"
    dataset = _dataset_to_show(record, scenario)
    words = [*start, *input_words(options), "--select", f"{dataset}:{dataset + 1}", f"--fault={name}"]
    words += [f"--{option}={each}" for option in ("observe", "alarm") for each in several(getattr(wanted, option))]
    words += ["--trace", "fault.vcd"]
    if grades.is_detected[number]:
        words += ["--trace-cycles", window_around(int(record["cycle"]), scenario.cycles)]
    return [f"to replay one fault with a waveform, here {name}:", f"  {shlex.join(words)}"]
