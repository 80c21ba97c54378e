"""How waveforms, activity counts, `peek` and `poke` reach a running chip, whichever parts and copies hold it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices
from gatec_runtime.support.values import Values, Words
from gatec_runtime.workers.sources import Source
from gatec_runtime.workers.watching import Past

if TYPE_CHECKING:
    from gatec_runtime.observe.evaluator import Evaluator

Inputs = Mapping[int, Values]
"""One cycle's value of every input that reaches logic, by its number in the plan: of shape (datasets,), or
(datasets, words) past 64 bits."""


class ChipState(Protocol):
    """State and memories between two cycles. Instances, slots and memories have their block's own numbers."""

    @property
    def datasets(self) -> range:
        """The numbers of the data sets that are loaded. The first is in bit 0 of word 0."""

    def read_state(self, block: int, instances: Indices) -> Words:
        """Of shape (instances, slots, words)."""

    def write_state(self, block: int, instances: Indices, state: Words) -> None:
        """The reverse of `read_state`."""

    def read_memory(
        self, block: int, memory: int, instances: Indices, rows: range, datasets: range | None = None
    ) -> Words:
        """Of shape (instances, datasets, rows, ceil(width / 64)); a shared memory has 1 for `datasets`.

        `datasets` are numbers in the whole job, and all that are loaded by default.
        """

    def write_memory(self, block: int, memory: int, instances: Indices, first_row: int, contents: Words) -> None:
        """The reverse of `read_memory`. Either of the first two axes may have length 1, which serves for all."""


@dataclass(frozen=True, eq=False)
class Stretch:
    """Some of the engines' cycles, here called steps, of some data sets."""

    datasets: range
    steps: range
    inputs: Mapping[int, Source]
    past: Past | None = None
    """What the engines recorded of those steps. It starts with the same data set."""
    cycles: range = range(0)
    """The run's cycles that they make up."""
    times: NDArray[np.int64] | None = None
    """With `--clock`: of each step, and then of their end."""


class Observer(Protocol):
    """Watches a run, which takes its data sets in one or more batches, each from cycle 0."""

    evaluator: Evaluator
    sees_all: bool
    """Whether it watches every data set, or only the run's first."""

    def begin(self, datasets: range) -> range:
        """Start on the batch of these data sets. Gives the cycles to observe; the others run at full speed."""

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        """Called when `evaluator` has the stretch's values, with how much of it each data set ran."""

    def finish(self) -> list[str]:
        """Write what is left, after the last batch. Gives lines for the run's summary."""
