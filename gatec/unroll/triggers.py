"""The edges that flip-flops and write ports act on. With `--xprop`, an edge can be in doubt."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from gatec.netlist.module import IN_DOUBT, Storage, WritePort
from gatec.unroll.builder import Builder
from gatec.unroll.moment import Moment


class Trigger(NamedTuple):
    clock: int
    upper: int
    """The same net, for a clock that is never unknown."""
    in_doubt: bool


def trigger_of(port: WritePort) -> Trigger:
    return Trigger(port.clock, port.upper_clock or port.clock, port.in_doubt)


def flip_flops_by_trigger(storage: Storage) -> dict[Trigger, list[tuple[int, int]]]:
    """Each is a slot and the net that it takes."""
    found = defaultdict(list)
    control, data, doubts = (
        storage.control.tolist(),
        storage.data.tolist(),
        [*(storage.initial == IN_DOUBT).tolist(), False, False],
    )
    for slot, is_latch in enumerate(storage.is_latch.tolist()):
        if doubts[slot]:
            found[Trigger(control[slot - 2], control[slot], True)].append((slot - 2, data[slot]))
        elif not is_latch:
            found[Trigger(control[slot], control[slot + 2 * doubts[slot + 2]], False)].append((slot, data[slot]))
    return found


def edge_between(builder: Builder, trigger: Trigger, before: Moment, now: Moment) -> int:
    """An unknown clock may rise unseen, but only if something that it depends on has acted, and so made new logic."""
    was, is_now = (moment.values(trigger[:2]) for moment in (before, now))
    if was == is_now:
        return 0
    sure = builder.and_(is_now[0], was[1] ^ 1)
    if not trigger.in_doubt:
        return sure
    return builder.and_(builder.and_(is_now[1], was[0] ^ 1), sure ^ 1)
