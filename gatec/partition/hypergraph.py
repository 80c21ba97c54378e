"""A chip as the partitioner sees it: weights and connections, and no names."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Hypergraph:
    """Nodes are instances of blocks, and single operations, slots and memories of the top.

    Signal `s` is driven by node `driver[s]`, and `reader[k]` reads `signal[k]`. A pair may repeat, a node may read
    itself, and a signal may have no reader. Top-level inputs and clocks are left out.
    """

    weight: NDArray[np.float64]
    """Each node's gates, which may be 0."""
    driver: NDArray[np.int32]
    registered: NDArray[np.bool_]
    """Whether a signal follows from its driver's state alone, so that one exchange a cycle can carry it."""
    signal: NDArray[np.int32]
    reader: NDArray[np.int32]
