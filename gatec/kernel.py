"""What a back end compiles: pure functions that know nothing of clocks or hierarchy."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.logic import Literals, Logic, Write


@dataclass(frozen=True, eq=False)
class Kernel:
    """From one instance's inputs, state and memories to its outputs and, in a group's last kernel, its next state.

    Slots and memories are numbered as in the `Group` that runs the kernel. Every read sees what the cycle found;
    then the slots change together, and the writes follow in order. Outputs and next values may be any literals:
    constants, inputs, other slots, repeats. The logic is hashed and free of dead nodes, but not optimised.
    """

    name: str
    """A C identifier that no other kernel of the chip has."""
    logic: Logic
    input_count: int
    slot_count: int
    memories: tuple[tuple[int, int], ...]
    """The width and depth of each."""
    outputs: Literals
    next_slots: NDArray[np.int32]
    """The slots that change. The others keep their values."""
    next_values: Literals
    writes: tuple[Write, ...]
