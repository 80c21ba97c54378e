"""The CUDA back end: kernels are cut into waves of independent chunks, written as CUDA C, and compiled by NVRTC."""

from gatec.cuda.emitter import TARGETS, emit
from gatec.cuda.estimates import costs, describe_costs

__all__ = ["TARGETS", "costs", "describe_costs", "emit"]
