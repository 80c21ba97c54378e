"""model.c, called from Python."""

from __future__ import annotations

import ctypes
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gatec.designs.transformer.stages import FOLDER, Stage
from gatec.support.toolchain import shared_library

LATENCY = 7
"""Cycles from a layer's `start` to its `done`."""
INTERVAL = 6
"""The fewest cycles from one token to the next."""


@dataclass(frozen=True, eq=False)
class Outputs:
    """What every layer shows in some cycles, by layer and then by cycle."""

    done: NDArray[np.uint8]
    result: NDArray[np.int8]
    choice: NDArray[np.uint16]
    checksum: NDArray[np.uint32]


class Model:
    """The chip for one data set, from reset. `weights` has the shape (layers, experts, vectors, width)."""

    def __init__(self, stage: Stage, weights: NDArray[np.int8]) -> None:
        self._library = load_library(stage)
        self._weights = np.ascontiguousarray(weights, np.int8)
        layers, self._experts = weights.shape[:2]
        self._state = np.zeros((layers, self._library.layer_size(self._experts)), np.uint8)

    def run(self, start: NDArray[np.uint8], token: NDArray[np.int8]) -> Outputs:
        """The next cycles, given `start` of shape (cycles,) and `token` of shape (cycles, width)."""
        layers, cycles = len(self._weights), len(start)
        outputs = Outputs(
            done=np.empty((layers, cycles), np.uint8),
            result=np.empty((layers, *token.shape), np.int8),
            choice=np.empty((layers, cycles), np.uint16),
            checksum=np.empty((layers, cycles), np.uint32),
        )
        for layer, (state, weights) in enumerate(zip(self._state, self._weights, strict=True)):
            shown = [values[layer] for values in vars(outputs).values()]
            self._library.run_cycles(state, weights, self._experts, cycles, start, token, *shown)
            start, token = outputs.done[layer], outputs.result[layer]
        return outputs


@cache
def load_library(stage: Stage) -> ctypes.CDLL:
    flags = [
        "-ftree-vectorize",
        "-fno-math-errno",
        *(f"-D{name}={value}" for name, value in stage.parameters.items()),
        "-lm",
    ]
    library = ctypes.CDLL(str(shared_library({"model.c": (FOLDER / "model.c").read_bytes()}, flags)))
    u8, i8, u16, u32 = (np.ctypeslib.ndpointer(kind, flags="C") for kind in ("u1", "i1", "u2", "u4"))
    library.layer_size.restype = ctypes.c_size_t
    library.run_cycles.argtypes = [u8, i8, ctypes.c_int, ctypes.c_int, u8, i8, u8, i8, u16, u32]
    library.run_cycles.restype = None
    return library
