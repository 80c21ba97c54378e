"""A mapped kernel as the graph that is cut into chunks."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gatec.optimise.guards import Guards, no_guards
from gatec.optimise.mapped import OPERATION, Mapped, Nodes
from gatec_runtime.bundle.logic import CONSTANT, INPUT, READ, Literals, Read, Write

NO_ITEM = -1

_COPY = 0xF0


@dataclass(frozen=True, eq=False)
class Dataflow:
    """An *item* is an operation or a read of a memory. Item `t` reads the nodes `reads[start[t]:start[t + 1]]`.

    The operations come first, in the order of their nodes, and then the reads.
    """

    mapped: Mapped
    """Every output and next value is an operation here, and no memory port is wired straight to an input."""
    operations: Nodes
    start: NDArray[np.int32]
    reads: Nodes
    maker: NDArray[np.int32]
    """For each node, its item or `NO_ITEM`."""
    class_of: NDArray[np.int32]
    """For each node. A chunk holds operations of one class."""
    guards: tuple[Literals, ...]
    """Of each class. They are computed in earlier waves than its chunks."""


def dataflow(mapped: Mapped, guards: Guards | None = None) -> Dataflow:
    guards = guards or no_guards(mapped)
    mapped = _with_copies(mapped)
    class_of = np.pad(guards.class_of, (0, len(mapped.kind) - len(guards.class_of)))
    literals = tuple(some[mapped.kind[some >> 1] != CONSTANT] for some in guards.literals)
    operations = np.flatnonzero(mapped.kind == OPERATION).astype(np.int32)
    operands = mapped.operands[operations]
    addresses = [np.unique(read.address[read.address > 1]) for read in mapped.reads]
    counts = np.concatenate([[0], np.count_nonzero(operands, axis=1), [len(address) for address in addresses]])
    reads = np.concatenate([operands[operands != 0], *addresses])

    maker = np.full(len(mapped.kind), NO_ITEM, np.int32)
    maker[operations] = np.arange(len(operations))
    maker[mapped.kind == READ] = len(operations) + mapped.operands[mapped.kind == READ, 0]
    start = np.cumsum(counts).astype(np.int32)
    return Dataflow(mapped, operations, start, reads.astype(np.int32), maker, class_of, literals)


def port_nodes(mapped: Mapped) -> Nodes:
    """All that the memory ports read."""
    written = [nodes for write in mapped.writes for nodes in (write.address, write.data, write.enable)]
    return np.concatenate([np.zeros(0, np.int32), *(read.address for read in mapped.reads), *written])


def _with_copies(mapped: Mapped) -> Mapped:
    """Only operations store, and memory ports cannot reach the signals: copy whatever would break either rule."""
    stored, ported = np.concatenate([mapped.outputs, mapped.next_values]), port_nodes(mapped)
    sources = np.union1d(stored[mapped.kind[stored] != OPERATION], ported[mapped.kind[ported] == INPUT])
    copy_of = np.arange(len(mapped.kind), dtype=np.int32)
    copy_of[sources] = len(mapped.kind) + np.arange(len(sources))

    def for_port(nodes: Nodes) -> Nodes:
        return np.where(mapped.kind[nodes] == INPUT, copy_of[nodes], nodes)

    is_constant = mapped.kind[sources] == CONSTANT
    operands = np.zeros((len(sources), 3), np.int32)
    operands[:, 0] = np.where(is_constant, 0, sources)
    return replace(
        mapped,
        kind=np.concatenate([mapped.kind, np.full(len(sources), OPERATION, np.uint8)]),
        operands=np.concatenate([mapped.operands, operands]),
        table=np.concatenate([mapped.table, np.where(is_constant, 0xFF * sources, _COPY).astype(np.uint8)]),
        reads=tuple(Read(read.memory, for_port(read.address)) for read in mapped.reads),
        outputs=copy_of[mapped.outputs],
        next_values=copy_of[mapped.next_values],
        writes=tuple(Write(w.memory, for_port(w.address), for_port(w.data), for_port(w.enable)) for w in mapped.writes),
    )
