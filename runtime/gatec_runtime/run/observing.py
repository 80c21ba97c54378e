"""Show a batch's bursts to the observers that want them: from the engines' records, or else one cycle at a time."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.observe.activity import Activity
from gatec_runtime.observe.observer import Observer, Stretch
from gatec_runtime.run.bursts import Timing
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.watching import Past, Watching
from gatec_runtime.workers.worker import Worker


class Observing:
    def __init__(self, scenario: Scenario, chip: LoadedChip, observers: Sequence[Observer]) -> None:
        self._chip, self._watching = chip, Watching(chip)
        self._observers = {observer: cycles for observer in observers if (cycles := observer.begin(chip.datasets))}
        self._steps_a_cycle = scenario.clocks.instants_a_cycle if scenario.clocks else 1
        self._counted: Activity | None = None
        if chip.is_on_gpu and chip.records and len(chip.plan.parts) == 1 and not scenario.clocks:
            for activity in [each for each in self._observers if isinstance(each, Activity)]:
                if all(chip.call(dict.fromkeys(chip.shares, (Worker.count_toggles, activity.for_engines()))).values()):
                    self._counted = activity
                    del self._observers[activity]
        if self._observers and chip.records:
            slots = np.unique(np.concatenate([observer.evaluator.slots for observer in self._observers]))
            memories = {memory for observer in self._observers for memory in observer.evaluator.memories}
            self._watching.watch_state(slots, memories, any(each.sees_all for each in self._observers))
        elif self._observers and scenario.clocks:
            raise InputError(
                "--trace, --saif and --compare-nets cannot follow --clock in a chip with C models; compile it without"
            )

    def after_batch(self, lengths: NDArray[np.int64]) -> None:
        """Collect what was counted on the devices. `lengths` says how many cycles each data set ran."""
        if self._counted:
            counts = self._chip.call(dict.fromkeys(self._chip.shares, (Worker.toggles,)))
            self._counted.add(np.sum(list(counts.values()), axis=0), int(lengths.sum()))

    def wanting(self, cycle: int) -> list[Observer]:
        return [observer for observer, cycles in self._observers.items() if cycle in cycles]

    def pauses(self, cycle: int) -> list[int]:
        """The cycles that a burst from this one may not run into."""
        pauses = [end for cycles in self._observers.values() for end in (cycles.start, cycles.stop) if end > cycle]
        for observer in self.wanting(cycle):
            datasets = max(map(len, self._chip.shares.values())) if observer.sees_all else 1
            steps = min(observer.evaluator.most_steps(datasets), self._watching.most_steps) if self._chip.records else 1
            pauses.append(cycle + max(1, steps // self._steps_a_cycle))
        return pauses

    def before_burst(self, timing: Timing) -> bool:
        """Gives whether the engines must record it."""
        observers = self.wanting(timing.cycles.start)
        if observers and not self._chip.records:
            self._chip.evaluate_models(timing.cycles.start, timing.inputs)
            for observer in observers:
                observer.evaluator.start(_stretch(observer, timing, self._chip.datasets, None), self._chip)
        return bool(observers) and self._chip.records

    def after_burst(self, timing: Timing, lengths: NDArray[np.int64]) -> None:
        """`lengths` says how many of its cycles each data set ran."""
        chip, observers = self._chip, self.wanting(timing.cycles.start)
        pasts: Sequence[Past | None] = self._watching.pasts() if chip.records else [None]
        for observer in observers:
            for past in pasts if observer.sees_all else pasts[:1]:
                stretch = _stretch(observer, timing, past.datasets if past else chip.datasets, past)
                if (own := lengths[chip.rows(stretch.datasets)]).any():
                    if past:
                        observer.evaluator.start(stretch, chip)
                    observer.evaluator.finish(stretch, chip)
                    observer.observe(stretch, own, timing.steps_in(own))


def _stretch(observer: Observer, timing: Timing, datasets: range, past: Past | None) -> Stretch:
    times = timing.instants.origin + timing.instants.times if timing.instants else None
    return Stretch(
        datasets if observer.sees_all else datasets[:1], timing.steps, timing.inputs, past, timing.cycles, times
    )
