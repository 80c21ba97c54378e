"""What a bundle holds for a CPU target, beside the code: where each kernel keeps its values.

A kernel is cut into *chunks* of code. Each tile has a *frame* of vectors, through which values pass between the
chunks, the signal array and the memories. The arrays here give places in that frame.
"""

from __future__ import annotations

from gatec_runtime.bundle.plan import Indices
from gatec_runtime.bundle.tables import stored

ENGINE = "cpu/{target}/engine.so"
KERNELS = "cpu/{target}/kernels.so"
PROGRAM = "cpu/{target}/program.tables"
COSTS = "cpu/costs.json"


@stored("Access")
class Access:
    """A memory port. A read has no `enable`."""

    memory: int
    address: Indices
    data: Indices
    enable: Indices


@stored("Routine")
class Routine:
    """One kernel."""

    first_chunk: int
    """Its place in the library's table `gatec_chunks`."""
    steps: Indices
    """A chunk's number within the kernel, or the inverse of a read's."""
    guard_start: Indices
    """Where each chunk's guards start, and then their end."""
    guards: Indices
    """Twice a place, plus 1 for its inverse. A chunk has no effect on a tile in which one of its guards is all 0."""
    touch_start: Indices
    touched: Indices
    """For each chunk likewise, the slots of state that are worth fetching before it runs."""
    inputs: Indices
    """The kernel's inputs that are used, which go to the first places of the frame."""
    outputs: Indices
    reads: tuple[Access, ...]
    writes: tuple[Access, ...]
    frame_size: int
    local_size: int
    instructions: int
    costs: Indices
    """The time that each chunk takes, counted in instructions."""


@stored("Busy")
class Busy:
    """A second routine for a kernel. It skips nothing, and is the faster while little is idle."""

    routine: Routine
    reset_inputs: Indices
    reset_slots: Indices
    """It may only run on tiles in which none of these resets: twice a number, plus 1 if that resets while it is 1."""


@stored("Program")
class Program:
    tile_words: int
    routines: tuple[Routine, ...]
    busy: tuple[Busy | None, ...]
    """Both are by kernel."""
