"""One part on the CPU: holds what native/cpu/ works on, and calls it."""

from __future__ import annotations

import ctypes
import os
import weakref
from typing import Any

from gatec_runtime.bundle import Bundle, tables
from gatec_runtime.bundle import cpu_program as program
from gatec_runtime.engines.cpu import records
from gatec_runtime.engines.cpu.layout import Layout
from gatec_runtime.engines.cpu.machine import allocate, supported_targets
from gatec_runtime.engines.cpu.ports import BurstRecord, Ports
from gatec_runtime.engines.cpu.steps import Steps
from gatec_runtime.engines.cpu.storage import Storage
from gatec_runtime.engines.cpu.watch import EndingsRecord, HistoryRecord
from gatec_runtime.engines.engine import Burst, Endings, History, Mismatches, Setup, Until, Watch
from gatec_runtime.errors import InputError, RunError
from gatec_runtime.support import ffi
from gatec_runtime.support.values import Words


def _layout(bundle: Bundle, setup: Setup) -> Layout:
    return Layout(bundle.plan, tables.load(bundle.read(program.PROGRAM.format(target=setup.target)), program), setup)


def memory_needed(bundle: Bundle, setup: Setup) -> int:
    """The bytes that an engine would take."""
    return 8 * _layout(bundle, setup).total_size()


def _stop_pool(library: ffi.Library, pool: int, process: int) -> None:
    if os.getpid() == process:  # a forked child has none of the threads
        library.stop_pool(pool)


class CpuEngine:
    """An `Engine` of gatec_runtime.engines.engine."""

    numbers_cycles = True
    _endings: EndingsRecord | None = None
    _history: HistoryRecord

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        if setup.target not in supported_targets():
            raise InputError(f"this processor cannot run the target {setup.target}; compile with '--target cpu' here")
        self._layout = layout = _layout(bundle, setup)
        self._library = bundle.functions(program.ENGINE.format(target=setup.target))
        self._datasets = range(setup.datasets)
        self._heap = heap = records.Heap()
        self._ports = Ports(bundle.plan, layout.part)
        self._groups = [Storage(layout, group, self._library) for group in layout.part.groups]
        self._workspaces = (records.Workspace * layout.threads)(*map(self._workspace, range(layout.threads)))
        self._staging: list[Words] = []
        code = bundle.library(program.KERNELS.format(target=setup.target))
        slabs = Steps(layout, heap, self._library, code).slabs([group.first_tiles for group in self._groups])
        pool = self._library.start_pool(layout.threads)
        if not pool:
            raise RunError("out of memory: cannot start the threads")
        self._stop = weakref.finalize(self, _stop_pool, self._library, pool, os.getpid())
        self._stop.atexit = False
        self._record = records.Engine(
            datasets=setup.datasets,
            first_dataset=setup.first_dataset,
            words=layout.words,
            groups=heap.records([group.record for group in self._groups]),
            slab_count=len(slabs),
            slabs=heap.records(slabs),
            workspaces=ctypes.addressof(self._workspaces),
            pool=pool,
            link=setup.link.address if setup.link else 0,
        )

    def run(self, burst: Burst) -> Mismatches | None:
        if not self._stop.alive:
            raise ValueError("the engine is closed")
        endings = ctypes.addressof(self._endings.record) if self._endings and burst.commit else 0
        history = self._history.start(burst.cycles) if burst.record else 0
        record = BurstRecord(self._ports, burst, self._layout.setup.datasets, endings, history)
        self._make_staging(record.staging_rows)
        done = self._library.run(self._record, record.address)
        if done < burst.cycles:
            raise RunError(f"part {self._layout.setup.part} lost the other parts in cycle {burst.first_cycle + done}")
        return record.found()

    def watch_endings(self, until: Until) -> bool:
        self._endings = EndingsRecord(self._layout, self._ports, until)
        return bool(self._endings.record.may_stop)

    def endings(self) -> Endings:
        assert self._endings
        return self._endings.endings

    def watch_state(self, watch: Watch) -> None:
        self._history = HistoryRecord(self._layout, self._groups, watch)

    def history(self) -> History:
        return self._history.history()

    def read_state(self, group: int, start: int, stop: int) -> Words:
        return self._groups[group].read_state(start, stop)

    def write_state(self, group: int, start: int, state: Words) -> None:
        self._groups[group].write_state(start, state)

    def read_memory(
        self, group: int, memory: int, instances: range, rows: range, datasets: range | None = None
    ) -> Words:
        return self._groups[group].read_memory(
            memory, instances, rows, self._datasets if datasets is None else datasets
        )

    def write_memory(self, group: int, memory: int, instances: range, first_row: int, contents: Words) -> None:
        self._groups[group].write_memory(memory, instances, first_row, contents)

    def close(self) -> None:
        self._stop()
        self._groups, self._staging, self._heap = [], [], records.Heap()

    def _workspace(self, thread: int) -> Any:
        sizes = self._layout.workspace_sizes(thread)
        return records.Workspace(**{name: self._heap.array(allocate(size)) for name, size in sizes.items()})

    def _make_staging(self, rows: int) -> None:
        slabs, column = self._layout.slabs, self._layout.program.tile_words
        words = max(map(len, slabs))
        size = rows * (words if words < column else words + -words % column)
        if not self._staging or len(self._staging[0]) < size:
            self._staging = [allocate(size) for _ in range(min(len(slabs), self._layout.threads))]
            for workspace, staging in zip(self._workspaces, self._staging, strict=False):
                workspace.staging = staging.ctypes.data
