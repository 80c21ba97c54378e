"""A run's options, read and checked against the bundle: everything that decides its results, and nothing else."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.memories import Matches, MemoryIndex
from gatec_runtime.bundle.plan import UNKNOWN, Plan, Port
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.address_map import AddressMap, Tohost
from gatec_runtime.inputs.clocks import Clocks, read_clocks
from gatec_runtime.inputs.images import Image, read_images, shared_memories, warn_of_empty_memories
from gatec_runtime.inputs.sizes import Length, check_waveforms, choose_cycles, choose_datasets
from gatec_runtime.inputs.vectors import VectorSet, find_port, read_vectors
from gatec_runtime.options import Options, pairs
from gatec_runtime.support import mapped
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import counted, listed
from gatec_runtime.support.randomness import key_for
from gatec_runtime.support.values import Values, from_python
from gatec_runtime.workers.deposits import Deposit
from gatec_runtime.workers.initial import Fill
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import SharedMemories
from gatec_runtime.workers.sources import Noise, Pulse, Reference, Repeated, Source, Vector

if TYPE_CHECKING:
    from gatec_runtime.inputs.waveforms import Rehearsal, Replay


@dataclass(frozen=True, eq=False)
class Scenario:
    """Ports go by their numbers in `plan`, in which those of `--clock` are clocks and not inputs."""

    plan: Plan
    datasets: range
    cycles: int
    names: list[str] | None
    """Of every data set, selected or not."""
    inputs: dict[int, Source]
    """For each input that reaches logic."""
    images: list[Image]
    shared: SharedMemories
    fill: Fill
    expected: dict[int, Reference]
    until: int | None
    passing: dict[int, Values]
    dumps: list[Matches]
    tohost: Tohost | None
    clocks: Clocks | None
    compare_from: int
    replay: Replay | None
    deposits: tuple[Deposit, ...] = ()
    """They need the netlist, and so are added by `gatec_runtime.run.job.scenario_of`."""

    @property
    def has_endings(self) -> bool:
        return self.until is not None or self.tohost is not None

    def name(self, dataset: int) -> str:
        return self.names[dataset] if self.names else str(dataset)

    def start(self, chip: LoadedChip, datasets: range, images_of: range | None = None) -> None:
        """Bring the chip to cycle 0 of these data sets. All may take the images of one other."""
        chip.load(datasets, self.fill)
        for deposit in self.deposits:
            deposit.load(chip)
        for image in self.images:
            image.load(chip, images_of or datasets)

    def unchecked(self) -> Scenario:
        """One that only runs, for all its cycles."""
        return replace(self, expected={}, until=None, passing={}, tohost=None, dumps=[], compare_from=0)

    def repeated(self, datasets: range, rows: NDArray[np.int64]) -> Scenario:
        """One whose data set `k` has the inputs and checks of `datasets[rows[k]]`. It cannot be started."""

        def again(source: Any) -> Any:
            return source and Repeated(source, datasets, rows, source.width)

        tohost = self.tohost
        if tohost:
            own = (datasets.start + rows) % len(tohost.start)
            tohost = replace(tohost, start=tohost.start[own], size=tohost.size[own])
        inputs = {port: again(source) for port, source in self.inputs.items()}
        expected = {port: Reference(again(each.values), again(each.mask)) for port, each in self.expected.items()}
        return replace(self, datasets=range(len(rows)), names=None, inputs=inputs, expected=expected, tohost=tohost)

    def compared_bits(self, lengths: NDArray[np.int64]) -> NDArray[np.int64]:
        """For each data set, given the cycles that it runs."""
        counts = np.zeros(len(self.datasets), np.int64)
        for reference in (each for port, each in self.expected.items() if not self.plan.tells_unknowns(port)):
            counts += reference.compared_bits(self.datasets, lengths)
            if self.compare_from:
                counts -= reference.compared_bits(self.datasets, np.minimum(lengths, self.compare_from))
        return counts

    def fingerprint(self) -> str:
        digest = hashlib.sha256()
        for item in self._identity():
            if isinstance(item, np.ndarray):
                digest.update(repr((item.shape, item.dtype.str)).encode())
                for piece in mapped.contents(item):
                    digest.update(piece.data)
            else:
                digest.update(ascii(item).encode())
        return digest.hexdigest()

    def _identity(self) -> Iterator[Any]:
        yield self.datasets, self.cycles, self.fill, self.until, [dump.paths for dump in self.dumps]
        for port, source in self.inputs.items():
            yield from (port, source.array if isinstance(source, Vector) else source)
        for port, reference in self.expected.items():
            yield from ("expect", port, reference.values.array, reference.mask and reference.mask.array)
        for port, value in self.passing.items():
            yield from ("pass", port, value)
        for image in self.images:
            yield from (image.pattern, *image.source.arrays())
        yield self.deposits, self.compare_from, self.clocks and self.clocks.each
        if word := self.tohost:
            yield from (word.block, word.number, word.instance, word.start, word.size)


def prepare(plan: Plan, options: Options, stepped: bool = False, rehearse: Rehearsal | None = None) -> Scenario:
    """`stepped` is for `Chip.start`, whose inputs and length are not known yet."""
    fill = Fill.parse(options.init, options.random_x, plan.has_unknowns)
    plan, clocks = read_clocks(plan, options)
    until = None if options.until is None else find_port(options.until, plan, "output", "--until")[0]
    passing = _passing_values(plan, options)
    stimulus, expected, replay = read_vectors(plan, options, rehearse)
    inputs = _input_sources(plan, options, stimulus, stepped)
    memories = MemoryIndex(plan)
    space = AddressMap(memories, options)
    images = read_images(memories, options, space)
    dumps = [memories.find(pattern, "--dump") for pattern, _ in pairs(options.dump)]

    lengths = [*stimulus.lengths, *expected.lengths, *(Length(i.label, i.label, i.datasets) for i in images)]
    datasets = choose_datasets(lengths, options)
    cycles = 0 if stepped else choose_cycles(lengths, options)
    check_waveforms(stimulus.waveforms, expected.waveforms, cycles)
    tohost = None if options.tohost is None else space.tohost(options.tohost, [image.programs for image in images])
    space.check()
    if options.compare_from and options.compare_from >= cycles:
        raise InputError(f"--compare-from {options.compare_from} is after the last cycle, {cycles - 1}")
    references = expected.references()
    if references and not any(reference.compares_any(datasets, cycles) for reference in references.values()):
        raise InputError(f"{expected.label} compares no bits: its masks are all 0, or its values all x")
    namings = [*(image.names for image in images), stimulus.names, expected.names]
    names = next((names for names in namings if names and len(names) >= datasets.stop), None)
    warn_of_empty_memories(plan, memories, images, fill.is_unknown)
    shared = shared_memories(memories, images, plan.has_unknowns)
    return Scenario(
        *(plan, datasets, cycles, names, inputs, images, shared, fill, references, until, passing, dumps),
        *(tohost, clocks, options.compare_from, replay),
    )


def _one_value(value: object, port: Port, option: str) -> Values:
    values = from_python(value, port.width, f"{option} {port.name}")
    if len(values) != 1:
        raise InputError(f"{option} {port.name} takes one number")
    return values


def _passing_values(plan: Plan, options: Options) -> dict[int, Values]:
    passing = {}
    for name, value in pairs(options.pass_):
        number, port = find_port(name, plan, "output", "--pass")
        if number in passing:
            raise InputError(f"--pass names '{name}' twice; keep one")
        if plan.has_unknowns and not plan.tells_unknowns(number):
            passing[find_port(name + UNKNOWN, plan, "output", "--pass")[0]] = _one_value(0, port, "--pass")
        passing[number] = _one_value(value, port, "--pass")
    return passing


def _input_sources(plan: Plan, options: Options, stimulus: VectorSet, stepped: bool) -> dict[int, Source]:
    sources: dict[int, Source] = dict(stimulus.values)
    for number, source in _forced_inputs(plan, options).items():
        if number in sources:
            log.warning("--hold or --reset overrides '%s' in %s", plan.inputs[number].name, stimulus.label)
        sources[number] = source
    flags = {f"{plan.inputs[number].name}.driven" for number in sources}
    missing = []
    for number, port in enumerate(plan.inputs):
        if port.name in flags and port.default is not None:  # an inout that is given wins over its pulls and keepers
            sources.setdefault(number, Vector(_one_value((1 << port.width) - 1, port, "the input")[None], port.width))
        if number in sources or not port.used:
            continue
        if port.default is None and options.random is not None:
            sources[number] = Noise(key_for(options.random, port.name), port.width)
        elif port.default is not None or stepped:
            sources[number] = Vector(_one_value(port.default or 0, port, "the input")[None], port.width)
        else:
            missing.append(port.name)
    if missing:
        where = "" if options.stimulus is None else f" in {stimulus.label}"
        raise InputError(
            f"no values{where} for {counted(len(missing), 'input')}: {listed(missing, 20)}; "
            "give them in the --stimulus, or use --hold PORT=VALUE, --reset PORT or --random SEED"
        )
    return {number: source for number, source in sorted(sources.items()) if plan.inputs[number].used}


def _forced_inputs(plan: Plan, options: Options) -> dict[int, Source]:
    forced: dict[int, Source] = {}
    for option, (name, value) in [
        *(("--hold", p) for p in pairs(options.hold)),
        *(("--reset", p) for p in options.resets),
    ]:
        number, port = find_port(name, plan, "input", option)
        if number in forced:
            raise InputError(f"--hold and --reset name '{name}' twice; keep one")
        if option == "--hold":
            forced[number] = Vector(_one_value(value, port, option)[None], port.width)
        elif value in (0, 1):
            forced[number] = Pulse(int(value), options.reset_cycles, port.width)
        else:
            raise InputError(f"--reset {name}: the active level is 1 or 0, not {value}")
    return forced
