"""The facts about a bundle, as data."""

from __future__ import annotations

import json
from typing import Any

from gatec.backends import is_gpu
from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.cpu_program import COSTS
from gatec_runtime.bundle.plan import Block, Exchange, Memory, Part, Plan
from gatec_runtime.bundle.shadows import is_shadow


def facts(bundle: Bundle, datasets: int) -> dict[str, Any]:
    plan = bundle.plan
    found = {
        "top": plan.top,
        "gates": plan.gates,
        "targets": bundle.targets,
        "clocks": plan.clocks,
        "inputs": [{"name": port.name, "width": port.width} for port in plan.inputs],
        "outputs": [{"name": port.name, "width": port.width} for port in plan.outputs],
        "blocks": [
            {"module": block.module, "instances": len(block.paths), "gates": block.gates, "state": len(block.initial)}
            for block in plan.blocks
            if (block.gates or block.memories or block is plan.blocks[0]) and not block.model
        ],
        "models": [
            {"module": block.module, "instances": len(block.paths), "state_bytes": block.model.state_size}
            for block in plan.blocks
            if block.model
        ],
        "parts": [_part(plan, part) for part in plan.parts],
        "crossing_signals": plan.crossing_signals,
        "exchanges": sum(isinstance(step, Exchange) for step in plan.parts[0].steps),
        "memories": [
            _memory(block, memory) for block in plan.blocks for memory in block.memories if not is_shadow(memory)
        ],
    }
    if not all(map(is_gpu, bundle.targets)):
        found["cpu"] = cpu_costs(bundle)
    if any(map(is_gpu, bundle.targets)):
        from gatec.inspect import gpu_estimates

        found["gpu"] = gpu_estimates.costs(bundle, datasets)
    return found


def _part(plan: Plan, part: Part) -> dict[str, Any]:
    return {
        "gates": part.gates,
        "blocks": [
            {"module": plan.blocks[group.block].module, "instances": len(group.instances)} for group in part.groups
        ],
    }


def _memory(block: Block, memory: Memory) -> dict[str, Any]:
    return {
        "path": ".".join(filter(None, (block.paths[0], memory.name))),
        "module": block.module,
        "instances": len(block.paths),
        "width": memory.width,
        "depth": memory.depth,
        "written": memory.written,
    }


def cpu_costs(bundle: Bundle) -> dict[str, dict[str, dict[str, int]]]:
    """For each CPU target and kernel: the `instructions`, `operations`, `loads` and `stores` of one tile and cycle.

    They are those of a cycle in which nothing is idle and no reset is on.
    """
    return json.loads(bundle.read(COSTS)) if COSTS in bundle.manifest["files"] else {}
