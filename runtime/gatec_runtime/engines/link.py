"""The link between parts on one machine: anonymous shared memory, laid out and used as native/link.c describes."""

from __future__ import annotations

import ctypes
import itertools
import os
from collections.abc import Sequence

import numpy as np

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import Exchange, Part
from gatec_runtime.support import mapped
from gatec_runtime.support.files import writing
from gatec_runtime.support.values import Words

_LINE = 128
_SPIN_NS = 50_000  # about what it costs to sleep and be woken
_MOST_ROUNDS = 32  # the cycles by which a part can be ahead of its readers
_RING_BYTES = 4 << 20


class Calls(ctypes.Structure):
    c_struct = "link.h:gatec_link"
    Open = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32)
    Meet = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32)
    _fields_ = (("open", Open), ("meet", Meet))


class _Peers(ctypes.Structure):
    c_struct = "link.c:peers"
    _fields_ = (("count", ctypes.c_int64), ("parts", ctypes.POINTER(ctypes.c_int32)))


class _Route(ctypes.Structure):
    c_struct = "link.c:route"
    _fields_ = (("offset", ctypes.c_int64), ("senders", _Peers), ("readers", _Peers))


class _LocalLink(ctypes.Structure):
    c_struct = "link.c:local_link"
    _fields_ = (
        ("calls", Calls),
        *((name, ctypes.c_int64) for name in ("counters", "ring", "rounds", "round_words", "exchanges")),
        ("routes", ctypes.POINTER(_Route)),
        *((name, ctypes.c_int64) for name in ("part", "spin_ns")),
    )


def exchanges(part: Part) -> list[Exchange]:
    return [step for step in part.steps if isinstance(step, Exchange)]


def rows_passed(sender: Exchange, receiver: Exchange) -> slice | None:
    """The stretch of the mailbox that holds all that one part reads of another's rows."""
    rows = receiver.receive_rows
    rows = rows[(sender.first_row <= rows) & (rows < sender.first_row + len(sender.send))]
    return slice(int(rows.min()), int(rows.max()) + 1) if len(rows) else None


def create_memory(parts: int) -> int:
    """The file descriptor that the parts of one copy share. Nothing of it outlives their processes."""
    memory = os.memfd_create("gatec-link")
    os.ftruncate(memory, _LINE * parts)
    return memory


def meetings(memory: int, part: int) -> int:
    """How many exchanges a part has reached so far."""
    return int.from_bytes(os.pread(memory, 8, _LINE * part), "little")


class SharedLink:
    def __init__(self, bundle: Bundle, memory: int, part: int, words: int, has_own_cores: bool) -> None:
        by_number = list(zip(*map(exchanges, bundle.plan.parts), strict=True))
        self._shapes = [(steps[part].rows, words) for steps in by_number]
        sizes = (-(-8 * rows * words // _LINE) * _LINE // 8 for rows, _ in self._shapes)
        *offsets, round_words = itertools.accumulate(sizes, initial=0)
        rounds = max(2, min(_RING_BYTES // (8 * round_words), _MOST_ROUNDS))
        header = _LINE * len(bundle.plan.parts)
        size = header + 8 * round_words * rounds
        with writing("the memory that the parts share"):
            os.posix_fallocate(memory, 0, size)
        shared = mapped.map_array(memory, 0, (size,), np.uint8, writable=True)
        self._ring = shared[header:].view(np.uint64)
        routes = [_Route(offset, *_peers(steps, part)) for offset, steps in zip(offsets, by_number, strict=True)]
        self._record = _LocalLink(
            counters=shared.ctypes.data,
            ring=self._ring.ctypes.data,
            rounds=rounds,
            round_words=round_words,
            exchanges=len(routes),
            routes=(_Route * len(routes))(*routes),
            part=part,
            spin_ns=_SPIN_NS if has_own_cores else 0,
        )
        bundle.functions("lib/link.so").link_parts(self._record)
        self.address = ctypes.addressof(self._record)

    def open(self, exchange: int) -> Words:
        start = (self._record.calls.open(self.address, exchange) - self._record.ring) // 8
        rows, words = self._shapes[exchange]
        return self._ring[start : start + rows * words].reshape(rows, words)

    def meet(self, exchange: int) -> None:
        self._record.calls.meet(self.address, exchange)


def _peers(steps: Sequence[Exchange], part: int) -> list[_Peers]:
    """The parts that this one reads in an exchange, and then those that read it."""
    senders = [other for other, step in enumerate(steps) if rows_passed(step, steps[part]) is not None]
    readers = [other for other, step in enumerate(steps) if rows_passed(steps[part], step) is not None]
    return [_Peers(len(parts), (ctypes.c_int32 * len(parts))(*parts)) for parts in (senders, readers)]
