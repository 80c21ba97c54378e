"""The machines that gatec generates code for, and the back end of each."""

from __future__ import annotations

import re
from collections.abc import Sequence

from gatec.logic.kernel import Kernel
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.plan import Plan

CPU_TARGETS = ("avx512", "avx2", "portable")


def is_gpu(target: str) -> bool:
    return re.fullmatch(r"sm_\d+", target) is not None


def resolve_targets(asked: Sequence[str]) -> list[str]:
    """The targets by their own names, in one order however they were given. None asked means this machine's."""
    from gatec_runtime.cpu import supported_targets

    if not asked:
        from gatec_runtime.cuda import present_targets

        asked = ["cpu", *present_targets()]
    for target in asked:
        if target not in ("cpu", *CPU_TARGETS) and not is_gpu(target):
            hint = nearest(target, ["cpu", *CPU_TARGETS, "sm_80", "sm_89", "sm_90", "sm_100"]) or "."
            raise InputError(
                f"unknown target '{target}'{hint} Choose cpu, {', '.join(CPU_TARGETS)} or a GPU like sm_90"
            )
    named = {supported_targets()[0] if target == "cpu" else target for target in asked}
    gpus = sorted(filter(is_gpu, named), key=lambda target: int(target[3:]))
    return [target for target in CPU_TARGETS if target in named] + gpus


def emit(kernels: Sequence[Kernel], plan: Plan, targets: Sequence[str]) -> dict[str, bytes]:
    """The generated sources and compiled code. A back end that is not needed is not even imported."""
    files: dict[str, bytes] = {}
    if gpus := [target for target in targets if is_gpu(target)]:
        from gatec import cuda

        files |= cuda.emit(kernels, plan, gpus)
    if cpus := [target for target in targets if not is_gpu(target)]:
        from gatec import cpu

        files |= cpu.emit(kernels, plan, cpus)
    return files
