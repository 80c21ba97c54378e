"""From a cut to each chunk's instructions, with a slot of scratch for every value that passes between waves."""

from __future__ import annotations

import heapq
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from gatec.backends.cuda.cut import Cut
from gatec.backends.cuda.dataflow import Dataflow
from gatec.optimise.mapped import OPERATION, Mapped, Nodes
from gatec_runtime.bundle.logic import INPUT, READ, STATE

NO_SLOT = -1


class Step(IntEnum):
    COMPUTE = 0
    SET = 1
    LOAD_STATE = 2
    LOAD_SCRATCH = 3
    LOAD_INPUT = 4
    STORE_STATE = 5
    STORE_SCRATCH = 6
    STORE_OUTPUT = 7


@dataclass(frozen=True, eq=False)
class Chunk:
    wave: int
    steps: NDArray[np.int32]
    """Rows of (step, register, three operand registers, number): the number is a table, a slot or a port's bit."""
    registers: int
    """Each is assigned once."""
    live: int
    """The most values that are alive at once."""
    guards: tuple[tuple[int, int, bool], ...]
    """For each: the step and the number that load it, and whether it is inverted."""
    flag: int | None
    """If it has guards and stores state: the slot of scratch that says whether the two copies of that may differ."""

    @property
    def keeping(self) -> NDArray[np.int32]:
        """The steps that store its state unchanged."""
        steps = np.repeat(self.steps[self.steps[:, 0] == Step.STORE_STATE], 2, axis=0)
        steps[::2, 0] = Step.LOAD_STATE
        return steps

    @property
    def operations(self) -> int:
        return self._count(Step.COMPUTE, Step.SET)

    @property
    def loads(self) -> int:
        guards = sum(1 + (step == Step.LOAD_INPUT) for step, _, _ in self.guards)
        return guards + self._count(Step.LOAD_STATE, Step.LOAD_SCRATCH) + 2 * self._count(Step.LOAD_INPUT)

    @property
    def stores(self) -> int:
        return self._count(Step.STORE_STATE, Step.STORE_SCRATCH, Step.STORE_OUTPUT) + (self.flag is not None)

    def _count(self, *kinds: Step) -> int:
        return int(np.isin(self.steps[:, 0], kinds).sum())


@dataclass(frozen=True, eq=False)
class Schedule:
    mapped: Mapped
    chunks: tuple[Chunk, ...]
    """By wave, and in each the longest first."""
    read_waves: NDArray[np.int32]
    wave_count: int
    scratch: NDArray[np.int32]
    """For each node: its slot, or `NO_SLOT`."""
    scratch_slots: int


def schedule(flow: Dataflow, cut: Cut) -> Schedule:
    wave_count = 1 + int(max(cut.chunk_waves.max(initial=-1), cut.read_waves.max(initial=-1)))
    scratch = _assign_scratch(*_lifetimes(flow, cut, wave_count))
    writer = _ChunkWriter(flow, scratch)
    chunks = tuple(writer.chunk(nodes, int(wave)) for nodes, wave in zip(cut.chunks, cut.chunk_waves, strict=True))
    chunks = tuple(sorted(chunks, key=lambda chunk: (chunk.wave, -len(chunk.steps))))
    return Schedule(flow.mapped, chunks, cut.read_waves, wave_count, scratch, writer.scratch_slots)


def _lifetimes(flow: Dataflow, cut: Cut, wave_count: int) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """For each node, the wave that makes it and the last that reads it. Memories are written after all waves."""
    mapped = flow.mapped
    made = np.full(len(mapped.kind), wave_count, np.int32)
    for nodes, wave in zip(cut.chunks, cut.chunk_waves, strict=True):
        made[nodes] = wave
    made[mapped.kind == READ] = cut.read_waves[mapped.operands[mapped.kind == READ, 0]]
    last_read = np.zeros_like(made)
    item_waves = np.concatenate([made[flow.operations], cut.read_waves])
    np.maximum.at(last_read, flow.reads, np.repeat(item_waves, np.diff(flow.start)))
    for nodes, wave in zip(cut.chunks, cut.chunk_waves, strict=True):
        np.maximum.at(last_read, flow.guards[flow.class_of[nodes[0]]] >> 1, wave)
    for write in mapped.writes:
        last_read[np.concatenate([write.address, write.data, write.enable])] = wave_count
    return made, last_read


