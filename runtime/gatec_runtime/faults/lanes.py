"""Data sets of a chip that each repeat one of a good run's, cycle by cycle."""

from __future__ import annotations

from dataclasses import dataclass
from typing import cast

import numpy as np

from gatec_runtime.faults.good import GoodRun
from gatec_runtime.faults.models import Numbers
from gatec_runtime.results.verdicts import NONE, Verdicts
from gatec_runtime.run.bursts import Timing
from gatec_runtime.run.endings import Ender
from gatec_runtime.support.values import value_size, value_type, word_axis
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.sources import Reference, Repeated, Vector

NEVER = np.iinfo(np.int64).max

_BURST_BYTES = 1 << 26
_LONGEST_BURST = 1 << 14


@dataclass(frozen=True)
class Watched:
    """Outputs, by their numbers."""

    observed: tuple[int, ...]
    alarms: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Seen:
    """For each lane, the first cycle of a burst in which each of these happened, or `NEVER`."""

    differs: Numbers
    """An observed output, or how the data set ended."""
    alarm: Numbers
    is_late: Numbers
    """The good machine ended, and this one did not."""
    is_over: Numbers
    """There is no more to see."""


class Lanes:
    """`chip` has been loaded, and lane `k` follows row `rows[k]` of the good run."""

    def __init__(self, chip: LoadedChip, good: GoodRun, rows: Numbers, watched: Watched) -> None:
        given, ports = good.scenario, good.scenario.plan.outputs
        self._chip, self._good, self._rows = chip, good, rows
        chip.number_datasets(given.datasets.start + rows)

        def output(port: int) -> Repeated:
            width = ports[port].width
            return Repeated(Vector(good.outputs[port], width, given.datasets.start), given.datasets, rows, width)

        self._scenario = given.repeated(given.datasets, rows)
        self._expected = {port: Reference(cast(Vector, output(port)), None) for port in watched.observed}
        self._good_alarms = {port: output(port) for port in watched.alarms}
        self._verdicts = Verdicts(self._scenario)
        self._ender = Ender(self._scenario, chip, self._verdicts, may_stop=False) if given.has_endings else None
        self._wanted = {*watched.alarms, *(self._ender.ports if self._ender else ())}
        self._next_step: int | None = None

    @property
    def longest_burst(self) -> int:
        """Lanes that all follow one data set share their inputs and expected values."""
        if self._ender and self._ender.polls:
            return 1
        scenario, is_mixed = self._scenario, len(self._good.lengths) > 1
        widths = [scenario.plan.outputs[port].width for port in (*self._wanted, *(self._expected if is_mixed else ()))]
        widths += [source.width for source in scenario.inputs.values() if is_mixed]
        size = (
            len(self._rows)
            * sum(map(value_size, widths))
            * (scenario.clocks.instants_a_cycle if scenario.clocks else 1)
        )
        return min(max(1, _BURST_BYTES // (size + 1)), _LONGEST_BURST)

    def run(self, cycles: range) -> Seen:
        timing = Timing.of(self._scenario, cycles, cycles.start if self._next_step is None else self._next_step)
        self._next_step = timing.steps.stop
        count, ports = len(self._rows), self._scenario.plan.outputs
        outputs = {
            port: np.empty((count, len(cycles), *word_axis(ports[port].width)), value_type(ports[port].width))
            for port in self._wanted
        }
        if self._ender:
            self._ender.before_burst()
        differs, alarm = np.full((2, count), NEVER)
        for share, found in timing.run(self._chip, outputs, self._expected, False):
            own = differs[share.start : share.stop]
            own[:] = np.minimum(own, np.where(found.cycle == NONE, NEVER, found.cycle))
        for port, good in self._good_alarms.items():
            raised = (
                (outputs[port] != good.window(self._chip.datasets, cycles)).reshape(count, len(cycles), -1).any(axis=2)
            )
            alarm = np.minimum(alarm, np.where(raised.any(axis=1), cycles.start + raised.argmax(axis=1), NEVER))
        if self._ender:
            self._ender.after_burst(timing, outputs)
        return self._judged(cycles, differs, alarm)

    def _judged(self, cycles: range, differs: Numbers, alarm: Numbers) -> Seen:
        """Nothing counts after either machine has ended, and an ending that differs is a difference."""
        good, own, rows = self._good.verdicts, self._verdicts, self._rows
        end, good_end = (np.where(each == NONE, NEVER, each) for each in (own.end, good.end[rows]))
        last = np.minimum(end, self._good.lengths[rows] - 1)
        is_over = np.where(last < cycles.stop, last, NEVER)
        other_verdict = own.failed_port != good.failed_port[rows]
        if self._scenario.tohost:
            other_verdict |= own.tohost != good.tohost[rows]
        ends_otherwise = (np.where(end > last, NEVER, end) != good_end) | ((end == last) & other_verdict)
        differs = np.minimum(np.where(differs <= last, differs, NEVER), np.where(ends_otherwise, is_over, NEVER))
        is_late = np.where((good_end == last) & (end > last), is_over, NEVER)
        return Seen(differs, np.where(alarm <= last, alarm, NEVER), is_late, is_over)
