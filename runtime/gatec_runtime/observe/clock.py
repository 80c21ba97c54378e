"""Where a cycle's three settled steps fall in time, which waveforms and activity files agree on."""

from __future__ import annotations

from dataclasses import dataclass

TIMESCALE = "1 ps"


@dataclass(frozen=True)
class Clock:
    """The inputs change as a cycle starts. The clock rises three tenths of the way through, and is high for half."""

    nanoseconds: float

    @property
    def period(self) -> int:
        return round(1000 * self.nanoseconds)

    @property
    def starts(self) -> tuple[int, int, int]:
        rise = 3 * self.period // 10
        return 0, rise, rise + self.period // 2

    @property
    def durations(self) -> tuple[int, int, int]:
        _, rise, fall = self.starts
        return rise, fall - rise, self.period - fall
