"""A run of the chip: its weights, its tokens, and the outputs that the C model expects of it."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec.designs.transformer.model import INTERVAL, LATENCY, Model, load_library
from gatec.designs.transformer.stages import Stage
from gatec.support.toolchain import cores
from gatec_runtime.support.files import reserve, writing

Ports = dict[str, NDArray[Any]]
"""Each port's values for one data set, as in a vector file: (cycles,), or (cycles, words) past 64 bits."""

PATTERN = "*.weights"
INPUTS = ("rst", "start", "token")

# With these ranges a product keeps about the size of its input, so values neither grow nor fade along the layers.
_LARGEST_WEIGHT, _LARGEST_BIAS, _LARGEST_TOKEN = 96, 8, 96
_WINDOW = 2048


@dataclass(frozen=True)
class Workload:
    """One cycle of reset, the loading of the weights, and then tokens back to back."""

    stage: Stage
    layers: int
    experts: int
    datasets: int = 64
    tokens: int | None = 8
    """None for tokens in every cycle that can take one, until `stop`."""
    stop: int | None = None
    """The number of cycles, if the run is not to end when the last token has left."""
    seed: int = 0

    def leaves(self, token: int, layer: int) -> int:
        """The cycle in which a layer shows a token's result. Both count from 0."""
        return self.enters(token) + LATENCY * (layer + 1)

    def enters(self, token: int) -> int:
        return 1 + self.stage.depth + INTERVAL * token

    @property
    def cycles(self) -> int:
        return self.stop or self.leaves((self.tokens or 1) - 1, self.layers - 1) + 1

    @cached_property
    def weights(self) -> NDArray[np.int8]:
        """Of shape (layers, experts, vectors, width), with each expert's bias first."""
        random = np.random.default_rng([self.seed, 0])
        shape = (self.layers, self.experts, self.stage.vectors, self.stage.width)
        weights = random.integers(-_LARGEST_WEIGHT, _LARGEST_WEIGHT, shape, np.int8, endpoint=True)
        weights[:, :, 0] //= _LARGEST_WEIGHT // _LARGEST_BIAS
        return weights

    @property
    def image(self) -> NDArray[np.uint64]:
        """The weights as an image for `PATTERN`."""
        return as_port(self.weights.reshape(self.layers * self.experts, self.stage.depth, -1))

    def windows(self, dataset: int) -> Iterator[Ports]:
        """The inputs and the expected outputs of one data set, some cycles at a time."""
        model = Model(self.stage, self.weights)
        random = np.random.default_rng([self.seed, 1, dataset])
        end = self.enters(self.tokens) if self.tokens else self.cycles
        for first in range(0, self.cycles, _WINDOW):
            cycle = np.arange(first, min(first + _WINDOW, self.cycles))
            start = (self.enters(0) <= cycle) & (cycle < end) & ((cycle - self.enters(0)) % INTERVAL == 0)
            token = np.zeros((len(cycle), self.stage.width), np.int8)
            token[start] = random.integers(-_LARGEST_TOKEN, _LARGEST_TOKEN, token[start].shape, endpoint=True)
            outputs = model.run(start.view(np.uint8), token)
            yield {
                "rst": (cycle == 0).view(np.uint8),
                "start": start.view(np.uint8),
                "token": as_port(token),
                "done": outputs.done[-1],
                "result": as_port(outputs.result[-1]),
                "choices": as_port(outputs.choice.T),
                "checksums": as_port(outputs.checksum.T),
            }

    def vectors(self) -> Ports:
        """Every port's values for all the data sets and cycles, in memory."""
        runs = [list(self.windows(dataset)) for dataset in range(self.datasets)]
        return {port: np.stack([np.concatenate([each[port] for each in run]) for run in runs]) for port in runs[0][0]}

    def write_vectors(self, stimulus: Path, expected: Path) -> None:
        """Fill two new folders with a `.npy` file for each port. Memory does not grow with the cycles."""
        load_library(self.stage)
        sample = next(Workload(self.stage, self.layers, experts=1, stop=1).windows(0))
        with writing(expected), contextlib.ExitStack() as stack:
            stimulus.mkdir()
            expected.mkdir()
            files = {}
            for port, values in sample.items():
                path = (stimulus if port in INPUTS else expected) / f"{port}.npy"
                files[port] = stack.enter_context(contextlib.closing(_PortFile(path, values, self)))

            def write_dataset(dataset: int) -> None:
                for number, window in enumerate(self.windows(dataset)):
                    for port, values in window.items():
                        files[port].write(dataset, number * _WINDOW, values)

            with ThreadPoolExecutor(cores()) as pool:
                list(pool.map(write_dataset, range(self.datasets)))


def as_port(fields: NDArray[Any]) -> NDArray[Any]:
    """Join the last axis, lowest field first, into one value of the type that a port of that width has."""
    data = np.ascontiguousarray(fields).view(np.uint8)
    size = data.shape[-1]
    word = next((word for word in (1, 2, 4) if size <= word), 8)
    words = np.pad(data, [(0, 0)] * (data.ndim - 1) + [(0, -size % word)]).view(f"<u{word}")
    return words if size > 8 else words[..., 0]


class _PortFile:
    """A `.npy` file that several threads fill, in any order."""

    def __init__(self, path: Path, sample: NDArray[Any], workload: Workload) -> None:
        self._file = path.open("wb")
        self._cycles, self._cycle_size = workload.cycles, sample.nbytes
        shape = (workload.datasets, workload.cycles, *sample.shape[1:])
        header = {"descr": sample.dtype.str, "fortran_order": False, "shape": shape}
        np.lib.format.write_array_header_1_0(self._file, header)
        self._file.flush()
        self._start = self._file.tell()
        reserve(self._file.fileno(), self._offset(workload.datasets, 0), path)

    def write(self, dataset: int, cycle: int, values: NDArray[Any]) -> None:
        os.pwrite(self._file.fileno(), values.tobytes(), self._offset(dataset, cycle))

    def close(self) -> None:
        self._file.close()

    def _offset(self, dataset: int, cycle: int) -> int:
        return self._start + (dataset * self._cycles + cycle) * self._cycle_size
