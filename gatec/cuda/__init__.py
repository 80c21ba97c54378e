"""The CUDA back end: kernels are cut into waves of independent chunks, written as CUDA C, and compiled by NVRTC."""

from gatec.cuda.describe import describe_costs
from gatec.cuda.emitter import TARGETS, emit
from gatec.cuda.estimates import costs

__all__ = ["TARGETS", "costs", "describe_costs", "emit"]
