"""What a bundle will cost on a GPU, estimated from its code and from the cards' published figures."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

from gatec_runtime import older
from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.cuda_program import BLOCK, TILE, Build, Program, load_program
from gatec_runtime.bundle.plan import Exchange, Part, Plan, Run
from gatec_runtime.engines.cuda.cards import best_target
from gatec_runtime.engines.cuda.layout import Layout
from gatec_runtime.engines.cuda.resident import words_a_block
from gatec_runtime.engines.engine import Setup

_OPERATIONS_A_CLOCK = 64  # 32-bit logic operations, on one SM
_CLOCKS_AN_OPERATION = 2  # for one warp, which has a quarter of an SM
_REGISTERS_AN_SM = 65536
_CONTEXT_BYTES = 600e6  # a generous allowance for the driver's own share of a card


@dataclass(frozen=True)
class Card:
    name: str
    target: str
    sms: int
    megahertz: int
    gigabytes: int
    gigabytes_a_second: int


CARDS = (
    Card("L40S", "sm_89", 142, 2520, 48, 864),
    Card("RTX 4090", "sm_89", 128, 2520, 24, 1008),
    Card("A100", "sm_80", 108, 1410, 80, 2039),
    Card("H100 SXM", "sm_90", 132, 1980, 80, 3350),
    Card("H200", "sm_90", 132, 1980, 141, 4800),
    Card("B200", "sm_100", 148, 1980, 180, 8000),
)


@dataclass(frozen=True)
class _Work:
    """One part's cycle. Operations, instructions and accesses are added up over its threads."""

    operations: int
    instructions: int
    accesses: int
    chain: int
    """The operations that one warp after another must run."""
    launches: int
    warps: int
    """In the widest wave."""
    memory_bytes: int


def costs(bundle: Bundle, datasets: int) -> dict[str, Any]:
    """For each GPU target, estimates that can be written as JSON. Memories that are never written count once."""
    if not any(target.startswith("sm_") for target in bundle.targets):
        return {}
    program = load_program(bundle)
    return {build.target: _target_costs(bundle, program, build, datasets) for build in program.builds}


def _target_costs(bundle: Bundle, program: Program, build: Build, datasets: int) -> dict[str, Any]:
    plan = bundle.plan
    read_only = {
        (b, m) for b, block in enumerate(plan.blocks) for m, memory in enumerate(block.memories) if not memory.written
    }
    setup = Setup(build.target, 0, datasets, shared_memories=frozenset(read_only))
    layouts = [Layout(plan, program, replace(setup, part=part)) for part in range(len(plan.parts))]
    parts = [_work(layout, build, _memory_bytes(bundle, layout)) for layout in layouts]
    gate_words = max(1, plan.gates) * layouts[0].words
    registers = max((kernel.registers for kernel in build.kernels), default=0)
    return {
        "estimate": True,
        "datasets": datasets,
        "registers": registers,
        "spill_bytes": sum(kernel.spill_bytes for kernel in build.kernels),
        "instructions_per_gate": sum(part.instructions for part in parts) / gate_words,
        "global_bytes_per_gate": 8 * sum(part.accesses for part in parts) / gate_words,
        "launches_per_cycle": max(part.launches for part in parts),
        "warps_in_flight": max(part.warps for part in parts),
        "warps_per_sm": _warps_per_sm(registers, build.target),
        "memory_bytes": sum(part.memory_bytes for part in parts),
        "part_memory_bytes": [part.memory_bytes for part in parts],
        "blocks": _block_costs(plan, program),
        "cards": [_card_costs(card, build.target, parts, layouts) for card in CARDS],
    }


def _memory_bytes(bundle: Bundle, layout: Layout) -> int:
    if not bundle.is_older:
        return layout.total_bytes()
    own = older.module(bundle, ".bundle").Bundle(bundle.folder)
    engine = older.module(bundle, ".cuda" if bundle.manifest["format"] == 2 else ".engines.cuda")
    return int(engine.memory_needed(own, layout.setup))


