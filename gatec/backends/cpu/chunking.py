"""Where a kernel's code is cut into chunks.

A chunk runs on several tiles in turn, so whatever it shares with another has left the nearest cache in between.
Fetching those values costs about as much as all the instructions, so the cuts go where the fewest are shared.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec.optimise.guards import Guards
from gatec.optimise.mapped import OPERATION, Mapped
from gatec_runtime.bundle.logic import READ

_CHOICES = 48  # places to cut, in the length of one chunk


def find_starts(mapped: Mapped, guards: Guards, longest: int) -> NDArray[np.bool_]:
    """The operations that start a chunk, which then has at most `longest`. A read or a new class starts one anyway."""
    nodes = np.flatnonzero(mapped.kind == OPERATION)
    starts = np.zeros(len(mapped.kind), np.bool_)
    if len(nodes) <= longest:
        return starts
    step = max(1, longest // _CHOICES)
    parted = _values_parted(mapped, nodes, longest)
    forced = (np.diff(guards.class_of[nodes]) != 0) | (np.diff(np.cumsum(mapped.kind == READ)[nodes]) != 0)
    parted[1:][forced] = 0
    windows = np.pad(parted, (0, -len(parted) % step), constant_values=parted.max()).reshape(-1, step)
    places = np.append(step * np.arange(len(windows)) + windows.argmin(axis=1), len(nodes))
    places[0] = 0
    costs = np.append(windows.min(axis=1), 0) + 1
    earliest = np.searchsorted(places, places - longest)
    total, previous = np.zeros(len(places), np.int64), np.zeros(len(places), np.int64)
    for i in range(1, len(places)):
        previous[i] = earliest[i] + total[earliest[i] : i].argmin()
        total[i] = total[previous[i]] + costs[i]
    cut = previous[-1]
    while cut:
        starts[nodes[places[cut]]] = True
        cut = previous[cut]
    return starts


def _values_parted(mapped: Mapped, nodes: NDArray[np.intp], reach: int) -> NDArray[np.int64]:
    """For a cut before each operation, the loads and stores that it adds: of values used shortly before and after."""
    touches = np.column_stack([nodes, mapped.operands[nodes]]).astype(np.int32).ravel()
    order = np.argsort(touches, kind="stable").astype(np.int32)
    value, time = touches[order], order // 4
    again = (value[1:] == value[:-1]) & (value[1:] != 0) & (np.diff(time) < reach // 2)
    weight = 1 + (order[:-1][again] % 4 == 0)
    first, last = (np.bincount(times[again] + 1, weight, len(nodes) + 1) for times in (time[:-1], time[1:]))
    return np.cumsum(first - last).astype(np.int64)[:-1]
