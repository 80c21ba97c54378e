"""The adders in a sorted network of two-input operations, whatever gates they are made of.

An adder is a row of five literals, `(sum, carry, a, b, c)`, for which a + b + c = sum + 2 * carry. A half adder has the
constant 0 for `c`.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from gatec.optimise.network import NATIVE, Network, call, in_order
from gatec.support.toolchain import native

Adders = NDArray[np.int32]
Cuts = NDArray[np.int32]
"""Rows of a node, three others that decide it (or two and 0), and its table, which depends on each of those."""
Bits = TypeVar("Bits", int, NDArray[np.uint64], NDArray[np.int32])

SUM, CARRY, INPUTS, THIRD = 0, 1, slice(2, 5), 4
XORS = (0x3C, 0xC3)

_SUMS = (*XORS, 0x96, 0x69)
_INVERSIONS = np.array([[0, 0, 0], [0, 1, 0], [1, 0, 0], [1, 1, 0]], np.int32)  # inverting all gives the same adder
_SPREAD = np.array([0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB, 1], np.uint64)


def majority(a: Bits, b: Bits, c: Bits) -> Bits:
    return a & b | c & (a | b)


_CARRIES = tuple(
    majority(0xF0 ^ 0xFF * a, 0xCC ^ 0xFF * b, third) ^ inverted
    for a, b, _ in _INVERSIONS.tolist()
    for third in (0, 0xAA)
    for inverted in (0, 0xFF)
)


def _cuts(network: Network, tables: tuple[int, ...]) -> Cuts:
    rows, count = np.empty((native(NATIVE).mean_cuts() * len(network.kind), 5), np.int32), np.zeros(1, np.int64)
    call("list_cuts", network, np.isin(np.arange(256), tables), rows, count)
    rows = rows[: count[0]]
    has_idle_leaf = (rows[:, 3] != 0) & ((rows[:, 4] ^ rows[:, 4] >> 1) & 0x55 == 0)
    return rows[~has_idle_leaf]


def with_plain_xors(network: Network) -> Network:
    """Each XOR that was made of other gates is one operation."""
    cuts = _cuts(network, XORS)
    cuts = cuts[~np.isin(network.table[cuts[:, 0]], XORS)]
    operands, table = network.operands.copy(), network.table.copy()
    operands[cuts[:, 0]], table[cuts[:, 0]] = cuts[:, 1:4], cuts[:, 4]
    return in_order(replace(network, operands=operands, table=table))


def find_adders(network: Network) -> tuple[Adders, Adders]:
    """Those whose carry is computed from their three inputs; and the sums that have no such carry, as adders with 0."""
    cuts = _cuts(network, _SUMS + _CARRIES)
    is_sum = np.isin(cuts[:, 4], _SUMS)
    sums, carries = cuts[is_sum], cuts[~is_sum]
    adders: Adders = np.zeros((len(sums) * len(_INVERSIONS), 5), np.int32)
    adders[:, SUM] = (2 * sums[:, :1] + (sums[:, 4:] + _INVERSIONS.sum(axis=1)) % 2).ravel()
    adders[:, INPUTS] = (2 * sums[:, None, 1:4] + _INVERSIONS).reshape(-1, 3)

    a, b, c = adders[:, INPUTS].T
    tables = majority(0xF0 ^ 0xFF * (a & 1), 0xCC ^ 0xFF * (b & 1), 0xAA * np.sign(c))
    wanted, offered = _cones(adders[:, INPUTS] >> 1, tables), _cones(carries[:, 1:4], carries[:, 4])
    rows, found = matches(wanted.astype(np.uint64) @ _SPREAD, offered.astype(np.uint64) @ _SPREAD)
    equal = (wanted[rows] == offered[found]).all(axis=1)
    rows, found = rows[equal], found[equal]
    whole = adders[rows]
    whole[:, CARRY] = 2 * carries[found, 0] + ((carries[found, 4] ^ tables[rows]) & 1)
    return whole, adders[~np.isin(np.arange(len(adders)) // len(_INVERSIONS), rows // len(_INVERSIONS))]


def _cones(leaves: NDArray[np.int32], tables: NDArray[np.int32]) -> NDArray[np.int32]:
    """Rows that are equal for a function and its inverse."""
    return np.column_stack([leaves, tables ^ 0xFF * (tables & 1)])


def matches(
    wanted: NDArray[np.uint64], offered: NDArray[np.uint64], most: int = 8
) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places of equal values in the two arrays, in pairs. A value that is offered more than `most` times is not."""
    order = np.argsort(offered, kind="stable")
    start, stop = (np.searchsorted(offered[order], wanted, side) for side in ("left", "right"))
    counts = np.where(stop - start <= most, stop - start, 0)
    rows = np.repeat(np.arange(len(wanted)), counts)
    return rows, order[np.repeat(stop - np.cumsum(counts), counts) + np.arange(len(rows))]
