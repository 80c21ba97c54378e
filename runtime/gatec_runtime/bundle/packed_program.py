"""What a bundle holds for the packed engine, whatever its CPU targets: a `Tables` for each kernel."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.logic import Literals, Read, Write
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.bundle.tables import stored

ENGINE = "cpu/packed/engine.so"
PROGRAM = "cpu/packed/program.tables"
SIZES = "cpu/packed/sizes.json"

TABLE = 6
"""A kind of node, beside the `CONSTANT`, `INPUT`, `STATE` and `READ` of logic.py."""


@stored("Tables")
class Tables:
    """A kernel as tables of up to six inputs. Nodes and literals are as in logic.py."""

    kind: NDArray[np.uint8]
    operands: Literals
    """Of shape (nodes, 6). Other nodes than tables have the `a` and `b` of `Logic` in the first two places."""
    table: NDArray[np.uint64]
    """Operand `k` is bit `k` of a row's number."""
    outputs: Literals
    next_slots: Indices
    next_values: Literals
    writes: tuple[Write, ...]
    reads: tuple[Read, ...]
