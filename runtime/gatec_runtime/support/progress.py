"""A progress bar with the time left, on terminals only."""

from __future__ import annotations

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterator

_DELAY = 0.5


@contextlib.contextmanager
def progress(total: int, done: int, unit: str = " cycles") -> Iterator[Callable[[int], object]]:
    """Gives the function to call with each number of cycles, or other units, that were done."""
    if not sys.stderr or not sys.stderr.isatty():
        yield lambda cycles: None
        return
    try:
        from tqdm import tqdm

        bar = tqdm(total=total, initial=done, unit=unit, leave=False, delay=_DELAY, dynamic_ncols=True, miniters=1)
    except ImportError:
        bar = _Line(total, done, unit)
    with contextlib.closing(bar):
        yield bar.update


class _Line:
    """For a bundle on a machine that has only NumPy."""

    def __init__(self, total: int, done: int, unit: str) -> None:
        self._total, self._first, self._done, self._unit = total, done, done, unit
        self._started = self._shown = time.monotonic()

    def update(self, cycles: int) -> None:
        self._done += cycles
        now = time.monotonic()
        if now - self._shown >= _DELAY and self._done > self._first:
            self._shown = now
            seconds = (now - self._started) * (self._total - self._done) / (self._done - self._first)
            left = datetime.timedelta(seconds=min(round(seconds), 10**12))
            self._show(f"{self._done / self._total:4.0%}  {self._done:,} of {self._total:,}{self._unit}, {left} left")

    def close(self) -> None:
        if self._shown > self._started:
            self._show("")

    def _show(self, text: str) -> None:
        print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
