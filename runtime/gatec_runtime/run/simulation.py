"""A chip stepped from Python, for inputs that depend on outputs."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

from numpy.typing import ArrayLike

from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.options import Options
from gatec_runtime.run.job import local_crew, local_seats, scenario_of
from gatec_runtime.run.stepping import image_of, steps_for
from gatec_runtime.support.values import Values
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import datasets_that_fit

_OPTIONS = (
    *("datasets", "select", "images", "image_base", "init", "deposit", "hold", "reset", "reset_cycles", "random"),
    *("random_x", "device", "target", "threads", "copies", "hang_timeout"),
)


class Simulation(AbstractContextManager["Simulation"]):
    """What `Chip.start` gives. Inputs start at 0 and keep their values until they are given again.

    A value going in is one number for all data sets, or an array of shape (datasets,). Values coming out have that
    shape. Past 64 bits there is a second axis of uint64 words, least significant first.
    """

    def __init__(self, bundle: Bundle, keywords: Mapping[str, Any]) -> None:
        for name in keywords.keys() - _OPTIONS:
            raise InputError(f"start() has no option '{name}'{nearest(name, _OPTIONS)}")
        options = Options(**keywords)
        scenario = scenario_of(bundle, options, stepped=True)
        seats = local_seats(bundle, options, len(scenario.datasets))
        datasets_that_fit(bundle, seats, len(scenario.datasets), len(scenario.datasets), scenario.shared)
        crew = local_crew(bundle, options, seats)
        self._bundle = bundle
        self._close = weakref.finalize(self, crew.close)
        self._chip = LoadedChip(bundle.plan, crew, seats, scenario.shared)
        try:
            scenario.start(self._chip, scenario.datasets)
        except BaseException:
            self.close()
            raise
        self._chip.cycle = 0
        self._steps = steps_for(self._chip, crew, scenario.inputs)

    @property
    def cycle(self) -> int:
        """How many cycles have been stepped."""
        return self._chip.cycle or 0

    def eval(self, inputs: Mapping[str, ArrayLike] | None = None) -> dict[str, Values]:
        """Apply the inputs and give the outputs, without a clock edge. State and memories stay as they are."""
        return self._run(inputs, commit=False)

    def step(self, inputs: Mapping[str, ArrayLike] | None = None) -> dict[str, Values]:
        """Run one whole cycle, and give the outputs as they were sampled, before the clock rose."""
        return self._run(inputs, commit=True)

    def peek(self, path: str) -> Values:
        """The value of a register or net, or the contents of a memory, by its path without the top module."""
        from gatec_runtime.observe import peek

        return peek(self._bundle, self._open_chip(), self._steps.inputs(self.cycle), path)

    def poke(self, path: str, value: ArrayLike) -> None:
        """Set a register or a memory, by its path without the top module."""
        from gatec_runtime.observe import poke

        poke(self._bundle, self._open_chip(), path, value)

    def close(self) -> None:
        """Give back the devices and end the parts' processes."""
        self._close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _image(self) -> bytes:
        return image_of(self._bundle, self._open_chip())

    def _open_chip(self) -> LoadedChip:
        if not self._close.alive:
            raise InputError("the simulation is closed; begin another with chip.start()")
        return self._chip

    def _run(self, inputs: Mapping[str, ArrayLike] | None, commit: bool) -> dict[str, Values]:
        self._open_chip()
        if inputs:
            self._steps.give(inputs)
        try:
            return self._steps.run(self.cycle, commit)
        except BaseException:
            self.close()  # its parts may be in different cycles
            raise
