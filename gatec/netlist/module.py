"""A module after elaboration: tables of one-bit gates, storage, memories and instances.

Nets are numbered from 0 in each module. Net 0 is the constant 0 and net 1 the constant 1. Every other net that is
read has exactly one driver: an input port, a gate, a storage element, a memory's read port or an instance. Plain
connections are one net, and tri-state, wired and bidirectional nets have become gates. Tables are in no particular
order, and loops are not yet refused.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

Nets = NDArray[np.int32]

ZERO, ONE = 0, 1
A, B, C = 0xF0, 0xCC, 0xAA
"""The truth tables of a gate's three inputs, as for `lop3` and `vpternlog`. An AND gate's table is `A & B`."""

MUX = A & B | (0xFF ^ A) & C

NO_INITIAL = -1
UPPER_BOUND, IN_DOUBT = -2, -3
"""In place of an initial value, with `--xprop`. The first marks the upper bound of the row before, which has none.
The second marks a row that is no state: it has the upper bound of the clock of the row two before, and what that row
takes on an edge that may or may not have come."""
STANDS_FOR_X = -4
"""Also in its place: a row that never takes a value, which an `x`, an undriven or floating net, or a fight reads."""


def look_up(table: int, a: int, b: int, c: int) -> int:
    """A gate on integers, bit by bit. The result needs masking to their width."""
    result = 0
    for row in range(8):
        if table >> row & 1:
            result |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c)
    return result


def no_nets() -> Nets:
    return np.zeros(0, np.int32)


@dataclass(frozen=True, eq=False)
class Port:
    """One side of a port, with bit 0 first. Input nets are distinct; an output may be any net.

    A top-level `inout` that reaches logic is an input and an output of the same name.
    """

    name: str
    direction: Literal["input", "output"]
    nets: Nets
    default: int | None = None
    """The value of an input that needs no stimulus, as the input side of an `inout` does not."""
    signed: bool = False
    """Kept only for the top module."""


@dataclass(frozen=True, eq=False)
class Gates:
    """Functions of up to three nets. An input that a table ignores is `ZERO`."""

    table: NDArray[np.uint8] = field(default_factory=lambda: np.zeros(0, np.uint8))
    inputs: Nets = field(default_factory=lambda: np.zeros((0, 3), np.int32))
    output: Nets = field(default_factory=no_nets)
    file: NDArray[np.int32] = field(default_factory=no_nets)
    """An index into `Module.files`."""
    line: NDArray[np.int32] = field(default_factory=no_nets)


@dataclass(frozen=True, eq=False)
class Storage:
    """Flip-flops, which take `data` when `control` rises, and latches, which follow it while `control` is 1.

    `set` and `clear` are asynchronous levels, active at 1, and `clear` wins. Other polarities, enables and
    synchronous resets are gates in front of these pins.
    """

    is_latch: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    control: Nets = field(default_factory=no_nets)
    data: Nets = field(default_factory=no_nets)
    set: Nets = field(default_factory=no_nets)
    clear: Nets = field(default_factory=no_nets)
    output: Nets = field(default_factory=no_nets)
    initial: NDArray[np.int8] = field(default_factory=lambda: np.zeros(0, np.int8))
    """0, 1 or `NO_INITIAL`."""


@dataclass(frozen=True, eq=False)
class ReadPort:
    """An asynchronous read. A registered read is this and flip-flops."""

    address: Nets
    data: Nets


@dataclass(frozen=True, eq=False)
class WritePort:
    """When `clock` rises, write the bits of `data` whose bit of `enable` is 1."""

    clock: int
    address: Nets
    data: Nets
    enable: Nets
    upper_clock: int | None = None
    """With `--xprop`, if the clock can be unknown."""
    in_doubt: bool = False
    """Whether it writes on the edges that may have come, and not on those that surely did."""


@dataclass(frozen=True, eq=False)
class Memory:
    """An array of words. Addresses count from 0, in at most 32 bits. Past the end, reads give 0 and writes are lost."""

    path: tuple[str, ...]
    width: int
    depth: int
    first_address: int
    """The lowest declared address, which `@` in an image counts from."""
    reads: tuple[ReadPort, ...]
    writes: tuple[WritePort, ...]
    """Where two write one bit on the same edge, the later wins."""
    initial_rows: NDArray[np.int64]
    """The words that have an initial value, in rising order."""
    initial_words: NDArray[np.uint64]
    """Their values, of shape (rows, ceil(width / 64))."""
    initial_unknown: NDArray[np.uint64] | None = None
    """With `--xprop`, the bits of those words that are `x`, or were given no value."""


@dataclass(frozen=True, eq=False)
class Instance:
    """A use of another module. `inputs` and `outputs` match the module's own, bit for bit."""

    path: tuple[str, ...]
    module: Module
    inputs: Nets
    outputs: Nets
    place: tuple[int, int] | None = None
    """The file and line of a cell that was kept, which its gates take when it is inlined."""