def _assign_scratch(made: NDArray[np.int32], last_read: NDArray[np.int32]) -> NDArray[np.int32]:
    """A slot is free again after the wave that last reads it, so no wave writes a slot that it also reads."""
    scratch = np.full(len(made), NO_SLOT, np.int32)
    passed = np.flatnonzero(last_read > made)
    passed = passed[np.argsort(made[passed], kind="stable")]
    in_use: list[tuple[int, int]] = []
    for node, first, last in zip(passed.tolist(), made[passed].tolist(), last_read[passed].tolist(), strict=True):
        slot = heapq.heappop(in_use)[1] if in_use and in_use[0][0] < first else len(in_use)
        scratch[node] = slot
        heapq.heappush(in_use, (last, slot))
    return scratch


class _ChunkWriter:
    """Loads each value where it is first read, and stores each where it is made."""

    def __init__(self, flow: Dataflow, scratch: NDArray[np.int32]) -> None:
        self.scratch_slots = int(scratch.max()) + 1
        self._flow = flow
        self._mapped = mapped = flow.mapped
        own = mapped.operands[:, 0]
        self._load = np.select(
            [mapped.kind == STATE, mapped.kind == INPUT], [Step.LOAD_STATE, Step.LOAD_INPUT], Step.LOAD_SCRATCH
        ).tolist()
        self._source = np.where(np.isin(mapped.kind, (STATE, INPUT)), own, scratch).tolist()
        self._stores: dict[int, list[tuple[int, int]]] = defaultdict(list)
        passed = np.flatnonzero((scratch != NO_SLOT) & (mapped.kind == OPERATION))
        for step, nodes, numbers in (
            (Step.STORE_SCRATCH, passed, scratch[passed]),
            (Step.STORE_STATE, mapped.next_values, mapped.next_slots),
            (Step.STORE_OUTPUT, mapped.outputs, np.arange(len(mapped.outputs))),
        ):
            for node, number in zip(nodes.tolist(), numbers.tolist(), strict=True):
                self._stores[node].append((step, number))

    def chunk(self, nodes: Nodes, wave: int) -> Chunk:
        operands, tables = self._mapped.operands[nodes].tolist(), self._mapped.table[nodes].tolist()
        last_use = {operand: place for place, row in enumerate(operands) for operand in row}
        steps: list[tuple[int, ...]] = []
        register: dict[int, int] = {}
        registers = live = 0
        for place, (node, row, table) in enumerate(zip(nodes.tolist(), operands, tables, strict=True)):
            row = [operand for operand in row if operand]
            for operand in row:
                if operand not in register:
                    register[operand] = registers
                    steps.append((self._load[operand], registers, 0, 0, 0, self._source[operand]))
                    registers += 1
            live = max(live, len(register))
            if row:
                a, b, c = [register[operand] for operand in (row + row[:1] * 2)[:3]]
                steps.append((Step.COMPUTE, registers, a, b, c, table))
            else:
                steps.append((Step.SET, registers, 0, 0, 0, table & 1))
            steps += [(step, registers, 0, 0, 0, number) for step, number in self._stores.get(node, ())]
            for operand in row:
                if last_use[operand] == place:
                    del register[operand]
            if node in last_use:
                register[node] = registers
            registers += 1
        literals = self._flow.guards[self._flow.class_of[nodes[0]]].tolist()
        guards = tuple((self._load[each >> 1], self._source[each >> 1], bool(each & 1)) for each in literals)
        flag = self.scratch_slots if guards and any(step[0] == Step.STORE_STATE for step in steps) else None
        self.scratch_slots += flag is not None
        return Chunk(wave, np.array(steps, np.int32), registers, live, guards, flag)
