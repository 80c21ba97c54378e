"""What this machine's processor offers."""

from __future__ import annotations

import mmap
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from gatec_runtime.errors import RunError
from gatec_runtime.support.values import Words

_FEATURES = {"avx512": {"avx512f", "avx512dq"}, "avx2": {"avx2"}, "portable": set()}
_HUGE_PAGE = 2 << 20
_AMD_THIRD_LEVEL = 6 << 20  # a core's share, which feeds it data faster than it can fetch new code


def supported_targets() -> list[str]:
    """The CPU targets that this machine can run, best first."""
    return [target for target, features in _FEATURES.items() if features <= _described("flags")]


@cache
def _described(field: str) -> frozenset[str]:
    with suppress(OSError), open("/proc/cpuinfo") as lines:
        return frozenset(next((line for line in lines if line.startswith(field)), "").split())
    return frozenset()


def skips_idle_logic() -> bool:
    """`GATEC_SKIP_IDLE=0` turns that off, to measure the speed without it. The results are the same."""
    return os.environ.get("GATEC_SKIP_IDLE") != "0"


@dataclass(frozen=True)
class Core:
    """Running a chunk on more tiles in turn fetches its code less often, but their values need more cache."""

    second_level_bytes: int
    working_bytes: int
    """How much state it can work through at full speed."""
    fewest_tiles: int = 4
    """Below this, fetching code costs more than leaving the second-level cache."""
    most_tiles: int = 8


@cache
def core_for(target: str) -> Core:
    second_level = _second_level_bytes()
    if "AuthenticAMD" not in _described("vendor_id"):
        return Core(second_level, second_level)
    if target == "avx512":  # Zen 4 takes such a vector in halves, which leaves it time to fetch code
        return Core(second_level, _AMD_THIRD_LEVEL, fewest_tiles=1, most_tiles=4)
    return Core(second_level, _AMD_THIRD_LEVEL)


def _second_level_bytes() -> int:
    try:
        return int(Path("/sys/devices/system/cpu/cpu0/cache/index2/size").read_text().strip().removesuffix("K")) << 10
    except (OSError, ValueError):
        return 1 << 20


def allocate(words: int, dense: bool = True) -> Words:
    """Zeros that start on a page, with room after them to overrun by two vectors. Only dense use gets huge pages."""
    size = 8 * words + 128
    huge = dense and size > _HUGE_PAGE // 8
    try:
        pages = mmap.mmap(-1, size + (2 * _HUGE_PAGE if huge else 0), flags=mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except (OSError, OverflowError) as error:
        raise RunError(
            f"out of memory: cannot allocate {size / 1e9:,.2f} GB; run fewer data sets at a time, "
            "or use more parts on more machines"
        ) from error
    whole = np.frombuffer(pages, np.uint64)
    if not huge:
        return whole[:words]
    with suppress(OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    start = -whole.ctypes.data % _HUGE_PAGE // 8
    return whole[start : start + words]