@dataclass(frozen=True, eq=False)
class Names:
    """The declared wires and registers, inlined modules' too, but not those inside library cells.

    Name `i` lies in `scopes[scope[i]]` and has the nets `nets[start[i]:start[i + 1]]`, rightmost declared bit first.
    """

    scopes: tuple[tuple[str, ...], ...] = ((),)
    name: tuple[str, ...] = ()
    scope: NDArray[np.int32] = field(default_factory=no_nets)
    is_vector: NDArray[np.bool_] = field(default_factory=lambda: np.zeros(0, np.bool_))
    left: NDArray[np.int32] = field(default_factory=no_nets)
    right: NDArray[np.int32] = field(default_factory=no_nets)
    start: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    nets: Nets = field(default_factory=no_nets)
    cell_pins: NDArray[np.int32] = field(default_factory=no_nets)
    """The names that are output pins of library cells, where power analysis looks for activity. Each is the cell's
    name, a space, and the pin's: a scope for every cell would cost too much."""
    variables: NDArray[np.int32] = field(default_factory=no_nets)
    """The names that are declared as `reg` or `integer`."""
    places: NDArray[np.int32] = field(default_factory=lambda: np.zeros((0, 2), np.int32))
    """The file and line of each name's declaration, or of its cell. It may be empty."""

    @property
    def all_places(self) -> NDArray[np.int32]:
        return np.pad(self.places, ((0, len(self.name) - len(self.places)), (0, 0)))


@dataclass(frozen=True, eq=False)
class Model:
    """The C model that runs in a module's place. The module's own tables are then only a placeholder."""

    library: str
    widths: tuple[int, ...]
    output_bits: NDArray[np.int32]
    state_size: int
    """These four go into the plan, whose `Model` explains them."""
    input_bits: NDArray[np.int32]
    """The model's bit for each of the module's inputs."""
    clocks: tuple[str, ...]
    weight: int
    """What it counts for when the chip is split: the gates that it replaces."""


@dataclass(frozen=True, eq=False)
class Module:
    """One module with one set of parameters. All its instances share this object."""

    name: str
    net_count: int
    ports: tuple[Port, ...]
    gate_count: int
    """Gates as the user counts them, leaving out those in `instances`. One cell may take several rows of `gates`."""
    gates: Gates = field(default_factory=Gates)
    storage: Storage = field(default_factory=Storage)
    memories: tuple[Memory, ...] = ()
    instances: tuple[Instance, ...] = ()
    names: Names = field(default_factory=Names)
    files: tuple[str, ...] = ()
    model: Model | None = None
    is_cell: bool = False
    """A library cell or a primitive. The front end keeps those as instances only when it is asked to."""

    @property
    def inputs(self) -> Nets:
        """The nets of the input ports, end to end."""
        return np.concatenate([no_nets(), *(port.nets for port in self.ports if port.direction == "input")])

    @property
    def outputs(self) -> Nets:
        """The nets of the output ports, end to end."""
        return np.concatenate([no_nets(), *(port.nets for port in self.ports if port.direction == "output")])
