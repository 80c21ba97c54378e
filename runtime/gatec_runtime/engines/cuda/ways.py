"""The ways to run a cycle that a variable of the environment can turn off, with 0, or on wherever they work, with 1.

They are there to be timed against each other. None changes a result.
"""

from __future__ import annotations

import os

SKIP_IDLE, RESIDENT, BY_LANE = "GATEC_SKIP_IDLE", "GATEC_GPU_RESIDENT", "GATEC_GPU_BY_LANE"


def chosen(way: str, otherwise: bool) -> bool:
    return {"0": False, "1": True}.get(os.environ.get(way, ""), otherwise)
