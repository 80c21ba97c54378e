"""The command that runs one failed data set again, with a waveform around the cycle in which it failed."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from gatec_runtime.options import Options, flag, pairs, several
from gatec_runtime.results.report import Result

_CYCLES_BEFORE = 32
_CYCLES_AFTER = 4
_SINGLE_VALUES = (
    *("vcd_scope", "random", "datasets", "cycles", "reset_cycles", "init", "random_x"),
    *("compare_from", "until", "tohost", "period", "device", "target"),
)


def replay_lines(start: list[str], options: Options, failure: Result, cycles: int) -> list[str]:
    """`start` is the program and the bundle. There is no command for a run on arrays that are not in files."""
    if options.trace or not is_in_files(options):
        return []
    cycle = failure.cycle if failure.wrong_from is None else failure.wrong_from
    trace = ["--trace", f"dataset{failure.dataset}.vcd", "--trace-cycles", window_around(cycle, cycles)]
    command = shlex.join(
        [*start, *input_words(options), "--select", f"{failure.dataset}:{failure.dataset + 1}", *trace]
    )
    return [f"to replay data set {failure.dataset} with a waveform:", f"  {command}"]


def is_in_files(options: Options) -> bool:
    vectors_are_files = not any(isinstance(given, Mapping) for given in (options.stimulus, options.expect))
    return vectors_are_files and all(isinstance(image, str | os.PathLike) for _, image in pairs(options.images))


def window_around(cycle: int, cycles: int) -> str:
    return f"{max(0, cycle - _CYCLES_BEFORE)}:{min(cycles, cycle + _CYCLES_AFTER + 1)}"


def input_words(options: Options) -> Iterator[str]:
    """The options that decide a run's results."""
    for name in ("stimulus", "expect"):
        if (files := getattr(options, name)) is not None:
            paths = (str(Path(file)) for file in several(files))
            yield from (flag(name), *(f"./{path}" if path.startswith("-") else path for path in paths))
    for name, value in _settings(options):
        yield from [f"{flag(name)}={value}"] if value.startswith("-") else [flag(name), value]


def _settings(options: Options) -> Iterator[tuple[str, str]]:
    defaults = Options()
    for name in _SINGLE_VALUES:
        if getattr(options, name) != getattr(defaults, name):
            yield name, str(getattr(options, name))
    for name in ("hold", "reset", "pass_", "image_base", "deposit"):
        for port, value in pairs(options.resets if name == "reset" else getattr(options, name)):
            yield name, f"{port}={int(value):{'d' if abs(value) < 256 else '#x'}}"
    for pattern in several(options.compare_nets):
        yield "compare_nets", pattern
    for port, times in pairs(options.clock):
        yield "clock", f"{port}={':'.join(str(time).removesuffix('.0') for time in np.ravel(times).tolist())}"
    for pattern, image in pairs(options.images):
        yield "images", f"{pattern}={image}"
