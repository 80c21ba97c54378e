"""What a dump does between two rising edges that whole cycles leave out, where that can matter to the design."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Plan, Port, Sensitivity
from gatec_runtime.formats.digits import words_of
from gatec_runtime.formats.vcd.changes import Changes, Moments, Window
from gatec_runtime.support.values import Words

NO_CLOCK = "compile with --no-clock to follow every edge of the dump"

_INSENSITIVE = Sensitivity(0, 0, 0, 0, 0)


class Losses:
    def __init__(self, plan: Plan) -> None:
        self.serious: dict[str, tuple[int, str]] = {}
        """For each input that whole cycles cannot follow, the first such cycle and what it does there."""
        self.harmless_pulses: dict[str, int] = {}
        self.has_changes_at_edges = False
        self._inputs = [port for port in plan.inputs if port.used]
        self._clock = plan.clocks[0] if plan.has_unknowns and plan.clocks else None
        self._first_doubt: int | None = None
        self._toggled: dict[str, Words] = {}
        """The bits that have changed in the cycle that the last window left open."""

    def look(self, window: Window, ports: Mapping[str, Changes], clock: Changes, rises: Moments, cycle: int) -> None:
        """`cycle` is the one that is open as the window starts."""
        if self._clock:
            self._look_at_clock(self._clock, clock, rises, cycle)
        for port in self._inputs:
            if port.name not in ports or port.name in self.serious:
                continue
            changes = ports[port.name]
            moments = changes.moments[1:]
            places = np.searchsorted(rises, moments, "right")
            if len(rises) and not self.has_changes_at_edges:
                self.has_changes_at_edges = bool((rises[places - 1] == moments).any())
            sense = port.sensitivity or _INSENSITIVE
            matters = sense.timed | sense.active_high | sense.active_low
            if not matters and (port.width > 1 or port.name in self.harmless_pulses):
                continue
            toggles, already = self._toggles(port, sense, changes, window)
            cycles = cycle + places
            pulses = cycle + self._pulses(port, toggles & words_of([matters or 1], port.width), already, places, rises)
            is_high = (clock.before(moments + 1).values[:, 0] == 1) & (moments > window.start - (not window.is_first))
            early = cycles[is_high & (toggles & words_of([sense.timed], port.width)).any(axis=1)]
            if len(early):
                self.serious[port.name] = int(early[0]), "changes while the clock is high"
            elif len(pulses) and matters:
                self.serious[port.name] = int(pulses[0]), "pulses between two clock edges"
            elif pulses.any():  # testbenches often give an input one value and then another before the first edge
                self.harmless_pulses[port.name] = int(pulses[pulses > 0][0])

    def _look_at_clock(self, name: str, clock: Changes, rises: Moments, cycle: int) -> None:
        """gatec's own is never unknown. One that turns so after its last rise, as at `$dumpoff`, does no harm."""
        doubts = clock.moments[1:][clock.known[1:, 0] == 0]
        if self._first_doubt is None and len(doubts):
            self._first_doubt = cycle + int(np.searchsorted(rises, doubts[0]))
        if self._first_doubt is not None and self._first_doubt < cycle + len(rises):
            self.serious[name] = self._first_doubt, "becomes unknown"

    def _toggles(self, port: Port, sense: Sensitivity, changes: Changes, window: Window) -> tuple[Words, Words]:
        """The bits that each change turns over, and those that count as turned over before the first."""
        low, either = words_of([sense.active_low, sense.active_low | sense.active_high], port.width)
        levels = (changes.values ^ low) & changes.known
        toggles = levels[1:] ^ levels[:-1]
        if not window.is_first:
            return toggles, self._toggled[port.name]
        is_at_start = changes.moments[1:] == window.start
        toggles[is_at_start] = 0
        return toggles, levels[int(is_at_start.sum())] & either  # a reset that is active from the start

    def _pulses(
        self, port: Port, toggles: Words, already: Words, places: NDArray[np.intp], rises: Moments
    ) -> NDArray[np.intp]:
        """The cycles, counted from the open one, in which a bit changes more than once."""
        toggles, places = np.concatenate([already[None], toggles]), np.append(0, places)
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        once = np.bitwise_or.reduceat(toggles, firsts)
        self._toggled[port.name] = once[-1] * (places[-1] == len(rises))
        counts = np.add.reduceat(np.bitwise_count(toggles).sum(axis=1), firsts)
        return places[firsts[counts > np.bitwise_count(once).sum(axis=1)]]
