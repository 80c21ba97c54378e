"""Find the logic behind some nets. The walk itself is in native/observe.c, which also describes the nodes."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.logic import STATE
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.bundle.probe import Probe
from gatec_runtime.engines.engine import Toggling
from gatec_runtime.errors import InputError
from gatec_runtime.support import ffi

CONSTANT, GATE, INPUT, FOUND_STATE, LEFT_STATE, WORD, BIT = range(7)
UNDRIVEN, BY_GATE, BY_PIN, BY_HELD = range(4)
LAST_STAGE = (1 << 31) - 1
MOST_NODES = 60_000_000

_ADDRESS_BITS = 32
_A_XOR_B = 0xF0 ^ 0xCC
_NODE = np.dtype([("a", "i4"), ("b", "i4"), ("c", "i4"), ("kind", "u2"), ("table", "u2"), ("stage", "i4")])
_READ = np.dtype([("word", "i4"), ("address", "i4", _ADDRESS_BITS)])
_Found = ffi.structure("observe.c:cone", "nodes reads node_count read_count")


@dataclass(frozen=True, eq=False)
class Cone:
    nodes: NDArray[np.void]
    reads: NDArray[np.void]
    """The address of each `WORD` node, in their order."""
    results: Indices
    """Of shape (steps, nets): the node that holds each wanted net when each step has settled."""


class Circuit:
    """A bundle's netlist, laid out for the walk."""

    def __init__(self, bundle: Bundle) -> None:
        self.bundle, self.plan, self.probes = bundle, bundle.plan, bundle.probes
        self.drivers = [_drivers(probe) for probe in self.probes.blocks]
        """For each block and net, 4 times its driver's row plus the driver's kind."""
        self.library = bundle.functions("lib/observe.so")
        self._tables = [
            _tables(probe, drivers) for probe, drivers in zip(self.probes.blocks, self.drivers, strict=True)
        ]
        rows = zip(self.probes.blocks, self._tables, strict=True)
        self._blocks = np.array(
            [[*_sizes(probe), *(t.ctypes.data for t in tables)] for probe, tables in rows], np.uint64
        )

    def upper_bounds(self, nets: Indices) -> Indices:
        """With `--xprop`, for rows of a block, an instance and a net. The nets themselves are the lower bounds."""
        upper = nets.copy()
        for block, probe in enumerate(self.probes.blocks):
            assert probe.structure and probe.structure.upper is not None
            upper[nets[:, 0] == block, 2] = probe.structure.upper[nets[nets[:, 0] == block, 2]]
        return upper

    def with_upper_bounds(self, nets: Indices) -> Indices:
        """These rows and then, with `--xprop`, those of their upper bounds."""
        return np.concatenate([nets, self.upper_bounds(nets)]) if self.plan.has_unknowns else nets

    def cone(self, nets: Indices, steps: int, option: str) -> Cone:
        """`nets` has a block, an instance and a net in each row. `steps` is 1 for step 1 alone, or 3 for a cycle.

        With more, up to the number of a cycle's times, the deltas in which a step has not yet settled follow.
        """
        nets = np.ascontiguousarray(nets, np.int32)
        ends = self.probes.settled
        settled = np.array([*ends, *(time for time in range(ends[-1]) if time not in ends)], np.int32)
        results = np.empty((steps, len(nets)), np.int32)
        found = _Found()
        try:
            if not self.library.find_cone(
                found, self._blocks, len(self._blocks), settled, steps, nets, len(nets), results, MOST_NODES
            ):
                raise InputError(
                    f"{option}: these nets depend on more logic within one cycle than fits in memory, or than the "
                    f"limit of {MOST_NODES:,} gates; choose fewer nets, or nets nearer to registers"
                )
            return Cone(
                _copy(found.nodes, found.node_count, _NODE), _copy(found.reads, found.read_count, _READ), results
            )
        finally:
            self.library.free_cone(found)


def with_differences(cone: Cone) -> Cone:
    """One with half as many results again: where each of the first half differs from its place in the second."""
    lower, upper = np.split(cone.results.astype(np.int64), 2, axis=1)
    pairs, places = np.unique((lower << 32 | upper).ravel(), return_inverse=True)
    gates = np.zeros(len(pairs), _NODE)
    gates["kind"], gates["table"], gates["a"], gates["b"] = GATE, _A_XOR_B, pairs >> 32, pairs & 0xFFFFFFFF
    gates["stage"] = np.maximum(cone.nodes["stage"][gates["a"]], cone.nodes["stage"][gates["b"]])
    results = np.hstack([cone.results, len(cone.nodes) + places.reshape(lower.shape)]).astype(np.int32)
    return Cone(np.concatenate([cone.nodes, gates]), cone.reads, results)


def for_engines(circuit: Circuit, cone: Cone, counted: Indices) -> Toggling:
    def rows(kinds: tuple[int, ...], *fields: str) -> Indices:
        own = np.flatnonzero(np.isin(cone.nodes["kind"], kinds))
        return np.column_stack([own, *(cone.nodes[field][own] for field in fields)]).astype(np.int32)

    gates, inputs, bits = rows((GATE,), "table", *"abc"), rows((INPUT,), "a"), rows((BIT,), *"ab")
    state, reads = rows((FOUND_STATE, LEFT_STATE), "kind", *"abc"), rows((WORD,), *"abc")[:, 1:]
    state[:, 1] -= FOUND_STATE
    bits[:, 1] = np.searchsorted(cone.reads["word"], bits[:, 1])
    reads[:, 2] = [circuit.probes.blocks[block].logic.reads[read].memory for block, _, read in reads.tolist()]
    return Toggling(len(cone.nodes), gates, inputs, state, bits, reads, cone.reads["address"], counted)


def _drivers(probe: Probe) -> Indices:
    drivers = np.full(probe.net_count, UNDRIVEN, np.int32)
    for kind, nets in ((BY_GATE, probe.gate_output), (BY_PIN, probe.pins), (BY_HELD, probe.held)):
        drivers[nets] = 4 * np.arange(len(nets)) + kind
    return drivers


def _sizes(probe: Probe) -> list[int]:
    """The numbers at the start of a `struct block`."""
    nets = [len(probe.scope_paths), probe.net_count, len(probe.held), probe.first_export]
    return [*nets, len(probe.logic.kind), len(probe.logic.reads)]


def _tables(probe: Probe, drivers: Indices) -> list[NDArray[Any]]:
    """The arrays that the rest of a `struct block` points to."""
    logic = probe.logic
    addresses = np.zeros((len(logic.reads), _ADDRESS_BITS), np.int32)
    for row, read in zip(addresses, logic.reads, strict=True):
        row[: len(read.address)] = read.address
    # The kernels need not store a slot that nothing reads, such as that of the latch in a clock gate.
    slots_read = logic.a[logic.kind == STATE]
    stored = np.isin(np.arange(len(probe.held)), slots_read[slots_read < probe.storage_count])
    tables: list[NDArray[Any]] = [drivers, stored, probe.table, probe.gate_inputs, probe.sources, probe.exports]
    tables += [probe.held_values, logic.kind, logic.a, logic.b, probe.input_pin, probe.input_time, addresses]
    return [np.ascontiguousarray(table, np.uint8 if table.itemsize == 1 else np.int32) for table in tables]


def _copy(address: int | None, count: int, kind: np.dtype[np.void]) -> NDArray[np.void]:
    array = np.empty(count, kind)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array
