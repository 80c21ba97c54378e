"""One part, as a native chip for each data set."""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np

from gatec_runtime.bundle import Bundle, packed_program
from gatec_runtime.engines.cpu.records import Heap
from gatec_runtime.engines.engine import Burst, Endings, History, Mismatches, Random, Setup, Until, Watch
from gatec_runtime.engines.packed import records
from gatec_runtime.engines.packed.flat import FlatPart
from gatec_runtime.engines.packed.watching import EndingRecord, HistoryRecord, compare
from gatec_runtime.errors import RunError
from gatec_runtime.support import ffi
from gatec_runtime.support.values import (
    Values,
    Words,
    pack_datasets,
    unpack_datasets,
    value_size,
    value_type,
    word_axis,
    word_count,
)


def words_at(address: int, count: int) -> Words:
    return np.frombuffer(memoryview((ctypes.c_uint64 * count).from_address(address)), np.uint64)


def _close_chips(library: ffi.Library, chips: list[int]) -> None:
    while chips:
        library.close(chips.pop())


class PackedEngine:
    """An `Engine` of gatec_runtime.engines.engine that is `Latching` and `Recording`."""

    _ending: EndingRecord
    _history: HistoryRecord

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        self._plan, self._part, self._setup = bundle.plan, bundle.plan.parts[setup.part], setup
        self.flat = flat = FlatPart(bundle, setup.part)
        self.library = bundle.functions(packed_program.ENGINE)
        self.chips: list[int] = []
        weakref.finalize(self, _close_chips, self.library, self.chips).atexit = False
        image = np.frombuffer(flat.image(setup.target), np.uint8)
        self.chips += [self.library.open(image, len(image)) for _ in range(setup.datasets)]
        if not all(self.chips):
            raise RunError("out of memory: cannot hold the chip; use more parts on more machines")
        self._heap = heap = Heap()
        self._cycles_run = np.zeros(setup.datasets, np.int64)
        received = flat.input_words[len(self._plan.inputs) :]
        exchanges = [
            records.Exchange(
                e.number, len(e.send), sent, e.first_row, len(e.receive_rows), to, heap.indices(e.receive_rows)
            )
            for e, sent, to in zip(flat.exchanges, flat.send_words, received, strict=False)
        ]
        self._record = records.Burst(
            first_dataset=setup.first_dataset,
            datasets=setup.datasets,
            chips=heap.array(np.array(self.chips, np.uint64)),
            cycles_run=heap.array(self._cycles_run),
            link=setup.link.address if setup.link else 0,
            exchange_count=len(exchanges),
            exchanges=heap.records(exchanges),
        )

    def run(self, burst: Burst) -> Mismatches | None:
        if not self.chips:
            raise ValueError("the engine is closed")
        heap, record = Heap(), self._record
        seen = {port: self._room_for(port, burst) for port in burst.expected} | dict(burst.outputs)
        inputs = [self._input(heap, port, burst) for port in self._part.input_ports.tolist()]
        outputs = [
            self._port(heap, self.flat.output_words[port], self._plan.outputs[port].width, values, burst)
            for port, values in seen.items()
        ]
        record.first_cycle, record.cycles, record.commit = burst.first_cycle, burst.cycles, burst.commit
        record.input_count, record.inputs = len(inputs), heap.records(inputs)
        record.output_count, record.outputs = len(outputs), heap.records(outputs)
        record.history = self._history.start(burst.cycles) if burst.record else 0
        done = self.library.run(record)
        if done < burst.cycles:
            raise RunError(f"part {self._setup.part} lost the other parts in cycle {burst.first_cycle + done}")
        return compare(burst, seen, self._cycles_run) if burst.expected else None

    def watch_endings(self, until: Until) -> bool:
        self._ending = EndingRecord(self._plan, self.flat, until)
        self._record.ending = ctypes.addressof(self._ending.record)
        return bool(self._ending.record.may_stop)

    def endings(self) -> Endings:
        return self._ending.endings

    def watch_state(self, watch: Watch) -> None:
        self._history = HistoryRecord(self.flat, [len(group.instances) for group in self._part.groups], watch)

    def history(self) -> History:
        return self._history.history()

    def counts(self) -> Any:
        """The work that the first data set has taken so far."""
        return records.Counts.from_buffer_copy(records.Counts.from_address(self.library.counts(self.chips[0])))

    def read_state(self, group: int, start: int, stop: int) -> Words:
        values = np.empty((len(self.chips), stop - start, len(self._part.groups[group].slots)), np.uint8)
        for chip, own in zip(self.chips, values, strict=True):
            self.library.read_state(chip, self.flat.slot_number(group, start, 0), own.size, own)
        return values[0, ..., None].astype(np.uint64) if len(values) == 1 else pack_datasets(np.moveaxis(values, 0, -1))

    def write_state(self, group: int, start: int, state: Words) -> None:
        values = np.ascontiguousarray(np.moveaxis(unpack_datasets(state, len(self.chips)), -1, 0))
        for chip, own in zip(self.chips, values, strict=True):
            self.library.write_state(chip, self.flat.slot_number(group, start, 0), own.size, own)

    def read_memory(
        self, group: int, memory: int, instances: range, rows: range, datasets: range | None = None
    ) -> Words:
        chips: Sequence[int] = self.chips if datasets is None else [self.chips[dataset] for dataset in datasets]
        own = self._part.groups[group]
        if (own.block, int(own.memories[memory])) in self._setup.shared_memories:
            chips = self.chips[:1]
        return np.array(
            [[self._rows(chip, group, each, memory)[rows.start : rows.stop] for chip in chips] for each in instances]
        )

    def write_memory(self, group: int, memory: int, instances: range, first_row: int, contents: Words) -> None:
        contents = np.broadcast_to(contents, (len(instances), len(self.chips), *contents.shape[2:]))
        for instance, by_dataset in zip(instances, contents, strict=True):
            for chip, rows in zip(self.chips, by_dataset, strict=True):
                self._rows(chip, group, instance, memory)[first_row : first_row + len(rows)] = rows

    def close(self) -> None:
        _close_chips(self.library, self.chips)

    def _rows(self, chip: int, group: int, instance: int, memory: int) -> Words:
        number = self.flat.memory_number(group, instance, memory)
        depth, words = self.flat.memories[number].depth, word_count(self.flat.memories[number].width)
        return words_at(self.library.memory(chip, number), depth * words).reshape(depth, words)

    def _room_for(self, port: int, burst: Burst) -> Values:
        width = self._plan.outputs[port].width
        return np.zeros((len(self.chips), burst.cycles, *word_axis(width)), value_type(width))

    def _input(self, heap: Heap, port: int, burst: Burst) -> Any:
        values, word, width = burst.inputs[port], self.flat.input_words[port], self._plan.inputs[port].width
        if isinstance(values, Random):
            return records.Port(word, width, key=values.key)
        return self._port(heap, word, width, np.ascontiguousarray(values) if width > 64 else values, burst)

    def _port(self, heap: Heap, word: int, width: int, values: Values, burst: Burst) -> Any:
        (datasets, cycles), size = values.shape[:2], value_size(width)
        if values[0, 0].nbytes != size or 1 < cycles < burst.cycles or 1 < datasets < len(self.chips):
            raise ValueError("an array does not fit its port or its burst")
        strides = values.strides[0] * (datasets > 1), values.strides[1] * (cycles > 1)
        return records.Port(word, width, heap.array(values), size, *strides)
