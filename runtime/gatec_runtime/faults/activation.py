"""Which values the sites take in the good run. A site that is stuck at its only value needs no lane."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.faults.models import Faults, StuckAt
from gatec_runtime.observe.cone import Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import Stretch
from gatec_runtime.options import OPEN_END


class Activation:
    """An `Observer`. Raises `InputError` if the sites' logic is too large to follow."""

    sees_all = True

    def __init__(self, bundle: Bundle, model: StuckAt, faults: Faults) -> None:
        circuit, times = Circuit(bundle), bundle.probes.settled[-1] + 1  # a derived clock sees unsettled values
        self.evaluator = Evaluator(circuit, circuit.cone(model.site_nets(faults.site), times, "--faults"))
        self._nodes, places = np.unique(self.evaluator.results, return_inverse=True)
        self._places, self._other_value = places.reshape(times, -1), 1 - faults.kind
        self._taken = np.zeros((2, len(self._nodes)), np.bool_)
        self.is_sure = ~model.is_timed(faults.site)
        """The faults that cannot act unless their site's value in some delta shows it."""

    def take_activated(self) -> NDArray[np.bool_]:
        """The faults whose sites have had the other value since the last call."""
        taken, self._taken = self._taken, np.zeros_like(self._taken)
        return np.logical_or.reduce(taken[self._other_value, self._places])

    def begin(self, datasets: range) -> range:
        return range(OPEN_END)

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        lanes = self.evaluator.lanes
        running = lanes.marking(np.arange(len(stretch.steps))[:, None] < steps)
        unsettled = np.flatnonzero(~self._taken.all(axis=0))
        values = lanes.values[self._nodes[unsettled]]
        self._taken[0, unsettled] |= (~values & running).any(axis=1)
        self._taken[1, unsettled] |= (values & running).any(axis=1)

    def finish(self) -> list[str]:
        return []
