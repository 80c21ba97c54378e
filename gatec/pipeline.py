"""The compiler from end to end. docs/architecture.md tells the same story in words."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from gatec.backends import emit, resolve_targets
from gatec.bundle.assemble import assemble
from gatec.faults import with_faults
from gatec.models import apply_models
from gatec.netlist.merge import merge_copies
from gatec.netlist.module import Module
from gatec.optimise.mapping import optimise
from gatec.partition.placement import partition
from gatec.project import Project
from gatec.replicate.blocks import MustInline, find_blocks
from gatec.replicate.clocks import check_clocks, find_clock
from gatec.replicate.loops import check_loops
from gatec.replicate.wiring import Chip, wire, with_clocks
from gatec.schedule.plan import schedule
from gatec.synth.design import has_systemverilog, read_systemverilog
from gatec.unknowns import with_unknowns
from gatec.unroll.agree import unroll_chip
from gatec.unroll.function import Cycle, connect
from gatec.unroll.probes import make_probes
from gatec.unroll.slices import Tasks, find_tasks
from gatec.verilog import Sources, read_design
from gatec_runtime.bundle import tables
from gatec_runtime.bundle.fault_sites import FAULT_SITES
from gatec_runtime.bundle.probe import Probes
from gatec_runtime.errors import InputError


def build(project: Project, design: Module | None = None) -> dict[str, bytes]:
    """The files of the bundle. `design` stands in for the project's sources."""
    targets, parts = resolve_targets(project.targets), project.parts or 1
    with _without_garbage_collection():
        top, files = apply_models(design or read(project.verilog), project.models)
        top = merge_copies(top)
        chip, cycle, tasks, probes = replicate_and_unroll(top, project.clocks, project.no_clock)
        if project.faults:
            (chip, cycle, tasks, probes), files[FAULT_SITES] = _again_with_faults(top, chip.clocks)
        if project.xprop:
            chip, cycle, tasks, probes = replicate_and_unroll(
                with_unknowns(top, chip.clocks), chip.clocks, not chip.clocks
            )
        placement = partition(chip, cycle, tasks, parts)
        kernels, plan = schedule(chip, cycle, tasks, placement)
        del top, chip, cycle, tasks  # the optimiser needs their room
        optimised = [optimise(kernel) for kernel in kernels]
        code = emit(optimised, targets)
    return assemble(replace(plan, has_unknowns=project.xprop), probes, code | files, targets, parts)


def read(sources: Sources) -> Module:
    """The top module. SystemVerilog that the netlist reader does not take is synthesized first."""
    try:
        return read_design(sources)
    except InputError as error:
        if not has_systemverilog(sources):
            hint = "\nA file in SystemVerilog must end in .sv." if ": syntax error" in str(error) else ""
            raise InputError(f"{error}{hint}") from error
    return read_systemverilog(sources)


def replicate_and_unroll(
    top: Module, named: Sequence[str] = (), no_clock: bool = False
) -> tuple[Chip, Cycle, Tasks, Probes]:
    """The two steps go together: a block that cannot be run behind its ports is inlined, and both begin again."""
    check_clocks(top, named)
    clocks = tuple(dict.fromkeys(named)) if named or no_clock else None
    inlined: dict[Module, str] = {}
    while True:
        try:
            chip = wire(find_blocks(top, inlined))
            clocks = find_clock(chip) if clocks is None else clocks
            chip = with_clocks(chip, clocks)
            check_loops(chip)
            unrolled = unroll_chip(chip)
            cycle = connect(chip, unrolled)
            return chip, cycle, find_tasks(chip, cycle), make_probes(chip, unrolled)
        except MustInline as verdict:
            inlined |= verdict.reasons


def _again_with_faults(top: Module, clocks: Sequence[str]) -> tuple[tuple[Chip, Cycle, Tasks, Probes], bytes]:
    """The design itself has passed these steps, which found its clocks."""
    faulty, sites = with_faults(top, clocks)
    try:
        return replicate_and_unroll(faulty, clocks, no_clock=not clocks), tables.dump(sites)
    except InputError as error:
        raise InputError(
            f"the design compiles, but not with --faults, whose stuck pins can open a loop: {error}"
        ) from None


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
