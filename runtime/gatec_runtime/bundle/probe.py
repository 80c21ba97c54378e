"""Each block's netlist as it was given, with its names, from which any net's value can be worked out again.

A cycle has a few *times*, the same in every block: the rounds in which steps 1, 3 and 4 settle. At a time,

- net 0 is 0 and net 1 is 1;
- a gate's output is its table applied to its inputs at that time;
- a pin has the value of its source at that time;
- a held net has the value of its literal for that time.

These rules never lead in a circle, and they end in the top-level inputs and in the state and memories that the
cycle found. So a waveform needs nothing from the kernels.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.logic import Literals, Logic
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.bundle.tables import stored

CLOCK = 2
FIRST_INPUT = 3


@stored("MemoryPort")
class MemoryPort:
    """Nets. A read has no `enable` and no `clock`, and a write has one net as its clock."""

    memory: int
    address: Indices
    data: Indices
    enable: Indices
    clock: Indices


@stored("Structure")
class Structure:
    """What drives each net of a block, as the user wrote it. With `--xprop`, each net stands for its lower bound."""

    gates: Indices | None
    """Rows of a table, three inputs and the output; None if those are the probe's own."""
    storage: Indices
    """Rows of the output, data, control, set and clear, and whether it is a latch."""
    ports: tuple[MemoryPort, ...]
    """The writes only with `--xprop`."""
    upper: Indices | None
    """With `--xprop`, each net's upper bound. The net is unknown while the two differ."""
    exports: Indices
    """The net of these tables for each of the probe's exports."""
    variables: Indices
    """The names that are declared as such."""
    files: tuple[str, ...]
    """Without their folders, so that a bundle does not depend on where it was compiled."""
    places: Indices
    """For each net, the file and line of its driver. The line is 0 if there is none."""


@stored("Probe")
class Probe:
    """One block. Only the top has few enough instances to matter one by one, so tables have a column for each."""

    net_count: int
    scope_paths: tuple[tuple[str, ...], ...]
    """Each instance's path, name by name."""

    table: NDArray[np.uint8]
    """Truth tables over a = 0xF0, b = 0xCC, c = 0xAA. Each gate comes after those that it reads."""
    gate_inputs: Indices
    gate_output: Indices

    pins: Indices
    """The nets driven from outside: by the block's input ports, then by the outputs of the blocks inside it."""
    sources: Indices
    """Of shape (pins, instances). 0 and 1 are constants and `CLOCK` is the clock. The bits of the plan's inputs
    follow from `FIRST_INPUT`, end to end. The rest are the blocks' exports."""
    exports: Indices
    """The nets that pins read. Export `k` of instance `i` is source `first_export + k * instances + i`."""
    first_export: int

    held: Indices
    """The outputs of flip-flops and latches, whose order is that of the first slots, then of memory reads."""
    storage_count: int
    held_values: Literals
    """Of shape (times, held)."""
    logic: Logic
    """Its input `k` is pin `input_pin[k]` at time `input_time[k]`. Slots and memories are the block's."""
    input_pin: Indices
    input_time: Indices

    scopes: tuple[tuple[str, ...], ...]
    name: tuple[str, ...]
    """Name `i` lies in `scopes[scope[i]]` and has `nets[start[i]:start[i + 1]]`, rightmost declared bit first."""
    scope: Indices
    is_vector: NDArray[np.bool_]
    left: Indices
    right: Indices
    start: NDArray[np.int64]
    nets: Indices
    cell_pins: Indices
    """The names that are output pins of library cells. Each is the cell's name, a space, and the pin's.
    Any name that starts with a space is hidden from users, as those of primitives are."""
    structure: Structure | None = None
    """None in a bundle of format 2."""


@stored("Probes")
class Probes:
    blocks: tuple[Probe, ...]
    settled: tuple[int, ...]
    """The last time of step 1, of step 3 and of step 4. The clock is high after the first, up to the second."""
