"""A kernel as CUDA C, and as the routine that tells the runtime how to launch it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec.backends.cuda.cut import longest_chain
from gatec.backends.cuda.ports import memory_ports
from gatec.backends.cuda.schedule import Chunk, Schedule, Step
from gatec.kernel import Kernel
from gatec.support.templating import template, template_text
from gatec_runtime.bundle.cuda_program import RESIDENT_BLOCK, Launch, Routine, Wave
from gatec_runtime.errors import InputError

_FILE_STEPS = 8000
"""About the most instructions in one file, the unit that is compiled and cached."""

_STEPS_BETWEEN_STORES = 64  # see `_stores_in_batches`; each store that waits takes a register
_MAX_SLOTS = 1 << 24  # a slot's offset is a signed 32-bit constant


@dataclass(frozen=True, eq=False)
class Rendered:
    sources: dict[str, str]
    """By file name, without the suffix."""
    routine: Routine
    chunks: tuple[Chunk, ...]
    """In the order of the routine's launches."""


@dataclass(frozen=True, eq=False)
class _Function:
    """Chunks of one wave that are launched together."""

    name: str
    chunks: list[str]


def render(kernel: Kernel, schedule: Schedule) -> Rendered:
    if max(kernel.slot_count, kernel.input_count, schedule.scratch_slots) >= _MAX_SLOTS:
        raise InputError(
            f"{kernel.name} has more than {_MAX_SLOTS:,} bits of state or inputs in one block, too many for a GPU "
            "target; keep the netlist's hierarchy, or compile with more --parts"
        )
    sources: dict[str, str] = {}
    launches: list[list[Launch]] = [[] for _ in range(schedule.wave_count)]
    for number, chunks in enumerate(_files(schedule.chunks)):
        file = f"{kernel.name}-{number}"
        functions: dict[int, _Function] = {}
        for chunk in chunks:
            function = functions.setdefault(chunk.wave, _Function(f"wave{chunk.wave}", []))
            function.chunks.append(_chunk_source(f"{function.name}_chunk{len(function.chunks)}", chunk, resident=False))
        for wave, function in functions.items():
            launches[wave].append(Launch(file, function.name, len(function.chunks)))
        sources[file] = template("cuda/chunks.cu.j2").render(
            common=template_text("cuda/common.cu"),
            kernel=kernel.name,
            state_slots=kernel.slot_count,
            scratch_slots=schedule.scratch_slots,
            input_count=kernel.input_count,
            launches=functions.values(),
        )
    return Rendered(sources, _routine(kernel, schedule, launches), schedule.chunks)


def support_source() -> str:
    return _joined("common", "memories", "support", "toggles")


def resident_source(kernels: Sequence[Rendered]) -> str:
    """The chunks of all the kernels again, numbered end to end, in one function that runs many cycles."""
    chunks = (chunk for kernel in kernels for chunk in kernel.chunks)
    return template("cuda/resident.cu.j2").render(
        common=_joined("common", "memories"),
        chunks=[_chunk_source(f"chunk{number}", chunk, resident=True) for number, chunk in enumerate(chunks)],
        has_memories=any(len(kernel.routine.records) for kernel in kernels),
        block=RESIDENT_BLOCK,
    )


def _joined(*files: str) -> str:
    return "".join(template_text(f"cuda/{file}.cu") for file in files)


def _chunk_source(name: str, chunk: Chunk, resident: bool) -> str:
    order = _stores_in_batches if resident else np.asarray
    steps = {step.name: step.value for step in Step}
    return template("cuda/chunk.cu.j2").render(steps, name=name, chunk=chunk, resident=resident, order=order)


def _stores_in_batches(steps: NDArray[np.int32]) -> NDArray[np.int32]:
    """Where loads might alias stores, ptxas starts none before an earlier store. This leaves it room."""
    batch = np.arange(len(steps)) // _STEPS_BETWEEN_STORES
    return steps[np.lexsort((steps[:, 0] >= Step.STORE_STATE, batch))]


def _files(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    files: list[list[Chunk]] = []
    room = 0
    for chunk in chunks:
        if len(chunk.steps) > room:
            files.append([])
            room = _FILE_STEPS
        files[-1].append(chunk)
        room -= len(chunk.steps)
    return files


def _routine(kernel: Kernel, schedule: Schedule, launches: list[list[Launch]]) -> Routine:
    ports = memory_ports(schedule, kernel.memories)
    sizes = [chunk.operations for chunk in schedule.chunks]
    return Routine(
        waves=tuple(Wave(tuple(each), reads) for each, reads in zip(launches, ports.reads, strict=True)),
        writes=ports.writes,
        records=ports.records,
        scratch_slots=schedule.scratch_slots,
        operations=sum(sizes),
        longest_chain=longest_chain([chunk.wave for chunk in schedule.chunks], sizes),
        accesses=ports.accesses + sum(chunk.loads + chunk.stores for chunk in schedule.chunks),
        guarded=any(chunk.guards for chunk in schedule.chunks),
    )
