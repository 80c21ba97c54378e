"""From mapped operations to instructions on registers and places in memory. native/ does the work."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec.backends.cpu.chunking import find_starts
from gatec.backends.cpu.targets import Target
from gatec.optimise import network
from gatec.optimise.guards import Guards
from gatec.optimise.mapped import Mapped, Nodes
from gatec.support.toolchain import native
from gatec_runtime.bundle.cpu_program import Access, Routine
from gatec_runtime.bundle.logic import INPUT, READ, STATE, Literals
from gatec_runtime.errors import RunError

NONE = -1
IN_REGISTER, IN_STATE, IN_FRAME, IN_LOCAL = range(4)
AREA_SHIFT = 28
INDEX_MASK = (1 << AREA_SHIFT) - 1
COPY = 0xF0
_END_OF_CHUNK = -1
_READ_MEMORY = -2
_TILES_OWN = (IN_STATE, IN_FRAME)
_FETCH_COST = 4  # instructions that could run while a tile's value comes to the nearest cache
_CALL_COST = 40

Chunk = NDArray[np.int32]
"""Rows of (table, result, a, b, c). The last four are places, `area << AREA_SHIFT | index`, or `NONE`.

A `COPY` has a register on at least one side. Any other instruction gives its result in a register, and only its second
of two or third of three operands may be in memory. With three, the first is the result's register.
"""


@dataclass(frozen=True, eq=False)
class Code:
    chunks: tuple[Chunk, ...]
    routine: Routine


class _Request(ctypes.Structure):
    c_struct = "events.h:request"
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("node_count", "kind", "operands", "table"),  # the mapped nodes; the bits of a read lie together
            *("store_count", "store_slot", "store_value"),
            "store_old",  # for each store, the node of the value that it overwrites, or NONE
            "kept_until",  # for each node, the node before which the engine last needs it in the frame, or NONE
            *("class_of", "class_count", "starts_chunk"),
            *("registers", "ternary", "chunk_operations"),
            "frame_place",  # given back, for the nodes that are kept or read from a memory
            *("code", "code_size", "frame_size", "local_size"),  # given back
        )
    )


def _ask(mapped: Mapped, guards: Guards, read_nodes: dict[int, Nodes], target: Target) -> tuple[_Request, Chunk, Nodes]:
    """Run the allocator. Gives its answer, all its rows, and each node's place in the frame."""
    node_count = len(mapped.kind)
    slots, values, old = _stores(mapped)
    frame_place = np.full(node_count, NONE, np.int32)
    rows = np.empty((10 * node_count + 5 * len(slots), 5), np.int32)  # only the rows that are used take memory
    arrays: dict[str, NDArray[Any]] = {
        "kind": np.ascontiguousarray(mapped.kind),
        "operands": np.ascontiguousarray(mapped.operands),
        "table": np.ascontiguousarray(mapped.table),
        "store_slot": slots,
        "store_value": values,
        "store_old": old,
        "kept_until": _kept_until(mapped, guards, read_nodes),
        "class_of": guards.class_of,
        "starts_chunk": find_starts(mapped, guards, target.chunk_operations),
        "frame_place": frame_place,
        "code": rows,
    }
    request = _Request(
        node_count=node_count,
        store_count=len(slots),
        class_count=len(guards.literals),
        registers=target.registers,
        ternary=target.ternary,
        chunk_operations=target.chunk_operations,
        **{name: array.ctypes.data for name, array in arrays.items()},
    )
    if native(Path(__file__).with_name("native"), network.NATIVE / "network.h").allocate(request):
        raise RunError("out of memory while allocating registers")
    return request, rows[: request.code_size].copy(), frame_place


