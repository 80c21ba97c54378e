"""Find the signals that leave their part, and carry them in as few exchanges as will do."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from gatec.schedule.calls import ModelPiece
from gatec.schedule.pieces import Piece
from gatec.support.digraph import Mask, Nodes

EVERYWHERE = -1
_NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True, eq=False)
class Delivery:
    before_level: int
    signals: Nodes
    """The mailbox's rows, in the order of the parts that send them."""
    sender: Nodes
    wanted: Mask
    """Of shape (parts, rows)."""


@dataclass(frozen=True, eq=False)
class Traffic:
    deliveries: list[Delivery]
    reporter: list[int]
    """The part that reports each output port."""
    crossing_signals: int


def plan_traffic(
    pieces: list[Piece | ModelPiece], signal_count: int, ports: list[Nodes], parts: int, last: int
) -> Traffic:
    """`ports` has the signals of each of the chip's outputs."""
    if parts == 1:
        return Traffic([], [0] * len(ports), 0)
    home, ready = np.full(signal_count, EVERYWHERE, np.int32), np.zeros(signal_count, np.int32)
    for piece in pieces:
        home[piece.outputs], ready[piece.outputs] = piece.part, piece.level

    # Each request is a signal, the part that wants it, and the level by which it must be there.
    requests = [np.zeros((3, 0), np.int32)]
    for piece in pieces:
        row, instance = np.nonzero((home[piece.inputs] != piece.part) & (home[piece.inputs] != EVERYWHERE))
        requests.append(np.stack([piece.inputs[row, instance], piece.part[instance], piece.level[instance]]))
    signal, part, _ = np.hstack(requests)
    crossing_signals = len(np.unique(signal))

    reaches = np.eye(parts, dtype=np.bool_)
    for pair in np.unique(home[signal] * parts + part).tolist():
        _connect(reaches, *divmod(pair, parts))
    reporter = []
    for signals in ports:
        made = signals[home[signals] != EVERYWHERE]
        reporter.append(_choose_reporter(reaches, home[made]))
        away = made[home[made] != reporter[-1]]
        requests.append(np.stack(np.broadcast_arrays(away, reporter[-1], last + 1)))

    signal, part, level = np.hstack(requests)
    crossing, row = np.unique(signal, return_inverse=True)
    wanted = np.zeros((parts, len(crossing)), np.bool_)
    wanted[part, row] = True
    due = np.full(len(crossing), _NEVER)
    np.minimum.at(due, row, level)

    # Put each exchange off until something is due, and then send all that is ready.
    deliveries = []
    while (before := int(due.min(initial=_NEVER))) != _NEVER:
        rows = np.flatnonzero((due != _NEVER) & (ready[crossing] < before))
        assert (due[rows] == before).any(), "a signal is due before it is made"
        rows = rows[np.argsort(home[crossing[rows]], kind="stable")]
        deliveries.append(Delivery(before, crossing[rows].astype(np.int32), home[crossing[rows]], wanted[:, rows]))
        due[rows] = _NEVER
    return Traffic(deliveries, reporter, crossing_signals)


def _connect(reaches: Mask, sender: int, reader: int) -> None:
    """`reaches[a, b]` says that signals get from part `a` to part `b`, directly or through others."""
    reaches[reaches[:, sender]] |= reaches[reader]


def _choose_reporter(reaches: Mask, homes: Nodes) -> int:
    """Of the parts that make a port's bits, the furthest downstream, and then the one that makes the most.

    Bits that went upstream would keep a part from running ahead of its readers.
    """
    makers, bits = np.unique(homes, return_counts=True)
    if not len(makers):
        return 0
    downstream = reaches[np.ix_(makers, makers)].sum(axis=1)
    reporter = int(makers[np.lexsort((-bits, downstream))[0]])
    for maker in makers.tolist():
        _connect(reaches, maker, reporter)
    return reporter
