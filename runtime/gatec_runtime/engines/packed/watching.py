"""Endings, history and comparisons, for the packed engine."""

from __future__ import annotations

import ctypes
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Plan
from gatec_runtime.engines.cpu.records import Heap
from gatec_runtime.engines.engine import Burst, Endings, History, Mismatches, Overwritten, Until, Watch
from gatec_runtime.engines.packed import records
from gatec_runtime.engines.packed.flat import FlatPart
from gatec_runtime.support.values import Values, Words, pack_datasets, word_count


class EndingRecord:
    """A `struct ending`, with all that it points to."""

    def __init__(self, plan: Plan, flat: FlatPart, until: Until) -> None:
        self._heap = heap = Heap()
        datasets, word = len(until.running), until.word
        kept = {port: np.zeros((datasets, word_count(plan.outputs[port].width)), np.uint64) for port in until.kept}
        ports = [
            records.Port(flat.output_words[port], 0, heap.array(values), values[0].nbytes, values[0].nbytes)
            for port, values in kept.items()
        ]
        rows = np.zeros(word.mask.shape if word else 0, np.uint64)
        self.endings = Endings(np.full(datasets, -1, np.int64), kept, rows if word else None)
        self.record = record = records.Ending(
            may_stop=until.may_stop and not flat.exchanges,
            running=heap.array(until.running.copy()),
            cycle=heap.array(self.endings.cycle),
            kept_count=len(ports),
            kept=heap.records(ports),
            rows=heap.array(rows),
        )
        if until.port is not None:
            record.port_word = flat.output_words[until.port]
            record.port_words = word_count(plan.outputs[until.port].width)
        if word:
            record.memory = flat.memory_number(word.group, word.instance, word.memory)
            record.first_words = heap.array(word.first_row.astype(np.int64) * word.mask.shape[2])
            record.mask, record.row_words = heap.array(np.ascontiguousarray(word.mask)), word.mask[0].size


class HistoryRecord:
    """A `struct history`, with all that it points to."""

    def __init__(self, flat: FlatPart, instance_counts: list[int], watch: Watch) -> None:
        self._datasets = watch.datasets
        self._slots = np.zeros(len(watch.slots), np.int32)
        for group in range(len(instance_counts)):
            own = watch.slots[:, 0] == group
            self._slots[own] = flat.slot_number(group, watch.slots[own, 1], watch.slots[own, 2])
        self._numbers = [
            np.array([flat.memory_number(group, instance, memory) for instance in range(instance_counts[group])])
            for group, memory in watch.memories
        ]
        self._is_watched = np.zeros(len(flat.memories), np.uint8)
        for numbers in self._numbers:
            self._is_watched[numbers] = 1
        self._writes = sum(int(self._is_watched[memory]) for memory, *_ in flat.writes)
        self._words = [word_count(flat.memories[numbers[0]].width) for numbers in self._numbers]

    def start(self, cycles: int) -> int:
        """Make room for a burst, and give the structure's address."""
        datasets, row_words = len(self._datasets), 3 + max(self._words, default=0)
        self._state = np.empty((cycles + 1, datasets, word_count(len(self._slots))), np.uint64)
        self._rows = np.empty((datasets, cycles * self._writes, row_words), np.uint64)
        logs = [records.UndoLog(self._is_watched.ctypes.data, rows.ctypes.data, row_words) for rows in self._rows]
        self._logs = (records.UndoLog * datasets)(*logs)
        addresses = self._slots.ctypes.data, self._state.ctypes.data, ctypes.addressof(self._logs)
        self._record = records.History(self._datasets.start, datasets, len(self._slots), *addresses)
        return ctypes.addressof(self._record)

    def history(self) -> History:
        counts = [log.count for log in self._logs]
        rows = np.concatenate([rows[:count] for rows, count in zip(self._rows, counts, strict=True)])
        cycle, memory, row = rows[:, :3].astype(np.int64).T
        dataset = np.repeat(np.array(self._datasets), counts)
        overwritten = []
        for numbers, words in zip(self._numbers, self._words, strict=True):
            own = np.isin(memory, numbers)
            places = np.stack([cycle[own], np.searchsorted(numbers, memory[own]), dataset[own], row[own]], axis=1)
            overwritten.append(Overwritten(places, np.ascontiguousarray(rows[own, 3 : 3 + words])))
        cycles, datasets, words = self._state.shape
        state = self._state.reshape(cycles, datasets * words)
        return History(state, np.arange(len(self._slots)), 64 * words, tuple(overwritten))


def compare(burst: Burst, seen: Mapping[int, Values], cycles_run: NDArray[np.int64]) -> Mismatches:
    """Each data set is compared in as many cycles as it ran."""
    datasets, widest = len(cycles_run), max(seen[port][0, 0].size for port in burst.expected)
    wrong: dict[int, Words] = {}
    found = Mismatches(
        np.full(datasets, -1, np.int64), np.zeros(datasets, np.int32), np.zeros((datasets, widest), np.uint64), wrong
    )
    for port, expected in sorted(burst.expected.items()):
        bits = seen[port] ^ expected.values[:, : burst.cycles]
        if expected.mask is not None:
            bits &= expected.mask[:, : burst.cycles]
        if not bits.any():
            continue
        differs = bits.reshape(datasets, burst.cycles, -1).any(axis=2) & (np.arange(burst.cycles) < cycles_run[:, None])
        for dataset in np.flatnonzero(differs.any(axis=1)):
            cycle = differs[dataset].argmax()
            if not 0 <= found.cycle[dataset] <= burst.first_cycle + cycle:
                value = np.atleast_1d(seen[port][dataset, cycle])
                found.cycle[dataset], found.port[dataset] = burst.first_cycle + cycle, port
                found.seen[dataset] = np.pad(value, (0, widest - len(value)))
        if differs.any():
            wrong[port] = pack_datasets(differs.T)
    return found
