"""The clocks of `run --clock`, and the instants into which they cut a cycle.

In a bundle with no clocks, an engine's cycle is one instant. A cycle of the run follows the first clock: it starts
half a period before that rises, with the inputs' change, and has an instant for that and for each edge of any clock.
"""

from __future__ import annotations

import dataclasses
import math
import numbers
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Plan
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.vectors import find_port
from gatec_runtime.options import Options, pairs
from gatec_runtime.support.guard import log

_FEMTOSECONDS = 10**6  # in a nanosecond
_MOST_INSTANTS = 1 << 22  # in one cycle


class Clock(NamedTuple):
    """Its edges are at `rise + k * half`, for k from 0."""

    port: int
    """Its number among the bundle's inputs."""
    half: int
    rise: int


@dataclass(frozen=True, eq=False)
class Instants:
    """Those of some cycles, in order."""

    origin: int
    times: NDArray[np.int64]
    """After `origin`. There is one more than there are instants: the start of the next cycle."""
    cycle: NDArray[np.intp]
    """Which of the cycles each is in."""
    sampled: NDArray[np.intp]
    """For each cycle, the last instant before its rise."""
    levels: dict[int, NDArray[np.uint8]]
    """By port."""


@dataclass(frozen=True, eq=False)
class Clocks:
    """Times are in ticks: picoseconds, or femtoseconds if an edge needs them."""

    each: tuple[Clock, ...]
    ticks: int
    """In a nanosecond."""
    others: tuple[int, ...]
    """The bundle's number for each input that is not a clock."""

    @property
    def instants_a_cycle(self) -> int:
        """At most, and not in cycle 0."""
        return sum(-(-2 * self.each[0].half // clock.half) for clock in self.each)

    def instants(self, cycles: range) -> Instants:
        _, half, rise = self.each[0]
        origin = rise - half + 2 * half * cycles.start if cycles.start else 0
        rises = rise + 2 * half * cycles.start - origin + 2 * half * np.arange(len(cycles))
        end = int(rises[-1]) + half
        edges = [np.arange(_first_edge(clock, origin), end, clock.half) for clock in self.each]
        times = np.unique(np.concatenate([*edges, rises[1:] - half]))
        if not cycles.start:  # every clock is low at first, even one that rises at time 0
            times = np.concatenate([[-1], times])
        levels = {clock.port: _levels(clock, origin, times) for clock in self.each}
        cycle = np.searchsorted(rises + half, times, side="right")
        return Instants(origin, np.append(times.clip(0), end), cycle, np.searchsorted(times, rises) - 1, levels)


def _first_edge(clock: Clock, origin: int) -> int:
    return min(clock.rise - origin, 1 << 62) if clock.rise >= origin else (clock.rise - origin) % clock.half


def _levels(clock: Clock, origin: int, times: NDArray[np.int64]) -> NDArray[np.uint8]:
    since = times + (origin - clock.rise if origin < clock.rise else (origin - clock.rise) % (2 * clock.half))
    return ((since >= 0) & (since // clock.half % 2 == 0)).astype(np.uint8)


def read_clocks(plan: Plan, options: Options) -> tuple[Plan, Clocks | None]:
    """Also gives the plan as vectors see it, with those ports as its clocks."""
    given = pairs(options.clock)
    if not given:
        return plan, None
    if plan.clocks:
        raise InputError(
            f"--clock is for a bundle compiled with --no-clock, and in this one gatec toggles '{plan.clocks[0]}' once "
            "a cycle; compile it again with --no-clock, or leave --clock out (--period sets the time of a cycle)"
        )
    if options.period != Options.period:
        log.warning("--period has no effect, since --clock gives the times")
    each = [_clock(plan, name, times) for name, times in given]
    ports = [clock.port for clock in each]
    if len(set(ports)) < len(ports):
        raise InputError(f"--clock names '{plan.inputs[max(ports, key=ports.count)].name}' twice; keep one")
    tick = 1000 if math.gcd(*(time for clock in each for time in clock[1:])) % 1000 == 0 else 1
    each = [Clock(port, half // tick, rise // tick) for port, half, rise in each]
    if max(each[0].rise, 2 * each[0].half) // min(clock.half for clock in each) > _MOST_INSTANTS:
        raise InputError(
            f"--clock: a cycle of '{given[0][0]}' would have over {_MOST_INSTANTS:,} edges; name a faster clock first"
        )
    others = tuple(number for number in range(len(plan.inputs)) if number not in ports)
    seen = dataclasses.replace(plan, clocks=tuple(dict(given)), inputs=tuple(plan.inputs[n] for n in others))
    return seen, Clocks(tuple(each), _FEMTOSECONDS // tick, others)


def _clock(plan: Plan, name: str, given: object) -> Clock:
    number, port = find_port(name, plan, "input", "--clock")
    if port.width != 1:
        raise InputError(f"--clock: '{name}' has {port.width} bits, and a clock has one")
    times: list[Any] = list(given) if isinstance(given, list | tuple) else [given]
    are_times = len(times) in (1, 2) and all(
        isinstance(time, numbers.Real) and 0 <= float(time) <= 1e9 for time in times
    )
    if not are_times or times[0] < 0.01:
        shown = ":".join(map(str, times))
        raise InputError(f"--clock {name}={shown}: give a period of 0.01 to 1e9 ns, and perhaps a first rise from 0")
    half = round(times[0] * _FEMTOSECONDS / 2)
    return Clock(number, half, round(times[1] * _FEMTOSECONDS) if times[1:] else half)
