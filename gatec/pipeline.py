"""The compiler from end to end. docs/architecture.md tells the same story in words."""

from __future__ import annotations

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from gatec.backends import emit, resolve_targets
from gatec.bundle.assemble import assemble
from gatec.faults import with_faults
from gatec.kernel import Kernel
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
from gatec.schedule.plan import inputs_used, schedule
from gatec.synth.design import has_systemverilog, read_systemverilog
from gatec.unknowns import with_unknowns
from gatec.unroll.agree import unroll_chip
from gatec.unroll.function import Cycle, connect
from gatec.unroll.probes import make_probes
from gatec.unroll.slices import Tasks, find_tasks
from gatec.verilog import Sources, read_design
from gatec_runtime.bundle import tables
from gatec_runtime.bundle.fault_sites import FAULT_SITES
from gatec_runtime.bundle.plan import Plan
from gatec_runtime.bundle.probe import Probes
from gatec_runtime.errors import InputError


class _Scheduled(NamedTuple):
    kernels: Sequence[Kernel]
    plan: Plan
    probes: Probes


def build(project: Project, design: Module | None = None) -> dict[str, bytes]:
    """The files of the bundle. `design` stands in for the project's sources."""
    targets, parts = resolve_targets(project.targets), project.parts or 1
    with _without_garbage_collection():
        top, files = apply_models(design or read(project.verilog), project.models)
        top = merge_copies(top)
        if project.faults:
            variants, files[FAULT_SITES] = _scheduled_with_faults(top, _as_given(top, project), parts)
        elif project.xprop:
            clocks = _as_given(top, project).clocks
            variants = [_scheduled(with_unknowns(top, clocks), clocks, not clocks, parts)]
        else:
            variants = [_scheduled(top, project.clocks, project.no_clock, parts)]
        del top  # the optimiser needs the room
        built = [
            (replace(plan, has_unknowns=project.xprop), probes, emit([optimise(each) for each in kernels], targets))
            for kernels, plan, probes in variants
        ]
    return assemble(built, files, targets, parts)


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


def _as_given(top: Module, project: Project) -> Chip:
    """Before a design is rewritten, this finds its clocks, and its errors in the user's terms."""
    return replicate_and_unroll(top, project.clocks, project.no_clock)[0]


def _scheduled(top: Module, clocks: Sequence[str], no_clock: bool, parts: int) -> _Scheduled:
    chip, cycle, tasks, probes = replicate_and_unroll(top, clocks, no_clock)
    return _Scheduled(*schedule(chip, cycle, tasks, partition(chip, cycle, tasks, parts)), probes)


def _scheduled_with_faults(top: Module, given: Chip, parts: int) -> tuple[list[_Scheduled], bytes]:
    """Variants share a run's images, initial state and links, so they need the same blocks and storage, in one part.

    Which net of a loop of gates becomes a latch depends on the saboteurs in it.
    """
    clocks, may_share = given.clocks, parts == 1 and not any(block.had_loops for block in given.blocks)
    for tops, sites in with_faults(top, clocks, may_share):
        try:
            variants = [_scheduled(each, clocks, not clocks, parts) for each in tops]
        except InputError as error:
            _scheduled(top, clocks, not clocks, parts)  # its own errors come first
            raise InputError(
                f"the design compiles, but not with --faults, whose stuck pins can open a loop or make an edge: {error}"
            ) from None
        if len({tuple(block.paths for block in each.plan.blocks) for each in variants}) == 1:
            return _with_inputs_of(given, variants), tables.dump(sites)
    raise AssertionError("a single variant agrees with itself")


def _with_inputs_of(given: Chip, variants: list[_Scheduled]) -> list[_Scheduled]:
    """An input that only its own saboteurs read needs no values, as without `--faults`."""
    read = {port for each in variants for part in each.plan.parts for port in part.input_ports.tolist()}
    used = [is_used or port in read for port, is_used in enumerate(inputs_used(given))]
    inputs = tuple(replace(port, used=is_used) for port, is_used in zip(variants[0].plan.inputs, used, strict=True))
    return [each._replace(plan=replace(each.plan, inputs=inputs)) for each in variants]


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
