"""What has become of each data set: when it ended, whether it passed, and its first wrong output."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.engine import Mismatches
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.support.values import Values, word_count

NONE = -1


class Verdicts:
    """Each array has a row for each data set of the scenario."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        count = len(scenario.datasets)

        def room_for(ports: Collection[int]) -> NDArray[np.uint64]:
            return np.zeros(
                (count, max((word_count(scenario.plan.outputs[p].width) for p in ports), default=0)), np.uint64
            )

        self.end = np.full(count, NONE, np.int64)
        """The cycle in which `--until` ended it."""
        self.failed_port = np.full(count, NONE, np.int32)
        """The port that did not have its `--pass` value then."""
        self.failed_value = room_for(scenario.passing)
        self.mismatch_cycle = np.full(count, NONE, np.int64)
        self.mismatch_port = np.full(count, NONE, np.int32)
        self.mismatch_value = room_for(scenario.expected)

    @property
    def arrays(self) -> list[NDArray[Any]]:
        """All that a checkpoint must keep."""
        return [
            self.end,
            self.failed_port,
            self.failed_value,
            self.mismatch_cycle,
            self.mismatch_port,
            self.mismatch_value,
        ]

    def _rows(self, datasets: range) -> slice:
        first = self._scenario.datasets.start
        return slice(datasets.start - first, datasets.stop - first)

    def running(self, datasets: range) -> NDArray[np.bool_]:
        return self.end[self._rows(datasets)] == NONE

    def lengths(self) -> NDArray[np.int64]:
        """The cycles that each data set ran, when the run is over."""
        return np.where(self.end == NONE, self._scenario.cycles, self.end + 1)

    def note_endings(self, datasets: range, cycles: range, outputs: Mapping[int, Values]) -> NDArray[np.intp]:
        """End the data sets whose `--until` output rose in these cycles. Gives their places in `datasets`."""
        if self._scenario.until is None:
            return np.empty(0, np.intp)
        raised = outputs[self._scenario.until].reshape(len(datasets), len(cycles), -1)
        ended = np.flatnonzero(raised.any(axis=(1, 2)) & self.running(datasets))
        if not len(ended):
            return ended
        when = raised[ended].any(axis=2).argmax(axis=1)
        rows = self._rows(datasets).start + ended
        self.end[rows] = cycles.start + when
        for port, wanted in reversed(self._scenario.passing.items()):
            seen = outputs[port][ended, when].reshape(len(ended), -1)
            wrong = (seen != wanted.reshape(1, -1)).any(axis=1)
            self.failed_port[rows[wrong]] = port
            _put(self.failed_value, rows[wrong], seen[wrong])
        return ended

    def note_mismatches(self, datasets: range, found: Mismatches) -> None:
        """Keep the earliest of each data set, unless it came after its end."""
        wrong = np.flatnonzero(found.cycle != NONE)
        if not len(wrong):
            return
        rows = self._rows(datasets).start + wrong
        cycle, known, end = found.cycle[wrong], self.mismatch_cycle[rows], self.end[rows]
        is_lower_port = (cycle == known) & (found.port[wrong] < self.mismatch_port[rows])
        counts = ((known == NONE) | (cycle < known) | is_lower_port) & ((end == NONE) | (cycle <= end))
        rows, wrong = rows[counts], wrong[counts]
        self.mismatch_cycle[rows] = found.cycle[wrong]
        self.mismatch_port[rows] = found.port[wrong]
        _put(self.mismatch_value, rows, found.seen[wrong])

    def blank_after_ends(self, datasets: range, cycles: range, outputs: Mapping[int, Values]) -> None:
        """Set outputs to 0 after a data set's end, so that they do not depend on how long the others ran."""
        end = self.end[self._rows(datasets)]
        if (end != NONE).any():
            after = (end[:, None] != NONE) & (np.arange(cycles.start, cycles.stop) > end[:, None])
            for values in outputs.values():
                values[after] = 0


def _put(table: NDArray[np.uint64], rows: NDArray[np.intp], words: NDArray[Any]) -> None:
    table[rows] = 0
    table[rows, : words.shape[1]] = words[:, : table.shape[1]]
