"""Runs a part on a GPU. Importing this package needs neither the driver nor its bindings."""

from gatec_runtime.engines.cuda.cards import Device, devices, present_targets, target_for
from gatec_runtime.engines.cuda.engine import CudaEngine
from gatec_runtime.engines.cuda.layout import memory_needed

__all__ = ["CudaEngine", "Device", "devices", "memory_needed", "present_targets", "target_for"]
