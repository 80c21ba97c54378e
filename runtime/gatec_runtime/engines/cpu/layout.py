"""How a part's data sets are cut into slabs and its work into strips, and how much room that takes.

A *slab* is a range of words of data sets, simulated on its own. A thread takes a slab through a whole burst of cycles
while it is in cache. A part that meets others in every cycle, or has too few data sets to go round, is one slab, whose
tiles the threads share.
"""

from __future__ import annotations

import ctypes
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from gatec_runtime.bundle.cpu_program import Program, Routine
from gatec_runtime.bundle.plan import Exchange, Group, Memory, Part, Plan, Run
from gatec_runtime.engines.cpu.machine import Core, core_for
from gatec_runtime.engines.cpu.records import Habit
from gatec_runtime.engines.engine import Setup

_SLABS_A_THREAD = 4
_NARROW_SLAB_WORDS = 8  # Rocket with AVX2 on Zen 4 gains nothing from a narrower slab
_BUSY_ROWS = 64  # one for each lane of a word
_MOST_TILED_ROWS = 16  # `MOST_ROWS` in memory_tiled.c
_CACHED_INSTRUCTIONS = 1500  # a kernel this short stays decoded from tile to tile
_FIRST_LEVEL_BYTES = 24 << 10  # and its frames should stay in the nearest cache
_WORTH_SHARING = 20_000  # instructions; fewer are done before another thread could join in


@dataclass(frozen=True)
class Strip:
    """A wiring's kernel on a range of lane words."""

    wiring: int
    start: int
    stop: int


@dataclass(frozen=True, eq=False)
class Phase:
    strips: list[Strip]
    parallel: bool = False
    exchange: Exchange | None = None