def allocate(mapped: Mapped, guards: Guards, widths: list[int], target: Target, first_chunk: int) -> Code:
    """`widths` are those of the kernel's memories."""
    read_nodes = _nodes_by_read(mapped)
    request, rows, frame_place = _ask(mapped, guards, read_nodes, target)
    chunks, steps, chunk_guards = _cut_chunks(rows, mapped, guards)
    tested = np.concatenate([np.empty(0, np.int32), *chunk_guards])
    touched = _newly_touched(chunks, chunk_guards)
    unused = request.frame_size  # a place for the bits of a read that nothing needs

    def read_access(number: int) -> Access:
        read, nodes = mapped.reads[number], read_nodes.get(number, np.empty(0, np.int32))
        data = np.full(widths[read.memory], unused, np.int32)
        data[mapped.operands[nodes, 1]] = frame_place[nodes]
        return Access(read.memory, frame_place[read.address], data, np.empty(0, np.int32))

    routine = Routine(
        first_chunk=first_chunk,
        steps=steps,
        guard_start=np.cumsum([0, *map(len, chunk_guards)], dtype=np.int32),
        guards=2 * frame_place[tested >> 1] + (tested & 1),
        touch_start=np.cumsum([0, *map(len, touched)], dtype=np.int32),
        touched=np.concatenate([np.empty(0, np.int32), *touched]),
        inputs=mapped.operands[mapped.kind == INPUT, 0],
        outputs=frame_place[mapped.outputs],
        reads=tuple(map(read_access, range(len(mapped.reads)))),
        writes=tuple(
            Access(write.memory, frame_place[write.address], frame_place[write.data], frame_place[write.enable])
            for write in mapped.writes
        ),
        frame_size=(unused + 1) | 1,  # odd, so that the same place of different tiles falls in different cache sets
        local_size=request.local_size,
        instructions=sum(map(len, chunks)),
        costs=np.array([_cost(chunk) for chunk in chunks], np.int32),
    )
    return Code(chunks, routine)


def _cost(chunk: Chunk) -> int:
    places = chunk[:, 1:]
    return _CALL_COST + len(chunk) + _FETCH_COST * len(np.unique(places[np.isin(places >> AREA_SHIFT, _TILES_OWN)]))


def _nodes_by_read(mapped: Mapped) -> dict[int, Nodes]:
    nodes = np.flatnonzero(mapped.kind == READ).astype(np.int32)
    runs = np.split(nodes, np.flatnonzero(np.diff(mapped.operands[nodes, 0])) + 1)
    return {int(mapped.operands[run[0], 0]): run for run in runs if len(run)}


def _stores(mapped: Mapped) -> tuple[Nodes, Nodes, Nodes]:
    """The slots that really change, their new values, and their old ones where those have a node."""
    state = np.flatnonzero(mapped.kind == STATE)
    slot_count = 1 + max(mapped.next_slots.max(initial=0), mapped.operands[state, 0].max(initial=0))
    node_of_slot = np.full(slot_count, NONE, np.int32)
    node_of_slot[mapped.operands[state, 0]] = state
    old = node_of_slot[mapped.next_slots]
    changes = old != mapped.next_values
    return mapped.next_slots[changes].astype(np.int32), mapped.next_values[changes], old[changes]


def _kept_until(mapped: Mapped, guards: Guards, read_nodes: dict[int, Nodes]) -> Nodes:
    until = np.full(len(mapped.kind), NONE, np.int32)
    for number, nodes in read_nodes.items():
        until[mapped.reads[number].address] = nodes[0]
    for nodes in (mapped.outputs, *(part for w in mapped.writes for part in (w.address, w.data, w.enable))):
        until[nodes] = len(until)
    until[np.concatenate(guards.literals) >> 1] = len(until)
    return until


def _newly_touched(chunks: tuple[Chunk, ...], chunk_guards: list[Literals]) -> list[Nodes]:
    """The slots of state that each chunk uses, less those that the one before it is sure to have brought in."""
    touched = [
        np.unique(places[places >> AREA_SHIFT == IN_STATE]) & INDEX_MASK for places in (c[:, 1:] for c in chunks)
    ]
    return [
        np.setdiff1d(slots, touched[i - 1], assume_unique=True)
        if i and set(chunk_guards[i - 1]) <= set(chunk_guards[i])
        else slots
        for i, slots in enumerate(touched)
    ]


def _cut_chunks(rows: Chunk, mapped: Mapped, guards: Guards) -> tuple[tuple[Chunk, ...], Nodes, list[Literals]]:
    """The chunks, the steps, and for each chunk those of its guards that are known when it starts."""
    chunks: list[Chunk] = []
    steps, chunk_guards, start = [], [], 0
    for stop in np.flatnonzero(rows[:, 0] < 0).tolist():
        if rows[stop, 0] == _READ_MEMORY:
            steps.append(~int(rows[stop, 1]))
        elif rows[stop, 0] == _END_OF_CHUNK and stop > start:
            steps.append(len(chunks))
            chunks.append(rows[start:stop])
            literals, last_computed = guards.literals[rows[stop, 1]], rows[stop, 2]
            is_source = np.isin(mapped.kind[literals >> 1], (INPUT, STATE))
            chunk_guards.append(literals[is_source | (literals >> 1 <= last_computed)])
        start = stop + 1
    return tuple(chunks), np.array(steps, np.int32), chunk_guards
