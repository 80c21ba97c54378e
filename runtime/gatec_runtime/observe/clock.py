"""Where the moments at which values settle fall in time, which waveforms and activity files agree on."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.observe.observer import Stretch


@dataclass(frozen=True)
class Clock:
    """The inputs change as a cycle starts. The clock rises three tenths of the way through, and is high for half.

    With `--clock`, a step is instead one moment, and brings its time with it.
    """

    names: tuple[str, ...]
    nanoseconds: float
    has_instants: bool = False
    ticks: int = 1000
    """In a nanosecond."""

    @property
    def moments(self) -> int:
        return 1 if self.has_instants else 3

    @property
    def timescale(self) -> str:
        return "1 ps" if self.ticks == 1000 else "1 fs"

    def times(self, stretch: Stretch) -> NDArray[np.int64]:
        """Of each moment of each step, and then of the stretch's end."""
        if stretch.times is not None:
            return stretch.times
        period = round(self.ticks * self.nanoseconds)
        rise = 3 * period // 10
        starts = period * np.arange(stretch.steps.start, stretch.steps.stop + 1)
        return np.add.outer(starts, [0, rise, rise + period // 2], dtype=np.int64).ravel()[:-2]
