"""A whole run, from its options to its results."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines import host
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.scenario import Scenario, prepare
from gatec_runtime.options import Options
from gatec_runtime.results import report
from gatec_runtime.results.checkpoint import Checkpoints
from gatec_runtime.results.recorder import Recorder
from gatec_runtime.results.replay import replay_lines
from gatec_runtime.run.loop import Loop
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted, in_bytes, listed
from gatec_runtime.support.values import Values
from gatec_runtime.workers.crew import HANG_TIMEOUT, Crew, SoloCrew
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import Seat, datasets_that_fit, demands, place, wants_gpus

if TYPE_CHECKING:
    from gatec_runtime.run.compared_nets import ComparedNets
    from gatec_runtime.workers.mpi import MpiCrew

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Outcome:
    summary: str = ""
    report: dict[str, Any] = field(default_factory=dict)
    outputs: dict[str, Values] = field(default_factory=dict)
    exit_status: int = 0
    """1 if a data set failed or timed out."""


def run(bundle: Bundle, options: Options, keep_outputs: bool = False, command: list[str] | None = None) -> Outcome:
    """`command` is how the user would start this bundle, for the replay of a failure."""
    command = command or ["gatec", "run", str(bundle.folder)]
    return launched(bundle, options, partial(_launch, bundle, options, keep_outputs, command)) or Outcome()


def launched(bundle: Bundle, options: Options, launch: Callable[[MpiCrew | None], T]) -> T | None:
    """Under MPI, only the first rank launches. The others serve it, and give None."""
    if not options.mpi:
        return launch(None)
    from gatec_runtime.workers.mpi import MpiCrew

    ranks = MpiCrew(bundle, options)
    if not ranks.is_launcher:
        ranks.serve()
        return None
    with ranks.leading():
        return launch(ranks)


def scenario_of(bundle: Bundle, options: Options, stepped: bool = False) -> Scenario:
    rehearse = None if options.dry_run else lambda trial: run(bundle, trial).report
    scenario = prepare(bundle.plan, options, stepped, rehearse)
    if not options.deposit:
        return scenario
    from gatec_runtime.observe.state import read_deposits

    return replace(scenario, deposits=read_deposits(bundle, options))


def local_seats(bundle: Bundle, options: Options, datasets: int) -> list[Seat]:
    copies = min(options.copies, datasets)
    if copies < options.copies:
        log.warning("running %s, since there are no more data sets to share out", counted(copies, "copy"))
    hosts = [host.survey(wants_gpus(options))] * (copies * len(bundle.plan.parts))
    return place(bundle, hosts, options, datasets)


def local_crew(bundle: Bundle, options: Options, seats: list[Seat]) -> Crew:
    # A process cannot time itself out, nor report that a model has crashed it.
    if len(seats) == 1 and options.hang_timeout is None and not bundle.plan.has_models:
        return SoloCrew(bundle)
    from gatec_runtime.workers.processes import ProcessCrew

    timeout = options.hang_timeout or HANG_TIMEOUT
    return ProcessCrew(bundle, seats[-1].copy + 1, timeout, saves_on_stop=options.checkpoint is not None)


def _launch(bundle: Bundle, options: Options, keep_outputs: bool, command: list[str], ranks: MpiCrew | None) -> Outcome:
    with contextlib.ExitStack() as stack:
        scenario = scenario_of(bundle, options)
        recorder = Recorder(bundle, scenario, options, stack)
        nets = _compared_nets(bundle, scenario, options)
        recorder.observers += [nets.observer] if nets else []
        count = len(scenario.datasets)
        seats = place(bundle, ranks.hosts, options, count) if ranks else local_seats(bundle, options, count)
        at_once = _batch_size(bundle, scenario, options, seats)
        facts = report.describe_run(scenario, seats, at_once)
        has_outputs = keep_outputs or options.output is not None
        checkpoints = _checkpoints(bundle, scenario, options, has_outputs, stack)
        if checkpoints and checkpoints.position:  # its batch was sized for the devices of the earlier run
            saved = len(checkpoints.position.datasets)
            datasets_that_fit(bundle, seats, saved, saved, scenario.shared)
        if options.dry_run:
            return Outcome("\n".join(_dry_run_lines(bundle, scenario, seats, facts)), facts)

        recorder.allocate(keep_outputs)
        crew = ranks or stack.enter_context(contextlib.closing(local_crew(bundle, options, seats)))
        chip = LoadedChip(bundle.plan, crew, seats, scenario.shared)
        loop = Loop(scenario, chip, recorder, checkpoints)
        notes = loop.run(at_once)
        facts |= _measurements(scenario, loop, chip)
        results, causes = report.Results(scenario, loop.verdicts), list[str]()
        counts, differences = nets.explain(chip, results) if nets else ({}, [])
        if scenario.plan.has_unknowns:
            from gatec_runtime.run.unknowns import explain

            found, causes = explain(bundle, chip, seats, scenario, options, results, command)
            facts |= found
        facts, causes = facts | counts, causes + differences
        chip.unload()

        listing = keep_outputs or options.report is not None
        facts |= report.describe_checks(scenario, results, _compared_bits(scenario, loop), listing)
        _write_reports(recorder, facts, results)
        recorder.commit()
    failure = report.first_failure(results)
    replay = replay_lines(command, options, failure, scenario.cycles) if failure else []
    if failure and failure.mismatch and scenario.replay:
        replay += scenario.replay.explain(failure.dataset, failure.mismatch.cycle)
    totals = report.total_lines(facts, scenario.has_endings)
    lines = [*notes, *report.failure_lines(scenario, results), *causes, *replay, *report.extent_lines(results)]
    lines += [report.speed_line(facts), *totals]
    return Outcome("\n".join(lines), facts, recorder.outputs, 1 if failure else 0)


def _compared_nets(bundle: Bundle, scenario: Scenario, options: Options) -> ComparedNets | None:
    if not options.compare_nets:
        return None
    from gatec_runtime.run.compared_nets import ComparedNets

    return ComparedNets(bundle, scenario, options)


def _checkpoints(
    bundle: Bundle, scenario: Scenario, options: Options, has_outputs: bool, stack: contextlib.ExitStack
) -> Checkpoints | None:
    """A dry run checks those that it would go on from, and makes no folder."""
    if not options.checkpoint or (options.dry_run and not (options.resume and os.path.isdir(options.checkpoint))):
        return None
    return Checkpoints(bundle, scenario, options, has_outputs, stack)


def _batch_size(bundle: Bundle, scenario: Scenario, options: Options, seats: list[Seat]) -> int:
    """How many data sets to load at once. Fewer than a word of them in each copy would save next to nothing."""
    total = len(scenario.datasets)
    wanted = min(total, options.datasets_at_once or total)
    at_once = datasets_that_fit(bundle, seats, wanted, min(wanted, 64 * (seats[-1].copy + 1)), scenario.shared)
    if at_once < wanted:
        log.info(
            "%s do not fit in memory at once; running them in batches of %s", counted(total, "data set"), f"{at_once:,}"
        )
    return at_once


def _measurements(scenario: Scenario, loop: Loop, chip: LoadedChip) -> dict[str, Any]:
    lengths = loop.verdicts.lengths()
    return {
        "cycles": int(lengths.max()),
        "seconds": loop.seconds,
        "evaluations_per_second": scenario.plan.gates * int(lengths.sum()) / loop.seconds,
        "peak_memory_bytes": chip.peak_memory(),
    }


def _compared_bits(scenario: Scenario, loop: Loop) -> int:
    if not scenario.expected:
        return 0
    compared = scenario.compared_bits(loop.verdicts.lengths())
    if not compared.any():
        raise InputError("--expect compared no bits: its masks are 0, or its values x, until every data set had ended")
    if names := [scenario.name(scenario.datasets[row]) for row in np.flatnonzero(compared == 0)]:
        log.warning("--expect compared no bits of %s: %s", counted(len(names), "data set"), listed(names))
    return int(compared.sum())


def _write_reports(recorder: Recorder, facts: dict[str, Any], results: report.Results) -> None:
    if recorder.report:
        recorder.report.write(json.dumps(facts, indent=1).encode() + b"\n")
    if recorder.junit:
        recorder.junit.write(report.junit(facts["top"], results.all(), facts["seconds"]))


def _dry_run_lines(bundle: Bundle, scenario: Scenario, seats: list[Seat], facts: dict[str, Any]) -> Iterator[str]:
    yield report.size_line(facts)
    for demand in demands(bundle, seats, facts["datasets_at_once"], scenario.shared):
        names = ", ".join(seat.name for seat in demand.seats)
        yield f"{names}: {in_bytes(demand.needed)} of the {in_bytes(demand.free)} to spare on {demand.seats[0].where}"
    yield "the inputs are in order and the run fits; nothing was run"
