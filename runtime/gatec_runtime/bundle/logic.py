"""Clock-free logic as a graph of AND and XOR nodes.

A *literal* is twice a node's number, plus 1 for its inverse. Node 0 is the constant 0, so the literals 0 and 1 are
the constants. Every node comes after those that it reads, and a `READ` node after its address.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.tables import stored

Literals = NDArray[np.int32]

CONSTANT = 0
INPUT = 1  # input number `a`
STATE = 2  # slot `a`, as the cycle found it
READ = 3  # bit `b` of `reads[a]`
AND = 4  # of the literals `a` and `b`
XOR = 5  # of the literals `a` and `b`


@stored("Read")
class Read:
    """A word of a memory as the cycle found it, or 0 past its end. The address has 0 to 32 bits, bit 0 first."""

    memory: int
    address: Literals


@stored("Write")
class Write:
    """A write of the bits of `data` whose bit of `enable` is 1. It is lost past the memory's end."""

    memory: int
    address: Literals
    data: Literals
    enable: Literals


@stored("Logic")
class Logic:
    kind: NDArray[np.uint8]
    a: NDArray[np.int32]
    b: NDArray[np.int32]
    reads: tuple[Read, ...]
