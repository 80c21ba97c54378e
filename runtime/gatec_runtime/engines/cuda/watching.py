"""Endings and history are kept on the GPU, so that only what is watched crosses, once a burst."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.cuda_program import TILE
from gatec_runtime.engines.cuda.context import Address
from gatec_runtime.engines.cuda.cycles import Cycles
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.limbs import record_type
from gatec_runtime.engines.cuda.storage import Storage
from gatec_runtime.engines.cuda.wiring import WiredKernel
from gatec_runtime.engines.engine import Burst, Endings, History, Overwritten, Until, Watch
from gatec_runtime.support.values import Words, word_count

WATCHED_WORD = record_type("limbs limb_count instance rows first_rows masks records record_words")
WATCHED_SLOT = record_type("copies:2 thread slots")

_NOT_YET = 0xFFFFFFFFFFFFFFFF


class Latch:
    """Keeps the records that `struct WatchedWord` describes (templates/cuda/memories.cu)."""

    def __init__(self, gpu: Gpu, cycles: Cycles, storage: list[Storage], until: Until, port_bits: NDArray[Any]) -> None:
        self._gpu, self._cycles, self._until = gpu, cycles, until
        ports = port_bits[[until.port or 0, *until.kept]] if len(port_bits) else np.zeros(1, port_bits.dtype)
        ports["count"][0] *= until.port is not None
        self._ports = gpu.table(ports)
        first_kept = 2 + (until.word.mask[0].size if until.word else 0)
        self._starts = list(accumulate(map(word_count, ports["count"][1:].tolist()), initial=first_kept))

        self._host = gpu.context.pinned(8 * len(until.running) * self._starts[-1]).view(np.uint64)
        self._host = self._host.reshape(len(until.running), -1)
        self._host[...] = 0
        self._host[until.running, :2] = _NOT_YET
        self._records = gpu.table(self._host.copy())
        if word := until.word:
            memory = storage[word.group].memories[word.memory]
            place = (memory.limb_table, len(memory.limbs), word.instance, word.mask.shape[1])
            tables = (gpu.table(word.first_row.astype(np.uint64)), gpu.table(word.mask), self._records)
            cycles.watch_word(gpu.table(np.array([(*place, *tables, self._starts[-1])], WATCHED_WORD)))

    @property
    def records(self) -> tuple[int, int]:
        """Their address, and the words of each."""
        return self._records, self._starts[-1]

    def look(self, cycles: range, is_last: bool) -> None:
        """Start on a stretch that has just been started. After a burst's last, the records come to the host."""
        gpu, layout = self._gpu, self._gpu.layout
        records = (*self.records, self._starts[0], self._ports, len(self._starts))
        sampled = (self._cycles.sampled_in(cycles.start), layout.output_bits, layout.words, cycles.start, len(cycles))
        gpu.run("latch_endings", len(self._host), *records, *sampled)
        if is_last:
            gpu.stream.start_download(self._host, self._records)

    def endings(self) -> Endings:
        records, starts, word = self._host.copy(), self._starts, self._until.word
        cycle = np.where(records[:, 0] == _NOT_YET, -1, records[:, 0].astype(np.int64) - 1)
        kept = {port: records[:, starts[place] : starts[place + 1]] for place, port in enumerate(self._until.kept)}
        rows = records[:, 2 : starts[0]] * (records[:, :1] == records[:, 1:2])  # it may have been written after the end
        return Endings(cycle, kept, rows.reshape(word.mask.shape) if word else None)


def slot_table(storage: list[Storage], slots: NDArray[np.int32], words: int, first_word: int = 0) -> NDArray[Any]:
    """From a group, an instance's place and a slot in each row."""
    group, instance, slot = slots.reshape(-1, 3).T.astype(np.int64)
    table = np.zeros(len(slot), WATCHED_SLOT)
    table["copies"] = np.array([each.state.copies for each in storage]).reshape(-1, 2)[group] + 4 * TILE * slot[:, None]
    table["thread"] = instance * words + first_word
    table["slots"] = np.array([each.state.slots for each in storage])[group]
    return table


