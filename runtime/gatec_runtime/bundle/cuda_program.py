"""What a bundle says about its GPU code: for each kernel, the waves of launches that evaluate it.

Memory ports are data, not code. They are described by *records* of 32-bit numbers:

    read record  = address_bits address... place...     one place for each bit of the memory's width
    write record = address_bits address... data... enable...

Each entry after the first is an *operand*: `slot << 2 | kind`. A place that is `ZERO` is not stored to.
"""

from __future__ import annotations

import sys

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle, tables
from gatec_runtime.bundle.tables import stored

PROGRAM = "cuda.tables"
SUPPORT = "gatec-support"
RESIDENT = "gatec-resident"

ZERO, ONE, IN_STATE, IN_SCRATCH = range(4)

TILE = 32
"""The threads whose words of one slot lie side by side: a warp."""

BLOCK = 128
"""The threads of a block. Two blocks fit an SM even at 255 registers a thread."""

RESIDENT_BLOCK = 256
"""The same for the resident kernel: all that fit an SM."""

LIMB_BITS = 32
"""How much of a port's or a memory's width one thread takes."""

Accesses = NDArray[np.int64]
"""Rows of (memory, first record, records, first bit): up to `LIMB_BITS` bits of a read, or of a memory's writes."""


@stored("Launch")
class Launch:
    """One function of a cubin, which runs its chunks side by side."""

    file: str
    function: str
    chunks: int


@stored("Wave")
class Wave:
    """Work that depends only on earlier waves."""

    launches: tuple[Launch, ...]
    reads: Accesses


@stored("Program")
class Routine:
    waves: tuple[Wave, ...]
    writes: Accesses
    records: NDArray[np.uint32]
    scratch_slots: int
    operations: int
    longest_chain: int
    """The operations of each wave's largest chunk, added up."""
    accesses: int
    """A thread's loads and stores in a cycle, when the lanes of a word agree on every address."""
    guarded: bool = False
    """Whether any chunk can be skipped."""


@stored("Resources")
class Resources:
    """What the assembler made of one kernel for one target."""

    registers: int
    spill_bytes: int
    instructions: int


@stored("Build")
class Build:
    target: str
    kernels: tuple[Resources, ...]


@stored("Programs")
class Program:
    kernels: tuple[Routine, ...]
    builds: tuple[Build, ...]
    cuda_major: int
    """The version of CUDA that built the cubins, and so the oldest that loads them."""
    resident: bool = False
    """Whether there is also one kernel with every chunk, numbered in the order of the kernels and their launches."""


def load_program(bundle: Bundle) -> Program:
    program: Program = tables.load(bundle.read(PROGRAM), sys.modules[__name__])
    return program


def cubin_name(file: str, target: str) -> str:
    return f"{file}.{target}.cubin"
