"""The estimates of `gatec inspect`, as text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from gatec_runtime.names import in_bytes

_BOUNDS = ("logic", "bandwidth", "chain")
_NOTE = "  The largest bound sets a cycle's time, with a card for each part. Bandwidth counts nothing as cached."


def describe_costs(costs: dict[str, Any]) -> str:
    """What `costs` gave."""
    return "\n\n".join(_describe_target(target, figures) for target, figures in costs.items())


def _describe_target(target: str, figures: dict[str, Any]) -> str:
    lines = [f"{target}: estimates for {figures['datasets']:,} data sets, not measurements"]
    lines += [f"  {name:<17}{text}" for name, text in _summary(figures).items()]
    lines += ["", *_table(_block_rows(figures["blocks"])), "", *_table(_card_rows(figures["cards"])), _NOTE]
    return "\n".join(lines)


def _summary(figures: dict[str, Any]) -> dict[str, str]:
    largest_part = max(figures["part_memory_bytes"])
    return {
        "registers": f"{figures['registers']} a thread, which leaves room for {figures['warps_per_sm']} warps an SM",
        "spills": f"{figures['spill_bytes']:,} bytes",
        "instructions": f"{figures['instructions_per_gate']:.2f} a gate",
        "global memory": f"{figures['global_bytes_per_gate']:.2f} bytes a gate, for each 64 data sets",
        "launches": f"{figures['launches_per_cycle']:,} kernels a cycle",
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
    rows = [["card", "each part fits", "whole chip fits", *(f"{bound} bound" for bound in _BOUNDS), ""]]
    for card in cards:
        fits = ("yes" if card[key] else "no" for key in ("each_part_fits", "whole_chip_fits"))
        times = (_time(card[f"{bound}_seconds"]) for bound in _BOUNDS)
        remedy = "" if card["runs_these_cubins"] else f"needs --target {card['target']}"
        rows.append([card["name"], *fits, *times, remedy])
    return rows


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    """Names on the left and figures on the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(["", row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip() for row in rows]


def _time(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:,.3f} us"
