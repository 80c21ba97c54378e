"""What a campaign is asked to do, besides the options of the runs that it makes."""

from __future__ import annotations

import dataclasses
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.options import Options, Span, flag
from gatec_runtime.support.files import FileName

MODELS = ("stuck-at", "flip")
NOT_FOR_FAULTS = (
    *("random_x", "expect", "compare_from", "compare_nets"),
    *("output", "save_stimulus", "dump", "junit", "saif", "saif_nets"),
)
"""Options of a run. The good machine gives the expected values, and there are no outputs to keep."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FaultOptions:
    """Each is the option of `gatec faults` with the same name; docs/faults.md describes them."""

    model: str | None = None
    window: Span | None = None
    sites: Sequence[str] | str = ()
    list: FileName | None = None
    fault: Sequence[str] | str = ()
    sample: int | None = None
    seed: int = 0
    shard: str | None = None
    observe: Sequence[str] | str = ()
    alarm: Sequence[str] | str = ()
    results: FileName | None = None
    svg: FileName | None = None

    def __post_init__(self) -> None:
        for name, kind in _KINDS.items():
            if not isinstance(value := getattr(self, name), kind | None):
                raise InputError(f"{flag(name)} cannot be {value!r}")
        if self.model not in (None, *MODELS):
            raise InputError(f"--model is stuck-at or flip, not '{self.model}'{nearest(str(self.model), MODELS)}")
        if self.sample is not None and self.sample < 1:
            raise InputError(f"--sample must be 1 or more, not {self.sample}")
        if self.window is not None and self.model != "flip":
            raise InputError("--window needs --model flip")
        if self.list is not None and self.fault:
            raise InputError("give --list or --fault, not both")

    @property
    def share(self) -> tuple[int, int]:
        """The shard's place, from 0, and the number of shards. `0/N` is `N/N`, so that jobs may count from either."""
        match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", self.shard or "1/1")
        if not match or not int(match[1]) <= int(match[2]) > 0:
            raise InputError(f"--shard takes K/N, for the Kth of N shards, such as 1/4; not '{self.shard}'")
        return (int(match[1]) - 1) % int(match[2]), int(match[2])


_KINDS: dict[str, Any] = {
    **dict.fromkeys(("model", "shard"), str),
    **dict.fromkeys(("sites", "fault", "observe", "alarm"), str | list | tuple),
    **dict.fromkeys(("list", "results", "svg"), str | os.PathLike),
    **dict.fromkeys(("sample", "seed"), numbers.Integral),
}


def split_keywords(keywords: Mapping[str, Any]) -> tuple[Options, FaultOptions]:
    given = {name: value for name, value in keywords.items() if value is not None}
    own = {field.name for field in dataclasses.fields(FaultOptions)}
    known = [*own, "pass", *(field.name for field in dataclasses.fields(Options) if field.name not in NOT_FOR_FAULTS)]
    for name in given.keys() - known:
        raise InputError(f"a fault campaign has no option '{name}'{nearest(name, known)}")
    run = Options.from_keywords({name: value for name, value in given.items() if name not in own})
    return run, FaultOptions(**{name: value for name, value in given.items() if name in own})
