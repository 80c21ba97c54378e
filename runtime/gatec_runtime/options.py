"""What a run is asked to do. The command line and `Chip.run` both end here, under the same names."""

from __future__ import annotations

import dataclasses
import numbers
import os
import re
import reprlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.support.files import FileName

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
    "compare_from": (0, OPEN_END),
    "threads": (1, 4096),
    "copies": (1, 4096),
    "checkpoint_every": (1, OPEN_END),
    "datasets_at_once": (1, OPEN_END),
}
_NEEDS = {
    "compare_from": "expect",
    "compare_nets": "expect",
    "trace_nets": "trace",
    "trace_cycles": "trace",
    "saif_nets": "saif",
    "checkpoint_every": "checkpoint",
    "resume": "checkpoint",
}


def _is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def _is_sequence(value: Any, is_item: Callable[[Any], bool]) -> bool:
    return isinstance(value, list | tuple) and all(map(is_item, value))


def _is_pair(value: object) -> bool:
    return isinstance(value, list | tuple) and len(value) == 2 and isinstance(value[0], str)


def _is_by_name(value: object) -> bool:
    return _is_sequence(list(value.items()) if isinstance(value, Mapping) else value, _is_pair)


def _is_names(value: object) -> bool:
    return isinstance(value, str) or _is_sequence(value, lambda item: isinstance(item, str))


def _is_vectors(value: object) -> bool:
    if isinstance(value, Mapping):
        return _is_by_name(value)
    return _is_file(value) or (_is_sequence(value, _is_file) and bool(value))


_FORMS: list[tuple[tuple[str, ...], Callable[[Any], bool], str]] = [
    (("stimulus", "expect"), _is_vectors, "a file, a folder, or a mapping from port names to arrays"),
    (("hold", "pass_", "clock"), _is_by_name, "a mapping from port names to numbers"),
    (("images", "image_base", "deposit", "dump"), _is_by_name, "a mapping with patterns as its keys"),
    (("reset",), lambda value: _is_names(value) or _is_by_name(value), "port names, or a mapping from them to 0 or 1"),
    (("compare_nets", "trace_nets", "saif_nets"), _is_names, "a pattern or a list of them"),
    (("init", "until", "tohost", "device", "target", "vcd_scope"), lambda value: isinstance(value, str), "a string"),
    (("hang_timeout",), lambda value: isinstance(value, numbers.Real), "a number"),
]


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
    image_base: ByName[int] = ()
    init: str | None = None
    random_x: int | None = None
    deposit: ByName[int] = ()
    clock: ByName[float | tuple[float, float]] = ()
    vcd_scope: str | None = None

    expect: Vectors | None = None
    compare_from: int = 0
    compare_nets: Sequence[str] | str = ()
    until: str | None = None
    tohost: str | None = None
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
        for field in dataclasses.fields(self):
            if getattr(self, field.name) is None:
                object.__setattr__(self, field.name, field.default)
        self._check_forms()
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
        if self.pass_ and not (self.until or self.tohost):
            raise InputError("--pass needs --until or --tohost")
        for name in ("random", "random_x"):
            if not isinstance(seed := getattr(self, name), numbers.Integral | None):
                raise InputError(f"{flag(name)} takes a whole number as its seed, not {seed!r}")
        if self.device not in DEVICES:
            raise InputError(f"--device is auto, cpu or cuda, not '{self.device}'{nearest(str(self.device), DEVICES)}")
        if self.hang_timeout is not None and not self.hang_timeout > 0:
            raise InputError(f"--hang-timeout must be more than 0 seconds, not {self.hang_timeout}")
        if not isinstance(self.period, numbers.Real) or not 0.01 <= self.period <= 1e9:
            raise InputError(f"--period takes nanoseconds, from 0.01 to 1e9, not {self.period!r}")
        if self.resume and (self.trace or self.saif or self.compare_nets):
            raise InputError("--compare-nets, --trace and --saif cannot go on from a checkpoint; leave out --resume")

    def _check_forms(self) -> None:
        """Python callers can pass anything; the command line's parser cannot."""
        for names, is_right, form in _FORMS:
            for name in names:
                if (value := getattr(self, name)) is not None and not is_right(value):
                    raise InputError(f"the option {name} takes {form}, not {reprlib.repr(value)}")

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
            first, last, only = (int(digits) if digits else None for digits in match.groups())
            ends = (first, last) if only is None else (only, only + 1)
    elif isinstance(span, range | slice):
        ends = (span.start, span.stop) if span.step in (None, 1) else None
    elif isinstance(span, list | tuple):
        ends = (span[0], span[1]) if len(span) == 2 else None
    elif isinstance(span, numbers.Integral):
        ends = (span, span + 1)
    if ends is not None and all(end is None or isinstance(end, numbers.Integral) for end in ends):
        start, stop = int(ends[0] or 0), OPEN_END if ends[1] is None else int(ends[1])
        if 0 <= start < stop:
            return range(start, stop)
    raise InputError(f"{option} takes A:B, for the numbers from A to B - 1, with A below B; not '{span}'")
