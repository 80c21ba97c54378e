"""A chip stepped from Python, for inputs that depend on outputs."""

from __future__ import annotations

import weakref
from collections.abc import Mapping
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.inputs.scenario import prepare
from gatec_runtime.inputs.vectors import not_a_port
from gatec_runtime.options import Options
from gatec_runtime.run.job import local_crew, local_seats
from gatec_runtime.run.stepping import image_of
from gatec_runtime.support.names import counted
from gatec_runtime.support.values import Values, from_python, value_type, word_axis
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import datasets_that_fit
from gatec_runtime.workers.sources import Vector, host_values

_OPTIONS = (
    *("datasets", "select", "images", "init", "hold", "reset", "reset_cycles", "random"),
    *("device", "target", "threads", "copies", "hang_timeout"),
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
        scenario = prepare(bundle.plan, options, stepped=True)
        seats = local_seats(bundle, options, len(scenario.datasets))
        datasets_that_fit(bundle, seats, len(scenario.datasets), len(scenario.datasets), scenario.shared)
        crew = local_crew(bundle, options, seats)
        self._bundle, self._inputs = bundle, scenario.inputs
        self._numbers = {port.name: number for number, port in enumerate(bundle.plan.inputs)}
        self._close = weakref.finalize(self, crew.close)
        self._chip = LoadedChip(bundle.plan, crew, seats, scenario.shared)
        try:
            scenario.start(self._chip, scenario.datasets)
        except BaseException:
            self.close()
            raise
        self._chip.cycle = 0

    @property
    def cycle(self) -> int:
        """How many cycles have been stepped."""
        return self._chip.cycle or 0

    def eval(self, inputs: Mapping[str, ArrayLike] | None = None) -> dict[str, Values]:
        """Apply the inputs and give the outputs, without a clock edge. State and memories stay as they are."""
        return self._run(inputs or {}, commit=False)

    def step(self, inputs: Mapping[str, ArrayLike] | None = None) -> dict[str, Values]:
        """Run one whole cycle, and give the outputs as they were sampled, before the clock rose."""
        return self._run(inputs or {}, commit=True)

    def peek(self, path: str) -> Values:
        """The value of a register or net, or the contents of a memory, by its path without the top module."""
        from gatec_runtime.observe import peek

        chip = self._open_chip()
        now = range(self.cycle, self.cycle + 1)
        inputs = {port: host_values(source, chip.datasets, now)[:, 0] for port, source in self._inputs.items()}
        chip.evaluate_models(self.cycle, self._inputs)
        return peek(self._bundle, chip, inputs, path)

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

    def _run(self, inputs: Mapping[str, ArrayLike], commit: bool) -> dict[str, Values]:
        chip = self._open_chip()
        self._inputs.update([self._vector(name, value) for name, value in inputs.items() if self._is_used(name)])
        ports = chip.plan.outputs
        outputs = [np.empty((len(chip.datasets), 1, *word_axis(p.width)), value_type(p.width)) for p in ports]
        try:
            chip.run(range(self.cycle, self.cycle + 1), self._inputs, dict(enumerate(outputs)), {}, commit)
        except BaseException:
            self.close()  # its parts may be in different cycles
            raise
        return {port.name: values[:, 0] for port, values in zip(ports, outputs, strict=True)}

    def _is_used(self, name: str) -> bool:
        if name not in self._numbers:
            raise InputError(not_a_port(name, self._chip.plan, "input"))
        return self._chip.plan.inputs[self._numbers[name]].used

    def _vector(self, name: str, value: ArrayLike) -> tuple[int, Vector]:
        number, datasets = self._numbers[name], self._chip.datasets
        width = self._chip.plan.inputs[number].width
        values = from_python(value, width, f"the input '{name}'")
        if len(values) not in (1, len(datasets)):
            raise InputError(
                f"the input '{name}' has {counted(len(values), 'value')} for {counted(len(datasets), 'data set')}; "
                "give one for each, or one for all"
            )
        return number, Vector(values[:, None], width, datasets.start)
