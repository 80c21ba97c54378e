"""How waveforms, activity counts, `peek` and `poke` reach a running chip, whichever parts and copies hold it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices
from gatec_runtime.support.values import Values, Words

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


class Observer(Protocol):
    """Watches a run, which takes its data sets in one or more batches, each from cycle 0."""

    def cycles_wanted(self, datasets: range) -> range:
        """The cycles to observe in the batch of these data sets. The others run at full speed."""

    def observe(self, cycle: int, inputs: Inputs, chip: ChipState, running: NDArray[np.bool_]) -> None:
        """Called before the cycle. `running` is False for the data sets that `--until` has ended."""

    def observe_end(self, chip: ChipState) -> None:
        """Called after the same cycle."""

    def finish(self) -> list[str]:
        """Write what is left, after the last batch. Gives lines for the run's summary."""
