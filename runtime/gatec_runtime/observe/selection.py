"""Choose nets by their hierarchical names, without ever listing all the names of a large chip.

A name is an instance's path and then a name in its block. So a pattern is cut in two at every place where the one
could end and the other begin, and each half is matched against its own list.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices, Plan
from gatec_runtime.bundle.probe import Probe, Probes
from gatec_runtime.errors import InputError
from gatec_runtime.support.names import hint, matcher, natural_key

MOST_BITS = 20_000_000

_MOST_SUGGESTED = 20_000

_Match = tuple[int, Sequence[int], NDArray[np.bool_]]
"""A block, some of its instances, and a mark for each of its names."""


class Variable(NamedTuple):
    """A declared wire or register. Its bits are those from `first` among the selection's, rightmost first."""

    scope: tuple[str, ...]
    name: str
    bounds: tuple[int, int] | None
    is_cell_pin: bool
    first: int
    width: int

    @property
    def path(self) -> str:
        return ".".join((*self.scope, self.name))

    @property
    def indices(self) -> range:
        """The declared index of each bit of a vector."""
        left, right = self.bounds or (0, 0)
        return range(right, left + 1) if left >= right else range(right, left - 1, -1)


@dataclass(frozen=True, eq=False)
class _Choice:
    """Some names of one block, in each of some instances."""

    block: int
    instances: Indices
    names: Indices


class Selection:
    def __init__(self, probes: Probes, choices: Sequence[_Choice]) -> None:
        self._chosen = [(probes.blocks[choice.block], choice) for choice in choices]
        self.bits = sum(len(choice.instances) * int(np.diff(p.start)[choice.names].sum()) for p, choice in self._chosen)

    def nets(self, option: str) -> Indices:
        """A block, an instance and a net for each bit."""
        if self.bits > MOST_BITS:
            raise InputError(
                f"{option}: {self.bits:,} bits of nets are too many to follow, and the limit is {MOST_BITS:,}; "
                f"choose fewer with {option}-nets PATTERN, such as the nets of one instance"
            )
        rows = [np.zeros((0, 3), np.int32)]
        for probe, choice in self._chosen:
            widths = np.diff(probe.start)[choice.names]
            places = np.repeat(probe.start[choice.names] - (np.cumsum(widths) - widths), widths) + np.arange(
                widths.sum()
            )
            columns = np.broadcast_arrays(np.int32(choice.block), choice.instances[:, None], probe.nets[places])
            rows.append(np.stack(columns, axis=-1).reshape(-1, 3))
        return np.concatenate(rows)

    def variables(self) -> Iterator[Variable]:
        first = 0
        for probe, choice in self._chosen:
            declarations = list(_declarations(probe, choice.names))
            for instance in choice.instances.tolist():
                path = probe.scope_paths[instance]
                for scope, name, bounds, is_cell_pin, width in declarations:
                    yield Variable(path + scope, name, bounds, is_cell_pin, first, width)
                    first += width

    @cached_property
    def listed(self) -> list[Variable]:
        return list(self.variables())

    def by_scope(self) -> Iterator[tuple[int, tuple[str, ...], list[Variable]]]:
        """A walk through the hierarchy: how many scopes to leave, those to enter, and the variables found there."""
        scopes: dict[tuple[str, ...], list[Variable]] = defaultdict(list)
        for variable in self.listed:
            scopes[variable.scope].append(variable)
        here: tuple[str, ...] = ()
        for scope in sorted(scopes, key=lambda path: [(natural_key(name), name) for name in path]):
            common = 0
            while common < min(len(here), len(scope)) and here[common] == scope[common]:
                common += 1
            yield len(here) - common, scope[common:], scopes[scope]
            here = scope
        yield len(here), (), []


def _is_users(probe: Probe) -> NDArray[np.bool_]:
    """The names that the compiler's passes add start with a space."""
    return np.array([not name.startswith(" ") for name in probe.name], np.bool_)


def _is_cell_pin(probe: Probe) -> NDArray[np.bool_]:
    marks = np.zeros(len(probe.name), np.bool_)
    marks[probe.cell_pins] = True
    return marks


def _declarations(
    probe: Probe, names: Indices
) -> Iterator[tuple[tuple[str, ...], str, tuple[int, int] | None, bool, int]]:
    columns = (probe.scope, probe.is_vector, probe.left, probe.right, _is_cell_pin(probe), np.diff(probe.start))
    for name, scope, is_vector, left, right, is_cell_pin, width in zip(
        names.tolist(), *(column[names].tolist() for column in columns), strict=True
    ):
        *cell, last = probe.name[name].rsplit(" ", 1) if is_cell_pin else [probe.name[name]]
        yield (*probe.scopes[scope], *cell), last, (left, right) if is_vector else None, is_cell_pin, width


