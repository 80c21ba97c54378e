"""Nets and gates that a pass adds to a module, many at a time."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gatec.netlist.module import ZERO, Gates, Nets


class NewGates:
    """`gates` starts with those that the pass keeps, and new nets follow the module's own."""

    def __init__(self, net_count: int, kept: Gates) -> None:
        self.net_count, self.gates = net_count, [kept]
        self._places: tuple[ArrayLike, ArrayLike] = (0, 0)
        """The file and line of the next gates."""

    def new_nets(self, shape: int | tuple[int, ...]) -> Nets:
        first, self.net_count = self.net_count, self.net_count + int(np.prod(shape))
        return np.arange(first, self.net_count, dtype=np.int32).reshape(shape)

    def gate(
        self,
        table: int | NDArray[np.integer],
        a: ArrayLike,
        b: ArrayLike = ZERO,
        c: ArrayLike = ZERO,
        output: Nets | None = None,
    ) -> Nets:
        """Gives the outputs in an array that the caller may change."""
        inputs = np.stack(np.broadcast_arrays(a, b, c), axis=-1, dtype=np.int32)
        output = self.new_nets(inputs.shape[:-1]) if output is None else output
        file, line = (np.broadcast_to(np.int32(each), output.size) for each in self._places)  # type: ignore[arg-type]
        self.gates.append(
            Gates(np.full(output.size, table & 0xFF, np.uint8), inputs.reshape(-1, 3), output.ravel(), file, line)
        )
        return output.copy()
