"""Runs cycles: in the resident kernel, or as graphs of waves, which are cut at a cycle's exchanges."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from gatec_runtime.bundle.plan import Exchange, Run
from gatec_runtime.engines.cuda.context import Address, Call
from gatec_runtime.engines.cuda.driver import attribute
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.resident import Resident, words_a_block
from gatec_runtime.engines.cuda.storage import Storage
from gatec_runtime.engines.cuda.wiring import WiredKernel

Waves = list[list[Call]]
Steps = Sequence[Callable[[int], None]]
"""Each is given a cycle's number."""

_CYCLES_A_GRAPH = 16
_FEW_CALLS = 32  # a cycle with more is long enough to hide its own graph's launch


class Cycles:
    """Cycle `c` of a stretch takes its inputs from `applied[c]` and leaves its outputs in `sampled[c]`.

    Both are laid out as [cycle][bit][word].
    """

    def __init__(self, gpu: Gpu, storage: Sequence[Storage]) -> None:
        layout, part = gpu.layout, gpu.layout.part
        self._gpu = gpu
        self.turn = 0
        """Which copy of the state is the present one."""
        self.applied = gpu.context.allocate(layout.stretch * layout.input_bits * layout.signal_bytes)
        self.sampled = gpu.context.allocate(layout.stretch * layout.output_bits * layout.signal_bytes)
        self.signals = gpu.filled(part.signal_count * layout.signal_bytes)
        gpu.stream.fill(self.signals + layout.signal_bytes, layout.signal_bytes, 0xFFFFFFFF)
        self._counters = gpu.filled(16)
        self._first_cycle = 0
        self._watched: Address = 0
        self._output_signals = gpu.table(part.output_signals.astype(np.uint32))
        self.kernels = [
            WiredKernel(gpu, number, storage[wiring.group], self.signals) for number, wiring in enumerate(part.wirings)
        ]

        self._gathered = gpu.context.allocate(layout.send_bytes)
        self._sent_signals = {step.number: gpu.table(step.send.astype(np.uint32)) for step in layout.exchanges}
        most_rows = max((max(len(step.send), len(step.receive_rows)) for step in layout.exchanges), default=0)
        self._rows = gpu.context.pinned(most_rows * layout.signal_bytes).view(np.uint64).reshape(-1, layout.words // 2)

        self._graphs: dict[tuple[int, bool, bool, int], list[Any]] = {}
        self._resident: Resident | None = None
        if words := words_a_block(layout, attribute(layout.setup.device, "MULTIPROCESSOR_COUNT")):
            buffers = (self.signals, self.applied, self.sampled, self._output_signals)
            self._resident = Resident(gpu, self.kernels, words, buffers)

    def sampled_in(self, cycle: int) -> Address:
        """The outputs of a cycle of the latest stretch."""
        layout = self._gpu.layout
        return self.sampled + (cycle - self._first_cycle) * layout.output_bits * layout.signal_bytes

    def watch_word(self, watched: Address) -> None:
        """Look at a `struct WatchedWord` at the start of every committed cycle."""
        self._watched = watched
        self._graphs.clear()

    def run(self, cycles: range, commit: bool, before_commit: Steps = ()) -> None:
        """Start a stretch. It may still be running when this returns.

        `before_commit` may start work that sees a cycle's scratch and the state and memories that the cycle found.
        """
        self._first_cycle = cycles.start
        if before_commit:
            self._resident = None  # for good, since it may keep its flags in shared memory
        if self._resident:
            self._resident.run(cycles, self.turn, commit, self._watched if commit else 0)
            self.turn = (self.turn + len(cycles) * commit) % 2
            return
        stream = self._gpu.stream
        stream.fill(self._counters, 8)
        for half in range(2 if self._watched else 0):
            stream.fill(self._counters + 8 + 4 * half, 4, cycles.start >> 32 * half & 0xFFFFFFFF)
        while cycles:
            count = _CYCLES_A_GRAPH if len(cycles) >= _CYCLES_A_GRAPH and not before_commit and self._can_repeat else 1
            graphs = self._graphs_for(commit, commit and not before_commit, count)
            for graph, exchange in zip_longest(graphs, self._gpu.layout.exchanges):
                if graph is not None:
                    stream.launch_graph(graph)
                if exchange is not None:
                    self._exchange(exchange)
            if before_commit:
                for step in before_commit:
                    step(cycles.start)
                for write in self._writes(self.turn):
                    stream.launch(write)
            self.turn = (self.turn + count * commit) % 2
            cycles = cycles[count:]

    @cached_property
    def _can_repeat(self) -> bool:
        segments = self._segments(0, commit=True, writes=True)
        return len(segments) == 1 and sum(map(len, segments[0])) <= _FEW_CALLS

    def _exchange(self, exchange: Exchange) -> None:
        """Through pinned host memory, which works between any two GPUs and any two machines."""
        stream, layout = self._gpu.stream, self._gpu.layout
        link = layout.setup.link
        assert link is not None
        sent, received = self._rows[: len(exchange.send)], self._rows[: len(exchange.receive_rows)]
        stream.start_download(sent, self._gathered)
        stream.finish()
        mailbox = link.open(exchange.number)
        mailbox[exchange.first_row : exchange.first_row + len(sent)] = sent
        link.meet(exchange.number)
        np.take(mailbox, exchange.receive_rows, axis=0, out=received, mode="clip")
        stream.start_upload(self.signals + exchange.first_received * layout.signal_bytes, received)

    def _graphs_for(self, commit: bool, writes: bool, count: int) -> list[Any]:
        key = (self.turn, commit, writes, count)
        if key not in self._graphs:
            segments = self._segments(self.turn, commit, writes)
            for cycle in range(1, count):
                segments[0] += self._segments((self.turn + cycle) % 2, commit, writes)[0]
            self._graphs[key] = [self._gpu.context.graph(waves) if any(waves) else None for waves in segments]
        return self._graphs[key]

    def _segments(self, turn: int, commit: bool, writes: bool) -> list[Waves]:
        """One cycle, cut at its exchanges."""
        gpu, layout = self._gpu, self._gpu.layout
        signals, words, counters = self.signals, layout.words, self._counters
        first_input = signals + 2 * layout.signal_bytes
        segments = [[[gpu.support("apply_inputs", layout.input_bits * words, first_input, self.applied, counters)]]]
        if commit and self._watched:
            segments[0][0].append(gpu.support("watch_word", layout.setup.datasets, self._watched, counters))
        for _, steps in groupby(layout.part.steps, lambda step: step.level if isinstance(step, Run) else step):
            step, *others = steps
            if isinstance(step, Exchange):
                if len(step.send):
                    arguments = (self._gathered, signals, self._sent_signals[step.number], words)
                    segments[-1].append([gpu.support("gather_signals", len(step.send) * words, *arguments)])
                segments.append([])
            else:
                segments[-1] += self._level([run for run in (step, *others) if isinstance(run, Run)], turn)
        arguments = (self.sampled, signals, self._output_signals, words)
        segments[-1].append([gpu.support("sample_outputs", layout.output_bits * words, *arguments, counters)])
        segments[-1][-1] += self._writes(turn) if writes else []
        return segments

    def _level(self, runs: list[Run], turn: int) -> Waves:
        """Runs that do not depend on each other share their waves."""
        each = [self.kernels[run.wiring].waves(run, turn) for run in runs if run.stop > run.start]
        return [[call for calls in wave for call in calls or ()] for wave in zip_longest(*each)]

    def _writes(self, turn: int) -> list[Call]:
        return [call for kernel in self.kernels for call in kernel.writes(turn)]
