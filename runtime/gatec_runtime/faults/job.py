"""A whole campaign, from its options to its results."""

from __future__ import annotations

import contextlib
import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.fault_sites import FAULT_SITES
from gatec_runtime.bundle.plan import Plan
from gatec_runtime.errors import InputError
from gatec_runtime.faults import results
from gatec_runtime.faults.campaign import Campaign
from gatec_runtime.faults.choice import Choice, choose
from gatec_runtime.faults.lanes import Watched
from gatec_runtime.faults.models import Flips
from gatec_runtime.faults.options import FaultOptions
from gatec_runtime.faults.picture import picture
from gatec_runtime.faults.replay import replay_lines, trace_fault
from gatec_runtime.faults.tally import Tally
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.options import Options, several
from gatec_runtime.results.recorder import check_destinations
from gatec_runtime.results.report import describe_run
from gatec_runtime.run.job import launched, local_crew, local_seats, scenario_of
from gatec_runtime.support.files import Draft
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted, hint, matching
from gatec_runtime.support.values import value_size
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import Seat, datasets_that_fit, place

_LANES_A_THREAD = 8192
_FLIP_LANES_A_THREAD = 2048  # a lane is idle until its flip, and each flip rewrites the state of all
_LANES_A_GPU = 1 << 18
_LANE_BYTES = 1 << 29  # of all lanes' state and memories, of which packing holds a second copy
_CHECKPOINT_SECONDS = 60


@dataclass(frozen=True, eq=False)
class Outcome:
    summary: str = ""
    report: dict[str, Any] | None = None
    grades: results.Grades | None = None


def run(bundle: Bundle, options: Options, wanted: FaultOptions, command: list[str] | None = None) -> Outcome:
    """`command` is how the user would start this campaign, for the replay of a fault."""
    if FAULT_SITES not in bundle.manifest["files"]:  # as in every bundle of an older format
        raise InputError(f"{bundle.folder} was compiled without --faults; compile it again with that option")
    command = command or ["gatec", "faults", str(bundle.folder)]
    return launched(bundle, options, partial(_launch, bundle, options, wanted, command)) or Outcome()


def _launch(bundle: Bundle, options: Options, wanted: FaultOptions, command: list[str], ranks: Any) -> Outcome:
    with contextlib.ExitStack() as stack:
        scenario = scenario_of(bundle, options)
        choice, watched = choose(bundle, wanted, scenario.cycles), _watched(scenario, wanted)
        if options.trace and len(choice.faults) != 1:
            raise InputError("--trace shows one fault; choose it with --fault SITE=FAULT, such as g7.0=sa1")
        check_destinations(bundle, options, [(name, getattr(wanted, name)) for name in ("list", "results", "svg")])
        files = (wanted.results, options.report, wanted.svg)
        drafts = [stack.enter_context(contextlib.closing(Draft(file))) if file else None for file in files]
        if isinstance(choice.model, Flips):
            scenario = replace(scenario, shared=scenario.shared - choice.model.memories(choice.leaders))

        trials = (len(choice.leaders) + 1) * len(scenario.datasets)
        seats = place(bundle, ranks.hosts, options, trials) if ranks else local_seats(bundle, options, trials)
        variants = sorted({0, *choice.model.variants(choice.leaders).tolist()})
        lanes = min(_lanes(bundle.variant(number), scenario, options, choice, seats, trials) for number in variants)
        facts = describe_run(scenario, seats, lanes) | {"format": results.FORMAT}
        if options.dry_run:
            size = f"{counted(len(choice.faults), 'fault')}, {len(choice.leaders):,} to simulate, in {lanes:,} lanes"
            return Outcome(f"{size}\nthe inputs are in order and the run fits; nothing was run", facts)

        crew = ranks or stack.enter_context(contextlib.closing(local_crew(bundle, options, seats)))
        chips = {
            number: LoadedChip(
                bundle.variant(number).plan, crew, [replace(seat, variant=number) for seat in seats], scenario.shared
            )
            for number in variants
        }
        tally = Tally(len(choice.leaders), scenario.datasets.start, _identity(bundle, scenario, choice, watched))
        if options.checkpoint and options.resume:
            tally.restore(Path(options.checkpoint))
        _run_saving(Campaign(bundle, chips, scenario, choice, watched, tally).run(lanes), tally, options)
        grades = results.Grades(choice, tally.table, bool(watched.alarms))
        last, chip = bundle.variant(variants[-1]), chips[variants[-1]]
        facts |= {"seconds": tally.seconds, "peak_memory_bytes": chip.peak_memory()} | grades.report()
        notes = trace_fault(last, chip, scenario, options, grades) if options.trace else []
        chip.unload()
        _write(drafts, grades, facts, scenario)
    replay = replay_lines(command, options, wanted, grades, scenario)
    return Outcome("\n".join([*notes, *replay, *results.summary_lines(facts)]), facts, grades)


