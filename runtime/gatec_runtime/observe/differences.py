"""Watch nets as outputs are sampled, and find each data set's first cycle in which some differ from a reference."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.observe.cone import INPUT, Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import Stretch
from gatec_runtime.support.values import unpack_datasets

Bits = NDArray[np.uint8]

Sampling = Callable[[range], NDArray[np.intp] | slice]
"""Which of some cycles' steps are compared."""

Reference = Callable[[int, range], Bits]
"""For a data set and some cycles, the values and which of them are known: of shape (2, cycles, nets)."""


@dataclass(frozen=True, eq=False)
class Differing:
    """One data set's earliest cycle with a difference. Nets go by their places among the watched."""

    cycle: int
    nets: NDArray[np.intp]
    expected: Bits
    is_unknown: NDArray[np.bool_]
    """Both for each of `nets`."""
    packed_known: Bits
    """For all nets, whether they were compared then."""


class _Sampler:
    """The part of an `Observer` that gives some nets' lower and upper bounds, which without `--xprop` are one."""

    def __init__(self, bundle: Bundle, nets: Indices, sampling: Sampling, cycles: range) -> None:
        circuit = Circuit(bundle)
        bounds = [nets, circuit.upper_bounds(nets)] if bundle.plan.has_unknowns else [nets]
        self._cone = circuit.cone(np.concatenate(bounds), 1, "--compare-nets")
        self.evaluator = Evaluator(circuit, self._cone)
        self._nodes, self._sampling, self._cycles = self.evaluator.results.reshape(len(bounds), -1), sampling, cycles

    def begin(self, datasets: range) -> range:
        return self._cycles

    def finish(self) -> list[str]:
        return []

    def _bounds(self, stretch: Stretch) -> Bits:
        """Of shape (data sets, bounds, cycles, nets)."""
        lanes, steps = self.evaluator.lanes, len(stretch.steps)
        bits = unpack_datasets(lanes.values[self._nodes], steps * lanes.record.stride)
        return bits.reshape(*self._nodes.shape, steps, -1)[:, :, self._sampling(stretch.cycles)].transpose(3, 0, 2, 1)


class Comparison(_Sampler):
    sees_all = True

    def __init__(self, bundle: Bundle, nets: Indices, sampling: Sampling, cycles: range, reference: Reference) -> None:
        super().__init__(bundle, nets, sampling, cycles)
        self._reference = reference
        # An input that reaches no logic is never applied, whatever the stimulus says.
        inputs, nodes = bundle.plan.inputs, self._cone.nodes[self._nodes[0]]
        unused = np.flatnonzero(np.repeat([not port.used for port in inputs], [port.width for port in inputs]))
        self._has_value = (nodes["kind"] != INPUT) | ~np.isin(nodes["a"], unused)
        self.found: dict[int, Differing] = {}
        """By data set."""

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        rows = [row for row, dataset in enumerate(stretch.datasets) if cycles[row] and dataset not in self.found]
        if not rows:
            return
        bounds = self._bounds(stretch)
        for row in rows:
            values, known = self._reference(stretch.datasets[row], stretch.cycles)
            wrong = (np.bitwise_or.reduce(bounds[row] ^ values) & known & self._has_value)[: cycles[row]]
            if wrong.any():
                first = int(wrong.any(axis=1).argmax())
                nets = np.flatnonzero(wrong[first])
                is_unknown = bounds[row, 0, first, nets] != bounds[row, -1, first, nets]
                differing = Differing(
                    stretch.cycles[first], nets, values[first, nets], is_unknown, np.packbits(known[first])
                )
                self.found[stretch.datasets[row]] = differing


class Levels(_Sampler):
    sees_all = False

    def __init__(self, bundle: Bundle, nets: Indices, sampling: Sampling, cycles: range) -> None:
        super().__init__(bundle, nets, sampling, cycles)
        self.by_cycle: dict[int, str] = {}
        """A 0, 1 or x for each net."""

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        bounds = self._bounds(stretch)[0]
        for cycle, sums in zip(stretch.cycles, (bounds[0] + bounds[-1]).tolist(), strict=True):
            self.by_cycle[cycle] = "".join("0x1"[each] for each in sums)