def _units(count: int, unit: int) -> int:
    """How many units it takes to hold `count`."""
    return -(-count // unit)


def _cut(count: int, strips: int, unit: int) -> list[range]:
    """`range(count)` in nearly equal strips that start at multiples of `unit`."""
    units = _units(count, unit)
    strips = min(strips, units)
    bounds = [min(count, units * strip // strips * unit) for strip in range(strips + 1)]
    return [range(start, stop) for start, stop in itertools.pairwise(bounds)]


@dataclass(frozen=True, eq=False)
class Layout:
    """Sizes are in 64-bit words."""

    plan: Plan
    program: Program
    setup: Setup

    @property
    def part(self) -> Part:
        return self.plan.parts[self.setup.part]

    @property
    def _core(self) -> Core:
        return core_for(self.setup.target)

    @property
    def words(self) -> int:
        return _units(self.setup.datasets, 64)

    @cached_property
    def routines(self) -> list[Routine]:
        """For each wiring."""
        return [self.program.routines[wiring.kernel] for wiring in self.part.wirings]

    def versions(self, wiring: int) -> list[Routine]:
        """Its routine, and then its busy one if it has that."""
        busy = self.program.busy[self.part.wirings[wiring].kernel]
        return [self.routines[wiring], *([busy.routine] if busy else [])]

    @cached_property
    def slabs(self) -> list[range]:
        tile, threads = self.program.tile_words, self.setup.threads
        if any(isinstance(step, Exchange) for step in self.part.steps):
            return [range(self.words)]
        count = _units(_units(self.words, tile * self._slab_tiles()), threads) * threads
        if not self._mostly_repeated():
            return _cut(self.words, count, tile)
        for unit in (tile, 1):  # a block's instances fill its tiles, however narrow the slab
            slabs = _cut(self.words, count if unit == tile else threads, unit)
            longest_share = _units(len(slabs), threads) * max(map(len, slabs))
            if threads == 1 or longest_share * threads <= 1.15 * self.words:
                return slabs
        return [range(self.words)]

    def _slab_tiles(self) -> int:
        """Threads get several slabs each where that costs little, so that one on a slower core can leave some."""
        if self.setup.threads == 1:
            return self._tiles_in_cache()
        share = self.words // (self.program.tile_words * self.setup.threads * _SLABS_A_THREAD)
        return min(self._tiles_in_cache(), max(self._core.fewest_tiles, share))

    def _tiles_in_cache(self) -> int:
        """How many tiles wide a slab can be and still stay in a core's cache, beside the code."""
        vectors = self.part.signal_count + sum(len(group.slots) * len(group.instances) for group in self.part.groups)
        vectors += max((routine.frame_size for routine in self.routines), default=0)
        room = self._core.working_bytes // 2 // (8 * self.program.tile_words)
        if fitting := room // vectors:
            beside_memories = max(
                room // (vectors + self._memory_vectors()), _NARROW_SLAB_WORDS // self.program.tile_words
            )
            return min(fitting, beside_memories, self._core.most_tiles)
        return 1 if self._mostly_repeated() else self._core.most_tiles  # at least the code can be shared by tiles

    def _memory_vectors(self) -> int:
        """What the memories keep in cache if each data set works on rows of its own."""
        return sum(
            len(group.instances) * memory.width * min(memory.depth, _BUSY_ROWS)
            for group in self.part.groups
            for memory, shared in self.memories(group)
            if not shared
        )

    @property
    def state_leaves_cache(self) -> bool:
        """Whether a slab's state must come from further away in every cycle."""
        vectors = sum(self.tiles(group, len(self.slabs[0])) * len(group.slots) for group in self.part.groups)
        return 8 * self.program.tile_words * vectors > 2 * self._core.working_bytes

    def _mostly_repeated(self) -> bool:
        """Whether most of the work is in blocks with enough instances to fill a tile."""
        counts = [len(self.part.groups[wiring.group].instances) for wiring in self.part.wirings]
        work = [routine.instructions * count for routine, count in zip(self.routines, counts, strict=True)]
        repeated = sum(amount for amount, count in zip(work, counts, strict=True) if count >= self.program.tile_words)
        return 2 * repeated > sum(work)

    def tiles(self, group: Group, slab_words: int) -> int:
        return _units(len(group.instances) * slab_words, self.program.tile_words)

    def first_tiles(self, group: Group) -> list[int]:
        """Where each slab starts among a group's tiles, and then their number."""
        return list(itertools.accumulate((self.tiles(group, len(slab)) for slab in self.slabs), initial=0))

    def tiles_together(self, routine: Routine) -> int:
        """The tiles that a chunk runs on before the next one does, so that its code is fetched once for them all."""
        core, frame_bytes = self._core, 8 * self.program.tile_words * routine.frame_size
        if routine.instructions <= _CACHED_INSTRUCTIONS:
            return max(1, min(_FIRST_LEVEL_BYTES // frame_bytes, core.most_tiles))
        return max(core.fewest_tiles, min(core.second_level_bytes // 2 // frame_bytes, core.most_tiles))

    def phases(self, slab_words: int) -> list[Phase]:
        phases = [Phase([])]
        for level, steps in itertools.groupby(self.part.steps, lambda s: s.level if isinstance(s, Run) else None):
            if level is None:
                phases += [Phase([], exchange=step) for step in steps if isinstance(step, Exchange)]
                continue
            runs = [step for step in steps if isinstance(step, Run)]
            strips = [Strip(run.wiring, run.start * slab_words, run.stop * slab_words) for run in runs]
            if self._worth_sharing(strips):
                phases.append(Phase([small for strip in strips for small in self._split(strip)], parallel=True))
            elif phases[-1].parallel or phases[-1].exchange:
                phases.append(Phase(strips))
            else:
                phases[-1].strips.extend(strips)
        return phases

    def _tile_cost(self, strip: Strip) -> int:
        routine = self.routines[strip.wiring]
        moved = sum(8 * len(access.data) for access in (*routine.reads, *routine.writes))
        return 1 + routine.instructions + 2 * (len(routine.inputs) + len(routine.outputs)) + moved

    def _worth_sharing(self, strips: list[Strip]) -> bool:
        if self.setup.threads == 1 or len(self.slabs) > 1:
            return False
        tiles = [_units(strip.stop - strip.start, self.program.tile_words) for strip in strips]
        work = sum(count * self._tile_cost(strip) for count, strip in zip(tiles, strips, strict=True))
        return sum(tiles) > 1 and work >= _WORTH_SHARING

    def _split(self, strip: Strip) -> Iterator[Strip]:
        """Strips long enough to run well, yet enough of them for every thread. No two share a tile."""
        tile = self.program.tile_words
        first = strip.start - strip.start % tile
        tiles = _units(strip.stop - first, tile)
        enough = max(self.tiles_together(self.routines[strip.wiring]), _WORTH_SHARING // self._tile_cost(strip))
        count = _units(_units(tiles, enough), self.setup.threads) * self.setup.threads
        for words in _cut(strip.stop - first, count, tile):
            yield Strip(strip.wiring, max(strip.start, first + words.start), first + words.stop)

    def state_size(self, group: Group) -> int:
        return self.first_tiles(group)[-1] * len(group.slots) * self.program.tile_words

    def memories(self, group: Group) -> list[tuple[Memory, bool]]:
        """A group's memories, and whether each is shared by all data sets."""
        memories = self.plan.blocks[group.block].memories
        return [(memories[i], (group.block, i) in self.setup.shared_memories) for i in group.memories.tolist()]

    def is_tiled(self, group: Group, memory: Memory, shared: bool) -> bool:
        """Whether it takes that form of memory.h, in which a tile's words must be of one instance and start in step."""
        tile = self.program.tile_words
        if shared or memory.depth > _MOST_TILED_ROWS or any(slab.start % tile for slab in self.slabs):
            return False
        return len(group.instances) == 1 or self.words % tile == 0

    def memory_size(self, group: Group, memory: Memory, shared: bool) -> int:
        unit = self.program.tile_words if self.is_tiled(group, memory, shared) else 1
        row = _units(memory.width, 64) if shared else _units(self.words, unit) * unit * memory.width
        return len(group.instances) * memory.depth * row

    @property
    def threads(self) -> int:
        return self.setup.threads if len(self.slabs) == 1 else min(self.setup.threads, len(self.slabs))

    def workspace_sizes(self, thread: int) -> dict[str, int]:
        """For the fields of `struct workspace`, but for the staging area, which depends on the burst."""
        tile = self.program.tile_words
        widths = [memory.width for group in self.part.groups for memory, _ in self.memories(group)]
        versions = [(routine, each) for i, routine in enumerate(self.routines) for each in self.versions(i)]
        own_slab = thread == 0 or len(self.slabs) > 1
        return {
            "frames": tile * max((each.frame_size * self.tiles_together(r) for r, each in versions), default=0),
            "local": tile * max((each.local_size for _, each in versions), default=0),
            "rows": tile * (max(widths, default=0) + 1),
            "signals": self.part.signal_count * max(map(len, self.slabs)) if own_slab else 0,
            "trial_state": tile * max((len(group.slots) for group in self.part.groups), default=0),
            "habits": len(self.routines) * ctypes.sizeof(Habit) // 8,
        }

    def route_size(self, wiring: int, routine: Routine, slab_words: int) -> int:
        group = self.part.groups[self.part.wirings[wiring].group]
        return self.tiles(group, slab_words) * len(routine.inputs)

    def total_size(self) -> int:
        size = sum(sum(self.workspace_sizes(thread).values()) for thread in range(self.threads))
        for group in self.part.groups:
            size += self.state_size(group) + sum(self.memory_size(group, *memory) for memory in self.memories(group))
        for wiring, words in itertools.product(range(len(self.routines)), set(map(len, self.slabs))):
            size += sum(self.route_size(wiring, routine, words) for routine in self.versions(wiring))
        return size
