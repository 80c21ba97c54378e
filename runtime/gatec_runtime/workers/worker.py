"""One part of one copy: an engine, and what the launcher may ask of it. It is the same in whatever process it runs."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.engines import engine, host
from gatec_runtime.engines.engine import (
    Burst,
    Endings,
    Engine,
    History,
    Latching,
    Link,
    Mismatches,
    Random,
    Recording,
    Setup,
    Until,
    Watch,
)
from gatec_runtime.engines.link import exchanges
from gatec_runtime.support.values import Values, Words, value_type, word_axis, word_count
from gatec_runtime.workers.initial import Fill, initialise
from gatec_runtime.workers.placement import Seat, SharedMemories
from gatec_runtime.workers.sources import Noise, host_values

Request = tuple[Any, ...]
"""A method of `Worker`, then its arguments."""


class Worker:
    """Groups and memories have the part's own numbers, and `places` are those of instances in their group."""

    _engine: Engine

    def __init__(self, bundle: Bundle, connect: Callable[[Seat, int], Link] | None = None) -> None:
        """`connect` makes the link to the other parts, for signals of some number of words."""
        self._bundle = self._whole = bundle
        self._connect = connect
        self._datasets = 0

    def perform(self, request: Request) -> Any:
        method, *arguments = request
        return method(self, *arguments)

    def load(self, seat: Seat, datasets: range, shared: SharedMemories, fill: Fill) -> tuple[bool, bool]:
        """Start over, with these data sets. Gives whether the engine is `Latching`, and whether it is `Recording`."""
        if self._datasets:
            with seat.held_open():
                self.unload()
                return self.load(seat, datasets, shared, fill)
        if not datasets:
            return True, True
        self._bundle = self._whole.variant(seat.variant)
        link = None
        if self._connect and exchanges(self._bundle.plan.parts[seat.part]):
            link = self._connect(seat, word_count(len(datasets)))
        self._setup = seat.setup(datasets, shared, link)
        if self._bundle.plan.parts[seat.part].calls:
            from gatec_runtime.engines.models.engine import ModelledEngine

            self._engine = ModelledEngine(self._bundle, self._setup, _engine_for(seat))
        else:
            self._engine = _engine_for(seat)(self._bundle, self._setup)
        self._datasets = len(datasets)
        initialise(self._engine, self._bundle.plan, self._setup, fill)
        return isinstance(self._engine, Latching), isinstance(self._engine, Recording)

    def unload(self) -> None:
        if self._datasets:
            self._datasets = 0
            self._engine.close()
            del self._engine

    def run(self, burst: Burst, wanted: Sequence[int]) -> tuple[Mismatches | None, dict[int, Values]]:
        """Run a burst. Besides filling its own outputs, give new arrays for those that are `wanted`."""
        outputs = {}
        for port in wanted:
            width = self._bundle.plan.outputs[port].width
            outputs[port] = np.empty((self._datasets, burst.cycles, *word_axis(width)), value_type(width))
        if outputs:
            burst = dataclasses.replace(burst, outputs={**burst.outputs, **outputs})
        if not getattr(self._engine, "numbers_cycles", False):
            burst = self._with_random_made_here(burst)
        return self._engine.run(burst), outputs

    def _with_random_made_here(self, burst: Burst) -> Burst:
        made, first = {}, self._setup.first_dataset
        for port, given in burst.inputs.items():
            if isinstance(given, Random) and given.cycles is not None:
                noise, cycles = Noise(given.key, self._bundle.plan.inputs[port].width), given.cycles
                values = host_values(noise, range(first, first + self._datasets), range(cycles[0], cycles[-1] + 1))
                made[port] = np.take(values, cycles - cycles[0], axis=1)
        return dataclasses.replace(burst, inputs={**burst.inputs, **made}) if made else burst

    def number_datasets(self, numbers: NDArray[np.int64]) -> None:
        """Only for a part with models."""
        cast(Any, self._engine).number_datasets(numbers)

    def watch_endings(self, until: Until) -> bool:
        return cast(Latching, self._engine).watch_endings(until)

    def endings(self) -> Endings:
        return cast(Latching, self._engine).endings()

    def watch_state(self, watch: Watch) -> None:
        cast(Recording, self._engine).watch_state(watch)

    def history(self) -> History:
        return cast(Recording, self._engine).history()

    def count_toggles(self, cone: engine.Toggling) -> bool:
        return isinstance(self._engine, engine.Counting) and self._engine.count_toggles(cone)

    def toggles(self) -> Words:
        return cast(engine.Counting, self._engine).toggles()

    def read_state(self, group: int, places: Indices) -> Words:
        return _joined([self._engine.read_state(group, run.start, run.stop) for _, run in runs(places)])

    def write_state(self, group: int, places: Indices, state: Words) -> None:
        for some, run in runs(places):
            self._engine.write_state(group, run.start, np.ascontiguousarray(state[some]))

    def read_memory(self, group: int, memory: int, places: Indices, rows: range, datasets: range) -> Words:
        return _joined([self._engine.read_memory(group, memory, run, rows, datasets) for _, run in runs(places)])

    def write_memory(
        self,
        group: int,
        memory: int,
        places: Indices,
        first_row: int,
        contents: Values,
        given: NDArray[np.bool_] | None,
    ) -> None:
        """`given`, of shape (1 or datasets, rows), marks the words to write if some are to stay as they are."""
        rows = range(first_row, first_row + contents.shape[2])
        for some, run in runs(places):
            words = np.ascontiguousarray(contents[some] if len(contents) > 1 else contents, np.uint64)
            if given is not None:
                words = np.where(given[..., None], words, self._engine.read_memory(group, memory, run, rows))
            self._engine.write_memory(group, memory, run, first_row, np.ascontiguousarray(words))

    def engine(self) -> Engine:
        """Only for the launcher's own process."""
        return self._engine

    def peak_memory(self) -> int:
        return host.peak_memory()


def _engine_for(seat: Seat) -> Callable[[Bundle, Setup], Engine]:
    if seat.gpu:
        from gatec_runtime.engines.cuda import CudaEngine

        return CudaEngine
    from gatec_runtime.engines.cpu import fastest_engine

    return fastest_engine


def runs(numbers: NDArray[Any]) -> Iterator[tuple[slice, range]]:
    """The stretches in which numbers count up by one: where each lies, and its numbers."""
    breaks = (np.flatnonzero(np.diff(numbers) != 1) + 1).tolist()
    for start, stop in itertools.pairwise([0, *breaks, len(numbers)] if len(numbers) else []):
        yield slice(start, stop), range(int(numbers[start]), int(numbers[start]) + stop - start)


def _joined(arrays: list[Words]) -> Words:
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)
