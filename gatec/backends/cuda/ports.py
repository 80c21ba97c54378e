"""A kernel's memory ports, as the records that `gatec_runtime.bundle.cuda_program` describes."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec.backends.cuda.schedule import NO_SLOT, Schedule
from gatec.optimise.mapped import Nodes
from gatec_runtime.bundle.cuda_program import IN_SCRATCH, IN_STATE, LIMB_BITS, ONE, ZERO, Accesses
from gatec_runtime.bundle.logic import READ, STATE


@dataclass(frozen=True, eq=False)
class Ports:
    records: NDArray[np.uint32]
    reads: tuple[Accesses, ...]
    """For each wave."""
    writes: Accesses
    accesses: int
    """A thread's loads and stores of state, scratch and memory cells, if its lanes agree and every write happens."""


def memory_ports(schedule: Schedule, memories: Sequence[tuple[int, int]]) -> Ports:
    mapped, operand = schedule.mapped, _operands(schedule)
    records: list[int] = []
    reads: list[list[tuple[int, ...]]] = [[] for _ in range(schedule.wave_count)]
    writes: list[tuple[int, ...]] = []
    accesses = 0

    for read, wave, bits in zip(mapped.reads, schedule.read_waves, _read_bits(schedule, memories), strict=True):
        used = np.unique(np.flatnonzero(bits) // LIMB_BITS * LIMB_BITS)
        reads[wave] += [(read.memory, len(records), 1, first_bit) for first_bit in used.tolist()]
        records += [len(read.address), *operand[read.address].tolist(), *operand[bits].tolist()]
        cells = min(len(bits), len(used) * LIMB_BITS)
        accesses += len(used) * len(read.address) + cells + int(np.count_nonzero(bits))

    for memory in sorted({write.memory for write in mapped.writes}):
        ports = [write for write in mapped.writes if write.memory == memory]
        limbs = range(0, memories[memory][0], LIMB_BITS)
        writes += [(memory, len(records), len(ports), first_bit) for first_bit in limbs]
        for port in ports:
            records += [len(port.address), *operand[np.concatenate([port.address, port.data, port.enable])].tolist()]
            accesses += len(limbs) * len(port.address) + len(np.unique(port.enable)) + 3 * len(port.data)

    return Ports(np.array(records, np.uint32), tuple(map(_table, reads)), _table(writes), accesses)


def _operands(schedule: Schedule) -> NDArray[np.int64]:
    """For each node that a port can reach."""
    mapped, scratch = schedule.mapped, schedule.scratch.astype(np.int64)
    operand = np.where(scratch == NO_SLOT, ZERO, scratch << 2 | IN_SCRATCH)
    operand[mapped.kind == STATE] = mapped.operands[mapped.kind == STATE, 0] << 2 | IN_STATE
    operand[1] = ONE
    return operand


def _read_bits(schedule: Schedule, memories: Sequence[tuple[int, int]]) -> list[Nodes]:
    """For each read, the node of each bit; node 0 for a bit that nothing uses."""
    mapped = schedule.mapped
    bits = [np.zeros(memories[read.memory][0], np.int32) for read in mapped.reads]
    for node in np.flatnonzero(mapped.kind == READ).tolist():
        read, bit, _ = mapped.operands[node]
        bits[read][bit] = node
    return bits


def _table(rows: list[tuple[int, ...]]) -> Accesses:
    return np.array(rows, np.int64).reshape(-1, 4)
