"""The facts about a bundle, as data and as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gatec.targets import is_gpu
from gatec_runtime.bundle import Bundle
from gatec_runtime.names import counted
from gatec_runtime.plan import Block, Exchange, Memory, Part, Plan

_MOST_ROWS = 30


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
        "memories": [_memory(block, memory) for block in plan.blocks for memory in block.memories],
    }
    if not all(map(is_gpu, bundle.targets)):
        from gatec import cpu

        found["cpu"] = cpu.costs(bundle)
    if any(map(is_gpu, bundle.targets)):
        from gatec import cuda

        found["gpu"] = cuda.costs(bundle, datasets)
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


def describe(found: dict[str, Any]) -> str:
    sections = [
        f"{found['top']}: {counted(found['gates'], 'gate')}, for {', '.join(found['targets'])}\n"
        f"clocks:  {', '.join(found['clocks']) or 'none'}\n"
        f"inputs:  {_ports(found['inputs'])}\n"
        f"outputs: {_ports(found['outputs'])}",
        _table(
            ("block", "instances", "gates each", "state bits each"),
            [(block["module"], block["instances"], block["gates"], block["state"]) for block in found["blocks"]],
        ),
        _table(
            ("part", "gates", "holds"),
            [
                (str(number), part["gates"], ", ".join(f"{b['instances']:,} {b['module']}" for b in part["blocks"]))
                for number, part in enumerate(found["parts"])
            ],
        ),
    ]
    if len(found["parts"]) > 1:
        sections[-1] += f"\nsignals that cross: {found['crossing_signals']:,}; exchanges a cycle: {found['exchanges']}"
    if found["models"]:
        models = [(model["module"], model["instances"], model["state_bytes"]) for model in found["models"]]
        sections.append(_table(("C model", "instances", "state bytes each"), models))
    if found["memories"]:
        rows = [(m["path"], m["instances"], m["depth"], m["width"]) for m in found["memories"]]
        sections.append(_table(("memory (first instance)", "instances", "words", "bits"), rows))
    if "gpu" in found:
        from gatec.cuda import describe_costs

        sections.append(describe_costs(found["gpu"]))
    return "\n\n".join(sections)


def _ports(ports: list[dict[str, Any]]) -> str:
    shown = [port["name"] + (f" ({port['width']} bits)" if port["width"] > 1 else "") for port in ports[:_MOST_ROWS]]
    return ", ".join(shown + [f"and {len(ports) - _MOST_ROWS:,} more"] * (len(ports) > _MOST_ROWS)) or "none"


def _table(titles: Sequence[str], rows: Sequence[Sequence[str | int]]) -> str:
    """Numbers to the right and text to the left."""
    numeric = [isinstance(cell, int) for cell in rows[0]]
    cells = [titles, *([f"{cell:,}" if isinstance(cell, int) else cell for cell in row] for row in rows[:_MOST_ROWS])]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if is_number else cell.ljust(width)
            for cell, width, is_number in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in cells
    ]
    return "\n".join(lines + [f"and {len(rows) - _MOST_ROWS:,} more; --json lists all"] * (len(rows) > _MOST_ROWS))
