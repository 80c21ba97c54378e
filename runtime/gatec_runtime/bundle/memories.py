"""Find memories by their paths, and cut them into slices small enough to move."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from gatec_runtime.bundle.plan import Indices, Memory, Plan
from gatec_runtime.bundle.shadows import is_shadow
from gatec_runtime.errors import InputError
from gatec_runtime.support.names import hint, matching

_SLICE_BYTES = 1 << 24


@dataclass(frozen=True, eq=False)
class Found:
    """The instances of one block's memory that a pattern matched."""

    block: int
    number: int
    memory: Memory
    instances: Indices
    ranks: Indices
    """The place of each among all the pattern's matches, in natural order."""


@dataclass(frozen=True, eq=False)
class Matches:
    paths: list[str]
    found: list[Found]

    def common_memory(self, what: str) -> Memory:
        """Any of the matches, when they must all have one shape."""
        first, *others = self.found
        for other in others:
            if (other.memory.width, other.memory.depth) != (first.memory.width, first.memory.depth):
                shapes = [
                    f"'{self.paths[f.ranks[0]]}' is {f.memory.depth} x {f.memory.width} bits" for f in (first, other)
                ]
                raise InputError(f"{what}: {' and '.join(shapes)}; narrow the pattern to memories of one shape")
        return first.memory


class MemoryIndex:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.kinds = [
            (b, m, memory)
            for b, block in enumerate(plan.blocks)
            for m, memory in enumerate(block.memories)
            if not is_shadow(memory)
        ]

    @cached_property
    def _paths(self) -> list[str]:
        blocks = self._plan.blocks
        return [memory_path(path, memory) for block, _, memory in self.kinds for path in blocks[block].paths]

    def find(self, pattern: str, option: str) -> Matches:
        matches = self.matching(pattern)
        if not matches.paths:
            raise InputError(f"{option}: '{pattern}' matches no memory{hint(pattern, self._paths, 'memories')}")
        return matches

    def matching(self, pattern: str) -> Matches:
        places = np.array(matching(pattern, self._paths), np.int32)
        found = []
        start = 0
        for block, number, memory in self.kinds:
            stop = start + len(self._plan.blocks[block].paths)
            ranks = np.flatnonzero((start <= places) & (places < stop)).astype(np.int32)
            ranks = ranks[np.argsort(places[ranks])]
            if len(ranks):
                found.append(Found(block, number, memory, places[ranks] - start, ranks))
            start = stop
        return Matches([self._paths[place] for place in places], found)


def memory_path(instance_path: str, memory: Memory) -> str:
    return f"{instance_path}.{memory.name}" if instance_path else memory.name


def slices(instances: int, rows: int, row_size: int) -> Iterator[tuple[slice, range]]:
    """Cover the rows of some instances in order, with several whole instances or some rows of one at a time."""
    rows_at_once = max(1, _SLICE_BYTES // row_size)
    instances_at_once = max(1, rows_at_once // max(rows, 1))
    for start in range(0, instances, instances_at_once):
        for row in range(0, rows, rows_at_once):
            yield slice(start, min(start + instances_at_once, instances)), range(row, min(row + rows_at_once, rows))


def instance_slices(instances: int, instance_size: int) -> Iterator[slice]:
    return (some for some, _ in slices(instances, 1, instance_size)) if instance_size else iter(())
