"""A part's steps, as the tables that native/cpu/ runs from."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from gatec_runtime.bundle import cpu_program as program
from gatec_runtime.bundle.plan import Exchange
from gatec_runtime.engines.cpu import records
from gatec_runtime.engines.cpu.layout import Layout, Phase
from gatec_runtime.engines.cpu.machine import skips_idle_logic
from gatec_runtime.support import ffi


class Steps:
    """`library` is the engine, and `code` holds the chunks. The tables live as long as `heap`."""

    def __init__(self, layout: Layout, heap: records.Heap, library: ffi.Library, code: ctypes.CDLL) -> None:
        self._layout, self._heap, self._library = layout, heap, library
        self._chunks = ctypes.addressof(ctypes.c_void_p.in_dll(code, "gatec_chunks"))
        self._kernels: dict[program.Routine, int] = {}

    def slabs(self, first_tiles: Sequence[Sequence[int]]) -> list[Any]:
        """`first_tiles` is by group and slab."""
        layout, heap = self._layout, self._heap
        phases = {}
        for words in set(map(len, layout.slabs)):
            wirings = [
                self._wiring(number, routine, words, self._busy(number, words))
                for number, routine in enumerate(layout.routines)
            ]
            listed = [self._phase(phase, wirings) for phase in layout.phases(words)]
            phases[words] = (len(listed), heap.records(listed))
        start = heap.array(np.array(first_tiles, np.int64, ndmin=2).T.copy())
        return [
            records.Slab(slab.start, len(slab), start + 8 * number * len(first_tiles), *phases[len(slab)])
            for number, slab in enumerate(layout.slabs)
        ]

    def _kernel(self, number: int, routine: program.Routine) -> int:
        heap, accesses = self._heap, self._accesses(routine)
        record = records.Kernel(
            chunks=self._chunks + 8 * routine.first_chunk,
            step_count=len(routine.steps),
            steps=heap.indices(routine.steps),
            guard_start=heap.indices(routine.guard_start),
            guards=heap.indices(routine.guards) if len(routine.guards) and skips_idle_logic() else 0,
            touch_start=heap.indices(routine.touch_start),
            touched=heap.indices(routine.touched) if self._layout.state_leaves_cache else 0,
            reads=heap.records(accesses[: len(routine.reads)]),
            write_count=len(routine.writes),
            writes=heap.records(accesses[len(routine.reads) :]),
            input_count=len(routine.inputs),
            output_count=len(routine.outputs),
            outputs=heap.indices(routine.outputs),
            frame_size=routine.frame_size,
            tiles_together=self._layout.tiles_together(routine),
            commits=self._layout.plan.kernels[number].commits,
            costs=heap.indices(routine.costs),
            cost=int(routine.costs.sum()),
        )
        return heap.records([record])

    def _accesses(self, routine: program.Routine) -> list[Any]:
        """The reads and then the writes. Their places lie end to end as they are used, for the cache to fetch ahead."""
        ports = (*routine.reads, *routine.writes)
        order = dict.fromkeys([*(~routine.steps[routine.steps < 0]).tolist(), *range(len(ports))])
        lists = [places for i in order for places in (ports[i].address, ports[i].data, ports[i].enable)]
        first = self._heap.indices(np.concatenate([np.empty(0, np.int32), *lists]))
        starts = first + 4 * np.cumsum([0, *map(len, lists)])[:-1].reshape(-1, 3)
        where = dict(zip(order, starts.tolist(), strict=True))
        return [records.Access(port.memory, len(port.address), *where[i]) for i, port in enumerate(ports)]

    def _wiring(self, number: int, routine: program.Routine, slab_words: int, busy: int = 0) -> int:
        layout, heap = self._layout, self._heap
        wiring = layout.part.wirings[number]
        if routine not in self._kernels:
            self._kernels[routine] = self._kernel(wiring.kernel, routine)
        record = records.Wiring(
            kernel=self._kernels[routine],
            number=number,
            group=wiring.group,
            inputs=heap.indices(wiring.inputs[routine.inputs]),
            first_output=wiring.first_output,
            routes=heap.array(np.empty(layout.route_size(number, routine, slab_words), np.int64)),
            busy=busy,
        )
        address = heap.records([record])
        self._library.route(address, len(layout.part.groups[wiring.group].instances), slab_words)
        return address

    def _busy(self, number: int, slab_words: int) -> int:
        heap, wiring = self._heap, self._layout.part.wirings[number]
        if not (busy := self._layout.program.busy[wiring.kernel]):
            return 0
        rows = 2 * np.arange(len(busy.reset_inputs)) + (busy.reset_inputs & 1)
        inputs = records.Conditions(len(rows), heap.indices(rows), heap.indices(wiring.inputs[busy.reset_inputs >> 1]))
        slots = records.Conditions(len(busy.reset_slots), heap.indices(busy.reset_slots))
        return heap.records([records.Busy(self._wiring(number, busy.routine, slab_words), inputs, slots)])

    def _phase(self, phase: Phase, wirings: list[int]) -> Any:
        strips = [records.Strip(wirings[strip.wiring], strip.start, strip.stop) for strip in phase.strips]
        exchange = self._exchange(phase.exchange) if phase.exchange else 0
        return records.Phase(len(strips), self._heap.records(strips), phase.parallel, exchange)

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
