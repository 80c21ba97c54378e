"""Work out a run's data sets and cycles from its options and from the lengths of its vectors and images."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from gatec_runtime.errors import InputError
from gatec_runtime.options import MOST_DATASETS, OPEN_END, Options, to_range
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted


@dataclass(frozen=True)
class Length:
    """What an array says about the size of the run. A length of 1 serves for all."""

    file: str
    what: str
    datasets: int
    cycles: int | None = None
    binding: bool = True
    """False for an array that is ignored, which only counts if no other has a length."""


def choose_datasets(lengths: Sequence[Length], options: Options) -> range:
    total = _agreed([(length, length.datasets) for length in lengths], options.datasets, "data set", "--datasets")
    if options.select is None:
        return range(total or 1)
    chosen = to_range(options.select, "--select")
    total = total or (1 if chosen.stop == OPEN_END else min(chosen.stop, MOST_DATASETS))
    if chosen.start >= total or total < chosen.stop < OPEN_END:
        raise InputError(
            f"--select {chosen.start}:{'' if chosen.stop == OPEN_END else chosen.stop} reaches past the run's "
            f"{counted(total, 'data set')}; choose within 0:{total}"
        )
    return range(chosen.start, min(chosen.stop, total))


def choose_cycles(lengths: Sequence[Length], options: Options) -> int:
    given = [(length, length.cycles) for length in lengths if length.cycles]
    cycles = _agreed(given, options.cycles, "cycle", "--cycles")
    ending = "--until" if options.until else "--tohost" if options.tohost else None
    if cycles is None and (ending or options.stimulus is None or not given):
        role = f", which is the time-out of {ending}" if ending else ", or a --stimulus"
        raise InputError(f"nothing says how many cycles to run; give --cycles N{role}")
    return cycles or 1


def check_waveforms(stimulus: Sequence[Length], expected: Sequence[Length], cycles: int) -> None:
    """Data sets may differ in length, but the two files of one may not: the rest of it would pass unchecked."""
    for given, wanted in zip(stimulus, expected, strict=False):
        if min(given.cycles or 0, cycles) != min(wanted.cycles or 0, cycles):
            raise InputError(
                f"lengths disagree: {given.what} has {counted(given.cycles or 0, 'cycle')}, and {wanted.what} has "
                f"{wanted.cycles:,}; give the expected waveforms in the order of the stimuli, each from a whole run"
            )


def _agreed(given: Sequence[tuple[Length, int]], asked: int | None, unit: str, option: str) -> int | None:
    """The one length on an axis. Asking for fewer than the files have takes their start."""
    longer = [(length, count) for length, count in given if count > 1]
    binding = [(length, count) for length, count in longer if length.binding]
    first_of: dict[str | None, tuple[Length, int]] = {}
    for length, count in binding:
        first, agreed = first_of.setdefault(length.file if asked else None, (length, count))
        if count != agreed:
            raise InputError(
                f"lengths disagree: {first.what} has {counted(agreed, unit)}, and {length.what} has {count:,}; "
                "make them equal, or 1 to serve for all"
            )
    if asked is None:
        return next((count for _, count in binding or longer), None)
    for length, count in first_of.values():
        if count < asked:
            raise InputError(
                f"lengths disagree: {option} asks for {counted(asked, unit)}, and {length.what} has only {count:,}; "
                f"lower {option}, or leave it out"
            )
        if count > asked:
            log.info("taking the first %s of the %s in %s", f"{asked:,}", counted(count, unit), length.file)
    return asked
