"""What the run loop asks of a device. The packages `cpu` and `cuda` each provide an `Engine`."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.support.values import Values, Words


@dataclass(frozen=True)
class Random:
    """Values made on the device. Data set `d`, by its number in the whole job, takes for bit `b` in cycle `c`
    bit `d % 64` of

        mix(mix(key + G * (c + 1)) + G * ((b << 32) + d // 64 + 1))

    in 64-bit arithmetic, where G is 0x9E3779B97F4A7C15 and `mix` is the finaliser of SplitMix64. This never changes.
    """

    key: int
    """Made from the seed and the port's name."""
    cycles: NDArray[np.int64] | None = None
    """For `--clock`, the `c` of each of a burst's cycles. Only an engine whose `numbers_cycles` is set gets them."""


@dataclass(frozen=True, eq=False)
class Expected:
    values: Values
    mask: Values | None = None


@dataclass(frozen=True, eq=False)
class Burst:
    """Some cycles for one part. Ports go by their numbers in the plan, and values are known to fit them."""

    first_cycle: int
    cycles: int
    inputs: Mapping[int, Values | Random]
    """Every one of the part's input ports."""
    outputs: Mapping[int, Values] = field(default_factory=dict)
    """Arrays to fill, of full shape and with free strides on the first axis, for the outputs that are wanted."""
    expected: Mapping[int, Expected] = field(default_factory=dict)
    commit: bool = True
    """False for one cycle that leaves state and memories as they were."""
    record: bool = False
    """Whether a `Recording` engine keeps the burst's `History`."""


@dataclass(frozen=True, eq=False)
class Mismatches:
    """The first wrong output of each data set in a burst: the earliest cycle, and in it the lowest port."""

    cycle: NDArray[np.int64]
    """Of shape (datasets,), counted from the start of the run; -1 where all matched."""
    port: NDArray[np.int32]
    seen: Words
    """Of shape (datasets, words of the widest port compared): the value that the port had."""
    wrong: Mapping[int, Words] = field(default_factory=dict)
    """For each port that differed, of shape (cycles, words): the data sets in which it did. Padding means nothing."""


@dataclass(frozen=True, eq=False)
class WatchedWord:
    """Some bits of a few neighbouring rows of one memory, at a place that may differ between data sets."""

    group: int
    memory: int
    instance: int
    """Its place in the group. The memory has a write port, so it is not shared."""
    first_row: NDArray[np.int64]
    """Of shape (datasets,)."""
    mask: Words
    """Of shape (datasets, rows, ceil(width / 64)). All those rows are inside the memory."""


@dataclass(frozen=True, eq=False)
class Until:
    """A data set ends in the first cycle in which the output `port` is not 0, or that finds a 1 in `word`."""

    port: int | None
    word: WatchedWord | None
    kept: tuple[int, ...]
    """The outputs whose values in that cycle are wanted."""
    running: NDArray[np.bool_]
    """Of shape (datasets,). False for those that ended before a checkpoint, which do not end again."""
    may_stop: bool
    """Whether data sets that have ended may be left behind, with any state and any later outputs."""


@dataclass(frozen=True, eq=False)
class Endings:
    """All that have ended since `Latching.watch_endings`. The values of other data sets mean nothing."""

    cycle: NDArray[np.int64]
    """Of shape (datasets,), counted from the start of the run; -1 for the others."""
    kept: Mapping[int, Words]
    """For each port of `Until.kept`, of shape (datasets, ceil(width / 64))."""
    word: Words | None
    """Shaped as `WatchedWord.mask`: the rows as that cycle found them. Bits outside the mask mean nothing."""


@dataclass(frozen=True, eq=False)
class Watch:
    """What the bursts that `record` must keep."""

    datasets: range
    """Counted from the engine's first: one of them, or all."""
    slots: NDArray[np.int32]
    """A group, an instance's place in it and a slot in each row."""
    memories: tuple[tuple[int, int], ...]
    """(group, memory) pairs that have a write port."""


@dataclass(frozen=True, eq=False)
class Overwritten:
    """What a burst's writes replaced in one memory. Those to one word are in their order; others are in any."""

    places: NDArray[np.int64]
    """In each row a cycle of the burst, an instance's place, one of the engine's data sets, and a row."""
    before: Words
    """Of shape (writes, ceil(width / 64)): the whole word before each write."""


@dataclass(frozen=True, eq=False)
class History:
    """The watched state through one burst, in whatever order is cheapest for the engine to copy."""

    state: Words
    """Of shape (cycles + 1, words): what each cycle found, and then what the last one left."""
    places: NDArray[np.int64]
    step: int
    """Watched slot `k` of watched data set `d` is bit `places[k] + d * step` of a row. With a step of 1 and several
    data sets, places are multiples of 64."""
    overwritten: tuple[Overwritten, ...]
    """For each of `Watch.memories`."""


@dataclass(frozen=True, eq=False)
class Toggling:
    """A cone of the netlist, by its own numbers. Nodes 0 and 1 are the constants, and each follows those it reads."""

    node_count: int
    gates: NDArray[np.int32]
    """Rows of a node, a truth table and three nodes."""
    inputs: NDArray[np.int32]
    """Rows of a node and a bit of the plan's inputs, end to end."""
    state: NDArray[np.int32]
    """Rows of a node, 0 as a cycle finds it or 1 as it leaves it, a block, an instance and a slot."""
    bits: NDArray[np.int32]
    """Rows of a node, a read and a bit of that."""
    reads: NDArray[np.int32]
    """Rows of a block, an instance and a memory, which is read as a cycle finds it."""
    addresses: NDArray[np.int32]
    """32 nodes for each read."""
    counted: NDArray[np.int32]
    """Of shape (3, nets): the node of each net in each moment of a cycle."""


@runtime_checkable
class Counting(Protocol):
    """An engine that counts a whole chip's activity itself, in the data sets that it has not seen end."""

    def count_toggles(self, cone: Toggling) -> bool:
        """Count in every committed cycle from now on. Gives False if there is no room to."""

    def toggles(self) -> Words:
        """Of shape (4, nets): how often each was 1 in each moment, and how often it changed."""


class Link(Protocol):
    """A part's way to the others. At each exchange: `open`, write the part's rows, `meet`, read its `receive_rows`."""

    @property
    def address(self) -> int:
        """The address of a `struct gatec_link` (native/link.h), which offers the same two calls to C."""

    def open(self, exchange: int) -> Words:
        """The mailbox, of shape (rows, words). It is valid until the next `open`."""

    def meet(self, exchange: int) -> None:
        """Wait until the rows that this part reads are in the mailbox. Raises `RunError` if the run has failed."""


@dataclass(frozen=True, eq=False)
class Setup:
    """What an engine is made for, as in `CpuEngine(bundle, setup)`."""

    target: str
    part: int
    datasets: int
    first_dataset: int = 0
    """The number of the first data set in the whole job, which only `Random` depends on."""
    shared_memories: frozenset[tuple[int, int]] = frozenset()
    """The (block, memory) pairs that have no write port and the same contents in every data set: held once."""
    link: Link | None = None
    threads: int = 1
    device: int = 0


class Engine(Protocol):
    """One part on one device. State and memories start at 0. Groups, slots and memories are the part's own."""

    def run(self, burst: Burst) -> Mismatches | None:
        """Run the cycles. Gives None if nothing was expected."""

    def read_state(self, group: int, start: int, stop: int) -> Words:
        """The state of those instances of the group, of shape (instances, slots, words)."""

    def write_state(self, group: int, start: int, state: Words) -> None:
        """The reverse of `read_state`."""

    def read_memory(
        self, group: int, memory: int, instances: range, rows: range, datasets: range | None = None
    ) -> Words:
        """Of shape (instances, datasets, rows, ceil(width / 64)); a shared memory has 1 for `datasets`.

        `datasets` counts from the engine's first, and is all of them by default. The cost follows what is asked for.
        """

    def write_memory(self, group: int, memory: int, instances: range, first_row: int, contents: Words) -> None:
        """The reverse of `read_memory`. Either of the first two axes may have length 1, which serves for all."""

    def close(self) -> None:
        """Give back the device's memory and stop the threads."""


@runtime_checkable
class Latching(Protocol):
    """An engine that finds endings itself. Any other gives the host what it needs for that in every cycle."""

    def watch_endings(self, until: Until) -> bool:
        """Look for endings in every committed cycle from now on.

        Gives whether a burst stops right after the cycle that ends the last data set, so that memories are as it
        left them. That needs `Until.may_stop`.
        """

    def endings(self) -> Endings:
        """Asked after every burst. The arrays are valid until the next."""


@runtime_checkable
class Recording(Protocol):
    """An engine that can be observed in long bursts. Any other is read between cycles."""

    def watch_state(self, watch: Watch) -> None:
        """Replaces an earlier watch."""

    def history(self) -> History:
        """Of the last burst, which had `record`. The arrays are valid until the next."""
