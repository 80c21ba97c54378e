"""When in a cycle a pin can change.

A cycle has three steps in which things settle: inputs applied, clocks risen, clocks fallen. A step is a few *deltas*.
In delta 0 its cause has spread through the logic, and in each later delta so has one more round of flip-flop changes.
"""

from __future__ import annotations

Time = tuple[int, int]
"""A step and a delta."""

START: Time = (0, 0)
STEPS = 3
VARIES = 2

Timing = tuple[tuple[Time, int], ...]
"""The times at which a pin takes a new value, from `START` on, each with that value: 0, 1 or `VARIES`."""

STEADY: Timing = ((START, VARIES),)
CLOCKED: Timing = ((START, 0), ((1, 0), 1), ((2, 0), 0))


def constant(value: int) -> Timing:
    return ((START, value),)


def last_change(timing: Timing, time: Time) -> tuple[Time, int]:
    return max(change for change in timing if change[0] <= time)


def either(first: Timing, second: Timing) -> Timing:
    """The timing that covers both, for a pin that is wired differently from one instance to the next."""
    changes = []
    for time in sorted({time for time, _ in first + second}):
        one, other = last_change(first, time)[1], last_change(second, time)[1]
        changes.append((time, one if one == other else VARIES))
    return tuple(changes)
