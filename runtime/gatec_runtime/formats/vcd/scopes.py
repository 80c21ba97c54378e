"""Find the design in a dump: its scope, and the signals that hold each of its ports."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from gatec_runtime.bundle.plan import Port
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.text import FilePath
from gatec_runtime.formats.vcd.header import Header, Scope, Variable, scope_matches

_RANGED = re.compile(r"(.+?)[\[(](-?\d{1,9})(?:(?::|to|downto)(-?\d{1,9}))?[\])]")


@dataclass(frozen=True)
class Slice:
    """Some bits of a signal."""

    code: str
    signal_width: int
    low: int
    width: int


Signals = dict[str, tuple[Slice, ...]]
"""For each port, the slices that make it up, least significant first."""


def candidates(
    path: FilePath, header: Header, ports: Mapping[str, Port], top: str, scope_name: str | None
) -> dict[Scope, Signals]:
    """The scopes that have the most of the design's ports, and their signals."""
    scopes = list(header.scopes) if scope_name is None else _named(path, list(header.scopes), scope_name)
    names = _Names(ports)
    found = {scope: names.signals(header.scopes[scope]) for scope in scopes if header.scopes[scope]}

    def score(scope: Scope) -> tuple[int, int, int, bool]:
        signals, exact = found[scope]
        fitting = sum(_width(slices) == ports[port].width for port, slices in signals.items())
        return len(signals), fitting, exact, scope[-1:] == (top,)

    best_score = max(map(score, found), default=(0,))
    if not best_score[0]:
        raise InputError(f"{path}: no scope has signals named like the design's ports; was the design dumped?")
    best = {scope: signals for scope, (signals, _) in found.items() if score(scope) == best_score}
    for scope, signals in best.items():
        for port, slices in signals.items():
            if _width(slices) != ports[port].width:
                sizes = f"has {_width(slices)} bits, but the port has {ports[port].width}"
                raise InputError(f"{path}: {'.'.join((*scope, port))} {sizes}")
    return best


def contenders(scopes: Mapping[Scope, Signals]) -> tuple[Scope, list[Scope], list[Scope]]:
    """The likeliest scope, the other outermost ones, and its children if it is the root.

    A testbench, the design and a module inside it may all have signals of the same names. The outermost scope is the
    design or mirrors it, unless it is the root and its children say otherwise.
    """
    chosen, *others = [scope for scope in scopes if not any(scope[:depth] in scopes for depth in range(len(scope)))]
    return chosen, others, [scope for scope in scopes if len(chosen) == 1 and scope[:-1] == chosen]


def _named(path: FilePath, scopes: Sequence[Scope], name: str) -> list[Scope]:
    names = {scope: ".".join(scope) for scope in scopes}
    tests: list[Callable[[Scope], bool]] = [
        lambda scope: names[scope] == name,
        lambda scope: names[scope].endswith(f".{name}"),
        lambda scope: scope_matches(scope, name),
    ]
    for test in tests:
        if found := list(filter(test, scopes)):
            return found
    raise InputError(f"{path} has no scope '{name}'{nearest(name, names.values())}")


class _Names:
    """Matches a scope's variables with ports: by their exact names, or else in any case where that leaves no doubt."""

    def __init__(self, ports: Mapping[str, Port]) -> None:
        self._ports = ports
        self._bits: dict[str, list[tuple[str, int]]] = defaultdict(list)
        """The ports that are the bits of a bus that was split, with their indices."""
        for port in ports.values():
            if port.width == 1 and (ranged := _RANGED.fullmatch(port.name)) and ranged[3] is None:
                self._bits[ranged[1]].append((port.name, int(ranged[2])))
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for name in (*ports, *self._bits):
            self._spellings[name.casefold()].add(name)

    def signals(self, variables: Sequence[Variable]) -> tuple[Signals, int]:
        """Also gives how many ports were found under their exact names."""
        exact = self._matched(variables, lambda name: name)
        dumped: dict[str, set[str]] = defaultdict(set)
        for variable in variables:
            ranged = _RANGED.fullmatch(variable.name)
            for name in (variable.name, ranged[1]) if ranged else (variable.name,):
                dumped[name.casefold()].add(name)

        def respelled(name: str) -> str:
            ours = self._spellings.get(name.casefold(), ())
            return next(iter(ours)) if len(ours) == len(dumped[name.casefold()]) == 1 else name

        loose = self._matched(variables, respelled).items()
        return {port: slices for port, slices in loose if _width(slices) == self._ports[port].width} | exact, len(exact)

    def _matched(self, variables: Sequence[Variable], spelled: Callable[[str], str]) -> Signals:
        whole: Signals = {}
        bits: Signals = {}
        pieces: dict[str, dict[int, Slice]] = defaultdict(dict)
        for variable in variables:
            all_of_it = Slice(variable.code, variable.width, 0, variable.width)
            ranged = _RANGED.fullmatch(variable.name)
            name, left, right = spelled(variable.name), variable.width - 1, 0
            if name in self._ports:
                whole[name] = (all_of_it,)
            elif ranged and name not in self._bits:
                name, left, right = spelled(ranged[1]), int(ranged[2]), int(ranged[3] or ranged[2])
                if name in self._ports and variable.width == self._ports[name].width:
                    whole[name] = (all_of_it,)
                elif name in self._ports:
                    pieces[name][left] = all_of_it
            if abs(left - right) + 1 == variable.width:
                for port, index in self._bits.get(name, ()):
                    if min(left, right) <= index <= max(left, right):
                        bits[port] = (Slice(variable.code, variable.width, abs(index - right), 1),)
        joined = {
            port: tuple(found[index] for index in sorted(found, reverse=self._ports[port].ascending))
            for port, found in pieces.items()
        }
        return bits | joined | whole


def _width(slices: Sequence[Slice]) -> int:
    return sum(each.width for each in slices)
