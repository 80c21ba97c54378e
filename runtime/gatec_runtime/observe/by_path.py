"""Read any net or memory, and set any register or memory, by its path."""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from weakref import WeakKeyDictionary

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.memories import memory_path
from gatec_runtime.bundle.plan import UNKNOWN, Indices, Memory
from gatec_runtime.bundle.shadows import all_known, is_shadow
from gatec_runtime.errors import InputError
from gatec_runtime.observe.cone import BY_GATE, BY_HELD, BY_PIN, Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import ChipState, Inputs, Stretch
from gatec_runtime.observe.selection import NetIndex
from gatec_runtime.support.names import counted, listed
from gatec_runtime.support.values import (
    Values,
    check_fit,
    convert,
    from_bits,
    from_python,
    to_array,
    to_bits,
    word_axis,
)
from gatec_runtime.workers.deposits import known_bits, mark_known
from gatec_runtime.workers.sources import Vector

_INDEXED = re.compile(r"(.+)\[(-?[0-9]{1,18})\]", re.DOTALL)


def peek(bundle: Bundle, chip: ChipState, inputs: Inputs, path: str) -> Values:
    """A net or one word of a memory for each data set, or a whole memory as (datasets, depth)."""
    return _locate(bundle, path).read(chip, inputs)


def poke(bundle: Bundle, chip: ChipState, path: str, value: object) -> None:
    """`value` is shaped as `peek` gives it, or lacks the axis of data sets."""
    _locate(bundle, path).write(chip, value)


def _one_each(value: object, width: int, path: str, chip: ChipState) -> Values:
    values = from_python(value, width, f"the value for '{path}'")
    if len(values) not in (1, len(chip.datasets)):
        raise InputError(f"'{path}' is given {len(values):,} values for {counted(len(chip.datasets), 'data set')}")
    return values


@dataclass(frozen=True, eq=False)
class _MemoryPlace:
    path: str
    block: int
    instance: Indices
    number: int
    memory: Memory
    has_unknowns: bool
    row: int | None
    of_unknowns: bool = False

    def read(self, chip: ChipState, inputs: Inputs) -> Values:
        width = self.memory.width
        rows = range(self.memory.depth) if self.row is None else range(self.row, self.row + 1)
        words = chip.read_memory(self.block, self.number, self.instance, rows)[0]
        if self.has_unknowns:
            known = known_bits(chip, self.block, self.number, self.instance, rows)[0]
            words = all_known(width, width) & ~known if self.of_unknowns else words & known
        words = np.broadcast_to(words, (len(chip.datasets), *words.shape[1:]))
        values = np.array(convert(words if width > 64 else words[..., 0], width))
        return values if self.row is None else values[:, 0]

    def write(self, chip: ChipState, value: object) -> None:
        if self.of_unknowns:
            raise InputError(f"'{self.path}' cannot be set; a memory's words become known as they are written")
        if self.row is None:
            values = self._whole(value, len(chip.datasets))
        else:
            values = _one_each(value, self.memory.width, self.path, chip)[:, None]
        words = values.astype(np.uint64).reshape(1, *values.shape[:2], -1)
        chip.write_memory(self.block, self.number, self.instance, self.row or 0, words)
        mark_known(chip, self.block, self.number, self.instance, range(self.row or 0, (self.row or 0) + words.shape[2]))

    def _whole(self, value: object, datasets: int) -> Values:
        width, depth, what = self.memory.width, self.memory.depth, f"the value for '{self.path}'"
        array = to_array(value, width, what, axes=2)
        if array.shape == word_axis(width):
            array = np.broadcast_to(array, (depth, *array.shape))
        image = (depth, *word_axis(width))
        if array.shape not in (image, (1, *image), (datasets, *image)):
            raise InputError(f"{what} has shape {array.shape}; give one number, {image} or {(datasets, *image)}")
        array = array.reshape(-1, *image)
        check_fit(array, width, what, ("data set", "word"))
        return convert(array, width)


