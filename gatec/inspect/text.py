"""The facts about a bundle, as text."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from typing import Any

from gatec_runtime.support.names import counted, in_bytes

_MOST_ROWS = 30
_BOUNDS = ("logic", "bandwidth", "chain")
_NOTE = (
    "  These are lower bounds on a cycle in which nothing is idle, with a card for each part and nothing cached.\n"
    "  They leave out launches, latency and exchanges, so such a cycle may take many times as long."
)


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
        sections += [_describe_target(target, figures) for target, figures in found["gpu"].items()]
    return "\n\n".join(sections)


def _ports(ports: list[dict[str, Any]]) -> str:
    shown = [port["name"] + (f" ({port['width']} bits)" if port["width"] > 1 else "") for port in ports[:_MOST_ROWS]]
    return ", ".join(shown + [f"and {len(ports) - _MOST_ROWS:,} more"] * (len(ports) > _MOST_ROWS)) or "none"


def _describe_target(target: str, figures: dict[str, Any]) -> str:
    lines = [f"{target}: estimates for {figures['datasets']:,} data sets, not measurements"]
    lines += [f"  {name:<17}{text}" for name, text in _summary(figures).items()]
    for titles, *rows in (_block_rows(figures["blocks"]), _card_rows(figures["cards"])):
        lines += ["", textwrap.indent(_table(titles, rows, are_figures=True), "  ")]
    return "\n".join([*lines, _NOTE])


def _summary(figures: dict[str, Any]) -> dict[str, str]:
    largest_part = max(figures["part_memory_bytes"])
    return {
        "registers": f"{figures['registers']} a thread, which leaves room for {figures['warps_per_sm']} warps an SM",
        "spills": f"{figures['spill_bytes']:,} bytes",
        "instructions": f"{figures['instructions_per_gate']:.2f} a gate",
        "global memory": f"{figures['global_bytes_per_gate']:.2f} bytes a gate, for each 64 data sets",
        "launches": f"{figures['launches_per_cycle']:,} kernels a cycle, or one for many cycles where it is resident",
        "warps in flight": f"up to {figures['warps_in_flight']:,} in a part",
        "memory": f"{in_bytes(figures['memory_bytes'])}, with {in_bytes(largest_part)} in the largest part",
    }


def _block_rows(blocks: list[dict[str, Any]]) -> list[list[str]]:
    rows = [["block", "operations", "chunks", "longest chain", "ratio", "bytes a gate"]]
    for block in blocks:
        counts = (f"{block[key]:,}" for key in ("operations", "chunks", "longest_chain_operations"))
        rows.append([block["module"], *counts, f"{block['parallelism']:.1f}", f"{block['global_bytes_per_gate']:.2f}"])
    return rows


def _card_rows(cards: list[dict[str, Any]]) -> list[list[str]]:
    rows = [["card", "each part fits", "whole chip fits", "resident", *(f"{bound} bound" for bound in _BOUNDS), ""]]
    for card in cards:
        fits = ("yes" if card[key] else "no" for key in ("each_part_fits", "whole_chip_fits", "resident"))
        times = (_time(card[f"{bound}_seconds"]) for bound in _BOUNDS)
        remedy = "" if card["runs_these_cubins"] else f"needs --target {card['target']}"
        rows.append([card["name"], *fits, *times, remedy])
    return rows


def _table(titles: Sequence[str], rows: Sequence[Sequence[str | int]], are_figures: bool = False) -> str:
    """Numbers to the right and text to the left. With `are_figures`, all columns but the first are numbers."""
    numeric = [
        bool(are_figures and column) or any(isinstance(row[column], int) for row in rows)
        for column in range(len(titles))
    ]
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


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:,.3f} us"
