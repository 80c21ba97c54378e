"""The GPU files of a bundle."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from gatec.backends.cuda import nvrtc
from gatec.backends.cuda.cut import cut
from gatec.backends.cuda.dataflow import dataflow
from gatec.backends.cuda.render import Rendered, render, resident_source, support_source
from gatec.backends.cuda.schedule import schedule
from gatec.optimise.mapping import Optimised, map_guarded
from gatec.support import toolchain
from gatec_runtime.bundle import tables
from gatec_runtime.bundle.cuda_program import PROGRAM, RESIDENT, SUPPORT, Build, Program, Resources, cubin_name
from gatec_runtime.errors import InputError, nearest

TARGETS = tuple(f"sm_{number}" for number in (75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121))
"""Those that every NVRTC 13 builds. A later one may know more, and `emit` takes those too."""

_LEAST_GUARDED = 0.25  # of the operations. Guards cost loads while busy: for 13% of mac8, they add half to its traffic
_MOST_RESIDENT = 100_000  # operations; they are compiled a second time, in one file and so on one core


def emit(kernels: Sequence[Optimised], targets: Sequence[str]) -> dict[str, bytes]:
    """The sources, their cubins for each target, and the table of launches."""
    _check_targets(targets)
    rendered = [_lower(kernel) for kernel in kernels]
    sources = {SUPPORT: support_source()} | {file: text for each in rendered for file, text in each.sources.items()}
    if resident := sum(each.routine.operations for each in rendered) <= _MOST_RESIDENT:
        sources = {RESIDENT: resident_source(rendered)} | sources  # the slowest starts first
    cubins = _compile_all(sources, targets)

    builds = tuple(
        Build(target, tuple(_total([cubins[file, target].resources for file in each.sources]) for each in rendered))
        for target in targets
    )
    program = Program(tuple(each.routine for each in rendered), builds, nvrtc.version()[0], resident)
    files = {f"{file}.cu": text.encode() for file, text in sources.items()}
    files |= {cubin_name(file, target): cubin.data for (file, target), cubin in cubins.items()}
    return files | {PROGRAM: tables.dump(program)}


def _lower(logic: Optimised) -> Rendered:
    mapped, guards = map_guarded(logic, ternary=True)
    pays = (guards.class_of != 0).sum() >= _LEAST_GUARDED * mapped.operation_count
    flow = dataflow(mapped, guards if pays else None)
    return render(logic.kernel, schedule(flow, cut(flow)))


def _compile_all(sources: dict[str, str], targets: Sequence[str]) -> dict[tuple[str, str], nvrtc.Cubin]:
    pool = ThreadPoolExecutor(toolchain.cores())
    try:
        jobs = {
            (file, target): pool.submit(nvrtc.compile_source, f"{file}.cu", text, target)
            for target in targets
            for file, text in sources.items()
        }
        return {key: job.result() for key, job in jobs.items()}
    finally:
        pool.shutdown(cancel_futures=True)  # so that Ctrl-C need not wait for the rest


def _total(files: list[Resources]) -> Resources:
    registers = max((file.registers for file in files), default=0)
    return Resources(registers, sum(file.spill_bytes for file in files), sum(file.instructions for file in files))


def _check_targets(targets: Sequence[str]) -> None:
    supported = nvrtc.supported_targets()
    for target in targets:
        if target not in supported:
            major, minor = nvrtc.version()
            raise InputError(
                f"NVRTC {major}.{minor} has no target '{target}' (it has {', '.join(supported)})"
                + nearest(target, supported)
            )
