"""From the blocks' functions to the kernels and the plan that a bundle holds."""

from __future__ import annotations

import dataclasses
import re
from collections import Counter

import numpy as np

from gatec.kernel import Kernel
from gatec.netlist.module import Memory, Names
from gatec.netlist.paths import read_by_logic
from gatec.partition.placement import Placement
from gatec.replicate.blocks import Block
from gatec.replicate.wiring import Chip
from gatec.schedule.calls import model_pieces
from gatec.schedule.exchanges import plan_traffic
from gatec.schedule.levels import assign_levels
from gatec.schedule.parts import lay_out
from gatec.schedule.pieces import Piece, cut_pieces
from gatec.schedule.sensitivity import sensitivities
from gatec.support.digraph import Nodes, joined, mask_of
from gatec.unroll.function import Cycle, Function
from gatec.unroll.slices import Tasks
from gatec_runtime.bundle import plan, tables
from gatec_runtime.bundle.probe import FIRST_INPUT

_LONGEST_NAME = 40


def schedule(chip: Chip, cycle: Cycle, tasks: Tasks, placement: Placement) -> tuple[list[Kernel], plan.Plan]:
    levels, last = assign_levels(cycle, tasks, placement)
    pieces, signal_count = cut_pieces(cycle, tasks, placement, levels, last)
    kernels, kernel_of = _distinct_kernels(chip, pieces)
    modelled = list(model_pieces(chip, cycle, tasks, placement.instances, levels, last))

    output_ports = [port for port in chip.top.ports if port.direction == "output"]
    outputs = _split(cycle.results, [len(port.nets) for port in output_ports])
    traffic = plan_traffic([*pieces, *modelled], signal_count, outputs, len(placement.gates), last)
    input_widths = joined([[len(port.nets) for port in chip.inputs]])
    sensitive, is_plain = sensitivities(chip)
    ascending = _ascending(chip.top.names)
    return kernels, plan.Plan(
        top=chip.top.name,
        clocks=chip.clocks,
        inputs=_inputs(chip, ascending, sensitive),
        outputs=tuple(plan.Port(p.name, len(p.nets), ascending=p.name in ascending) for p in output_ports),
        blocks=tuple(map(_block, chip.blocks, cycle.functions)),
        kernels=tuple(plan.KernelShape(k.name, k.input_count, _commits(k)) for k in kernels),
        parts=tuple(
            lay_out(part, cycle, placement, kernel_of, modelled, traffic, input_widths, outputs, signal_count)
            for part in range(len(placement.gates))
        ),
        crossing_signals=traffic.crossing_signals,
        is_plain=is_plain,
    )


def _split(bits: np.ndarray, widths: list[int]) -> list[Nodes]:
    return np.split(bits, np.cumsum(widths, dtype=np.int64))[:-1]


def _commits(kernel: Kernel) -> bool:
    return bool(len(kernel.next_slots) or kernel.writes)


def _distinct_kernels(chip: Chip, pieces: list[Piece]) -> tuple[list[Kernel], dict[Piece, int]]:
    """Name the kernels after their modules. Pieces with the same logic, like the glue along a chain, share one."""
    kernels: list[Kernel] = []
    kernel_of: dict[Piece, int] = {}
    numbers: dict[bytes, int] = {}
    uses: Counter[str] = Counter()
    for piece in pieces:
        kernel_of[piece] = numbers.setdefault(tables.dump(piece.kernel), len(kernels))
        if kernel_of[piece] == len(kernels):
            module = re.sub(r"[^a-z0-9]+", "_", chip.blocks[piece.block].module.name.lower()).lstrip("0123456789_")
            stem = f"{module[:_LONGEST_NAME] or 'block'}_{'update' if _commits(piece.kernel) else 'outputs'}"
            uses[stem] += 1
            kernels.append(dataclasses.replace(piece.kernel, name=stem if uses[stem] == 1 else f"{stem}{uses[stem]}"))
    return kernels, kernel_of


def _ascending(names: Names) -> set[str]:
    return {names.name[row] for row in np.flatnonzero(names.left < names.right) if not names.scopes[names.scope[row]]}


def inputs_used(chip: Chip) -> list[bool]:
    """Whether each reaches any logic."""
    reached = np.zeros(chip.first_export[-1], np.bool_)
    for block, sources in zip(chip.blocks, chip.sources, strict=True):
        read = read_by_logic(block.module)
        if block is chip.blocks[0]:
            read |= mask_of(len(read), block.module.outputs)
        reached[sources[read[block.pins]]] = True
    bits = _split(reached[FIRST_INPUT : chip.first_export[0]], [len(port.nets) for port in chip.inputs])
    return [bool(each.any()) for each in bits]


def _inputs(chip: Chip, ascending: set[str], sensitive: list[plan.Sensitivity]) -> tuple[plan.Port, ...]:
    return tuple(
        plan.Port(port.name, len(port.nets), used, port.default, port.name in ascending, sensitivity)
        for port, used, sensitivity in zip(chip.inputs, inputs_used(chip), sensitive, strict=True)
    )


def _block(block: Block, function: Function) -> plan.Block:
    initial, model = block.module.storage.initial, block.module.model
    return plan.Block(
        module=block.module.name,
        paths=tuple(".".join(path) for path in block.paths),
        gates=block.module.gate_count,
        initial=np.pad(initial, (0, function.slot_count - len(initial))),
        memories=tuple(map(memory_in_plan, block.module.memories)),
        model=plan.Model(model.library, model.widths, model.output_bits, model.state_size) if model else None,
    )


def memory_in_plan(memory: Memory) -> plan.Memory:
    shape = (memory.width, memory.depth, memory.first_address)
    return plan.Memory(".".join(memory.path), *shape, bool(memory.writes), memory.initial_rows, memory.initial_words)
