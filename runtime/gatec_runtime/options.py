"""What a run is asked to do. The command line and `Chip.run` both end here, under the same names."""

from __future__ import annotations

import dataclasses
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.files import FileName

T = TypeVar("T")

Vectors = FileName | Sequence[FileName] | Mapping[str, ArrayLike]
"""A file, a folder, several files that are one data set each, or arrays by port."""

ByName = Mapping[str, T] | Sequence[tuple[str, T]]
Span = range | slice | tuple[int, int] | int | str
"""From A up to B: also as the text `A:B`, where either may be left out. A single number is just that one."""

OPEN_END = 1 << 62
MOST_DATASETS = (1 << 31) - 1
DEVICES = ("auto", "cpu", "cuda")

_LIMITS = {
    "datasets": (1, MOST_DATASETS),
    "cycles": (1, OPEN_END),
    "reset_cycles": (0, OPEN_END),
    "threads": (1, 4096),
    "copies": (1, 4096),
    "checkpoint_every": (1, OPEN_END),
    "datasets_at_once": (1, OPEN_END),
}
_NEEDS = {
    "pass_": "until",
    "trace_nets": "trace",
    "trace_cycles": "trace",
    "saif_nets": "saif",
    "checkpoint_every": "checkpoint",
    "resume": "checkpoint",
}


@dataclass(frozen=True, kw_only=True, eq=False)
class Options:
    """Each is the option of `gatec run` with the same name; docs/run.md describes them."""

    stimulus: Vectors | None = None
    random: int | None = None
    datasets: int | None = None
    cycles: int | None = None
    select: Span | None = None
    hold: ByName[int] = ()
    reset: ByName[int] | Sequence[str] | str = ()
    reset_cycles: int = 4
    images: ByName[FileName | ArrayLike] = ()
    init: str = "zero"
    vcd_scope: str | None = None

    expect: Vectors | None = None
    until: str | None = None
    pass_: ByName[int] = ()

    output: FileName | None = None
    save_stimulus: FileName | None = None
    dump: ByName[FileName] = ()
    report: FileName | None = None
    junit: FileName | None = None
    trace: FileName | None = None
    trace_nets: Sequence[str] | str = ()
    trace_cycles: Span | None = None
    saif: FileName | None = None
    saif_nets: Sequence[str] | str = ()
    period: float = 10.0

    device: str = "auto"
    target: str | None = None
    threads: int | None = None
    copies: int = 1
    datasets_at_once: int | None = None
    mpi: bool = False
    hang_timeout: float | None = None
    dry_run: bool = False

    checkpoint: FileName | None = None
    checkpoint_every: int | None = None
    resume: bool = False

    def __post_init__(self) -> None:
        for name, (lowest, highest) in _LIMITS.items():
            value = getattr(self, name)
            if value is None:
                continue
            if not isinstance(value, numbers.Integral) or not lowest <= int(value) <= highest:
                raise InputError(f"{flag(name)} must be a whole number from {lowest} to {highest:,}, not {value!r}")
            object.__setattr__(self, name, int(value))
        for name, needed in _NEEDS.items():
            if getattr(self, name) and not getattr(self, needed):
                raise InputError(f"{flag(name)} needs {flag(needed)}")
        if self.random is not None and not isinstance(self.random, numbers.Integral):
            raise InputError(f"--random takes a whole number as its seed, not {self.random!r}")
        if self.device not in DEVICES:
            raise InputError(f"--device is auto, cpu or cuda, not '{self.device}'{nearest(str(self.device), DEVICES)}")
        if self.hang_timeout is not None and not self.hang_timeout > 0:
            raise InputError(f"--hang-timeout must be more than 0 seconds, not {self.hang_timeout}")
        if not isinstance(self.period, numbers.Real) or not 0.01 <= self.period <= 1e9:
            raise InputError(f"--period takes nanoseconds, from 0.01 to 1e9, not {self.period!r}")
        if self.resume and (self.trace or self.saif):
            raise InputError("--trace and --saif cannot go on from a checkpoint; leave out --resume")

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Options:
        known = [field.name for field in dataclasses.fields(cls)]
        keywords = {"pass_" if name == "pass" else name: value for name, value in keywords.items()}
        for name in keywords.keys() - known:
            hint = "; it is chosen by gatec.compile" if name == "parts" else nearest(name, known)
            raise InputError(f"a run has no option '{name}'{hint}")
        return cls(**keywords)

    @property
    def resets(self) -> list[tuple[str, int]]:
        """Each reset with its active level."""
        given = pairs(self.reset) if isinstance(self.reset, Mapping) else several(self.reset)
        return [(item, 1) if isinstance(item, str) else item for item in given]


def flag(name: str) -> str:
    """An option's spelling on the command line."""
    return "--image" if name == "images" else "--" + name.rstrip("_").replace("_", "-")


def pairs(given: ByName[T]) -> list[tuple[str, T]]:
    return list(given.items() if isinstance(given, Mapping) else given)


def several(given: Any) -> list[Any]:
    """One name or file, or a sequence of them, as a list."""
    return [given] if isinstance(given, str | os.PathLike) else list(given)


def to_range(span: Span, option: str) -> range:
    """A span as a range, which stops at `OPEN_END` if it has no end."""
    ends: tuple[Any, Any] | None = None
    if isinstance(span, str):
        if match := re.fullmatch(r"([0-9]{0,18}):([0-9]{0,18})|([0-9]{1,18})", span):
            ends = (match[3], int(match[3]) + 1) if match[3] else (match[1] or None, match[2] or None)
    elif isinstance(span, range | slice):
        ends = (span.start, span.stop) if span.step in (None, 1) else None
    else:
        ends = span if isinstance(span, tuple) else (span, span + 1)
    if ends is not None:
        start, stop = int(ends[0] or 0), OPEN_END if ends[1] is None else int(ends[1])
        if 0 <= start < stop:
            return range(start, stop)
    raise InputError(f"{option} takes A:B, for the numbers from A to B - 1, with A below B; not '{span}'")
