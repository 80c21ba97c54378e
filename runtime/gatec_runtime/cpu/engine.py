"""One part on the CPU: builds the tables that native/cpu/ runs from."""

from __future__ import annotations

import ctypes
import os
import weakref
from typing import Any

import numpy as np

from gatec_runtime import tables
from gatec_runtime.bundle import Bundle
from gatec_runtime.cpu import program, records
from gatec_runtime.cpu.layout import Layout, Phase
from gatec_runtime.cpu.machine import allocate, skips_idle_logic, supported_targets
from gatec_runtime.cpu.ports import BatchRecord, Ports
from gatec_runtime.cpu.storage import Storage
from gatec_runtime.engine import Batch, Mismatches, Setup, Words
from gatec_runtime.errors import InputError, RunError
from gatec_runtime.plan import Exchange


def _layout(bundle: Bundle, setup: Setup) -> Layout:
    return Layout(bundle.plan, tables.load(bundle.read(program.PROGRAM.format(target=setup.target)), program), setup)


def memory_needed(bundle: Bundle, setup: Setup) -> int:
    """The bytes that an engine would take."""
    return 8 * _layout(bundle, setup).total_size()


def _stop_pool(library: ctypes.CDLL, pool: int, process: int) -> None:
    if os.getpid() == process:  # a forked child has none of the threads
        library.gatec_stop_pool(pool)


class CpuEngine:
    """An `Engine` of gatec_runtime.engine."""

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        if setup.target not in supported_targets():
            raise InputError(f"this processor cannot run the target {setup.target}; compile with '--target cpu' here")
        self._layout = layout = _layout(bundle, setup)
        self._library = records.declare(bundle.library(program.ENGINE.format(target=setup.target)))
        self._datasets = range(setup.datasets)
        self._heap = heap = records.Heap()
        self._ports = Ports(bundle.plan, layout.part)
        self._groups = [Storage(layout, group, self._library) for group in layout.part.groups]
        self._workspaces = (records.Workspace * layout.threads)(*map(self._workspace, range(layout.threads)))
        self._staging: list[Words] = []
        slabs = self._slabs(bundle.library(program.KERNELS.format(target=setup.target)))
        pool = self._library.gatec_start_pool(layout.threads)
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

    def run(self, batch: Batch) -> Mismatches | None:
        if not self._stop.alive:
            raise ValueError("the engine is closed")
        record = BatchRecord(self._ports, batch, self._layout.setup.datasets)
        self._make_staging(record.staging_rows)
        done = self._library.gatec_run(ctypes.addressof(self._record), record.address)
        if done < batch.cycles:
            raise RunError(f"part {self._layout.setup.part} lost the other parts in cycle {batch.first_cycle + done}")
        return record.mismatches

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
        slabs = self._layout.slabs
        size = rows * max(map(len, slabs))
        if not self._staging or len(self._staging[0]) < size:
            self._staging = [allocate(size) for _ in range(min(len(slabs), self._layout.threads))]
            for workspace, staging in zip(self._workspaces, self._staging, strict=False):
                workspace.staging = staging.ctypes.data

    def _slabs(self, code: ctypes.CDLL) -> list[Any]:
        layout, heap = self._layout, self._heap
        chunks = ctypes.addressof(ctypes.c_void_p.in_dll(code, "gatec_chunks"))
        kernels = {number: self._kernel(number, chunks) for number in {w.kernel for w in layout.part.wirings}}
        phases = {}
        for words in set(map(len, layout.slabs)):
            wirings = [self._wiring(i, kernels[wiring.kernel], words) for i, wiring in enumerate(layout.part.wirings)]
            listed = [self._phase(phase, wirings) for phase in layout.phases(words)]
            phases[words] = (len(listed), heap.records(listed))
        first_tiles = np.array([group.first_tiles for group in self._groups], np.int64, ndmin=2).T.copy()
        start = heap.array(first_tiles)
        return [
            records.Slab(slab.start, len(slab), start + 8 * number * len(self._groups), *phases[len(slab)])
            for number, slab in enumerate(layout.slabs)
        ]

    def _kernel(self, number: int, chunks: int) -> int:
        heap, routine = self._heap, self._layout.program.routines[number]
        record = records.Kernel(
            chunks=chunks + 8 * routine.first_chunk,
            step_count=len(routine.steps),
            steps=heap.indices(routine.steps),
            guard_start=heap.indices(routine.guard_start),
            guards=heap.indices(routine.guards) if len(routine.guards) and skips_idle_logic() else 0,
            touch_start=heap.indices(routine.touch_start),
            touched=heap.indices(routine.touched) if self._layout.state_leaves_cache else 0,
            reads=heap.records([self._access(read) for read in routine.reads]),
            write_count=len(routine.writes),
            writes=heap.records([self._access(write) for write in routine.writes]),
            input_count=len(routine.inputs),
            output_count=len(routine.outputs),
            outputs=heap.indices(routine.outputs),
            frame_size=routine.frame_size,
            tiles_together=self._layout.tiles_together(routine),
            commits=self._layout.plan.kernels[number].commits,
        )
        return heap.records([record])

    def _access(self, access: program.Access) -> Any:
        places = map(self._heap.indices, (access.address, access.data, access.enable))
        return records.Access(access.memory, len(access.address), *places)

    def _wiring(self, number: int, kernel: int, slab_words: int) -> int:
        layout, heap = self._layout, self._heap
        wiring = layout.part.wirings[number]
        inputs = heap.indices(wiring.inputs[layout.routines[number].inputs])
        routes = heap.array(np.empty(layout.route_size(number, slab_words), np.int64))
        address = heap.records([records.Wiring(kernel, wiring.group, inputs, wiring.first_output, routes)])
        self._library.gatec_route(address, len(layout.part.groups[wiring.group].instances), slab_words)
        return address

    def _phase(self, phase: Phase, wirings: list[int]) -> Any:
        pieces = [records.Piece(wirings[piece.wiring], piece.start, piece.stop) for piece in phase.pieces]
        exchange = self._exchange(phase.exchange) if phase.exchange else 0
        return records.Phase(len(pieces), self._heap.records(pieces), phase.parallel, exchange)

    def _exchange(self, exchange: Exchange) -> int:
        if self._layout.setup.link is None:
            raise ValueError("a part with exchanges needs a link")
        record = records.Exchange(
            number=exchange.number,
            send_count=len(exchange.send),
            send=self._heap.indices(exchange.send),
            first_row=exchange.first_row,
            receive_count=len(exchange.receive_rows),
            receive_rows=self._heap.indices(exchange.receive_rows),
            first_received=exchange.first_received,
        )
        return self._heap.records([record])
