"""Take every fault through the data sets until one detects it."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.faults.activation import Activation
from gatec_runtime.faults.batch import Batch, advance
from gatec_runtime.faults.choice import Choice
from gatec_runtime.faults.good import GoodRun, run_good, started
from gatec_runtime.faults.lanes import NEVER, Watched
from gatec_runtime.faults.models import Numbers, StuckAt
from gatec_runtime.faults.tally import Tally
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.support.guard import deferring_stops, log
from gatec_runtime.support.names import counted, listed
from gatec_runtime.support.progress import progress
from gatec_runtime.support.values import value_size
from gatec_runtime.workers.loaded import LoadedChip

_GOOD_OUTPUT_BYTES = 1 << 28
_WORTH_A_RUN = 128  # faults; lanes that share their inputs are several times cheaper, so a tile need not be full
_WORTH_A_START = 1 << 16  # faults times cycles


class Campaign:
    """`chips` has one for each variant that the faults need, and for the first. One is loaded at a time."""

    def __init__(
        self,
        bundle: Bundle,
        chips: Mapping[int, LoadedChip],
        scenario: Scenario,
        choice: Choice,
        watched: Watched,
        tally: Tally,
    ) -> None:
        self._bundle, self._chips, self._scenario, self._choice = bundle, chips, scenario, choice
        self._variants = choice.model.variants(choice.leaders)
        self._watched, self._tally = watched, tally
        self._failed: dict[str, None] = {}
        self._usual_cycles: float = scenario.cycles
        """Of the last good run. Programs may end long before their time-out."""
        self._activation = None
        can_watch = not (scenario.clocks and scenario.plan.has_models)
        if isinstance(choice.model, StuckAt) and len(choice.leaders) and can_watch:
            with contextlib.suppress(InputError):  # every fault then gets a lane
                self._activation = Activation(bundle, choice.model, choice.leaders)

    def run(self, lanes: int) -> Iterator[int]:
        """Uses up to that many lanes. Pauses after each batch, where the tally is whole, and gives its cycles."""
        shown = self._work_done()
        with progress(len(self._tally.table), int(shown), " faults") as add:

            def show(done: float) -> None:
                nonlocal shown
                add(int(done) - int(shown))
                shown = done

            while len(pending := self._pending()):
                datasets = self._next_datasets(pending, lanes)
                good = self._run_good(datasets)
                pending = self._without_idle(pending, good)
                for variant in np.unique(self._variants[pending]).tolist():
                    yield from self._try(variant, pending[self._variants[pending] == variant], good, lanes, show)
        if self._failed:
            count = counted(len(self._failed), "data set")
            log.warning("with no fault, %s failed or timed out: %s", count, listed(list(self._failed)))

    def _pending(self) -> Numbers:
        """The undetected faults that are furthest behind."""
        table = self._tally.table
        waiting = np.where(table["cycle"] == NEVER, table["next_dataset"], self._scenario.datasets.stop)
        return np.flatnonzero(waiting == waiting.min(initial=self._scenario.datasets.stop - 1))

    def _next_datasets(self, pending: Numbers, lanes: int) -> range:
        """When too few faults are left to fill the lanes, each is tried on several data sets at once."""
        scenario, first = self._scenario, int(self._tally.table["next_dataset"][pending[0]])
        faults = int(np.bincount(self._variants[pending]).max())
        if faults >= _WORTH_A_RUN and faults * self._usual_cycles >= _WORTH_A_START:
            return range(first, first + 1)
        size = scenario.cycles * sum(value_size(port.width) for port in scenario.plan.outputs)
        most = min(lanes // (faults + 1), _GOOD_OUTPUT_BYTES // (size + 1), 1 + 4 * (first - scenario.datasets.start))
        return range(first, min(first + max(1, most), scenario.datasets.stop))

    def _run_good(self, datasets: range) -> GoodRun:
        good = run_good(
            self._bundle, self._chips[0], self._scenario, datasets, [self._activation] if self._activation else []
        )
        self._failed |= dict.fromkeys(self._scenario.name(datasets[row]) for row in good.verdicts.failures())
        self._usual_cycles = float(good.lengths.mean())
        return good

    def _without_idle(self, pending: Numbers, good: GoodRun) -> Numbers:
        """Faults that cannot act in these data sets are through with them."""
        model, table, datasets = self._choice.model, self._tally.table, good.scenario.datasets
        activated = self._activation.take_activated() if self._activation else np.ones(len(table), np.bool_)
        table["is_activated"] |= activated
        is_idle = ~activated & self._activation.is_sure if self._activation else ~activated
        is_idle = is_idle[pending] | (model.starts(self._choice.leaders[pending]) >= good.lengths.max())
        table["next_dataset"][pending[is_idle]] = datasets.stop
        return pending[~is_idle]

    def _try(
        self, variant: int, pending: Numbers, good: GoodRun, lanes: int, show: Callable[[float], None]
    ) -> Iterator[int]:
        model, chip, datasets = self._choice.model, self._chips[variant], good.scenario.datasets
        start, cycle = started(chip, good.scenario) if variant else good.start, 0
        batches = -(-len(pending) // max(1, lanes // len(datasets) - 1))
        for some in np.array_split(pending, batches):
            faults, before = self._choice.leaders[some], self._work_done()
            if (first := int(model.starts(faults).min())) > cycle:
                start, cycle = advance(chip, good, start, range(cycle, first)), first
            work = len(some) * len(datasets) / len(self._scenario.datasets)
            batch = Batch(chip, model, good, self._watched, faults)
            found = batch.run(start, cycle, lambda share, before=before, work=work: show(before + share * work))  # type: ignore[misc]
            with deferring_stops():
                self._tally.note(some, datasets, found)
            yield int(good.lengths.max()) - cycle

    def _work_done(self) -> float:
        table, datasets = self._tally.table, self._scenario.datasets
        return float(
            np.where(table["cycle"] < NEVER, 1, (table["next_dataset"] - datasets.start) / len(datasets)).sum()
        )
