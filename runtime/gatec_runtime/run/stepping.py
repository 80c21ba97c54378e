"""The ways in which a simulation is stepped: through its workers, straight in C, or from an image with no Python."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.packed.engine import PackedEngine
from gatec_runtime.engines.packed.flat import FlatPart
from gatec_runtime.engines.packed.stepper import Stepper
from gatec_runtime.engines.packed.trial import TrialEngine
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.vectors import not_a_port
from gatec_runtime.support.names import counted
from gatec_runtime.support.values import Values, from_python, to_int, value_type, word_axis
from gatec_runtime.workers.crew import Crew, SoloCrew
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.sources import Noise, Pulse, Source, Vector, host_values
from gatec_runtime.workers.worker import Worker


class Steps:
    """Each step is a burst of one cycle, for any engine."""

    def __init__(self, chip: LoadedChip, sources: Mapping[int, Source]) -> None:
        self._chip, self._sources = chip, dict(sources)
        self._numbers = {port.name: number for number, port in enumerate(chip.plan.inputs)}

    def give(self, inputs: Mapping[str, ArrayLike]) -> None:
        """All of them, or on an error none."""
        given = [self._checked(name, value) for name, value in inputs.items() if self._is_used(name)]
        ports, first = self._chip.plan.inputs, self._chip.datasets.start
        self._sources.update({port: Vector(values[:, None], ports[port].width, first) for port, values in given})

    def run(self, cycle: int, commit: bool) -> dict[str, Values]:
        chip, ports = self._chip, self._chip.plan.outputs
        outputs = [np.empty((len(chip.datasets), 1, *word_axis(p.width)), value_type(p.width)) for p in ports]
        chip.run(range(cycle, cycle + 1), self._sources, dict(enumerate(outputs)), {}, commit)
        return {port.name: values[:, 0] for port, values in zip(ports, outputs, strict=True)}

    def inputs(self, cycle: int) -> dict[int, Values]:
        """What an observer needs, beside the chip."""
        self._chip.evaluate_models(cycle, self._sources)
        now = range(cycle, cycle + 1)
        return {port: host_values(source, self._chip.datasets, now)[:, 0] for port, source in self._sources.items()}

    def _is_used(self, name: str) -> bool:
        if name not in self._numbers:
            raise InputError(not_a_port(name, self._chip.plan, "input"))
        return self._chip.plan.inputs[self._numbers[name]].used

    def _checked(self, name: str, value: ArrayLike) -> tuple[int, Values]:
        number, datasets = self._numbers[name], len(self._chip.datasets)
        values = from_python(value, self._chip.plan.inputs[number].width, f"the input '{name}'")
        if len(values) not in (1, datasets):
            raise InputError(
                f"the input '{name}' has {counted(len(values), 'value')} for {counted(datasets, 'data set')}; "
                "give one for each, or one for all"
            )
        return number, values


class _NativeSteps(Steps):
    """For one data set on the packed engine, in this process."""

    def __init__(self, chip: LoadedChip, sources: Mapping[int, Source], engine: PackedEngine) -> None:
        super().__init__(chip, sources)
        keys = {port: source.key for port, source in sources.items() if isinstance(source, Noise)}
        self._stepper = Stepper(chip.plan, engine, chip.datasets.start, keys)
        self._limits = {p.name: (number, 1 << p.width) for number, p in enumerate(chip.plan.inputs) if p.used}
        self._pulses = {port: source for port, source in sources.items() if isinstance(source, Pulse)}
        for port in sources.keys() - keys:
            self._stepper.set(port, to_int(host_values(sources[port], chip.datasets, range(1))))

    def give(self, inputs: Mapping[str, ArrayLike]) -> None:
        given = []
        for name, value in inputs.items():
            port, limit = self._limits.get(name, (0, 0))
            number = value if type(value) is int else _plain_number(value)
            if 0 <= number < limit:
                given.append((port, number))
            elif self._is_used(name):
                given.append((port, to_int(self._checked(name, value)[1])))
        for port, number in given:
            self._stepper.set(port, number)
            self._pulses.pop(port, None)

    def run(self, cycle: int, commit: bool) -> dict[str, Values]:
        self._run(cycle, commit)
        self._chip.cycle = cycle + commit
        return self._stepper.outputs.values()

    def inputs(self, cycle: int) -> dict[int, Values]:
        self._run(cycle, commit=False)
        return dict(enumerate(self._stepper.inputs.values().values()))

    def _run(self, cycle: int, commit: bool) -> None:
        for port, pulse in self._pulses.items():
            self._stepper.set(port, int((cycle < pulse.cycles) == pulse.level))
        self._stepper.run(cycle, commit)


def _plain_number(value: object) -> int:
    """The one integer that a NumPy value holds, or else -1."""
    if isinstance(value, np.ndarray | np.integer) and value.shape in ((), (1,)) and value.dtype.kind in "iu":
        return int(value.item())
    return -1


def steps_for(chip: LoadedChip, crew: Crew, sources: Mapping[int, Source]) -> Steps:
    if isinstance(crew, SoloCrew) and len(chip.datasets) == 1:
        engine = crew.call({0: (Worker.engine,)}, chip.cycle)[0]
        engine = engine.current if isinstance(engine, TrialEngine) else engine
        if isinstance(engine, PackedEngine):
            return _NativeSteps(chip, sources, engine)
    return Steps(chip, sources)


def image_of(bundle: Bundle, chip: LoadedChip) -> bytes:
    """With the state and memories that the first data set has now. See native/packed/chip.h."""
    if len(bundle.plan.parts) > 1 or bundle.plan.has_models:
        raise InputError("only a chip in one part, with no C models, can be stepped without Python")
    groups = bundle.plan.parts[0].groups
    state = [chip.read_state(group.block, group.instances)[:, group.slots, 0].ravel() & 1 for group in groups]
    contents = [np.concatenate([[], *state]).astype(np.uint8)]
    for group in groups:
        memories = bundle.plan.blocks[group.block].memories
        rows = [
            chip.read_memory(group.block, memory, group.instances, range(memories[memory].depth), chip.datasets[:1])
            for memory in group.memories.tolist()
        ]
        contents += [each[instance, 0] for instance in range(len(group.instances)) for each in rows]
    return FlatPart(bundle, 0).image("avx512", contents)