@dataclass(frozen=True, eq=False)
class _Log:
    """What the write ports of one memory replace."""

    kernel: WiredKernel | None
    limbs: Address
    limb_count: int
    shape: tuple[int, int, int, int]
    """Of one cycle: instances, data sets, ports, and the words of an entry."""


class Recorder:
    history: History

    def __init__(self, gpu: Gpu, cycles: Cycles, storage: list[Storage], watch: Watch) -> None:
        self._gpu, self._cycles, self._watch = gpu, cycles, watch
        first_word, skipped = divmod(watch.datasets.start, 64)
        self._words = word_count(skipped + len(watch.datasets))
        self._places = 64 * self._words * np.arange(len(watch.slots), dtype=np.int64) + skipped
        self._slots = gpu.table(slot_table(storage, watch.slots, gpu.layout.words, 2 * first_word))
        self._logs = [self._log(storage[group], group, memory) for group, memory in watch.memories]

    @contextmanager
    def recording(self, burst: Burst) -> Iterator[Callable[[int], None]]:
        """Gives what `Cycles.run` is to call in each cycle of the burst."""
        gpu, datasets = self._gpu, self._watch.datasets
        shapes: list[tuple[int, ...]] = [(burst.cycles + 1, len(self._places) * self._words)]
        shapes += [(burst.cycles, *log.shape) for log in self._logs]
        sizes = [8 * int(np.prod(shape[1:])) for shape in shapes]
        with ExitStack() as stack:
            rows, *logs = (stack.enter_context(gpu.context.borrowed((burst.cycles + 1) * size)) for size in sizes)
            for address, size in zip(logs, sizes[1:], strict=True):
                gpu.stream.fill(address, burst.cycles * size)

            def keep_state(row: int) -> None:
                where = (rows + row * sizes[0], self._slots, 2 * self._words)
                gpu.run("record_state", sizes[0] // 4, *where, self._cycles.turn)

            def keep_cycle(cycle: int) -> None:
                keep_state(cycle - burst.first_cycle)
                for log, address, size in zip(self._logs, logs, sizes[1:], strict=True):
                    if log.kernel:
                        entries = (datasets.start, len(datasets), address + (cycle - burst.first_cycle) * size)
                        arguments = (log.limbs, log.limb_count, *entries, *log.kernel.operands(self._cycles.turn))
                        gpu.run("log_writes", log.shape[0] * len(datasets), *arguments)

            yield keep_cycle
            keep_state(burst.cycles)
            state, *entries = map(gpu.stream.download, [rows, *logs], shapes)
        self.history = History(state, self._places, 1, tuple(map(self._overwritten, entries)))

    def _log(self, storage: Storage, group: int, memory: int) -> _Log:
        limbs, writer = storage.memories[memory].limbs.copy(), None
        for kernel in self._cycles.kernels:
            for number, record, ports, _ in kernel.routine.writes.tolist() if kernel.group == group else ():
                if number == memory:
                    writer, limbs["record"], limbs["ports"] = kernel, record, ports
        instances, entry = len(self._gpu.layout.part.groups[group].instances), 1 + -(-len(limbs) // 2)
        shape = (instances, len(self._watch.datasets), int(limbs["ports"][0]), entry)
        return _Log(writer, self._gpu.table(limbs), len(limbs), shape)

    def _overwritten(self, entries: Words) -> Overwritten:
        cycle, instance, dataset, _ = used = np.nonzero(entries[..., 0])
        row = entries[used][:, 0].astype(np.int64) - 1
        places = np.column_stack([cycle, instance, self._watch.datasets.start + dataset, row])
        return Overwritten(places, np.ascontiguousarray(entries[used][:, 1:]))
