"""What a bundle says about its GPU code: for each kernel, the waves of launches that evaluate it.

Memory ports are data, not code. They are described by *records* of 32-bit numbers:

    read record  = address_bits address... place...     one place for each bit of the memory's width
    write record = address_bits address... data... enable...

Each entry after the first is an *operand*: `slot << 2 | kind`. A place that is `ZERO` is not stored to.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime import tables
from gatec_runtime.bundle import Bundle

PROGRAMS = "cuda.tables"
SUPPORT = "gatec-support"

ZERO, ONE, IN_STATE, IN_SCRATCH = range(4)

TILE = 32
"""The threads whose words of one slot lie side by side: a warp."""

BLOCK = 128
"""The threads of a block. Two blocks fit an SM even at 255 registers a thread."""

PIECE_BITS = 32
"""How much of a port's or a memory's width one thread takes."""

Accesses = NDArray[np.int64]
"""Rows of (memory, first record, records, first bit): up to `PIECE_BITS` bits of a read, or of a memory's writes."""


@dataclass(frozen=True, eq=False)
class Launch:
    """One function of a cubin, which runs its chunks side by side."""

    file: str
    function: str
    chunks: int


@dataclass(frozen=True, eq=False)
class Wave:
    """Work that depends only on earlier waves."""

    launches: tuple[Launch, ...]
    reads: Accesses


@dataclass(frozen=True, eq=False)
class Program:
    waves: tuple[Wave, ...]
    writes: Accesses
    records: NDArray[np.uint32]
    scratch_slots: int
    operations: int
    longest_chain: int
    """The operations of each wave's largest chunk, added up."""
    accesses: int
    """A thread's loads and stores in a cycle, when the lanes of a word agree on every address."""


@dataclass(frozen=True, eq=False)
class Resources:
    """What the assembler made of one kernel for one target."""

    registers: int
    spill_bytes: int
    instructions: int


@dataclass(frozen=True, eq=False)
class Build:
    target: str
    kernels: tuple[Resources, ...]


@dataclass(frozen=True, eq=False)
class Programs:
    kernels: tuple[Program, ...]
    builds: tuple[Build, ...]
    cuda_major: int
    """The version of CUDA that built the cubins, and so the oldest that loads them."""


def load_programs(bundle: Bundle) -> Programs:
    programs: Programs = tables.load(bundle.read(PROGRAMS), sys.modules[__name__])
    return programs


def cubin_name(file: str, target: str) -> str:
    return f"{file}.{target}.cubin"