def _work(layout: Layout, build: Build, memory_bytes: int) -> _Work:
    part, routines = layout.part, layout.program.kernels
    operations = instructions = accesses = 0
    launches = 2 + sum(len(step.send) > 0 for step in part.steps if isinstance(step, Exchange))
    warps: Counter[tuple[int, int]] = Counter()
    chains: Counter[int] = Counter()
    for run in _runs(part):
        kernel, threads = part.wirings[run.wiring].kernel, (run.stop - run.start) * layout.words
        routine, resources = routines[kernel], build.kernels[kernel]
        operations += threads * routine.operations
        instructions += threads * resources.instructions
        accesses += threads * (routine.accesses + resources.spill_bytes // 4)
        chains[run.level] = max(chains[run.level], routine.longest_chain)
        launches += len(routine.writes) > 0
        for number, wave in enumerate(routine.waves):
            launches += len(wave.launches) + (len(wave.reads) > 0)
            warps[run.level, number] += -(-threads // TILE) * sum(launch.chunks for launch in wave.launches)
    widest = max(warps.values(), default=0)
    return _Work(operations, instructions, accesses, chains.total(), launches, widest, memory_bytes)


def _runs(part: Part) -> list[Run]:
    return [step for step in part.steps if isinstance(step, Run)]


def _warps_per_sm(registers: int, target: str) -> int:
    """As far as registers allow. They are handed out eight at a time, and no wave uses shared memory."""
    blocks = _REGISTERS_AN_SM // (BLOCK * max(8, -(-registers // 8) * 8))
    most = 32 if target == "sm_75" else 64 if target in ("sm_80", "sm_90", "sm_100", "sm_103") else 48
    return min(most, blocks * BLOCK // TILE)


def _block_costs(plan: Plan, program: Program) -> list[dict[str, Any]]:
    """For one instance of each block. Its kernels are taken to run one after another."""
    kernels = sorted(
        {(part.groups[wiring.group].block, wiring.kernel) for part in plan.parts for wiring in part.wirings}
    )
    blocks = []
    for block, pairs in groupby(kernels, lambda pair: pair[0]):
        own = [program.kernels[kernel] for _, kernel in pairs]
        operations, chain = sum(each.operations for each in own), sum(each.longest_chain for each in own)
        blocks.append(
            {
                "module": plan.blocks[block].module,
                "operations": operations,
                "chunks": sum(launch.chunks for each in own for wave in each.waves for launch in wave.launches),
                "longest_chain_operations": chain,
                "parallelism": operations / max(1, chain),
                "global_bytes_per_gate": 8 * sum(each.accesses for each in own) / max(1, plan.blocks[block].gates),
            }
        )
    return blocks


def _card_costs(card: Card, target: str, parts: list[_Work], layouts: list[Layout]) -> dict[str, Any]:
    """With a card for each part, so that the slowest part sets the cycle."""
    room = card.gigabytes * 1e9 - _CONTEXT_BYTES
    operations_a_second = card.sms * _OPERATIONS_A_CLOCK * card.megahertz * 1e6
    return {
        "name": card.name,
        "target": card.target,
        "runs_these_cubins": best_target(card.target, [target]) is not None,
        "each_part_fits": all(part.memory_bytes <= room for part in parts),
        "whole_chip_fits": sum(part.memory_bytes for part in parts) <= room,
        "resident": all(words_a_block(layout, card.sms) for layout in layouts),
        "logic_seconds": max(part.operations for part in parts) / operations_a_second,
        "chain_seconds": max(part.chain for part in parts) * _CLOCKS_AN_OPERATION / (card.megahertz * 1e6),
        "bandwidth_seconds": 4 * max(part.accesses for part in parts) / (card.gigabytes_a_second * 1e9),
    }
