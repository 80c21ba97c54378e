"""Whether the packed engine may be faster than the one that has data sets in its lanes."""

from __future__ import annotations

import json
import os
from typing import Any

from gatec_runtime.bundle import Bundle, cpu_program, packed_program
from gatec_runtime.engines.engine import Setup
from gatec_runtime.errors import InputError

_MOST_DATASETS, _MOST_FORCED = 8, 256
_MOST_TABLES = 1 << 22  # beyond these, packing takes many seconds
_BYTES_A_TABLE = 600
_TILE_WORDS = {"avx512": 8, "avx2": 4, "portable": 2}
# Times in the other engine's instructions. AVX-512's fit Rocket, Ibex, AES and mac8 on Zen 4; the others are estimates.
_TABLE_TIME = {"avx512": 1.0, "avx2": 1.3, "portable": 8.0}
_STAGE_TIME, _GROUP_TIME, _WINDOW_TIME = 50, 50, 3
_SWEEP_TIME = 3.3  # for each unit of cost in sweep.h


def may_be_faster(bundle: Bundle, setup: Setup) -> bool:
    """`GATEC_ENGINE` may be `packed` or `lanes`, to test or measure one. The results are the same."""
    forced = os.environ.get("GATEC_ENGINE")
    if forced and forced not in ("packed", "lanes"):
        raise InputError(f"GATEC_ENGINE is packed or lanes, not '{forced}'")
    if forced or setup.datasets > _MOST_DATASETS or packed_program.PROGRAM not in bundle.manifest["files"]:
        return forced == "packed" and setup.datasets <= _MOST_FORCED
    tables, depth, instructions = work(bundle, setup)
    time = setup.datasets * (_TABLE_TIME[setup.target] * tables + _STAGE_TIME * depth)
    return tables * setup.datasets <= _MOST_TABLES and time < instructions


def is_forced() -> bool:
    return bool(os.environ.get("GATEC_ENGINE"))


def time_of(setup: Setup, now: Any, then: Any) -> float:
    """For the work between two `Counts`, which each data set takes."""
    groups, windows = now.groups_run - then.groups_run, now.windows_changed - then.windows_changed
    following = _TABLE_TIME[setup.target] * (_GROUP_TIME * groups + _WINDOW_TIME * windows)
    return float(setup.datasets * (following + _SWEEP_TIME * (now.cost_of_sweeps - then.cost_of_sweeps)))


def memory_needed(bundle: Bundle, setup: Setup) -> int:
    words = sum(
        len(group.instances) * memory.depth * -(-memory.width // 64)
        for group in bundle.plan.parts[setup.part].groups
        for memory in (bundle.plan.blocks[group.block].memories[number] for number in group.memories)
    )
    return setup.datasets * (8 * words + _BYTES_A_TABLE * work(bundle, setup)[0])


def work(bundle: Bundle, setup: Setup) -> tuple[int, int, int]:
    """A cycle's tables and stages for each data set, and the other engine's instructions for up to 64."""
    part = bundle.plan.parts[setup.part]
    sizes = json.loads(bundle.read(packed_program.SIZES))
    costs = json.loads(bundle.read(cpu_program.COSTS))[setup.target]
    tables = depth = instructions = 0
    for wiring in part.wirings:
        instances, name = len(part.groups[wiring.group].instances), bundle.plan.kernels[wiring.kernel].name
        tables += instances * sizes[name]["tables"]
        depth += sizes[name]["depth"]
        instructions += -(-instances // _TILE_WORDS[setup.target]) * costs[name]["instructions"]
    return tables, depth, instructions
