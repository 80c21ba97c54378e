"""The files that a bundle needs for the CPU."""

from __future__ import annotations

import json
import platform
from collections.abc import Sequence
from pathlib import Path

import numpy as np

import gatec_runtime
from gatec.cpu import assembly, portable
from gatec.cpu.allocation import COPY, INDEX_MASK, Chunk, Code, allocate
from gatec.cpu.targets import TARGETS, Target
from gatec.logic.kernel import Kernel
from gatec.logic.mapping import map_guarded
from gatec.templating import template
from gatec.toolchain import library_from, shared_library
from gatec_runtime import tables
from gatec_runtime.bundle import Bundle
from gatec_runtime.cpu import program
from gatec_runtime.errors import InputError
from gatec_runtime.plan import Plan

_COSTS = "cpu/costs.json"
_ENGINE_SOURCE = Path(gatec_runtime.__file__).parent / "native" / "cpu"
_CHUNKS_IN_A_FILE = 24  # files are compiled side by side


def emit(kernels: Sequence[Kernel], plan: Plan, targets: Sequence[str]) -> dict[str, bytes]:
    """The bundle's files by name. They depend only on the kernels: the engine reads the plan when it starts."""
    files, counts = {}, {}
    for name in targets:
        target = _buildable(name)
        codes = _compile(kernels, target)
        routines = program.Program(target.tile_words, tuple(code.routine for code in codes))
        files[program.PROGRAM.format(target=name)] = tables.dump(routines)
        files[program.KERNELS.format(target=name)] = _kernel_library(kernels, codes, target).read_bytes()
        files[program.ENGINE.format(target=name)] = _engine_library(target).read_bytes()
        counts[name] = {kernel.name: _count(code) for kernel, code in zip(kernels, codes, strict=True)}
    if counts:
        files[_COSTS] = json.dumps(counts, indent=1, sort_keys=True).encode()
    return files


def costs(bundle: Bundle) -> dict[str, dict[str, dict[str, int]]]:
    """For each CPU target and kernel: the `instructions`, `operations`, `loads` and `stores` of one tile and cycle."""
    return json.loads(bundle.read(_COSTS)) if _COSTS in bundle.manifest["files"] else {}


def _buildable(name: str) -> Target:
    if name != "portable" and platform.machine() != "x86_64":
        raise InputError(f"the target {name} can only be compiled on an x86-64 machine; use '--target portable' here")
    return TARGETS[name]


def _compile(kernels: Sequence[Kernel], target: Target) -> list[Code]:
    codes, chunk_count = [], 0
    for kernel in kernels:
        mapped, guards = map_guarded(kernel, target.ternary)
        codes.append(allocate(mapped, guards, [width for width, _ in kernel.memories], target, chunk_count))
        chunk_count += len(codes[-1].chunks)
    return codes


def _kernel_library(kernels: Sequence[Kernel], codes: Sequence[Code], target: Target) -> Path:
    suffix, render = ("c", portable.render) if target.name == "portable" else ("s", assembly.render)
    chunks = [
        (f"chunk_{number}_of_{kernel.name}", chunk)
        for kernel, code in zip(kernels, codes, strict=True)
        for number, chunk in enumerate(code.chunks)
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
