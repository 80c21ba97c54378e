"""What drivers of several strengths put on one wire, as gates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.draft import words
from gatec.verilog.draft.module import Draft, X, Z
from gatec.verilog.parse.syntax import HIGHZ, LEVELS, PULL, STRONG, SUPPLY

SWITCH, RESISTIVE_SWITCH = -1, -2
"""In the place of a strength, for a MOS switch, which passes on the strength of its input."""

_WEAKENED = (HIGHZ, 1, 1, 2, 2, LEVELS.index("weak"), PULL, PULL)  # IEEE 1364-2005, table 7-8


class Drive(NamedTuple):
    """`data` is 0 while `enable` is."""

    enable: int
    data: int


Levels = dict[int, Drive]
"""The drivers of a wire, taken together at each level of strength."""

FLOATING = Drive(ZERO, ZERO)


def when_on(draft: Draft, drive: Drive) -> int:
    """The same as its data while it is on, but known even if the enable is not."""
    enable, passed = draft.enabled.get(drive.data, (ZERO, ZERO))
    return passed if drive.data > Z and enable != ZERO and drive.enable in (enable, drive.data) else drive.data


def by_value(draft: Draft, drive: Drive, strength: int) -> Iterator[tuple[int, Drive]]:
    """A driver at its level, or at one level for its 1 and at another for its 0."""
    of_one, of_zero = divmod(strength, len(LEVELS))
    if of_one == of_zero:
        yield of_one, drive
    else:
        yield of_one, Drive(drive.data, drive.data)
        yield of_zero, Drive(draft.mux(drive.data, ZERO, drive.enable), ZERO)


def switched(draft: Draft, gate: int, levels: Levels, strength: int) -> Iterator[tuple[int, Drive]]:
    """What a switch passes on while `gate` is 1."""
    for level, drive in levels.items():
        passed = Drive(draft.and_(gate, drive.enable), draft.and_(gate, drive.data))
        yield (_WEAKENED[level] if strength == RESISTIVE_SWITCH else min(level, STRONG)), passed


def together(draft: Draft, drives: Iterable[tuple[int, Drive]], wired_and: bool, can_fight: bool) -> Levels:
    """Drivers of one level that fight give their OR, except on a `wand`; or else `x`, if the draft keeps unknowns."""
    groups: dict[int, list[Drive]] = {}
    for level, drive in drives:
        if level != HIGHZ and drive.enable != ZERO:
            groups.setdefault(level, []).append(drive)
    levels = {}
    for level, group in groups.items():
        enable = words.any_of(draft, [drive.enable for drive in group])
        if wired_and:
            terms = [draft.mux(drive.enable, drive.data, ONE) for drive in group]
            levels[level] = Drive(enable, draft.and_(enable, words.reduce(draft.and_, terms, ONE)))
        else:
            data = words.any_of(draft, [drive.data for drive in group])
            if draft.keeps_unknowns and can_fight and len(group) > 1:
                data = _unknown_in_a_fight(draft, Drive(enable, data), group)
            levels[level] = Drive(enable, data)
    return levels


def _unknown_in_a_fight(draft: Draft, merged: Drive, group: list[Drive]) -> int:
    """The data of a group of drivers, whose OR is `merged`."""
    lows = [draft.and_(each.enable, draft.not_(when_on(draft, each))) for each in group]
    none_low = draft.not_(words.any_of(draft, lows))
    data = draft.and_(merged.data, draft.or_(none_low, X))
    draft.enabled[data] = merged.enable, draft.or_(none_low, data)
    return data


def strongest(draft: Draft, levels: Levels, lowest: int = HIGHZ, highest: int = SUPPLY) -> Drive:
    """What the levels from `lowest` to `highest` make of the wire."""
    result = FLOATING
    for enable, data in (levels[level] for level in sorted(levels) if lowest <= level <= highest):
        if result.data != ZERO:
            data = draft.mux(enable, when_on(draft, Drive(enable, data)), result.data)
        result = Drive(draft.or_(enable, result.enable), data)
    return result
