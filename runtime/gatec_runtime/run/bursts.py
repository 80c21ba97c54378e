"""Run some cycles on the chip. With `--clock`, each of them is several of the engines' cycles, here called steps."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.engines.engine import Expected, Mismatches, Random
from gatec_runtime.inputs.clocks import Instants
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.support.values import Values, truncate, word_axis
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.sources import Noise, Reference, Source


@dataclass(frozen=True, eq=False)
class Timing:
    """A burst."""

    cycles: range
    steps: range
    inputs: Mapping[int, Source]
    """By the bundle's ports, and by steps."""
    instants: Instants | None = None

    @classmethod
    def of(cls, scenario: Scenario, cycles: range, first_step: int) -> Timing:
        if not scenario.clocks:
            return cls(cycles, cycles, scenario.inputs)
        instants = scenario.clocks.instants(cycles)
        inputs: dict[int, Source] = {port: _Levels(levels[None]) for port, levels in instants.levels.items()}
        for port, source in scenario.inputs.items():
            inputs[scenario.clocks.others[port]] = _Held(source, cycles, instants, source.width)
        return cls(cycles, range(first_step, first_step + len(instants.cycle)), inputs, instants)

    def first_to_see(self, steps: NDArray[np.int64]) -> NDArray[np.int64]:
        """Which of the cycles first shows what these steps found in a memory. An instant shows its own writes."""
        if self.instants is None:
            return steps - self.steps.start
        return np.searchsorted(self.instants.sampled, steps - self.steps.start - 1)

    def steps_in(self, cycles: NDArray[np.int64]) -> NDArray[np.int64]:
        """The steps of the burst's first few cycles."""
        return cycles if self.instants is None else np.searchsorted(self.instants.cycle, cycles)

    def run(
        self, chip: LoadedChip, outputs: Mapping[int, Values], expected: Mapping[int, Reference], record: bool
    ) -> list[tuple[range, Mismatches]]:
        """As `LoadedChip.run`, with outputs, expected values and mismatches by cycles."""
        instants = self.instants
        if instants is None:
            return chip.run(self.steps, self.inputs, outputs, expected, record=record)
        rooms = {
            port: np.empty((len(array), len(self.steps), *array.shape[2:]), array.dtype)
            for port, array in outputs.items()
        }
        sampled = {port: _Sampled(reference, self.cycles, instants) for port, reference in expected.items()}
        found = chip.run(self.steps, self.inputs, rooms, sampled, record=record)
        for port, array in outputs.items():
            np.take(rooms[port], instants.sampled, axis=1, out=array, mode="clip")
        return [(share, self._by_cycles(mismatches, instants)) for share, mismatches in found]

    def _by_cycles(self, found: Mismatches, instants: Instants) -> Mismatches:
        cycle = self.cycles.start + instants.cycle.take(found.cycle - self.steps.start, mode="clip")
        wrong = {port: words[instants.sampled] for port, words in found.wrong.items()}
        return dataclasses.replace(found, cycle=np.where(found.cycle < 0, found.cycle, cycle), wrong=wrong)


@dataclass(frozen=True, eq=False)
class _Levels:
    levels: Values
    width: int = 1

    def window(self, datasets: range, cycles: range) -> Values:
        return self.levels


@dataclass(frozen=True, eq=False)
class _Held:
    """An input through all of a burst's instants."""

    source: Source
    cycles: range
    instants: Instants
    width: int

    def window(self, datasets: range, cycles: range) -> Values | Random:
        if isinstance(self.source, Noise):
            return Random(self.source.key, self.cycles.start + self.instants.cycle)
        return _stretched(self.source.window(datasets, self.cycles), self.instants)


@dataclass(frozen=True, eq=False)
class _Sampled:
    """An expected output, masked in all instants but the sampled ones."""

    reference: Reference
    cycles: range
    instants: Instants

    def window(self, datasets: range, cycles: range) -> Expected:
        expected, width = self.reference.window(datasets, self.cycles), self.reference.values.width
        given = truncate(np.full((1, 1, *word_axis(width)), -1), width) if expected.mask is None else expected.mask
        mask = np.zeros((len(given), len(cycles), *given.shape[2:]), given.dtype)
        mask[:, self.instants.sampled] = given
        return Expected(_stretched(expected.values, self.instants), mask)


def _stretched(values: Any, instants: Instants) -> Values:
    return values if values.shape[1] == 1 else np.take(values, instants.cycle, axis=1)
