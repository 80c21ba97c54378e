"""The compiler from end to end. docs/architecture.md tells the same story in words."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from gatec.bundling import assemble
from gatec.chip.blocks import MustInline, find_blocks
from gatec.chip.clocks import check_clocks, find_clock
from gatec.chip.loops import check_loops
from gatec.chip.wiring import wire
from gatec.cycle.agree import unroll_chip
from gatec.cycle.function import connect
from gatec.cycle.probes import make_probes
from gatec.logic.kernel import Kernel
from gatec.models import apply_models
from gatec.netlist.module import Module
from gatec.project import Project
from gatec.schedule.plan import schedule
from gatec.schedule.slices import find_tasks
from gatec.targets import emit, resolve_targets
from gatec.verilog import read_design
from gatec_runtime.plan import Plan
from gatec_runtime.probe import Probes


@dataclass(frozen=True, eq=False)
class Program:
    """A chip ready for any back end."""

    kernels: list[Kernel]
    plan: Plan
    probes: Probes


def build(project: Project) -> dict[str, bytes]:
    """The files of the bundle."""
    targets = resolve_targets(project.targets)
    with _without_garbage_collection():
        top, models = apply_models(read_design(project.verilog), project.models)
        program = lower(top, project.clocks, project.parts or 1)
        code = emit(program.kernels, program.plan, targets)
    return assemble(program.plan, program.probes, code | models, targets, project.parts or 1)


def lower(top: Module, clocks: Sequence[str] = (), parts: int = 1) -> Program:
    check_clocks(top, clocks)
    named = tuple(dict.fromkeys(clocks)) or None
    inlined: dict[Module, str] = {}
    while True:
        try:
            blocks = find_blocks(top, inlined)
            if named is None:
                named = find_clock(wire(blocks, ()))
            chip = wire(blocks, named)
            check_loops(chip)
            unrolled = unroll_chip(chip)
            cycle = connect(chip, unrolled)
            tasks = find_tasks(chip, cycle)
        except MustInline as verdict:
            inlined |= verdict.reasons
        else:
            kernels, plan = schedule(chip, cycle, tasks, parts)
            return Program(kernels, plan, make_probes(chip, unrolled))


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """The collector would walk millions of live objects again and again, and find nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
