"""What a run's summary says of unknown values."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from dataclasses import dataclass, replace

from gatec_runtime.bundle.plan import STANDS_FOR_X, Plan
from gatec_runtime.observe.origins import Origins
from gatec_runtime.options import Options
from gatec_runtime.results.replay import input_words, is_in_files
from gatec_runtime.results.report import Result
from gatec_runtime.support.names import counted, listed

_MOST_STEPS = 24
_NOT_FILLED = "an unknown input, an x in an image, a gap in a read-only memory or a read past a memory's end"


@dataclass(frozen=True)
class Fills:
    """What came of filling the unknown state in at random."""

    tried: int
    failed: int
    still_unknown: int
    """Unknown inputs, the `x` bits of images and tables, and words past a memory's end are not filled in."""
    varies: bool
    failing_seed: int | None


def after_reset_lines(names: list[str]) -> Iterator[str]:
    if names:
        yield f"{counted(len(names), 'bit')} of state still unknown after reset: {listed(names)}"


def origins_lines(result: Result, what: str, cycle: int, origins: Origins) -> Iterator[str]:
    count = counted(len(origins.sources), "source")
    yield f"in data set {result.dataset}, {what} is unknown in cycle {cycle}, from {count}: {listed(origins.sources)}"
    rows = [f"  {step.cycle:7}  {step.name}" + f"  ({step.source})" * bool(step.source) for step in origins.way]
    if len(rows) > _MOST_STEPS:
        rows[_MOST_STEPS // 2 : -_MOST_STEPS // 2] = [f"           and {len(rows) - _MOST_STEPS:,} more nets"]
    yield from ["    cycle  the way from the first, through", *rows] if rows else ()


def fills_lines(fills: Fills, result: Result, plan: Plan, command: list[str], options: Options) -> Iterator[str]:
    what, among = (
        "output" if result.mismatch else "result",
        f"{counted(fills.tried, 'random fill')} of the unknown state",
    )
    left = f", and {fills.still_unknown} leave it unknown" * bool(fills.still_unknown)
    if fills.still_unknown == fills.tried:
        yield f"the {what} stays unknown in {among}, so it follows {_NOT_FILLED}"
    elif fills.failed == fills.tried and not result.mismatch:
        yield f"the data set fails in all of {among}, so the unknown may not be the cause"
    elif fills.varies and not fills.failed:
        yield f"the data set does not fail in {among}{left}, but the cycle in which it ends varies"
    elif fills.varies:
        yield f"the {what} really varies: it is wrong in {fills.failed} of {among}{left}"
    elif fills.failed:
        yield f"the {what} did not vary in {among}: it is wrong in {fills.failed}{left}"
    else:
        yield f"the {what} did not vary in {among}{left}; if it is harmless, give the source a value with --deposit"
    if fills.failing_seed is not None and is_in_files(options):
        if options.random_x is None and any(STANDS_FOR_X in block.initial for block in plan.blocks):
            options = replace(options, random_x=fills.failing_seed)
        words = input_words(replace(options, init=options.init or f"random:{fills.failing_seed}"))
        select = ["--select", f"{result.dataset}:{result.dataset + 1}"]
        yield from ("to see one that fails:", f"  {shlex.join([*command, *words, *select])}")
