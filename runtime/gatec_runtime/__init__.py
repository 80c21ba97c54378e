"""Load and run gatec bundles. Needs only NumPy, and never imports the compiler.

chip = gatec_runtime.load("build/top")
outputs = chip.run({"a": a, "b": b})
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gatec_runtime.errors import GatecError, InputError, RunError

if TYPE_CHECKING:
    from gatec_runtime.api import CheckFailed, Chip, FaultResults, Outputs, Simulation, load

__all__ = [
    "CheckFailed",
    "Chip",
    "FaultResults",
    "GatecError",
    "InputError",
    "Outputs",
    "RunError",
    "Simulation",
    "load",
]


def __getattr__(name: str) -> Any:
    """Import the rest only when it is used: the compiler and each part's process need little of it."""
    if name not in __all__:
        raise AttributeError(f"module 'gatec_runtime' has no attribute '{name}'")
    from gatec_runtime import api

    return getattr(api, name)
