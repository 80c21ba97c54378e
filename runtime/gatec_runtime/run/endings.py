"""Find the cycle in which each data set ends. Engines latch that if they can; the host looks for what they cannot."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.results.verdicts import NONE, UNKNOWN_WORD, Verdicts
from gatec_runtime.run.bursts import Timing
from gatec_runtime.support.values import Values, Words
from gatec_runtime.workers.deposits import known_bits
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.watching import Watching, Word


class Ender:
    """For one batch."""

    def __init__(self, scenario: Scenario, chip: LoadedChip, verdicts: Verdicts, may_stop: bool) -> None:
        self._scenario, self._chip, self._verdicts = scenario, chip, verdicts
        self._watching = watching = Watching(chip)
        tohost = scenario.tohost
        self._word = Word(tohost.block, tohost.number, tohost.instance, *tohost.rows(chip.datasets)) if tohost else None
        self._polled: Words | None = None
        self.ports = [*([] if scenario.until is None else [scenario.until]), *scenario.passing]
        """The outputs that the host must see in every cycle."""
        self.stops = False
        """Whether a burst stops with the last data set."""
        running = verdicts.running(chip.datasets)
        in_one_part = len(watching.parts_of(self.ports, self._word)) == 1
        self._is_latched = chip.latches and (self._word is not None or (in_one_part and not scenario.clocks))
        if self._is_latched and in_one_part and not scenario.clocks:
            may_stop &= len(chip.plan.parts) == 1
            self.stops = watching.watch_endings(scenario.until, self._word, tuple(scenario.passing), running, may_stop)
            self.ports = []
        elif self._is_latched:
            watching.watch_endings(None, self._word, (), running, may_stop=False)

    @property
    def polls(self) -> bool:
        """Whether the host must read the memory before every cycle."""
        return self._word is not None and not self._is_latched

    def before_burst(self) -> None:
        if self._word and self.polls:
            self._polled = self._watching.read_word(self._word)

    def after_burst(self, timing: Timing, outputs: Mapping[int, Values]) -> NDArray[np.intp]:
        """End the data sets whose time came in these cycles. Gives their places in the batch."""
        cycles, datasets, until = timing.cycles, self._chip.datasets, self._scenario.until
        when, kept, rows = self._latched(timing)
        with_word = when.copy() if self._word else None
        if until is not None and until in self.ports:
            raised = outputs[until].reshape(len(datasets), len(cycles), -1)
            some = np.flatnonzero(raised.any(axis=(1, 2)))
            when[some] = np.minimum(when[some], raised[some].any(axis=2).argmax(axis=1))
        ended = np.flatnonzero((when < len(cycles)) & self._verdicts.running(datasets))
        if not len(ended):
            return ended
        passing = self._scenario.passing
        values = {port: outputs[port][ended, when[ended]] if self.ports else kept[port][ended] for port in passing}
        numbers = datasets.start + ended
        self._verdicts.note_endings(numbers, cycles.start + when[ended], values)
        if self._scenario.tohost and rows is not None and with_word is not None:
            words = self._scenario.tohost.values(numbers, rows[ended])
            if self._word and self._scenario.plan.has_unknowns:
                words[[self._has_unknowns(self._word, place) for place in ended.tolist()]] = UNKNOWN_WORD
            self._verdicts.note_tohost(numbers, np.where(with_word[ended] == when[ended], words, 0))
        return ended

    def _has_unknowns(self, word: Word, place: int) -> bool:
        """As the burst has left it, which is as it ended unless the data set went on to write it again."""
        rows, instances = (
            range(word.first_row[place], word.first_row[place] + word.mask.shape[1]),
            np.array([word.instance], np.int32),
        )
        known = known_bits(self._chip, word.block, word.memory, instances, rows, self._chip.datasets[place : place + 1])
        return bool((word.mask[place] & ~known[0, 0]).any())

    def _latched(self, timing: Timing) -> tuple[NDArray[np.int64], Mapping[int, Words], Words | None]:
        """Each data set's last cycle among the burst's, or their number; and the values that it had then."""
        never = len(timing.cycles)
        if self._is_latched:
            endings = self._watching.endings()
            return (
                np.where(endings.cycle == NONE, never, timing.first_to_see(endings.cycle)),
                endings.kept,
                endings.word,
            )
        if self._word and self._polled is not None:
            return np.where((self._polled & self._word.mask).any(axis=(1, 2)), 0, never), {}, self._polled
        return np.full(len(self._chip.datasets), never), {}, None
