"""The wiring tables of a bundle: what each part holds, and the fixed list of steps that is one cycle.

Data sets are padded to whole 64-bit words, with data set `d` in bit `d % 64` of word `d // 64`. Each part has a
*signal array* of shape (signals, words), through which its instances read each other. Signal 0 is all zeros and
signal 1 all ones. The others are written in a cycle before they are read, so only state and memories outlive it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.tables import stored

Indices = NDArray[np.int32]

NO_INITIAL = -1
UPPER_BOUND = -2
"""With `--xprop`, the slot after one that has no initial value. The two differ while that is unknown."""
STANDS_FOR_X = -4
"""With `--xprop`, a slot that is no state: an `x`, an undriven or floating net, or a fight reads it."""

UNKNOWN = ".unknown"
"""With `--xprop`, what a port's name gains for a second port, which has a 1 for each of its unknown bits."""


@stored("Sensitivity")
class Sensitivity:
    """Masks of an input's bits, by what they may do to storage."""

    rising: int
    falling: int
    """These edges clock something."""
    active_high: int
    active_low: int
    """These levels set or clear something."""
    timed: int
    """It matters when in a cycle these change: they reach a clock pin, or storage that is not plain."""


@stored("Port")
class Port:
    """A top-level port that is not a clock. An `inout` is among both the inputs and the outputs."""

    name: str
    width: int
    used: bool = True
    """Whether an input reaches any logic."""
    default: int | None = None
    """The value of an input that needs no stimulus."""
    ascending: bool = False
    """Whether it is declared as in `[0:3]`."""
    sensitivity: Sensitivity | None = None


@stored("Memory")
class Memory:
    name: str
    """The path inside its block."""
    width: int
    depth: int
    first_address: int
    written: bool
    """Whether it has a write port."""
    initial_rows: NDArray[np.int64]
    initial_words: NDArray[np.uint64]
    """Of shape (rows, ceil(width / 64))."""


@stored("Model")
class Model:
    """C code that stands in for a block. Its *bits* count through its ports end to end, each padded to whole words."""

    library: str
    widths: tuple[int, ...]
    """Of the ports, in the order in which the library lists them."""
    output_bits: Indices
    """The bit that each of the block's first slots shows. The other slots are the bits of the model's state."""
    state_size: int


@stored("Block")
class Block:
    """A module compiled once for all its instances. Block 0 is the top, with all that was inlined into it."""

    module: str
    paths: tuple[str, ...]
    """One for each instance, without the top module. The top's own is empty."""
    gates: int
    """In one instance, leaving out the blocks inside it."""
    initial: NDArray[np.int8]
    """For each slot of state: 0, 1, `NO_INITIAL`, `UPPER_BOUND` or `STANDS_FOR_X`."""
    memories: tuple[Memory, ...]
    model: Model | None = None


@stored("Group")
class Group:
    """The instances of one block that a part holds, in lane order.

    Only the top is ever split within an instance, so for any other block `slots` and `memories` are all of them.
    """

    block: int
    instances: Indices
    slots: Indices
    """The block's number for each slot of the group."""
    memories: Indices
    """The block's number for each memory of the group."""


@stored("Wiring")
class Wiring:
    """A kernel's place in the signal array, for the `n` instances of a group.

    Instance `i` reads input `k` from signal `inputs[k, i]` and writes output `k` to `first_output + k * n + i`.
    """

    kernel: int
    group: int
    inputs: Indices
    first_output: int


@stored("Run")
class Run:
    """Run a wiring's kernel on the instances from `start` up to `stop`.

    A kernel that changes state or memories runs once, on its whole group, after the group's other kernels. Any other
    may be run on more instances than these without harm, as long as it stores only final values in its outputs.
    """

    wiring: int
    start: int
    stop: int
    level: int
    """Runs of one level do not depend on each other. Levels never fall along the list."""


@stored("Exchange")
class Exchange:
    """All parts meet at a mailbox of shape (rows, words). Every part has the same exchanges in the same order.

    A part copies the signals `send` to the rows from `first_row`, meets the others, and copies the rows
    `receive_rows` to the signals from `first_received`. The parts' rows lie end to end, in their order.
    """

    number: int
    rows: int
    send: Indices
    first_row: int
    receive_rows: Indices
    first_received: int


@stored("Call")
class Call:
    """Evaluate a group's model for some of its instances, and in its last call of a cycle, tick it.

    `send` has the signal of each input bit for each instance, and the output bits go from `first_received` alike.
    """

    before_step: int
    group: int
    instances: Indices
    """Their places in the group."""
    input_bits: Indices
    send: Indices
    output_bits: Indices
    first_received: int
    ticks: bool


@stored("Part")
class Part:
    """What one process runs."""

    gates: int
    signal_count: int
    groups: tuple[Group, ...]
    wirings: tuple[Wiring, ...]
    steps: tuple[Run | Exchange, ...]
    input_ports: Indices
    """The inputs of the plan that this part reads. Their bits are the signals from 2 up, end to end."""
    output_ports: Indices
    """The outputs of the plan that this part reports. Each is reported whole, by one part."""
    output_signals: Indices
    """The signal that holds each bit of those, end to end, when the steps are done."""
    calls: tuple[Call, ...] = ()
    """In their order among the steps. The groups of models come after all others."""


@stored("KernelShape")
class KernelShape:
    name: str
    input_count: int
    commits: bool
    """Whether it changes state or memories."""


@stored("Plan")
class Plan:
    top: str
    clocks: tuple[str, ...]
    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    blocks: tuple[Block, ...]
    kernels: tuple[KernelShape, ...]
    parts: tuple[Part, ...]
    crossing_signals: int
    is_plain: bool = True
    """Whether all storage acts when the clock rises, or is the latch of a clock gate."""
    has_unknowns: bool = False
    """Whether it was compiled with `--xprop`."""

    def tells_unknowns(self, output: int) -> bool:
        return self.has_unknowns and self.outputs[output].name.endswith(UNKNOWN)

    @property
    def has_models(self) -> bool:
        return any(part.calls for part in self.parts)

    @property
    def gates(self) -> int:
        return sum(block.gates * len(block.paths) for block in self.blocks)
