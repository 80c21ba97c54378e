"""What drivers of several strengths put on one wire, as gates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.draft import words
from gatec.verilog.draft.module import Draft, X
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
                lows = [draft.and_(each.enable, draft.not_(draft.enabled.get(each.data, each.data))) for each in group]
                data = draft.and_(data, draft.or_(draft.not_(words.any_of(draft, lows)), X))
            levels[level] = Drive(enable, data)
    return levels


def strongest(draft: Draft, levels: Levels, lowest: int = HIGHZ, highest: int = SUPPLY) -> Drive:
    """What the levels from `lowest` to `highest` make of the wire."""
    result = FLOATING
    for enable, data in (levels[level] for level in sorted(levels) if lowest <= level <= highest):
        data = draft.mux(enable, data, result.data) if result.data != ZERO else data
        result = Drive(draft.or_(enable, result.enable), data)
    return result
