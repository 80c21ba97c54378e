"""Finds on the GPU the cycle in which each data set ends, so that only the result crosses, once a burst."""

from __future__ import annotations

from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.cuda.cycles import Cycles
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.limbs import record_type
from gatec_runtime.engines.cuda.storage import Storage
from gatec_runtime.engines.engine import Endings, Until
from gatec_runtime.support.values import word_count

WATCHED_WORD = record_type("limbs limb_count instance rows first_rows masks records record_words")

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
