"""The machines that gatec generates code for, and the back end of each."""

from __future__ import annotations

import importlib
import re
from collections.abc import Sequence

from gatec.optimise.mapping import Optimised
from gatec_runtime.errors import InputError, nearest

CPU_TARGETS = ("avx512", "avx2", "portable")


def is_gpu(target: str) -> bool:
    return re.fullmatch(r"sm_\d+", target) is not None


def resolve_targets(asked: Sequence[str]) -> list[str]:
    """The targets by their own names, in one order however they were given. None asked means this machine's."""
    from gatec_runtime.engines.cpu import supported_targets

    if not asked:
        from gatec_runtime.engines.cuda import present_targets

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


BACK_ENDS = {
    "gatec.backends.cuda.emitter": is_gpu,
    "gatec.backends.cpu.emitter": CPU_TARGETS.__contains__,
    "gatec.backends.packed.emitter": CPU_TARGETS.__contains__,
}
"""Each is a module with an `emit` like the one below, and a test of whether a target is its own."""


def emit(kernels: Sequence[Optimised], targets: Sequence[str]) -> dict[str, bytes]:
    """The generated sources and compiled code. A back end that is not needed is not even imported."""
    files: dict[str, bytes] = {}
    for module, takes in BACK_ENDS.items():
        if own := list(filter(takes, targets)):
            files |= importlib.import_module(module).emit(kernels, own)
    return files
