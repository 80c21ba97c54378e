"""The link between parts on one machine: anonymous shared memory, laid out and used as native/link.c describes."""

from __future__ import annotations

import ctypes
import os
import weakref

import numpy as np

from gatec_runtime import mapped
from gatec_runtime.bundle import Bundle
from gatec_runtime.engine import Words
from gatec_runtime.files import writing
from gatec_runtime.plan import Exchange, Part

_LINE = 128
_SPIN_NS = 50_000  # about what it costs to sleep and be woken


class Calls(ctypes.Structure):
    """`struct gatec_link`."""

    Open = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int32)
    Meet = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_int32)
    _fields_ = (("open", Open), ("meet", Meet))


def exchanges(part: Part) -> list[Exchange]:
    return [step for step in part.steps if isinstance(step, Exchange)]


def create_memory(parts: int) -> int:
    """The file descriptor that the parts of one copy share. Nothing of it outlives their processes."""
    memory = os.memfd_create("gatec-link")
    os.ftruncate(memory, _LINE * (1 + parts))
    return memory


def meetings(memory: int, part: int) -> int:
    """How many exchanges a part has reached so far."""
    return int.from_bytes(os.pread(memory, 8, _LINE * (1 + part)), "little")


class SharedLink:
    def __init__(self, bundle: Bundle, memory: int, part: int, words: int, has_own_cores: bool) -> None:
        parts = len(bundle.plan.parts)
        self._rows = {step.number: step.rows for step in exchanges(bundle.plan.parts[part])}
        header = _LINE * (1 + parts)
        mailbox = -(-8 * words * max([1, *self._rows.values()]) // _LINE) * _LINE
        with writing("the memory that the parts share"):
            os.posix_fallocate(memory, 0, header + 2 * mailbox)
        self._shared = mapped.map_array(memory, 0, (header + 2 * mailbox,), np.uint8, writable=True)
        halves = self._shared[header:].view(np.uint64).reshape(2, -1)
        self._mailboxes = {half.ctypes.data: half for half in halves}
        self._words = words

        library = bundle.library("lib/link.so")
        create, destroy = library.gatec_link_create, library.gatec_link_destroy
        create.restype = ctypes.c_void_p
        create.argtypes = [*[ctypes.c_void_p] * 3, ctypes.c_uint32, ctypes.c_uint32, ctypes.c_int64]
        spin_ns = _SPIN_NS if has_own_cores else 0
        self.address: int = create(self._shared.ctypes.data, *self._mailboxes, parts, part, spin_ns)
        if not self.address:
            raise MemoryError
        weakref.finalize(self, destroy, ctypes.c_void_p(self.address))
        self._calls = Calls.from_address(self.address)

    def open(self, exchange: int) -> Words:
        rows = self._rows[exchange]
        mailbox = self._mailboxes[self._calls.open(self.address, exchange)]
        return mailbox[: rows * self._words].reshape(rows, self._words)

    def meet(self, exchange: int) -> None:
        self._calls.meet(self.address, exchange)
