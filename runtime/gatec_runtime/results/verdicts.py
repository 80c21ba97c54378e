"""What has become of each data set: when it ended, whether it passed, and its first wrong output."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.engine import Mismatches
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.support.values import Values, Words, pack_datasets, unpack_datasets, word_count

NONE = -1
UNKNOWN_WORD = ~np.uint64(0)
"""Stands for a `--tohost` word that has unknown bits."""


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
        """The cycle in which `--until` or `--tohost` ended it."""
        self.failed_port = np.full(count, NONE, np.int32)
        """The port that did not have its `--pass` value then."""
        self.failed_value = room_for(scenario.passing)
        self.mismatch_cycle = np.full(count, NONE, np.int64)
        self.mismatch_port = np.full(count, NONE, np.int32)
        self.mismatch_value = room_for(scenario.expected)
        self.wrong_cycles = np.zeros(count if scenario.expected else 0, np.int64)
        """How many cycles had a mismatch."""
        self.wrong_ports = np.zeros((count, len(scenario.expected)), np.bool_)
        self.tohost = np.zeros(count if scenario.tohost else 0, np.uint64)
        """The word when it ended."""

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
            self.wrong_cycles,
            self.wrong_ports,
            self.tohost,
        ]

    def _rows(self, datasets: range) -> slice:
        first = self._scenario.datasets.start
        return slice(datasets.start - first, datasets.stop - first)

    def running(self, datasets: range) -> NDArray[np.bool_]:
        return self.end[self._rows(datasets)] == NONE

    def lengths(self) -> NDArray[np.int64]:
        """The cycles that each data set ran, when the run is over."""
        return np.where(self.end == NONE, self._scenario.cycles, self.end + 1)

    def cycles_run(self, datasets: range, cycles: range) -> NDArray[np.int64]:
        """How many of these cycles each data set ran, once their endings are noted."""
        end = self.end[self._rows(datasets)]
        return np.where(end == NONE, len(cycles), (end + 1 - cycles.start).clip(0))

    def note_endings(self, datasets: NDArray[np.intp], cycles: NDArray[np.int64], seen: Mapping[int, Values]) -> None:
        """`seen` has the value that each `--pass` output had in each data set's last cycle."""
        rows = datasets - self._scenario.datasets.start
        self.end[rows] = cycles
        for port, wanted in reversed(self._scenario.passing.items()):
            values = seen[port].reshape(len(rows), -1)
            wrong = (values != wanted.reshape(1, -1)).any(axis=1)
            self.failed_port[rows[wrong]] = port
            _put(self.failed_value, rows[wrong], values[wrong])

    def note_tohost(self, datasets: NDArray[np.intp], words: Words) -> None:
        self.tohost[datasets - self._scenario.datasets.start] = words

    def failures(self) -> NDArray[np.intp]:
        """The rows of the data sets that did not pass, when the run is over."""
        failed = self.mismatch_cycle != NONE
        if self._scenario.has_endings:
            failed |= (self.end == NONE) | (self.failed_port != NONE)
        if self._scenario.tohost:
            failed |= self.tohost != 1
        return np.flatnonzero(failed)

    def note_differences(self, cycles: range, found: Sequence[tuple[range, Mismatches]]) -> None:
        """Call it after `note_endings`. Several parts may have found something in the same cycle."""
        by_share: dict[range, dict[int, Words]] = {}
        for datasets, mismatches in found:
            self._note_first(datasets, mismatches)
            if mismatches.wrong:
                by_share.setdefault(datasets, {}).update(mismatches.wrong)
        for datasets, wrong in by_share.items():
            self._count(datasets, cycles, wrong)

    def _count(self, datasets: range, cycles: range, wrong: Mapping[int, Words]) -> None:
        rows = self._rows(datasets)
        end = self.end[rows]
        in_time = pack_datasets((end == NONE) | (np.arange(cycles.start, cycles.stop)[:, None] <= end))
        in_any = np.zeros_like(in_time)
        for column, port in enumerate(self._scenario.expected):
            if port in wrong:
                words = wrong[port] & in_time
                self.wrong_ports[rows, column] |= unpack_datasets(np.bitwise_or.reduce(words), len(datasets)) != 0
                in_any |= words
        self.wrong_cycles[rows] += unpack_datasets(in_any, len(datasets)).sum(axis=0, dtype=np.int64)

    def _note_first(self, datasets: range, found: Mismatches) -> None:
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
        if outputs and (end != NONE).any():
            after = (end[:, None] != NONE) & (np.arange(cycles.start, cycles.stop) > end[:, None])
            for values in outputs.values():
                values[after] = 0


def _put(table: NDArray[np.uint64], rows: NDArray[np.intp], words: NDArray[Any]) -> None:
    table[rows] = 0
    table[rows, : words.shape[1]] = words[:, : table.shape[1]]
