"""Cuts a kernel into waves of chunks, and orders each chunk. The passes themselves are in native/."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec import toolchain
from gatec.cuda.dataflow import Dataflow
from gatec.logic.mapped import Nodes
from gatec_runtime.logic import INPUT

CHUNK_OPERATIONS = 2000
"""Larger chunks pass fewer values through memory, but compile more slowly and leave less to run side by side."""

MOST_LIVE = 232
"""A thread has 255 registers, and addresses take some."""

_READY_PERCENTS = (35, 12, 4)  # of a segment, for it to become a chunk; less gives fewer waves of smaller chunks
_ROOM_TO_GROW = 1.3
_SWEEPS = 300
_ORDER_PASSES = 40

Tasks = NDArray[np.int32]


@dataclass(frozen=True, eq=False)
class Cut:
    """A chunk or a read depends only on those of earlier waves."""

    chunks: tuple[Nodes, ...]
    """The operations of each, in order."""
    chunk_waves: NDArray[np.int32]
    read_waves: NDArray[np.int32]


class _Graph(ctypes.Structure):
    """`struct graph` in native/graph.h."""

    _fields_ = (
        *((name, ctypes.c_int32) for name in ("nodes", "tasks", "operations")),
        *((name, ctypes.c_void_p) for name in ("start", "read", "first", "user", "maker", "result", "load_cost")),
    )

    def __init__(self, flow: Dataflow) -> None:
        nodes, tasks = len(flow.maker), len(flow.start) - 1
        first = np.concatenate([[0], np.cumsum(np.bincount(flow.reads, minlength=nodes))])
        user = np.repeat(np.arange(tasks), np.diff(flow.start))[np.argsort(flow.reads, kind="stable")]
        load_cost = 1 + (flow.mapped.kind == INPUT)  # the wiring, then the signal
        arrays = (flow.start, flow.reads, first, user, flow.maker, flow.operations, load_cost)
        self._arrays = [np.ascontiguousarray(array, np.int32) for array in arrays]
        super().__init__(nodes, tasks, len(flow.operations), *(array.ctypes.data for array in self._arrays))


def cut(flow: Dataflow, chunk_operations: int = CHUNK_OPERATIONS, most_live: int = MOST_LIVE) -> Cut:
    graph, operations = _Graph(flow), len(flow.operations)
    place, sequence = np.zeros((2, graph.tasks), np.int32)
    _run("cluster", graph, place)
    _run("sequence", graph, place, sequence)
    chunk_of, wave_of = min((_waves(graph, sequence, chunk_operations, each) for each in _READY_PERCENTS), key=_chain)
    _run("refine", graph, int(chunk_operations * _ROOM_TO_GROW), _SWEEPS, chunk_of, wave_of)

    tasks = sequence[np.argsort(chunk_of[sequence], kind="stable")]
    pieces = np.split(tasks, np.flatnonzero(np.diff(chunk_of[tasks])) + 1) if len(tasks) else []
    reads = [piece for piece in pieces if piece[0] >= operations]
    chunks = _ordered(graph, [piece for piece in pieces if piece[0] < operations], most_live)
    wave = _earliest_waves(flow, sorted(chunks + reads, key=lambda piece: chunk_of[piece[0]]))
    first_tasks = np.array([chunk[0] for chunk in chunks], np.int32)
    return Cut(tuple(flow.operations[chunk] for chunk in chunks), wave[first_tasks], wave[operations:])


def _waves(graph: _Graph, sequence: Tasks, chunk_operations: int, ready_percent: int) -> tuple[Tasks, Tasks]:
    """Each task's chunk, and each chunk's wave."""
    chunk_of, wave_of = np.zeros((2, graph.tasks), np.int32)
    _run("make_waves", graph, sequence, chunk_operations, ready_percent, chunk_of, wave_of)
    return chunk_of, wave_of


def _chain(waves: tuple[Tasks, Tasks]) -> int:
    """The operations in the longest chunk of each wave, together."""
    chunk_of, wave_of = waves
    sizes = np.bincount(chunk_of, minlength=len(wave_of))
    longest = np.zeros_like(sizes)
    np.maximum.at(longest, wave_of, sizes)
    return int(longest.sum())


def _ordered(graph: _Graph, chunks: list[Tasks], most_live: int) -> list[Tasks]:
    """Each chunk in its best order. One that would keep too many values alive even so is halved."""
    if not chunks:
        return []
    tasks, bounds = np.concatenate(chunks), np.cumsum([0, *map(len, chunks)]).astype(np.int32)
    live = np.zeros(len(chunks), np.int32)
    _run("order", graph, _ORDER_PASSES, len(chunks), bounds, tasks, live)
    return [
        piece
        for chunk, count in zip(np.split(tasks, bounds[1:-1]), live, strict=True)
        for piece in ([chunk] if count <= most_live else _ordered(graph, np.array_split(chunk, 2), most_live))
    ]


def _earliest_waves(flow: Dataflow, pieces: list[Tasks]) -> NDArray[np.int32]:
    """Each task's wave, for chunks and reads that are listed after those that they depend on."""
    wave = np.full(len(flow.start), -1, np.int32)  # the last stands for `NO_TASK`
    for piece in pieces:
        starts, counts = flow.start[piece], flow.start[piece + 1] - flow.start[piece]
        reads = flow.reads[np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(counts.sum())]
        wave[piece] = 1 + wave[flow.maker[reads]].max(initial=-1)
    return wave[:-1]


def _run(name: str, graph: _Graph, *arguments: Any) -> None:
    plain = [ctypes.c_void_p(item.ctypes.data) if isinstance(item, np.ndarray) else item for item in arguments]
    if getattr(_passes(), name)(ctypes.byref(graph), *plain):
        raise MemoryError


@cache
def _passes() -> ctypes.CDLL:
    return ctypes.CDLL(str(toolchain.library_from(Path(__file__).parent / "native", ["-lm"])))
