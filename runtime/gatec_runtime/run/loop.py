"""The cycle loop. It takes the data sets in batches that fit in memory, and each batch's cycles in bursts."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from types import FrameType

import numpy as np

from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.results.checkpoint import Checkpoints, Position
from gatec_runtime.results.recorder import Recorder
from gatec_runtime.results.verdicts import Verdicts
from gatec_runtime.run.bursts import Timing
from gatec_runtime.run.endings import Ender
from gatec_runtime.run.observing import Observing
from gatec_runtime.support.guard import Stopped, handling_stops, log
from gatec_runtime.support.progress import progress
from gatec_runtime.support.values import Values, value_size, value_type, word_axis
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.sources import Noise, Vector
from gatec_runtime.workers.worker import runs

_BURST_SECONDS = 0.25  # progress, signals and hangs are seen between bursts
_LINKED_BURST_SECONDS = 2.0  # parts are level again at a burst's end, so slow ones get longer to even out their work
_LINKED_BURST = 64  # cycles enough for that
_GPU_BURST = 64  # cycles over which a wait for the device costs little, however slow the burst was before
_BURST_BYTES = 1 << 27
_SMALL_BURST_BYTES = 1 << 20
_INSTANT_BYTES = 32  # for its time, its cycle and the clocks' levels
_LONG_BURST = 512  # enough cycles that longer rows would not stream any better
_CYCLES_A_LINE = 64  # the cycles that fill a cache line with the narrowest values


def _burst_end(start: int, most: int) -> int:
    """A long burst ends where the cache lines of vectors do."""
    return start + most if most < _CYCLES_A_LINE else (start + most) // _CYCLES_A_LINE * _CYCLES_A_LINE


class Loop:
    def __init__(
        self, scenario: Scenario, chip: LoadedChip, recorder: Recorder, checkpoints: Checkpoints | None
    ) -> None:
        self.verdicts = Verdicts(scenario)
        self.seconds = 0.0
        self._scenario, self._chip, self._recorder, self._checkpoints = scenario, chip, recorder, checkpoints
        self._ender: Ender | None = None
        self._next_step = 0
        self._pace = 1
        self._stop_signal = 0

    def run(self, at_once: int) -> list[str]:
        """Run every data set to its end, with at most `at_once` of them loaded. Gives the observers' summaries."""
        resumed = self._checkpoints.position if self._checkpoints else None
        first = resumed or Position(self._scenario.datasets[:at_once])
        rest = range(first.datasets.stop, self._scenario.datasets.stop)
        starts = range(0, len(rest), at_once)
        self.seconds = first.seconds
        with progress((1 + len(starts)) * self._scenario.cycles, first.cycle) as advance:
            self._scenario.start(self._chip, first.datasets)
            if resumed and self._checkpoints:
                self._checkpoints.restore(self._chip, self.verdicts, self._recorder)
            with self._saving_on_stop():
                self._run_batch(first.cycle, advance)
                for start in starts:
                    self._scenario.start(self._chip, rest[start : start + at_once])
                    self._run_batch(0, advance)
        with self._timed():
            return self._recorder.finish()

    def run_on(self, cycle: int) -> list[str]:
        """As `run`, for a chip that has all the data sets loaded and has come to this cycle. Shows no progress."""
        self._run_batch(cycle, lambda _: None)
        return self._recorder.finish()

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def _run_batch(self, cycle: int, advance: Callable[[int], object]) -> None:
        datasets = self._chip.datasets
        if self._scenario.has_endings:
            self._ender = Ender(self._scenario, self._chip, self.verdicts, may_stop=not self._recorder.observers)
        observing = Observing(self._scenario, self._chip, self._recorder.observers)
        longest = self._longest_burst()
        self._chip.cycle = self._next_step = cycle
        while cycle < self._scenario.cycles and self.verdicts.running(datasets).any():
            with self._timed():
                stop = min(_burst_end(cycle, min(self._pace, longest)), *self._pauses(cycle), *observing.pauses(cycle))
                self._run_burst(range(cycle, stop), observing)
            advance(stop - cycle)
            self._save_if_due(stop - cycle, stop)
            cycle = stop
        advance(self._scenario.cycles - cycle)
        with self._timed():
            observing.after_batch(self.verdicts.cycles_run(datasets, range(cycle)))
            self._dump(np.flatnonzero(self.verdicts.running(datasets)))

    def _run_burst(self, cycles: range, observing: Observing) -> None:
        scenario, datasets = self._scenario, self._chip.datasets
        started = time.perf_counter()
        recorded = self._recorder.output_views(datasets, cycles)
        outputs = recorded or {
            port: self._room_for(port, cycles) for port in (self._ender.ports if self._ender else ())
        }
        timing = Timing.of(scenario, cycles, self._next_step)
        self._next_step = timing.steps.stop
        if self._ender:
            self._ender.before_burst()
        expected = scenario.expected if cycles.start >= scenario.compare_from else {}
        found = timing.run(self._chip, outputs, expected, record=observing.before_burst(timing))
        if self._ender:
            self._dump(self._ender.after_burst(timing, outputs))
            self.verdicts.blank_after_ends(datasets, cycles, recorded)
        self.verdicts.note_differences(cycles, found)
        self._set_pace(len(cycles), time.perf_counter() - started)
        if observing.wanting(cycles.start):  # its cost for each burst must not keep bursts short
            observing.after_burst(timing, self.verdicts.cycles_run(datasets, cycles))

    def _room_for(self, port: int, cycles: range) -> Values:
        width = self._scenario.plan.outputs[port].width
        return np.empty((len(self._chip.datasets), len(cycles), *word_axis(width)), value_type(width))

    def _dump(self, places: np.ndarray) -> None:
        if self._scenario.dumps:
            for _, run in runs(places):
                self._recorder.dump(self._chip, self._chip.datasets[run.start : run.stop])

    def _pauses(self, cycle: int) -> list[int]:
        """The cycles that no burst may run into: the end, the first to compare, and a checkpoint."""
        pauses = [self._scenario.cycles]
        if cycle < self._scenario.compare_from:
            pauses.append(self._scenario.compare_from)
        if self._checkpoints:
            pauses.append(cycle + self._checkpoints.cycles_left())
        return pauses

    def _longest_burst(self) -> int:
        scenario, ender, datasets = self._scenario, self._ender, len(self._chip.datasets)
        if ender and (ender.polls or (scenario.dumps and not (ender.stops and datasets == 1))):
            return 1  # any cycle may end a data set, whose memories must then be read
        outputs = range(len(scenario.plan.outputs)) if self._recorder.outputs else ender.ports if ender else ()
        made_here = Vector | Noise if scenario.clocks else Vector
        widths = [source.width for source in scenario.inputs.values() if isinstance(source, made_here)]
        widths += [scenario.plan.outputs[port].width for port in (*outputs, *scenario.expected)]
        size = max(1, datasets * sum(map(value_size, widths)))
        if scenario.clocks:
            size = (size + _INSTANT_BYTES) * scenario.clocks.instants_a_cycle
        return max(1, min(_BURST_BYTES // size, max(_LONG_BURST, _SMALL_BURST_BYTES // size)))

    def _set_pace(self, cycles: int, seconds: float) -> None:
        rate = cycles / max(seconds, 1e-6)
        pace = max(1, min(int(rate * _BURST_SECONDS), 64 * cycles))
        if len(self._scenario.plan.parts) > 1:
            pace = max(pace, min(int(rate * _LINKED_BURST_SECONDS), _LINKED_BURST))
        if self._chip.is_on_gpu:
            pace = max(pace, _GPU_BURST)
        self._pace = pace

    def _save_if_due(self, cycles_run: int, cycle: int) -> None:
        if not self._checkpoints:
            return
        if self._checkpoints.is_due(cycles_run) or self._stop_signal:
            position = Position(self._chip.datasets, cycle, self.seconds)
            self._checkpoints.save(position, self._chip, self.verdicts, self._recorder)
            if self._stop_signal:
                log.info(
                    "saved a checkpoint at cycle %d in %s; --resume goes on from it", cycle, self._checkpoints.folder
                )
                raise Stopped(self._stop_signal)

    def _saving_on_stop(self) -> contextlib.AbstractContextManager[None]:
        """Put a stop off to the end of the burst, where a checkpoint can be saved. A second Ctrl-C does not wait."""

        def defer(number: int, _frame: FrameType | None) -> None:
            if number == self._stop_signal == signal.SIGINT:
                raise Stopped(number)
            self._stop_signal = self._stop_signal or number

        return handling_stops(defer) if self._checkpoints else contextlib.nullcontext()
