"""Whether a run is too narrow for a GPU to win, judged by the counts in its bundle."""

from __future__ import annotations

from collections import Counter

from gatec_runtime.bundle.cuda_program import Program
from gatec_runtime.bundle.plan import Part, Run

_CPU_WORDS = 8  # of 32 lanes, in one AVX2 operation
_CPU_NANOSECONDS = 0.33  # for one such: mac8 with 4,096 data sets, on one core of an AMD EPYC
_GPU_NANOSECONDS = 3  # for an operation that must wait for the one before; estimated from an H100's stall counts
_WAVE_NANOSECONDS = 1000  # the least that a barrier or a launch with its first loads may take; not measured


def is_narrow(part: Part, program: Program, datasets: int) -> bool:
    """Whether one core would finish the part's cycle before a GPU has been through its longest chain."""
    on_cpu = 0.0
    on_gpu: Counter[int] = Counter({-1: _WAVE_NANOSECONDS})
    for run in part.steps:
        if isinstance(run, Run):
            routine = program.kernels[part.wirings[run.wiring].kernel]
            tiles = -(-(run.stop - run.start) * -(-datasets // 32) // _CPU_WORDS)
            on_cpu += tiles * routine.operations * _CPU_NANOSECONDS
            chain = routine.longest_chain * _GPU_NANOSECONDS + len(routine.waves) * _WAVE_NANOSECONDS
            on_gpu[run.level] = max(on_gpu[run.level], chain)
    return on_cpu < on_gpu.total()
