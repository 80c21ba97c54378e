"""The two fault models: what their sites are called, and how a lane is given a fault."""

from __future__ import annotations

import bisect
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle, fault_sites, tables
from gatec_runtime.bundle.fault_sites import COLUMNS, FAULT_SITES, FLIPS, SELECTOR, SITES, FaultSites
from gatec_runtime.bundle.memories import MemoryIndex, memory_path
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.workers.loaded import LoadedChip

Numbers = NDArray[np.int64]


@dataclass(frozen=True, eq=False)
class Faults:
    """Each is a site and a *kind*: the value that it is stuck at, or the cycle in which it flips."""

    site: Numbers
    kind: Numbers

    def __len__(self) -> int:
        return len(self.site)

    def __getitem__(self, which: Numbers | NDArray[np.bool_] | slice) -> Faults:
        return Faults(self.site[which], self.kind[which])


class _Units:
    """The instances of a bundle's units, and where their nets lie in its blocks."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle
        self.table: FaultSites = tables.load(bundle.read(FAULT_SITES), fault_sites)
        self.units = [self.table.units[unit] for unit in self.table.unit_of]
        self.prefixes = ["".join(f"{name}." for name in path) for path in self.table.paths]

    def nets(self, name: str) -> list[Indices]:
        """For each instance, a row of a block, an instance of that and a net, for each bit of one of its names."""
        found = {}
        for block, probe in enumerate(self.bundle.probes.blocks):
            for index in (index for index, each in enumerate(probe.name) if each == name):
                nets = probe.nets[probe.start[index] : probe.start[index + 1]]
                for instance, path in enumerate(probe.scope_paths):
                    columns = np.broadcast_arrays(np.int32(block), np.int32(instance), nets)
                    found[path + probe.scopes[probe.scope[index]]] = np.stack(columns, axis=1)
        return [found[path] for path in self.table.paths]

    def slots(self, name: str) -> Indices:
        """The same end to end, with the slot of storage in place of its net."""
        rows = np.concatenate(self.nets(name))
        for block, probe in enumerate(self.bundle.probes.blocks):
            slot_of = np.zeros(probe.net_count, np.int32)
            slot_of[probe.held[: probe.storage_count]] = np.arange(probe.storage_count)
            rows[rows[:, 0] == block, 2] = slot_of[rows[rows[:, 0] == block, 2]]
        return rows


class StuckAt(_Units):
    name = "stuck-at"

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self._first = np.cumsum([0, *(len(unit.sites) for unit in self.units)]).tolist()
        self.site_count: int = self._first[-1]

    def site_names(self) -> Iterator[str]:
        return (prefix + site for prefix, unit in zip(self.prefixes, self.units, strict=True) for site in unit.sites)

    def describe(self, site: int) -> tuple[str, str]:
        """The site's name, and the path of the instance that it lies in."""
        entry = bisect.bisect_right(self._first, site) - 1
        name = self.prefixes[entry] + self.units[entry].sites[site - self._first[entry]]
        return name, _outside(name, 2)

    def spell(self, kind: int) -> str:
        return f"sa{kind}"

    def leaders(self, faults: Faults) -> Faults:
        return Faults(*np.divmod(self.table.leaders[2 * faults.site + faults.kind].astype(np.int64), 2))

    def starts(self, faults: Faults) -> Numbers:
        """The cycle in which each is put into its lane."""
        return np.zeros(len(faults), np.int64)

    def variants(self, faults: Faults) -> Numbers:
        """Of the bundle, that which can hold each."""
        return np.concatenate([unit.variants for unit in self.units])[2 * faults.site + faults.kind].astype(np.int64)

    def site_nets(self, sites: Numbers) -> Indices:
        return np.concatenate(self.nets(SITES))[sites]

    def is_timed(self, sites: Numbers) -> NDArray[np.bool_]:
        return np.concatenate([unit.timed for unit in self.units])[sites]

    def inject(self, chip: LoadedChip, lanes: Numbers, faults: Faults) -> None:
        slots, first = self._selectors
        entry = np.searchsorted(self._first, faults.site, side="right") - 1
        row, column = np.divmod(self._codes[2 * faults.site + faults.kind], COLUMNS)
        _invert(chip, np.tile(lanes, 2), slots[np.concatenate([first[entry] + column, first[entry] + COLUMNS + row])])

    @cached_property
    def _codes(self) -> Indices:
        return np.concatenate([unit.codes for unit in self.units])

    @cached_property
    def _selectors(self) -> tuple[Indices, Numbers]:
        return self.slots(SELECTOR), np.cumsum([0, *map(len, self.nets(SELECTOR))])