@dataclass(frozen=True, eq=False)
class _NetPlace:
    path: str
    circuit: Circuit
    nets: Indices
    """A block, an instance and a net for each bit."""
    indices: range | None

    def read(self, chip: ChipState, inputs: Inputs) -> Values:
        evaluator = self._evaluator
        ports, first = self.circuit.plan.inputs, chip.datasets.start
        sources = {port: Vector(values[:, None], ports[port].width, first) for port, values in inputs.items()}
        evaluator.start(Stretch(chip.datasets, range(1), sources), chip)
        return from_bits(evaluator.lanes.values[evaluator.results[0]], len(chip.datasets))

    def write(self, chip: ChipState, value: object) -> None:
        for bound in (self, self.upper) if self.circuit.plan.has_unknowns else (self,):
            bound.write_own(chip, value)

    @cached_property
    def upper(self) -> _NetPlace:
        return replace(self, nets=self.circuit.upper_bounds(self.nets))

    def write_own(self, chip: ChipState, value: object) -> None:
        values = _one_each(value, len(self.nets), self.path, chip)
        values = np.broadcast_to(values, (len(chip.datasets), *values.shape[1:]))
        same, inverse = (to_bits(each, len(self.nets)) for each in (values, ~values))
        states = []
        for (block, instance), stored in self._storage.items():
            instances = np.array([instance], np.int32)
            state = np.array(chip.read_state(block, instances))
            words = np.array([(inverse if inverted else same)[bit] for bit, _, inverted in stored])
            slots = [slot for _, slot, _ in stored]
            state[0, slots] = words
            if (state[0, slots] != words).any():
                raise InputError(f"some bits of '{self.path}' share one flip-flop, so it cannot hold this value")
            states.append((block, instances, state))
        for block, instances, state in states:
            chip.write_state(block, instances, state)

    @cached_property
    def _evaluator(self) -> Evaluator:
        return Evaluator(self.circuit, self.circuit.cone(self.nets, 1, f"'{self.path}'"))

    @cached_property
    def _storage(self) -> dict[tuple[int, int], list[tuple[int, int, bool]]]:
        """By block and instance: the bits that it holds, each with its slot and whether that is its inverse."""
        stored = defaultdict(list)
        for bit, net in enumerate(self.nets.tolist()):
            found = _storage_behind(self.circuit, *net)
            if found is None:
                name = f"{self.path}[{self.indices[bit]}]" if self.indices else self.path
                raise InputError(
                    f"'{name}' is not the output of a flip-flop or a latch, so it cannot be set; "
                    "set the registers or the inputs that drive it"
                )
            block, instance, slot, inverted = found
            stored[block, instance].append((bit, slot, inverted))
        return stored


@dataclass(frozen=True, eq=False)
class _Unknowns:
    """`PATH.unknown`, for a net."""

    lower: _NetPlace

    def read(self, chip: ChipState, inputs: Inputs) -> Values:
        return self.lower.read(chip, inputs) ^ self.lower.upper.read(chip, inputs)

    def write(self, chip: ChipState, value: object) -> None:
        """A bit that becomes known is 0."""
        unknown, values = _one_each(value, len(self.lower.nets), self.lower.path, chip), self.lower.read(chip, {})
        self.lower.write_own(chip, values & ~unknown)
        self.lower.upper.write_own(chip, values | unknown)


def _storage_behind(circuit: Circuit, block: int, instance: int, net: int) -> tuple[int, int, int, bool] | None:
    """Follow a net back through ports, buffers and inverters to a block, an instance and a slot."""
    blocks = circuit.probes.blocks
    inverted = False
    while True:
        probe = blocks[block]
        row, driver = divmod(int(circuit.drivers[block][net]), 4)
        if driver == BY_HELD and row < probe.storage_count and not circuit.plan.blocks[block].model:
            return block, instance, row, inverted
        if driver == BY_GATE and (passed := _passed_input(int(probe.table[row]), probe.gate_inputs[row].tolist())):
            net, inverted = passed[0], inverted != passed[1]
        elif driver == BY_PIN and (source := int(probe.sources[row, instance])) >= blocks[0].first_export:
            block = max(number for number, other in enumerate(blocks) if other.first_export <= source)
            export, instance = divmod(source - blocks[block].first_export, len(blocks[block].scope_paths))
            net = int(blocks[block].exports[export])
        else:
            return None


