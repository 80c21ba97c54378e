"""Runs one part of a bundle on the CPU."""

from gatec_runtime.engines.cpu.engine import CpuEngine, memory_needed
from gatec_runtime.engines.cpu.machine import supported_targets

__all__ = ["CpuEngine", "memory_needed", "supported_targets"]