class Flips(_Units):
    """Sites are the flip-flops and latches, and then the bits of each memory, word by word."""

    name = "flip"

    def __init__(self, bundle: Bundle) -> None:
        super().__init__(bundle)
        self._storage = [
            (prefix + flip, _outside(prefix + flip, 1 + (flip in pins)))
            for prefix, unit, pins in zip(
                self.prefixes, self.units, (set(each.sites) for each in self.units), strict=True
            )
            for flip in unit.flips
        ]
        self._memories = [
            (block, number, instance, memory, memory_path(path, memory))
            for block, number, memory in MemoryIndex(bundle.plan).kinds
            for instance, path in enumerate(bundle.plan.blocks[block].paths)
        ]
        sizes = (memory.depth * memory.width for _, _, _, memory, _ in self._memories)
        self._first = list(itertools.accumulate(sizes, initial=len(self._storage)))
        self.site_count: int = self._first[-1]

    def site_names(self) -> Iterator[str]:
        yield from (name for name, _ in self._storage)
        for _, _, _, memory, path in self._memories:
            addresses = range(memory.first_address, memory.first_address + memory.depth)
            yield from (f"{path}[{address}][{bit}]" for address in addresses for bit in range(memory.width))

    def describe(self, site: int) -> tuple[str, str]:
        if site < len(self._storage):
            return self._storage[site]
        which, row, bit = self._bit(site)
        _, _, _, memory, path = self._memories[which]
        return f"{path}[{memory.first_address + row}][{bit}]", path

    def spell(self, kind: int) -> str:
        return f"flip@{kind}"

    def leaders(self, faults: Faults) -> Faults:
        return faults

    def starts(self, faults: Faults) -> Numbers:
        return faults.kind

    def variants(self, faults: Faults) -> Numbers:
        return np.zeros(len(faults), np.int64)

    def memories(self, faults: Faults) -> set[tuple[int, int]]:
        """The (block, memory) pairs that these faults change."""
        hit = np.unique(np.searchsorted(self._first, faults.site, side="right") - 1)
        return {self._memories[which][:2] for which in hit[hit >= 0]}

    def inject(self, chip: LoadedChip, lanes: Numbers, faults: Faults) -> None:
        in_storage = faults.site < len(self._storage)
        _invert(chip, lanes[in_storage], self._slots[faults.site[in_storage]])
        by_word: dict[tuple[int, int], list[tuple[int, int]]] = {}
        for lane, site in zip(lanes[~in_storage].tolist(), faults.site[~in_storage].tolist(), strict=True):
            which, row, bit = self._bit(site)
            by_word.setdefault((which, row), []).append((lane, bit))
        for (which, row), bits in by_word.items():
            block, number, instance, _, _ = self._memories[which]
            place = (block, number, np.array([instance], np.int32))
            words = chip.read_memory(*place, range(row, row + 1))
            for lane, bit in bits:
                words[0, lane, 0, bit // 64] ^= np.uint64(1 << bit % 64)
            chip.write_memory(*place, row, words)

    def _bit(self, site: int) -> tuple[int, int, int]:
        which = bisect.bisect_right(self._first, site) - 1
        return which, *divmod(site - self._first[which], self._memories[which][3].width)

    @cached_property
    def _slots(self) -> Indices:
        return self.slots(FLIPS)


Model = StuckAt | Flips


def parse_kind(text: str) -> tuple[type[Model], int] | None:
    match = re.fullmatch(r"sa([01])|flip@([0-9]{1,18})", text.strip().lower())
    return match and ((StuckAt, int(match[1])) if match[1] else (Flips, int(match[2])))


def _outside(name: str, steps: int) -> str:
    return ".".join(name.split(".")[:-steps])


def _invert(chip: LoadedChip, lanes: Numbers, slots: Indices) -> None:
    """In each lane, one slot: a row of a block, an instance and the slot's number."""
    for block in np.unique(slots[:, 0]).tolist():
        own = slots[:, 0] == block
        instances, places = np.unique(slots[own, 1], return_inverse=True)
        state = chip.read_state(block, instances)
        word, bit = np.divmod(lanes[own], 64)
        np.bitwise_xor.at(state, (places, slots[own, 2], word), np.uint64(1) << bit.astype(np.uint64))
        chip.write_state(block, instances, state)