def _passed_input(table: int, inputs: list[int]) -> tuple[int, bool] | None:
    """The one net that a gate passes on, and whether it inverts it."""
    nets = set(inputs) - {0, 1}
    if len(nets) != 1:
        return None
    when_zero, when_one = (
        table >> sum((level if net in nets else net) << 2 - place for place, net in enumerate(inputs)) & 1
        for level in (0, 1)
    )
    return (nets.pop(), bool(when_zero)) if when_zero != when_one else None


class _Directory:
    """Finds what a path names, once."""

    def __init__(self, bundle: Bundle) -> None:
        self.known: dict[str, _MemoryPlace | _NetPlace | _Unknowns] = {}
        self._circuit = Circuit(bundle)
        self._nets = NetIndex(bundle.plan, bundle.probes, cell_pins=True)
        self._memories = {
            memory_path(path, memory): (number, instance, index, memory)
            for number, block in enumerate(bundle.plan.blocks)
            for index, memory in enumerate(block.memories)
            if not is_shadow(memory)
            for instance, path in enumerate(block.paths)
        }

    def find(self, path: str) -> _MemoryPlace | _NetPlace | _Unknowns:
        found: _MemoryPlace | _NetPlace | _Unknowns | None = self._find(path, path, None)
        if not found and path.endswith(UNKNOWN) and self._circuit.plan.has_unknowns:
            place = self.find(path.removesuffix(UNKNOWN))
            if isinstance(place, _MemoryPlace):
                return replace(place, path=path, of_unknowns=True)
            found = _Unknowns(place) if isinstance(place, _NetPlace) else None
        if not found and (indexed := _INDEXED.fullmatch(path)):
            found = self._find(path, indexed[1], int(indexed[2]))
        if not found:
            raise InputError(f"there is no net or memory '{path}'{self._nets.suggestion(path, list(self._memories))}")
        return found

    def _find(self, path: str, name: str, index: int | None) -> _MemoryPlace | _NetPlace | None:
        for candidate in (name, name.removeprefix(f"{self._circuit.plan.top}.")):
            if candidate in self._memories:
                block, instance, number, memory = self._memories[candidate]
                row = _place(path, index, range(memory.first_address, memory.first_address + memory.depth))
                return _MemoryPlace(
                    path, block, np.array([instance], np.int32), number, memory, self._circuit.plan.has_unknowns, row
                )
        selection = self._nets.matching(name)
        variables = list(islice(selection.variables(), 3))
        if len(variables) > 1:
            raise InputError(f"'{path}' matches several nets, such as {listed([each.path for each in variables])}")
        if not variables or (index is not None and not variables[0].bounds):
            return None
        nets, bit = selection.nets(f"'{path}'"), _place(path, index, variables[0].indices)
        if bit is not None:
            return _NetPlace(path, self._circuit, nets[bit : bit + 1], None)
        return _NetPlace(path, self._circuit, nets, variables[0].indices if variables[0].bounds else None)


def _place(path: str, index: int | None, declared: range) -> int | None:
    if index is not None and index not in declared:
        raise InputError(f"'{path}' is out of range: the indices go from {declared[0]} to {declared[-1]}")
    return None if index is None else declared.index(index)


_directories: WeakKeyDictionary[Bundle, _Directory] = WeakKeyDictionary()


def _locate(bundle: Bundle, path: str) -> _MemoryPlace | _NetPlace | _Unknowns:
    if bundle not in _directories:
        _directories[bundle] = _Directory(bundle)
    directory = _directories[bundle]
    if path not in directory.known:
        directory.known[path] = directory.find(path)
    return directory.known[path]
