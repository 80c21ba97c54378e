"""Flip-flops and latches by name: what each is called, `--deposit`, and which are unknown."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.fault_sites import SELECTOR
from gatec_runtime.bundle.memories import MemoryIndex
from gatec_runtime.bundle.plan import STANDS_FOR_X, Indices
from gatec_runtime.bundle.probe import Probe
from gatec_runtime.errors import InputError
from gatec_runtime.observe.observer import ChipState
from gatec_runtime.options import Options, pairs
from gatec_runtime.support.names import hint, matcher, natural_key
from gatec_runtime.support.values import from_python, to_int
from gatec_runtime.workers.deposits import Deposit, MemoryDeposit, StateDeposit

_PASSES_ON = {0xF0: (0, 0), 0x0F: (0, 1), 0xCC: (1, 0), 0x33: (1, 1), 0xAA: (2, 0), 0x55: (2, 1)}
"""For the tables of buffers and inverters: which input, and whether it is inverted."""
_INDEX = re.compile(r"\[-?[0-9]+\]$")
_MOST_SUGGESTED = 20_000


class BitNames:
    """The names in one block. A *place* is a bit of a name, as an index into `Probe.nets`."""

    def __init__(self, probe: Probe) -> None:
        assert probe.structure
        self.probe, self._structure = probe, probe.structure
        self._owner = np.repeat(np.arange(len(probe.name)), np.diff(probe.start))
        self._is_pin = np.isin(self._owner, probe.cell_pins)
        self._is_net = (
            ~self._is_pin & np.array([not name.startswith(" ") for name in probe.name], np.bool_)[self._owner]
        )

    def net(self, net: int) -> str | None:
        """A variable's name, or else the outermost."""
        return None if (place := self._net_places[net]) < 0 else self.spell(place)

    def cell(self, net: int) -> str | None:
        return None if (place := self._cell_places[net]) < 0 else self.spell(place).rpartition(" ")[0]

    def state(self, net: int) -> str | None:
        """A cell's path, or else the name of the net."""
        for place, _ in self.shown_by.get(net, ()):
            if self._is_pin[place]:
                return self.spell(place).rpartition(" ")[0]
        return self.net(net) or next((self.spell(place) for place, _ in self.shown_by.get(net, ())), None)

    def of_port(self, name: str) -> Indices:
        probe = self.probe
        own = (n for n, each in enumerate(probe.name) if each == name and not probe.scopes[probe.scope[n]])
        return next((probe.nets[probe.start[n] : probe.start[n + 1]] for n in own), probe.nets[:0])

    def spell(self, place: int) -> str:
        probe, index = self.probe, self._owner[place]
        name = ".".join((*probe.scopes[probe.scope[index]], probe.name[index].lstrip(" ")))
        step = 1 if probe.left[index] >= probe.right[index] else -1
        return f"{name}[{probe.right[index] + step * (place - probe.start[index])}]" if probe.is_vector[index] else name

    def position(self, place: int) -> tuple[int, int]:
        """Which bit of its name it is, and how many that has."""
        start, stop = self.probe.start[self._owner[place] :][:2].tolist()
        return place - start, stop - start

    def is_pin(self, place: int) -> bool:
        return bool(self._is_pin[place])

    @cached_property
    def shown_by(self) -> dict[int, list[tuple[int, int]]]:
        """For the output of each flip-flop and latch, the places of its own names, each with whether it is inverted.

        Between the two there may be buffers and inverters inside a cell, and the gates with which `--faults` holds a
        pin, but no other net that has a name.
        """
        probe, gates, held = self.probe, self._structure.gates, set(self._structure.storage[:, 0].tolist())
        gates = np.column_stack([probe.table, probe.gate_inputs, probe.gate_output]) if gates is None else gates
        selectors = probe.nets[np.array([name == SELECTOR for name in probe.name], np.bool_)[self._owner]]
        passes = np.isin(gates[:, 0], list(_PASSES_ON)) | np.isin(gates[:, 2], selectors)
        passing = {row[4]: row for row in gates[passes].tolist()}
        places = np.flatnonzero(self._is_net | self._is_pin)
        named, shown = set(probe.nets[places].tolist()), dict[int, list[tuple[int, int]]]()
        for place, net in zip(places.tolist(), probe.nets[places].tolist(), strict=True):
            inverted = 0
            while net in passing:
                column, inverts = _PASSES_ON.get(passing[net][0], (0, 0))
                net, inverted = passing[net][1 + column], inverted ^ inverts
                if net in named:
                    break
            else:
                if net in held:
                    shown.setdefault(net, []).append((place, inverted))
        return shown

    @cached_property
    def slots(self) -> dict[int, list[int]]:
        """For the same nets: the slot, and with `--xprop` that of the upper bound."""
        probe, upper = self.probe, self._structure.upper
        slot_of = {net: slot for slot, net in enumerate(probe.held[: probe.storage_count].tolist())}
        nets = self._structure.storage[:, 0].tolist()
        return {net: [slot_of[net]] if upper is None else [slot_of[net], slot_of[upper[net]]] for net in nets}

    @cached_property
    def _net_places(self) -> Indices:
        places = np.flatnonzero(self._is_net)
        return self._first_places(
            places[np.argsort(~np.isin(self._owner[places], self._structure.variables), kind="stable")]
        )

    @cached_property
    def _cell_places(self) -> Indices:
        return self._first_places(np.flatnonzero(self._is_pin))

    def _first_places(self, places: np.ndarray) -> Indices:
        nets, first = np.unique(self.probe.nets[places], return_index=True)
        found = np.full(self.probe.net_count, -1, np.int32)
        found[nets] = places[first]
        return found