class NetIndex:
    """The names of a chip. The pins of library cells are among them only if `cell_pins` is set."""

    def __init__(self, plan: Plan, probes: Probes, cell_pins: bool) -> None:
        self._plan, self._probes = plan, probes
        self._offered = [
            (np.diff(probe.start) > 0) & _is_users(probe) & (cell_pins | ~_is_cell_pin(probe))
            for probe in probes.blocks
        ]

    def everything(self) -> Selection:
        counts = [len(block.paths) for block in self._plan.blocks]
        return self._selection([(block, range(count), self._offered[block]) for block, count in enumerate(counts)])

    def top_level(self, names: Sequence[str]) -> Selection:
        return self._selection([self._in_top(names)])

    def matching(self, pattern: str) -> Selection:
        return self._selection(self._matches(pattern))

    def find(self, patterns: Sequence[str], option: str, also: Sequence[str] = ()) -> Selection:
        """What the patterns match, each of which must match something, and the top module's nets named in `also`."""
        found = [self._in_top(also)]
        for pattern in patterns:
            matches = self._matches(pattern)
            if not matches:
                raise InputError(f"{option}: '{pattern}' matches no net{self.suggestion(pattern)}")
            found += matches
        return self._selection(found)

    def suggestion(self, pattern: str, others: Sequence[str] = ()) -> str:
        """What to append to a message about a pattern that matches nothing, here or among `others`."""
        for candidate in (f"{pattern}.*", f"*.{pattern}"):
            if self._matches(candidate):
                return f"; did you mean '{candidate}'?"
        # A large chip has too many names to compare, so look only in the deepest scope that the pattern gets right.
        scopes = pattern.split(".")[:-1]
        while scopes and not self._matches(".".join([*scopes, "*"])):
            scopes.pop()
        near = self.matching(".".join([*scopes, "*"])).variables()
        return hint(pattern, [*others, *(variable.path for variable in islice(near, _MOST_SUGGESTED))], "nets")

    @cached_property
    def _local_names(self) -> list[list[str]]:
        by_block = []
        for probe in self._probes.blocks:
            prefixes = [".".join((*scope, "")) for scope in probe.scopes]
            scoped = zip(probe.scope.tolist(), probe.name, strict=True)
            by_block.append([prefixes[scope] + name.replace(" ", ".") for scope, name in scoped])
        return by_block

    def _in_top(self, names: Sequence[str]) -> _Match:
        top, wanted = self._probes.blocks[0], set(names)
        outermost = np.array([not scope for scope in top.scopes], np.bool_)[top.scope]
        return 0, [0], self._offered[0] & outermost & np.array([name in wanted for name in top.name], np.bool_)

    def _matches(self, pattern: str) -> list[_Match]:
        """As a waveform viewer shows it, a name starts with the top module, so that is allowed too."""
        inner = pattern.removeprefix(f"{self._plan.top}.")
        return list(self._plain_matches(pattern)) or (list(self._plain_matches(inner)) if inner != pattern else [])

    def _plain_matches(self, pattern: str) -> Iterator[_Match]:
        halves = [("", pattern)]
        halves += [(pattern[: at + 1], pattern[at + 1 :]) for at, letter in enumerate(pattern) if letter == "."]
        halves += [(pattern[: at + 1], pattern[at:]) for at, letter in enumerate(pattern) if letter == "*"]
        for head, tail in halves:
            fits_head, fits_tail = matcher(head), matcher(tail)
            for number, block in enumerate(self._plan.blocks):
                instances = [index for index, path in enumerate(block.paths) if fits_head(path and f"{path}.")]
                if instances:
                    fits = np.array([bool(fits_tail(name)) for name in self._local_names[number]], np.bool_)
                    if (names := fits & self._offered[number]).any():
                        yield number, instances, names

    def _selection(self, matches: Sequence[_Match]) -> Selection:
        """Matches may overlap, so instances are grouped by the matches that they are in."""
        memberships: dict[tuple[int, int], list[int]] = defaultdict(list)
        for number, (block, instances, _) in enumerate(matches):
            for instance in instances:
                memberships[block, instance].append(number)
        groups: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for (_, instance), numbers in sorted(memberships.items()):
            groups[tuple(numbers)].append(instance)
        choices = []
        for group, members in groups.items():
            names = np.flatnonzero(np.any([matches[number][2] for number in group], axis=0))
            choices.append(_Choice(matches[group[0]][0], np.array(members, np.int32), names.astype(np.int32)))
        return Selection(self._probes, choices)
