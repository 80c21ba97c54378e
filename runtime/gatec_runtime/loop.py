"""The cycle loop. It takes the data sets in waves that fit in memory, and each wave's cycles in batches."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from types import FrameType

import numpy as np

from gatec_runtime.checkpoint import Checkpoints, Position
from gatec_runtime.engine import Values
from gatec_runtime.guard import Stopped, handling_stops, log
from gatec_runtime.loaded import LoadedChip
from gatec_runtime.observer import Observer
from gatec_runtime.progress import progress
from gatec_runtime.recorder import Recorder
from gatec_runtime.sources import Vector, host_values
from gatec_runtime.task import Task
from gatec_runtime.values import value_size, value_type, word_axis
from gatec_runtime.verdicts import Verdicts
from gatec_runtime.worker import runs

_BATCH_SECONDS = 0.25  # progress, signals and hangs are seen between batches
_LINKED_BATCH_SECONDS = 2.0  # parts are level again at a batch's end, so slow ones get longer to even out their work
_LINKED_BATCH = 64  # cycles enough for that
_BATCH_BYTES = 1 << 27
_SMALL_BATCH_BYTES = 1 << 20
_LONG_BATCH = 512  # enough cycles that longer rows would not stream any better
_CYCLES_A_LINE = 64  # the cycles that fill a cache line with the narrowest values


def _batch_end(start: int, most: int) -> int:
    """A long batch ends where the cache lines of vectors do."""
    return start + most if most < _CYCLES_A_LINE else (start + most) // _CYCLES_A_LINE * _CYCLES_A_LINE


class Loop:
    def __init__(self, task: Task, chip: LoadedChip, recorder: Recorder, checkpoints: Checkpoints | None) -> None:
        self.verdicts = Verdicts(task)
        self.seconds = 0.0
        self._task, self._chip, self._recorder, self._checkpoints = task, chip, recorder, checkpoints
        self._watched = [*([] if task.until is None else [task.until]), *task.passing]
        self._pace = 1
        self._stop_signal = 0

    def run(self, at_once: int) -> list[str]:
        """Run every data set to its end, with at most `at_once` of them loaded. Gives the observers' summaries."""
        resumed = self._checkpoints.position if self._checkpoints else None
        first = resumed or Position(self._task.datasets[:at_once])
        rest = range(first.datasets.stop, self._task.datasets.stop)
        starts = range(0, len(rest), at_once)
        self.seconds = first.seconds
        with progress((1 + len(starts)) * self._task.cycles, first.cycle) as advance:
            self._task.start(self._chip, first.datasets)
            if resumed and self._checkpoints:
                self._checkpoints.restore(self._chip, self.verdicts, self._recorder)
            with self._saving_on_stop():
                self._run_wave(first.cycle, advance)
                for start in starts:
                    self._task.start(self._chip, rest[start : start + at_once])
                    self._run_wave(0, advance)
        with self._timed():
            return self._recorder.finish()

    @contextlib.contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started

    def _run_wave(self, cycle: int, advance: Callable[[int], object]) -> None:
        datasets = self._chip.datasets
        longest = self._longest_batch()
        self._chip.cycle = cycle
        while cycle < self._task.cycles and self.verdicts.running(datasets).any():
            with self._timed():
                watching = self._observe(cycle)
                stop = min(_batch_end(cycle, 1 if watching else min(self._pace, longest)), self._next_pause(cycle))
                self._run_batch(range(cycle, stop))
                for observer in watching:
                    observer.observe_end(self._chip)
            advance(stop - cycle)
            self._save_if_due(stop - cycle, stop)
            cycle = stop
        advance(self._task.cycles - cycle)
        with self._timed():
            self._dump(np.flatnonzero(self.verdicts.running(datasets)))

    def _run_batch(self, cycles: range) -> None:
        task, datasets = self._task, self._chip.datasets
        started = time.perf_counter()
        recorded = self._recorder.output_views(datasets, cycles)
        outputs = recorded or {port: self._room_for(port, cycles) for port in self._watched}
        found = self._chip.run(cycles, task.inputs, outputs, task.expected)
        self._dump(self.verdicts.note_endings(datasets, cycles, outputs))
        for share, mismatches in found:
            self.verdicts.note_mismatches(share, mismatches)
        if recorded and task.until is not None:
            self.verdicts.blank_after_ends(datasets, cycles, recorded)
        self._set_pace(len(cycles), time.perf_counter() - started)

    def _room_for(self, port: int, cycles: range) -> Values:
        width = self._task.plan.outputs[port].width
        return np.empty((len(self._chip.datasets), len(cycles), *word_axis(width)), value_type(width))

    def _dump(self, places: np.ndarray) -> None:
        if self._task.dumps:
            for _, run in runs(places):
                self._recorder.dump(self._chip, self._chip.datasets[run.start : run.stop])

    def _observe(self, cycle: int) -> list[Observer]:
        """Show the cycle to the observers that want it, and give those."""
        datasets, now = self._chip.datasets, range(cycle, cycle + 1)
        watching = [observer for observer in self._recorder.observers if cycle in observer.cycles_wanted(datasets)]
        if watching:
            self._chip.evaluate_models(cycle, self._task.inputs)
            inputs = {port: host_values(source, datasets, now)[:, 0] for port, source in self._task.inputs.items()}
            for observer in watching:
                observer.observe(cycle, inputs, self._chip, self.verdicts.running(datasets))
        return watching

    def _next_pause(self, cycle: int) -> int:
        """The next cycle that no batch may run into: the end, a checkpoint, or the first that an observer wants."""
        wanted = [observer.cycles_wanted(self._chip.datasets) for observer in self._recorder.observers]
        pauses = [self._task.cycles, *(cycles.start for cycles in wanted if cycles and cycles.start > cycle)]
        if self._checkpoints:
            pauses.append(cycle + self._checkpoints.cycles_left())
        return min(pauses)

    def _longest_batch(self) -> int:
        task = self._task
        if task.dumps and task.until is not None:
            return 1  # any cycle may end a data set, whose memories must then be read
        outputs = range(len(task.plan.outputs)) if self._recorder.outputs else self._watched
        widths = [source.width for source in task.inputs.values() if isinstance(source, Vector)]
        widths += [task.plan.outputs[port].width for port in (*outputs, *task.expected)]
        size = max(1, len(self._chip.datasets) * sum(map(value_size, widths)))
        return max(1, min(_BATCH_BYTES // size, max(_LONG_BATCH, _SMALL_BATCH_BYTES // size)))

    def _set_pace(self, cycles: int, seconds: float) -> None:
        rate = cycles / max(seconds, 1e-6)
        pace = max(1, min(int(rate * _BATCH_SECONDS), 64 * cycles))
        if len(self._task.plan.parts) > 1:
            pace = max(pace, min(int(rate * _LINKED_BATCH_SECONDS), _LINKED_BATCH))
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
        """Put a stop off to the end of the batch, where a checkpoint can be saved. A second Ctrl-C does not wait."""

        def defer(number: int, _frame: FrameType | None) -> None:
            if number == self._stop_signal == signal.SIGINT:
                raise Stopped(number)
            self._stop_signal = self._stop_signal or number

        return handling_stops(defer) if self._checkpoints else contextlib.nullcontext()
