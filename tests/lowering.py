"""The compiler's steps from a module to kernels and a plan, for tests that need no code."""

from types import SimpleNamespace

from gatec.partition.placement import partition
from gatec.pipeline import replicate_and_unroll
from gatec.schedule.plan import schedule


def lower(top, clocks=()):
    chip, cycle, tasks, _ = replicate_and_unroll(top, clocks)
    kernels, plan = schedule(chip, cycle, tasks, partition(chip, cycle, tasks, 1))
    return SimpleNamespace(kernels=kernels, plan=plan)
