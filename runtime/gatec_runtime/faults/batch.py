"""Run some faults side by side until each is decided. Lanes that are done are packed away, so the rest run faster."""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.faults.good import GoodRun
from gatec_runtime.faults.lanes import NEVER, Lanes, Watched
from gatec_runtime.faults.models import Faults, Flips, Model, Numbers
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.snapshot import Snapshot, equal_states

_BURST_SECONDS = 0.25
_SHORTEST_BURST = 16
_WORTH_PACKING = 0.85  # of the tiles, at most, are still needed
_RUN_FOR_EACH_PACKING = 3  # times what the last packing took, so that packing takes a quarter of the time at most
_TILE = 512


@dataclass(frozen=True, eq=False)
class Findings:
    """Of shape (faults, data sets). A cycle that did not come is `NEVER`."""

    cycle: Numbers
    alarm_cycle: Numbers
    is_late: NDArray[np.bool_]


class Batch:
    """A *trial* is one fault on one of the good run's data sets. The first have no fault, and stay to the end."""

    def __init__(self, chip: LoadedChip, model: Model, good: GoodRun, watched: Watched, faults: Faults) -> None:
        self._chip, self._model, self._good, self._watched, self._faults = chip, model, good, watched, faults
        self._count = len(good.lengths)
        fault, self._row = np.divmod(np.arange((1 + len(faults)) * self._count), self._count)
        self._fault = fault - 1
        self._start = np.where(self._fault < 0, NEVER, model.starts(faults)[self._fault])
        self._is_open = self._start < good.lengths[self._row]
        self._differs, self._alarm, self._late = np.full((3, len(fault)), NEVER)
        self._loaded = self._needed(np.arange(len(fault)))
        """The trial in each lane."""
        self._burst = _SHORTEST_BURST

    def run(self, start: Snapshot, cycle: int, report: Callable[[float], object]) -> Findings:
        """`start` has the good machines at `cycle`, before any fault starts. `report` gets the share done."""
        began, last = time.perf_counter(), int(self._good.lengths.max())
        start.load(self._chip, self._row[self._loaded])
        while self._is_open.any():
            lanes = Lanes(self._chip, self._good, self._row[self._loaded], self._watched)
            next_packing = time.perf_counter() + _RUN_FOR_EACH_PACKING * (time.perf_counter() - began)
            while self._is_open.any():
                cycle = self._run_burst(lanes, cycle)
                report(1 - self._is_open.mean() * (1 - cycle / last))
                if time.perf_counter() >= next_packing and self._should_pack(cycle):
                    break
            began = time.perf_counter()
            if self._is_open.any():
                self._pack(cycle)
        is_late = (self._late == self._differs) & (self._late < NEVER)
        return Findings(
            *(each[self._count :].reshape(-1, self._count) for each in (self._differs, self._alarm, is_late))
        )

    def _run_burst(self, lanes: Lanes, cycle: int) -> int:
        loaded, began = self._loaded, time.perf_counter()
        starts = self._start[loaded]
        if len(due := np.flatnonzero(starts == cycle)):
            self._model.inject(self._chip, due, self._faults[self._fault[loaded[due]]])
        stop = min(cycle + min(self._burst, lanes.longest_burst), self._good.lengths[self._row[self._is_open]].max())
        stop = int(starts[starts > cycle].min(initial=stop))
        seen = lanes.run(range(cycle, stop))
        pace = int((stop - cycle) * _BURST_SECONDS / (time.perf_counter() - began))
        self._burst = max(_SHORTEST_BURST, min(pace, 2 * self._burst))  # most faults are found early

        was_open = self._is_open[loaded]
        for first, now in ((self._differs, seen.differs), (self._alarm, seen.alarm), (self._late, seen.is_late)):
            first[loaded[was_open]] = np.minimum(first[loaded], now)[was_open]
        is_decided = (self._differs[loaded] < NEVER) & ((self._alarm[loaded] < NEVER) | (not self._watched.alarms))
        self._is_open[loaded] &= ~is_decided & (seen.is_over == NEVER)
        return stop

    def _should_pack(self, cycle: int) -> bool:
        """Memories are dear to read, so here a flip is taken to be over when the state agrees with the good one's."""
        is_open = self._is_open[self._loaded]
        if isinstance(self._model, Flips):
            is_open &= ~equal_states(self._chip, self._row[self._loaded]) | (self._start[self._loaded] >= cycle)
        return -(-(int(is_open.sum()) + self._count) // _TILE) <= _WORTH_PACKING * -(-len(is_open) // _TILE)

    def _pack(self, cycle: int) -> None:
        kept = self._needed(self._loaded)
        snapshot = Snapshot.of(self._chip, np.searchsorted(self._loaded, kept))
        if isinstance(self._model, Flips):
            self._is_open[kept] &= ~snapshot.equals(self._row[kept]) | (self._start[kept] >= cycle)
        self._loaded = self._needed(kept)
        snapshot.load(self._chip, np.searchsorted(kept, self._loaded))

    def _needed(self, trials: Numbers) -> Numbers:
        return trials[self._is_open[trials] | (self._fault[trials] < 0)]


def advance(chip: LoadedChip, good: GoodRun, start: Snapshot, cycles: range) -> Snapshot:
    """The good machines after these cycles."""
    rows = np.arange(start.count)
    start.load(chip, rows)
    lanes = Lanes(chip, good, rows, Watched((), ()))
    for first in range(0, len(cycles), lanes.longest_burst):
        lanes.run(cycles[first : first + lanes.longest_burst])
    return Snapshot.of(chip, rows)
