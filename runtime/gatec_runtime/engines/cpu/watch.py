"""Endings and history, described for native/cpu/watch.c."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.cpu import records
from gatec_runtime.engines.cpu.layout import Layout
from gatec_runtime.engines.cpu.ports import Ports
from gatec_runtime.engines.cpu.storage import Storage
from gatec_runtime.engines.engine import Endings, History, Overwritten, Until, Watch, WatchedWord
from gatec_runtime.support.values import Values, Words, pack_datasets, to_bits, word_count


class EndingsRecord:
    """A `struct endings`, with all that it points to."""

    def __init__(self, layout: Layout, ports: Ports, until: Until) -> None:
        self._layout, self._heap = layout, records.Heap()
        heap, datasets = self._heap, layout.setup.datasets
        outputs = {port: (width, signals) for port, width, signals in ports.outputs}
        kept = {port: np.zeros((datasets, word_count(outputs[port][0])), np.uint64) for port in until.kept}
        rows = None if until.word is None else np.zeros(until.word.mask.shape, np.uint64)
        self.endings = Endings(np.full(datasets, -1, np.int64), kept, rows)
        self.record = records.Endings(
            may_stop=until.may_stop and layout.setup.link is None,
            running=heap.array(pack_datasets(until.running)),
            ending=heap.array(np.zeros(layout.words, np.uint64)),
            cycle=heap.array(self.endings.cycle),
            kept_count=len(kept),
            kept=heap.records([records.Latched(*outputs[port], heap.array(values)) for port, values in kept.items()]),
            rows=0 if rows is None else heap.array(rows),
        )
        if until.port is not None:
            self.record.port_width, self.record.port_signals = outputs[until.port]
        if until.word:
            self._add_word(until.word)

    def _add_word(self, word: WatchedWord) -> None:
        memory, _ = self._layout.memories(self._layout.part.groups[word.group])[word.memory]
        record, rows = self.record, word.mask.shape[1]
        record.group, record.memory, record.instance, record.row_count = word.group, word.memory, word.instance, rows
        record.address_bits = (memory.depth - 1).bit_length()
        record.addresses = self._lanes(
            (word.first_row[:, None] + np.arange(rows)).astype(np.uint32), record.address_bits
        )
        record.mask = self._lanes(word.mask if memory.width > 64 else word.mask[..., 0], memory.width)

    def _lanes(self, values: Values, width: int) -> int:
        return self._heap.array(np.pad(to_bits(values, width).ravel(), (0, self._layout.program.tile_words)))


class HistoryRecord:
    """A `struct history`, with all that it points to."""

    def __init__(self, layout: Layout, groups: Sequence[Storage], watch: Watch) -> None:
        self._layout, self._watch = layout, watch
        is_one = len(watch.datasets) == 1
        words = np.array([watch.datasets.start // 64]) if is_one else np.arange(layout.words)
        self._sources = np.empty((len(watch.slots), len(words)), np.int64)
        for number, group in enumerate(groups):
            own = watch.slots[:, 0] == number
            self._sources[own] = group.record.state + 8 * _offsets(layout, group, watch.slots[own], words)
        self._places = np.arange(len(watch.slots)) * (1 if is_one else 64 * layout.words)
        self._row_words = word_count(len(watch.slots)) if is_one else self._sources.size
        self._logs = (records.UndoLog * len(watch.memories))(*(records.UndoLog(*pair) for pair in watch.memories))
        self._state: Words = np.zeros((0, 0), np.uint64)
        self._room: list[Overwritten] = []
        self._cycles = 0
        self._record = records.History(
            dataset=watch.datasets.start if is_one else -1,
            slot_count=len(watch.slots),
            sources=self._sources.ctypes.data,
            log_count=len(watch.memories),
            logs=ctypes.addressof(self._logs),
        )

    def start(self, cycles: int) -> int:
        """Make room for a burst, and give the structure's address."""
        self._cycles = cycles
        if len(self._state) <= cycles:
            self._state = np.empty((cycles + 1, self._row_words), np.uint64)
            self._record.state = self._state.ctypes.data
            self._room = [self._make_room(log, cycles) for log in self._logs]
        for log in self._logs:
            log.count = 0
        return ctypes.addressof(self._record)

    def history(self) -> History:
        logs = zip(self._room, self._logs, strict=True)
        written = tuple(Overwritten(room.places[: log.count], room.before[: log.count]) for room, log in logs)
        return History(self._state[: self._cycles + 1], self._places, 1, written)

    def _make_room(self, log: Any, cycles: int) -> Overwritten:
        part = self._layout.part
        routines = [
            r for r, wiring in zip(self._layout.routines, part.wirings, strict=True) if wiring.group == log.group
        ]
        ports = sum(write.memory == log.memory for routine in routines for write in routine.writes)
        most = cycles * ports * len(part.groups[log.group].instances) * len(self._watch.datasets)
        memory, _ = self._layout.memories(part.groups[log.group])[log.memory]
        room = Overwritten(np.empty((most, 4), np.int64), np.empty((most, word_count(memory.width)), np.uint64))
        log.places, log.before = room.places.ctypes.data, room.before.ctypes.data
        return room


def _offsets(layout: Layout, group: Storage, slots: NDArray[np.int32], words: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where each of these words of data sets of each slot lies in the group's state."""
    starts, tile_words = np.array([*(slab.start for slab in layout.slabs), layout.words]), layout.program.tile_words
    slab = np.searchsorted(starts, words, side="right") - 1
    tile, word = np.divmod(slots[:, 1, None] * np.diff(starts)[slab] + words - starts[slab], tile_words)
    return ((np.array(group.first_tiles)[slab] + tile) * group.record.slots + slots[:, 2, None]) * tile_words + word
