"""Cuts a kernel into waves of chunks, and orders each chunk. The passes themselves are in native/."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gatec.backends.cuda.dataflow import NO_ITEM, Dataflow
from gatec.optimise.mapped import Nodes
from gatec.support import toolchain
from gatec_runtime.bundle.logic import INPUT

CHUNK_OPERATIONS = (2000, 4500)
"""Larger chunks pass fewer values through memory, but compile more slowly and leave less to run side by side. So they
grow from the first size to the second only in a kernel that still has `_ENOUGH_CHUNKS`. Chosen on the full stage."""

MOST_LIVE = 232
"""A thread has 255 registers, and addresses take some."""

_READY_PERCENTS = (70, 35, 12, 4)  # of a segment, for it to become a chunk; less gives fewer waves of smaller chunks
_ENOUGH_CHUNKS = 48
_ROOM_TO_GROW = 1.3
_CHAINS_WEIGHT = 0.25  # against that of traffic, as an exponent; chosen on mac8 and the full stage
_SWEEPS = 300
_ORDER_PASSES = 40

Items = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Cut:
    """A chunk or a read depends only on those of earlier waves."""

    chunks: tuple[Nodes, ...]
    """The operations of each, in order."""
    chunk_waves: NDArray[np.int32]
    read_waves: NDArray[np.int32]


class _Graph(ctypes.Structure):
    c_struct = "cuda/native/graph.h:graph"
    _fields_ = (
        *((name, ctypes.c_int32) for name in ("nodes", "items", "operations")),
        *((name, ctypes.c_void_p) for name in ("start", "read", "first", "user", "maker", "result", "load_cost")),
        *((name, ctypes.c_void_p) for name in ("class_of", "first_guard", "guard", "is_guard")),
    )

    def __init__(self, flow: Dataflow) -> None:
        nodes, items = len(flow.maker), len(flow.start) - 1
        first = np.concatenate([[0], np.cumsum(np.bincount(flow.reads, minlength=nodes))])
        user = np.repeat(np.arange(items), np.diff(flow.start))[np.argsort(flow.reads, kind="stable")]
        load_cost = 1 + (flow.mapped.kind == INPUT)  # the wiring, then the signal
        guards = [makers[makers != NO_ITEM] for makers in (flow.maker[some >> 1] for some in flow.guards)]
        first_guard, guard = np.cumsum([0, *map(len, guards)]), np.concatenate(guards)
        classes = (_item_classes(flow), first_guard, guard, np.isin(np.arange(items), guard))
        arrays = (flow.start, flow.reads, first, user, flow.maker, flow.operations, load_cost, *classes)
        self._arrays = [np.ascontiguousarray(array, np.int32) for array in arrays]
        super().__init__(nodes, items, len(flow.operations), *(array.ctypes.data for array in self._arrays))


def _item_classes(flow: Dataflow) -> Items:
    return np.pad(flow.class_of[flow.operations], (0, len(flow.mapped.reads)))


def cut(flow: Dataflow, chunk_operations: int | None = None, most_live: int = MOST_LIVE) -> Cut:
    """The flow's operations should be in an order that has those which share values close together."""
    graph, operations = _Graph(flow), len(flow.operations)
    chunk_operations = chunk_operations or int(np.clip(operations // _ENOUGH_CHUNKS, *CHUNK_OPERATIONS))
    sequence = np.zeros(graph.items, np.int32)
    _run("sequence", graph, sequence)
    by_class = sequence[np.argsort(_item_classes(flow)[sequence], kind="stable")]
    trials = (_waves(graph, by_class, chunk_operations, each) for each in _READY_PERCENTS)
    chunk_of, wave_of = min(trials, key=lambda each: _cost(flow, *each))
    _run("refine", graph, int(chunk_operations * _ROOM_TO_GROW), _SWEEPS, chunk_of, wave_of)

    items = sequence[np.argsort(chunk_of[sequence], kind="stable")]
    clusters = np.split(items, np.flatnonzero(np.diff(chunk_of[items])) + 1) if len(items) else []
    reads = [cluster for cluster in clusters if cluster[0] >= operations]
    chunks = _ordered(graph, [cluster for cluster in clusters if cluster[0] < operations], most_live)
    wave = _earliest_waves(flow, sorted(chunks + reads, key=lambda cluster: chunk_of[cluster[0]]))
    first_items = np.array([chunk[0] for chunk in chunks], np.int32)
    return Cut(tuple(flow.operations[chunk] for chunk in chunks), wave[first_items], wave[operations:])


def _waves(graph: _Graph, sequence: Items, chunk_operations: int, ready_percent: int) -> tuple[Items, Items]:
    """Each item's chunk, and each chunk's wave."""
    chunk_of, wave_of = np.zeros((2, graph.items), np.int32)
    _run("make_waves", graph, sequence, chunk_operations, ready_percent, chunk_of, wave_of)
    return chunk_of, wave_of


def _cost(flow: Dataflow, chunk_of: Items, wave_of: Items) -> float:
    """Loads and stores, weighed against the longest chain."""
    reader = np.repeat(chunk_of, np.diff(flow.start))
    maker = np.append(chunk_of, NO_ITEM)[flow.maker[flow.reads]]
    loaded = np.unique((flow.reads.astype(np.int64) << 32 | reader)[maker != reader]) >> 32
    stores = np.count_nonzero(flow.maker[np.unique(loaded)] != NO_ITEM) + len(flow.mapped.next_slots)
    chain = longest_chain(wave_of, np.bincount(chunk_of, minlength=len(chunk_of)))
    return float((len(loaded) + stores) * chain**_CHAINS_WEIGHT)


def longest_chain(waves: ArrayLike, sizes: ArrayLike) -> int:
    """The operations in the longest chunk of each wave, together. Both arguments have an entry for each chunk."""
    longest = np.zeros(np.max(waves, initial=0) + 1, np.int64)
    np.maximum.at(longest, np.asarray(waves, np.int64), sizes)
    return int(longest.sum())


def _ordered(graph: _Graph, chunks: list[Items], most_live: int) -> list[Items]:
    """Each chunk in its best order. One that would keep too many values alive even so is halved."""
    if not chunks:
        return []
    items, bounds = np.concatenate(chunks), np.cumsum([0, *map(len, chunks)]).astype(np.int32)
    live = np.zeros(len(chunks), np.int32)
    _run("order", graph, _ORDER_PASSES, len(chunks), bounds, items, live)
    return [
        cluster
        for chunk, count in zip(np.split(items, bounds[1:-1]), live, strict=True)
        for cluster in ([chunk] if count <= most_live else _ordered(graph, np.array_split(chunk, 2), most_live))
    ]


def _earliest_waves(flow: Dataflow, clusters: list[Items]) -> NDArray[np.int32]:
    """Each item's wave, for chunks and reads that are listed after those that they depend on."""
    wave = np.full(len(flow.start), -1, np.int32)  # the last stands for `NO_ITEM`
    class_of = _item_classes(flow)
    for cluster in clusters:
        starts, counts = flow.start[cluster], flow.start[cluster + 1] - flow.start[cluster]
        reads = flow.reads[np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())]
        reads = np.append(reads, flow.guards[class_of[cluster[0]]] >> 1)
        wave[cluster] = 1 + wave[flow.maker[reads]].max(initial=-1)
    return wave[:-1]


def _run(name: str, graph: _Graph, *arguments: Any) -> None:
    if getattr(toolchain.native(Path(__file__).with_name("native")), name)(graph, *arguments):
        raise MemoryError
