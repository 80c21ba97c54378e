"""Runs cycles: one graph launch for one or several, or one for each segment between a cycle's exchanges."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby, zip_longest
from typing import Any

import numpy as np

from gatec_runtime.bundle.plan import Exchange, Run
from gatec_runtime.engines.cuda.context import Call
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.storage import Storage
from gatec_runtime.engines.cuda.wiring import WiredKernel

Waves = list[list[Call]]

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
        self._signals = gpu.zeros(part.signal_count * layout.signal_bytes)
        gpu.stream.fill(self._signals + layout.signal_bytes, layout.signal_bytes, 0xFFFFFFFF)
        self._counters = gpu.zeros(8)
        self._output_signals = gpu.table(part.output_signals.astype(np.uint32))
        self._kernels = [
            WiredKernel(gpu, number, storage[wiring.group], self._signals) for number, wiring in enumerate(part.wirings)
        ]

        self._gathered = gpu.context.allocate(layout.send_bytes)
        self._sent_signals = {step.number: gpu.table(step.send.astype(np.uint32)) for step in layout.exchanges}
        most_rows = max((max(len(step.send), len(step.receive_rows)) for step in layout.exchanges), default=0)
        self._rows = gpu.context.pinned(most_rows * layout.signal_bytes).view(np.uint64).reshape(-1, layout.words // 2)

        self._graphs: dict[tuple[int, bool, int], list[Any]] = {}
        segments = self._segments(0, commit=True)
        self._can_repeat = len(segments) == 1 and sum(map(len, segments[0])) <= _FEW_CALLS

    def run(self, cycles: int, commit: bool) -> None:
        """Start a stretch. It may still be running when this returns."""
        stream = self._gpu.stream
        stream.fill(self._counters, 8)
        while cycles:
            count = _CYCLES_A_GRAPH if commit and self._can_repeat and cycles >= _CYCLES_A_GRAPH else 1
            for graph, exchange in zip_longest(self._graphs_for(commit, count), self._gpu.layout.exchanges):
                if graph is not None:
                    stream.launch_graph(graph)
                if exchange is not None:
                    self._exchange(exchange)
            if commit:
                self.turn = (self.turn + count) % 2
            cycles -= count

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
        stream.start_upload(self._signals + exchange.first_received * layout.signal_bytes, received)

    def _graphs_for(self, commit: bool, count: int) -> list[Any]:
        key = (self.turn, commit, count)
        if key not in self._graphs:
            segments = self._segments(self.turn, commit)
            for cycle in range(1, count):
                segments[0] += self._segments((self.turn + cycle) % 2, commit)[0]
            self._graphs[key] = [self._gpu.context.graph(waves) if any(waves) else None for waves in segments]
        return self._graphs[key]

    def _segments(self, turn: int, commit: bool) -> list[Waves]:
        """One cycle, cut at its exchanges."""
        gpu, layout = self._gpu, self._gpu.layout
        signals, words, counters = self._signals, layout.words, self._counters
        first_input = signals + 2 * layout.signal_bytes
        segments = [[[gpu.support("apply_inputs", layout.input_bits * words, first_input, self.applied, counters)]]]
        for _, steps in groupby(layout.part.steps, lambda step: step.level if isinstance(step, Run) else step):
            step, *others = steps
            if isinstance(step, Exchange):
                if len(step.send):
                    arguments = (self._gathered, signals, self._sent_signals[step.number], words)
                    segments[-1].append([gpu.support("gather_signals", len(step.send) * words, *arguments)])
                segments.append([])
            else:
                segments[-1] += self._level([run for run in (step, *others) if isinstance(run, Run)], turn, commit)
        arguments = (self.sampled, signals, self._output_signals, words)
        segments[-1].append([gpu.support("sample_outputs", layout.output_bits * words, *arguments, counters)])
        return segments

    def _level(self, runs: list[Run], turn: int, commit: bool) -> Waves:
        """Runs that do not depend on each other share their waves. Writes to memories wait for all their reads."""
        each = [self._kernels[run.wiring].waves(run, turn) for run in runs if run.stop > run.start]
        waves = [[call for calls in wave for call in calls or ()] for wave in zip_longest(*each)]
        if commit:
            waves.append([call for run in runs for call in self._kernels[run.wiring].writes(turn)])
        return waves