def _watched(scenario: Scenario, wanted: FaultOptions) -> Watched:
    names = [port.name for port in scenario.plan.outputs]

    def ports(patterns: Sequence[str] | str, option: str) -> set[int]:
        for pattern in several(patterns):
            if not matching(pattern, names):
                raise InputError(f"{option}: '{pattern}' matches no output{hint(pattern, names, 'outputs')}")
        return {port for pattern in several(patterns) for port in matching(pattern, names)}

    alarms = ports(wanted.alarm, "--alarm")
    observed = ports(wanted.observe, "--observe") if wanted.observe else set(range(len(names))) - alarms
    if not (observed or alarms or scenario.has_endings):
        raise InputError("the design has no outputs, so no fault can be detected")
    return Watched(tuple(sorted(observed)), tuple(sorted(alarms)))


def _lanes(bundle: Bundle, scenario: Scenario, options: Options, choice: Choice, seats: list[Seat], trials: int) -> int:
    """How many data sets the chip holds at once. More faults than that take more batches, and no more memory."""
    copies = seats[-1].copy + 1
    each = _FLIP_LANES_A_THREAD if isinstance(choice.model, Flips) else _LANES_A_THREAD
    wanted = copies * (_LANES_A_GPU if seats[0].gpu else each * seats[0].threads)
    wanted = min(wanted, max(64, _LANE_BYTES // _lane_bytes(bundle.plan, scenario) // 64 * 64))
    wanted = max(2, min(options.datasets_at_once or wanted, trials))
    return datasets_that_fit(bundle, seats, wanted, min(wanted, 64 * copies), scenario.shared)


def _lane_bytes(plan: Plan, scenario: Scenario) -> int:
    size = 1
    for number, block in enumerate(plan.blocks):
        own = (memory for index, memory in enumerate(block.memories) if (number, index) not in scenario.shared)
        size += len(block.paths) * (len(block.initial) // 8 + sum(each.depth * value_size(each.width) for each in own))
    return size


def _identity(bundle: Bundle, scenario: Scenario, choice: Choice, watched: Watched) -> str:
    digest = hashlib.sha256(f"{bundle.identity} {scenario.fingerprint()} {choice.model.name} {watched}".encode())
    digest.update(np.stack([choice.leaders.site, choice.leaders.kind]).tobytes())
    return digest.hexdigest()


def _run_saving(batches: Iterator[int], tally: Tally, options: Options) -> None:
    """A stop loses only the batch that was running."""
    folder = Path(options.checkpoint) if options.checkpoint else None
    cycles, saved_at = 0, tally.seconds
    if folder:
        tally.save(folder)
    try:
        for length in batches:
            cycles += length
            is_due = (
                cycles >= every
                if (every := options.checkpoint_every)
                else tally.seconds - saved_at > _CHECKPOINT_SECONDS
            )
            if folder and is_due:
                tally.save(folder)
                cycles, saved_at = 0, tally.seconds
    except KeyboardInterrupt:
        if folder:
            log.info("saving a checkpoint in %s; --resume goes on from it", folder)
        raise
    finally:
        if folder:
            tally.save(folder)


def _write(drafts: list[Draft | None], grades: results.Grades, facts: dict[str, Any], scenario: Scenario) -> None:
    rows, report, svg = drafts
    if rows:
        rows.writelines(grades.csv_lines())
    if report:
        report.write(json.dumps(facts, indent=1).encode() + b"\n")
    if svg:
        title = f"{facts['top']}: {facts['model']} fault coverage"
        svg.write(picture(grades.curve(scenario.cycles, scenario.datasets), title).encode(errors="replace"))
    for draft in filter(None, drafts):
        draft.commit()
