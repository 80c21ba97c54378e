"""A kernel as CUDA C, and as the routine that tells the runtime how to launch it."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from gatec.backends.cuda.cut import longest_chain
from gatec.backends.cuda.ports import memory_ports
from gatec.backends.cuda.schedule import Chunk, Schedule, Step
from gatec.kernel import Kernel
from gatec.support.templating import template, template_text
from gatec_runtime.bundle.cuda_program import Launch, Routine, Wave
from gatec_runtime.errors import InputError

_FILE_STEPS = 8000
"""About the most instructions in one file, the unit that is compiled and cached."""

_MAX_SLOTS = 1 << 24  # a slot's offset is a signed 32-bit constant


@dataclass(frozen=True, eq=False)
class Rendered:
    sources: dict[str, str]
    """By file name, without the suffix."""
    routine: Routine


@dataclass(frozen=True, eq=False)
class _Function:
    """Chunks of one wave that are launched together."""

    name: str
    chunks: list[Chunk]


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
        functions = {
            wave: _Function(f"wave{wave}", [chunk for chunk in chunks if chunk.wave == wave])
            for wave in sorted({chunk.wave for chunk in chunks})
        }
        for wave, function in functions.items():
            launches[wave].append(Launch(file, function.name, len(function.chunks)))
        sources[file] = template("cuda/chunks.cu.j2").render(
            {step.name: step.value for step in Step},
            kernel=kernel.name,
            state_slots=kernel.slot_count,
            scratch_slots=schedule.scratch_slots,
            input_count=kernel.input_count,
            launches=functions.values(),
        )
    return Rendered(sources, _routine(kernel, schedule, launches))


def support_source() -> str:
    return template_text("cuda/support.cu")


def _files(chunks: Iterable[Chunk]) -> list[list[Chunk]]:
    files: list[list[Chunk]] = []
    room = 0
    for chunk in sorted(chunks, key=lambda chunk: chunk.wave):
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
    )
