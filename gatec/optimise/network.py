"""The form in which a kernel is optimised, and the passes over it. Those written in C are in native/."""

from __future__ import annotations

import ctypes
from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec.kernel import Kernel
from gatec.optimise.mapped import OPERATION, Mapped, Nodes
from gatec.support.toolchain import native
from gatec_runtime.bundle.logic import AND, CONSTANT, READ, XOR, Literals, Read, Write
from gatec_runtime.errors import RunError
from gatec_runtime.support import ffi

Argument = int | NDArray[Any] | ctypes.Structure

NOT = 0x0F

NATIVE = Path(__file__).with_name("native")
_Record = ffi.structure("network.h:network", "node_count kind operands table root_count roots read_count address_start")


@dataclass(frozen=True, eq=False)
class Network:
    """Nodes as in `Mapped`, but not always sorted or alive. Only the roots can be inverted."""

    kind: NDArray[np.uint8]
    operands: Nodes
    table: NDArray[np.uint8]
    roots: Literals
    """The kernel's outputs, next values, writes and read addresses, end to end."""
    address_start: NDArray[np.int32]
    """Where each read's address starts among the roots, and then their end."""


def _root_lists(kernel: Kernel) -> list[Literals]:
    writes = [part for write in kernel.writes for part in (write.address, write.data, write.enable)]
    return [kernel.outputs, kernel.next_values, *writes, *(read.address for read in kernel.logic.reads)]


def from_kernel(kernel: Kernel) -> Network:
    """Node 1 is kept for the constant 1, so the kernel's nodes move up by one."""
    logic = kernel.logic
    gates = (logic.kind == AND) | (logic.kind == XOR)
    a, b = np.where(gates & (logic.a < logic.b), [logic.b, logic.a], [logic.a, logic.b])  # a constant goes last
    literals = np.stack([a, b, np.zeros_like(a)], axis=1)
    left, right = 0xF0 ^ (a & 1) * 0xFF, 0xCC ^ (b & 1) * 0xFF
    table = np.where(logic.kind == AND, left & right, left ^ right) * gates
    operands = np.where(gates[:, None], (literals >> 1) + (literals > 1), literals)
    lists = _root_lists(kernel)
    roots = np.concatenate(lists)
    starts = np.cumsum([0, *map(len, lists)])
    return Network(
        kind=np.insert(np.where(gates, OPERATION, logic.kind), 1, CONSTANT).astype(np.uint8),
        operands=np.insert(operands, 1, 0, axis=0).astype(np.int32),
        table=np.insert(table, 1, 0xFF).astype(np.uint8),
        roots=(roots + 2 * (roots > 1)).astype(np.int32),
        address_start=starts[len(lists) - len(logic.reads) :].astype(np.int32),
    )


def to_mapped(network: Network, kernel: Kernel) -> Mapped:
    """For a network that is ordered and has no inverted roots."""
    ends = np.cumsum([len(literals) for literals in _root_lists(kernel)])
    lists = iter(np.split(network.roots >> 1, ends))
    outputs, next_values = next(lists), next(lists)
    writes = tuple(Write(write.memory, next(lists), next(lists), next(lists)) for write in kernel.writes)
    reads = tuple(Read(read.memory, next(lists)) for read in kernel.logic.reads)
    return Mapped(network.kind, network.operands, network.table, reads, outputs, kernel.next_slots, next_values, writes)


def resubstitute(network: Network, ternary: bool) -> Network:
    """The same functions from fewer operations, of three inputs or of two."""
    return in_order(_edited("resubstitute", network, ternary))


def cover(network: Network) -> Network:
    """Three-input operations in place of two-input ones.

    In deep logic, such as arithmetic, the flow from far below outweighs what a choice costs, so a damped one is tried.
    """
    return smallest(in_order(_edited("cover", network, percent)) for percent in (100, 50))


def smallest(networks: Iterable[Network]) -> Network:
    return min(networks, key=lambda network: len(network.kind))


def fold_inversions(network: Network, ternary: bool) -> Network:
    """A network with no inverted roots. Unless `ternary`, its operations are AND, OR, AND-NOT, XOR and a few NOTs."""
    network = _edited("choose_polarity", network, ternary)
    inverses = np.unique(network.roots[(network.roots & 1 == 1) & (network.roots > 1)])
    node_of = np.arange(2 * len(network.kind), dtype=np.int32) >> 1
    node_of[1] = 1
    node_of[inverses] = len(network.kind) + np.arange(len(inverses))
    folded = replace(
        network,
        kind=np.append(network.kind, np.full(len(inverses), OPERATION, np.uint8)),
        operands=np.concatenate([network.operands, np.pad(inverses[:, None] >> 1, ((0, 0), (0, 2)))]),
        table=np.append(network.table, np.full(len(inverses), NOT, np.uint8)),
        roots=2 * node_of[network.roots],
    )
    return in_order(folded)


def in_order(network: Network) -> Network:
    """The nodes that the roots need, sorted."""
    return renumbered(network, listed("sort", network))


def is_in_order(network: Network) -> bool:
    """Whether each node comes after its operands, and each read after its address."""
    operations, reads = (np.flatnonzero(network.kind == kind) for kind in (OPERATION, READ))
    starts = network.address_start.tolist()
    latest = np.array([network.roots[start:stop].max(initial=0) >> 1 for start, stop in pairwise(starts)], np.int32)
    is_late = (network.operands[operations] >= operations[:, None]).any()
    return not is_late and bool((latest[network.operands[reads, 0]] < reads).all())


def listed(name: str, network: Network, *arguments: Argument) -> Nodes:
    """Run a pass that lists nodes."""
    nodes, count = np.empty(len(network.kind), np.int32), np.zeros(1, np.int64)
    call(name, network, nodes, count, *arguments)
    return nodes[: count[0]]


def renumbered(network: Network, nodes: Nodes) -> Network:
    """Only these nodes, in this order."""
    number = np.zeros(len(network.kind), np.int32)
    number[nodes] = np.arange(len(nodes))
    kind, operands = network.kind[nodes], network.operands[nodes]
    operations = kind == OPERATION
    operands[operations] = number[operands[operations]]
    roots = 2 * number[network.roots >> 1] + (network.roots & 1)
    return Network(kind, operands, network.table[nodes], roots, network.address_start)


def _edited(name: str, network: Network, *arguments: int) -> Network:
    """Run a pass that works in place, on a copy."""
    copy = replace(network, operands=network.operands.copy(), table=network.table.copy(), roots=network.roots.copy())
    call(name, copy, *arguments)
    return copy


def call(name: str, network: Network, *arguments: Argument) -> None:
    """Run the C function `gatec_NAME`."""
    arrays = {
        name: getattr(network, name).ctypes.data for name in ("kind", "operands", "table", "roots", "address_start")
    }
    counts = {
        "node_count": len(network.kind),
        "root_count": len(network.roots),
        "read_count": len(network.address_start) - 1,
    }
    if getattr(native(NATIVE), name)(_Record(**arrays, **counts), *arguments):
        raise RunError("out of memory while optimising the logic")
