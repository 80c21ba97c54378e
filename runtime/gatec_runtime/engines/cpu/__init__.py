"""Runs one part of a bundle on the CPU."""

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cpu import engine
from gatec_runtime.engines.cpu.engine import CpuEngine
from gatec_runtime.engines.cpu.machine import supported_targets
from gatec_runtime.engines.engine import Engine, Setup
from gatec_runtime.engines.packed import choice

__all__ = ["CpuEngine", "fastest_engine", "memory_needed", "supported_targets"]


def fastest_engine(bundle: Bundle, setup: Setup) -> Engine:
    if not choice.may_be_faster(bundle, setup):
        return CpuEngine(bundle, setup)
    from gatec_runtime.engines.packed.engine import PackedEngine
    from gatec_runtime.engines.packed.trial import TrialEngine

    return (PackedEngine if choice.is_forced() else TrialEngine)(bundle, setup)


def memory_needed(bundle: Bundle, setup: Setup) -> int:
    """The bytes that `fastest_engine` would take."""
    return (choice if choice.may_be_faster(bundle, setup) else engine).memory_needed(bundle, setup)
