"""The files that a bundle needs for the CPU."""

from __future__ import annotations

import json
import platform
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import gatec_runtime
from gatec.backends.cpu import assembly, portable
from gatec.backends.cpu.allocation import COPY, INDEX_MASK, Chunk, Code, allocate
from gatec.backends.cpu.targets import TARGETS, Target
from gatec.optimise.guards import no_guards
from gatec.optimise.mapping import Optimised, map_busy, map_guarded
from gatec.support.templating import template
from gatec.support.toolchain import library_from, shared_library
from gatec_runtime.bundle import cpu_program as program
from gatec_runtime.bundle import tables
from gatec_runtime.errors import InputError

_ENGINE_SOURCE = Path(gatec_runtime.__file__).parent / "native" / "cpu"
_CHUNKS_IN_A_FILE = 24  # files are compiled side by side
_WORTH_A_VERSION = 0.96  # of the general code's cost


@dataclass(frozen=True, eq=False)
class _Versions:
    logic: Optimised
    general: Code
    busy: Code | None


def emit(kernels: Sequence[Optimised], targets: Sequence[str]) -> dict[str, bytes]:
    """The bundle's files by name. They depend only on the kernels: the engine reads the plan when it starts."""
    files, counts = {}, {}
    for name in targets:
        target = _buildable(name)
        versions = _compile(kernels, target)
        routines = program.Program(
            target.tile_words, tuple(each.general.routine for each in versions), tuple(map(_busy_entry, versions))
        )
        files[program.PROGRAM.format(target=name)] = tables.dump(routines)
        files[program.KERNELS.format(target=name)] = _kernel_library(versions, target).read_bytes()
        files[program.ENGINE.format(target=name)] = _engine_library(target).read_bytes()
        counts[name] = {each.logic.kernel.name: _count(each.busy or each.general) for each in versions}
    if counts:
        files[program.COSTS] = json.dumps(counts, indent=1, sort_keys=True).encode()
    return files


def _buildable(name: str) -> Target:
    if name != "portable" and platform.machine() != "x86_64":
        raise InputError(f"the target {name} can only be compiled on an x86-64 machine; use '--target portable' here")
    return TARGETS[name]


def _compile(kernels: Sequence[Optimised], target: Target) -> list[_Versions]:
    versions, chunk_count = [], 0
    for logic in kernels:
        widths = [width for width, _ in logic.kernel.memories]
        mapped, guards = map_guarded(logic, target.ternary)
        general, busy = allocate(mapped, guards, widths, target, chunk_count), None
        chunk_count += len(general.chunks)
        if len(guards.literals) > 1 or logic.resets:
            mapped = map_busy(logic, target.ternary)
            trial = allocate(mapped, no_guards(mapped), widths, target, chunk_count)
            if trial.routine.costs.sum() <= _WORTH_A_VERSION * general.routine.costs.sum():
                busy = trial
                chunk_count += len(busy.chunks)
        versions.append(_Versions(logic, general, busy))
    return versions


def _busy_entry(versions: _Versions) -> program.Busy | None:
    if versions.busy is None:
        return None
    resets = versions.logic.resets
    return program.Busy(versions.busy.routine, resets.inputs, resets.slots)


def _kernel_library(versions: Sequence[_Versions], target: Target) -> Path:
    suffix, render = ("c", portable.render) if target.name == "portable" else ("s", assembly.render)
    chunks = [
        (f"{prefix}_{number}_of_{each.logic.kernel.name}", chunk)
        for each in versions
        for prefix, code in (("chunk", each.general), ("busy_chunk", each.busy))
        for number, chunk in enumerate(code.chunks if code else ())
    ]
    sources = {}
    for start in range(0, max(1, len(chunks)), _CHUNKS_IN_A_FILE):
        sources[f"chunks_{start:06}.{suffix}"] = template(f"cpu/chunks.{suffix}.j2").render(
            target=target,
            chunks=[(name, render(chunk, target)) for name, chunk in chunks[start : start + _CHUNKS_IN_A_FILE]],
            table=None if start else [name for name, _ in chunks],
        )
    return shared_library(sources, ["-Og", "-nostdlib"])  # the code is already scheduled: -O1 only takes longer


def _engine_library(target: Target) -> Path:
    return library_from(_ENGINE_SOURCE, [f"-DTILE_WORDS={target.tile_words}", "-Wl,-Bsymbolic", *target.engine_flags])


def _count(code: Code) -> dict[str, int]:
    rows: Chunk = np.concatenate([np.empty((0, 5), np.int32), *code.chunks])
    return {
        "instructions": len(rows),
        "operations": int(np.count_nonzero((rows[:, 0] != COPY) | (rows[:, 3] >= 0))),
        "loads": int(np.count_nonzero(rows[:, 2:] > INDEX_MASK)),
        "stores": int(np.count_nonzero(rows[:, 1] > INDEX_MASK)),
    }
