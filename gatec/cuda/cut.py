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

CHUNK_OPERATIONS = 1500
"""Larger chunks pass fewer values through memory, but compile more slowly and leave less to run side by side."""

_ROOM_TO_GROW = 1.3
_SWEEPS = 300
_FIRST_HEAT = int(0.25 * 2**32)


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


def cut(flow: Dataflow, chunk_operations: int = CHUNK_OPERATIONS) -> Cut:
    graph, operations = _Graph(flow), len(flow.operations)
    chunk_of, wave_of = np.zeros(graph.tasks, np.int32), np.zeros(graph.tasks, np.int32)
    count = _run("grow", graph, chunk_operations, chunk_of, wave_of)
    _run("refine", graph, count, int(chunk_operations * _ROOM_TO_GROW), _SWEEPS, _FIRST_HEAT, chunk_of, wave_of)

    tasks = np.argsort(chunk_of[:operations], kind="stable").astype(np.int32)
    used, starts = np.unique(chunk_of[tasks], return_index=True)
    bounds = np.append(starts, operations).astype(np.int32)
    _run("order", graph, len(used), bounds, chunk_of, tasks)

    waves = np.concatenate([wave_of[used], wave_of[chunk_of[operations:]]])
    waves = np.unique(waves, return_inverse=True)[1].astype(np.int32)  # refining may have emptied some
    chunks = tuple(np.split(flow.operations[tasks], bounds[1:])[:-1])
    return Cut(chunks, waves[: len(used)], waves[len(used) :])


def _run(name: str, graph: _Graph, *arguments: Any) -> int:
    plain = [ctypes.c_void_p(item.ctypes.data) if isinstance(item, np.ndarray) else item for item in arguments]
    result: int = getattr(_passes(), name)(ctypes.byref(graph), *plain)
    if result < 0:
        raise MemoryError
    return result


@cache
def _passes() -> ctypes.CDLL:
    return ctypes.CDLL(str(toolchain.library_from(Path(__file__).parent / "native")))
