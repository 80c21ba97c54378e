"""`--tie`: cut nets from their drivers, and hold them.

Plain connections are one net once a module is built, so ties are handed down the hierarchy as parameters are. An
instance gets what is left of each pattern after its own name, and only one that is named differently is built apart.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from gatec.verilog.draft import words
from gatec.verilog.draft.module import Draft, NetKind
from gatec.verilog.draft.scope import Scope, Signal
from gatec.verilog.parse.operands import number
from gatec.verilog.source.diagnostics import Problem
from gatec_runtime.errors import InputError
from gatec_runtime.support.names import counted, matcher

_INDEXED = re.compile(r"(.+)\[(-?[0-9]{1,18})\]", re.DOTALL)


@dataclass(frozen=True)
class Tie:
    pattern: str
    value: int
    rest: str
    """What is left to match inside the module at hand."""


Ties = tuple[Tie, ...]


def from_options(options: Mapping[str, str | int], top: str) -> Ties:
    """As a waveform viewer shows it, a name starts with the top module, so that is allowed too."""
    return tuple(
        Tie(pattern, _number(pattern, value), rest)
        for pattern, value in options.items()
        for rest in dict.fromkeys([pattern, pattern.removeprefix(f"{top}.")])
    )


def below(ties: Ties, path: tuple[str, ...]) -> Ties:
    prefix = ".".join((*path, "")) if ties else ""
    return tuple(dict.fromkeys(replace(tie, rest=rest) for tie in ties for rest in _after(tie.rest, prefix)))


def in_a_cell(ties: Ties) -> Ties:
    """A cell's nets are hidden from `*`, but can be named in full."""
    return tuple(tie for tie in ties if "*" not in tie.pattern)


def matches(ties: Ties, scopes: Sequence[Scope]) -> Iterator[tuple[Tie, Signal, dict[int, int]]]:
    """Each tie with a signal that it names, and the values for its nets."""
    for tie in ties:
        indexed = _INDEXED.fullmatch(tie.rest)
        fits, fits_vector = matcher(tie.rest), matcher(indexed[1] if indexed else "")
        for name, signal, first in _vectors(scopes):
            nets = range(first, first + signal.width)
            if not fits(name):
                offset = (
                    (int(indexed[2]) - signal.right) * (1 if signal.left >= signal.right else -1) if indexed else -1
                )
                nets = nets[offset : offset + 1] if offset >= 0 and signal.is_vector and fits_vector(name) else nets[:0]
            if nets and not -(1 << len(nets) - 1) <= tie.value < 1 << len(nets):
                raise InputError(
                    f"--tie {tie.pattern}: {tie.value} does not fit the {counted(len(nets), 'bit')} of '{name}'"
                )
            if nets:
                yield tie, signal, dict(zip(nets, words.from_integer(tie.value, len(nets)), strict=True))


def hold(draft: Draft, values: Mapping[int, int]) -> None:
    """Make the nets supplies, which no driver changes."""
    kinds = draft.kinds.table()
    draft.kinds.assign(kinds[~np.isin(kinds[:, 0], list(values))])
    draft.forbidden = [(wire, problem) for wire, problem in draft.forbidden if wire not in values]
    for net, value in values.items():
        draft.tie([net], bool(value))
        draft.kinds.add((net, NetKind.TIED))


def _vectors(scopes: Sequence[Scope]) -> Iterator[tuple[str, Signal, int]]:
    for scope in scopes:
        for name, signal in scope.symbols.items():
            if isinstance(signal, Signal) and not signal.memory:
                for word, indices in enumerate(product(*signal.dimensions)):
                    selects = "".join(f"[{index}]" for index in indices)
                    yield ".".join((*scope.path, name + selects)), signal, signal.first + word * signal.width


def _after(pattern: str, prefix: str) -> list[str]:
    """The patterns that can be left when `prefix` has been matched."""
    rests = {pattern}
    for letter in prefix:
        starred = {rest for rest in rests if rest.startswith("*")}
        rests = starred | {bare[1:] for rest in rests if (bare := rest.lstrip("*")).startswith(letter)}
        if not rests:
            break
    return sorted(rests)


def _number(pattern: str, value: str | int) -> int:
    try:
        if not isinstance(value, str):
            return int(value)
        if "'" not in value:
            return int(value, 10 if value.lstrip("+-").isdigit() else 0)
        if not (literal := number(value, 0)).x | literal.z:
            return literal.value
    except (ValueError, Problem):
        pass
    raise InputError(f"--tie {pattern}: '{value}' is not a number; write it as 12, 0xc, 0b1100 or 4'hc")