def unknown_state(bundle: Bundle, chip: ChipState) -> list[str]:
    """The flip-flops and latches that are unknown in the first data set. What stands for an `x` is left out."""
    found = []
    for block, probe in enumerate(bundle.probes.blocks):
        assert probe.structure
        names, rows = BitNames(probe), probe.structure.storage
        nets = rows[rows[:, 2:5].any(axis=1), 0].tolist()
        slots = np.array([names.slots[net] for net in nets], np.int64).reshape(-1, 2)
        bits = chip.read_state(block, np.arange(len(probe.scope_paths), dtype=np.int32))[..., 0] & np.uint64(1)
        for instance, row in np.argwhere(bits[:, slots[:, 0]] != bits[:, slots[:, 1]]).tolist():
            if name := names.state(nets[row]):
                found.append(".".join((*probe.scope_paths[instance], name)))
    return sorted(set(found), key=natural_key)


def read_deposits(bundle: Bundle, options: Options) -> tuple[Deposit, ...]:
    """In their order: where they overlap, the later wins."""
    if not options.deposit:
        return ()
    blocks, memories = [BitNames(probe) for probe in bundle.probes.blocks], MemoryIndex(bundle.plan)
    deposits: list[Deposit] = []
    for pattern, value in pairs(options.deposit):
        found = [each for block, names in enumerate(blocks) for each in _in_state(bundle, block, names, pattern, value)]
        for each in memories.matching(pattern).found:
            word = from_python(value, each.memory.width, f"--deposit {pattern}")
            found.append(MemoryDeposit(each.block, each.number, tuple(each.instances.tolist()), to_int(word[0])))
        if not found:
            known = [names.state(net) for names in blocks[:1] for net in list(names.shown_by)[:_MOST_SUGGESTED]]
            suggestion = hint(pattern, [name for name in known if name], "flip-flops and latches")
            raise InputError(f"--deposit: '{pattern}' matches no flip-flop, latch or memory{suggestion}")
        deposits += found
    return tuple(deposits)


def _in_state(bundle: Bundle, block: int, names: BitNames, pattern: str, value: int) -> Iterator[Deposit]:
    """A register takes the value as a number, a cell as its state, and one bit or pin as its own value.

    An undriven net takes it only when it is named without a `*`.
    """
    matches, given, initial = matcher(pattern), [], bundle.plan.blocks[block].initial
    for net, shown in names.shown_by.items():
        if "*" in pattern and initial[names.slots[net][0]] == STANDS_FOR_X:
            continue
        for place, inverted in sorted(shown, key=lambda each: not each[1]):
            name, (bit, width) = names.spell(place), names.position(place)
            if names.is_pin(place):
                given += [(net, name.replace(" ", "."), 0, 1, inverted), (net, name.rpartition(" ")[0], 0, 1, 0)]
            else:
                given += [(net, name, 0, 1, inverted)] * (not pattern.endswith("*"))
                given += [(net, _INDEX.sub("", name) if width > 1 else name, bit, width, inverted)]
    for instance, path in enumerate(names.probe.scope_paths):
        prefix = "".join(f"{name}." for name in path)
        if not (prefix.startswith(start := pattern.partition("*")[0]) or start.startswith(prefix)):
            continue
        values: dict[int, int] = {}
        for net, name, bit, width, inverted in given:
            if matches(prefix + name):
                number = to_int(from_python(value, width, f"--deposit {pattern}: '{prefix}{name}'")[0])
                values |= dict.fromkeys(names.slots[net], number >> bit & 1 ^ inverted)
        if values:
            yield StateDeposit(block, instance, tuple(values), tuple(values.values()))
