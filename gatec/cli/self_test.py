"""Compiles a small design for one device, runs it there, and checks it against NumPy."""

from __future__ import annotations

from contextlib import closing
from importlib import resources
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import gatec
from gatec.backends import is_gpu
from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cpu import CpuEngine
from gatec_runtime.engines.cuda import CudaEngine
from gatec_runtime.engines.engine import Burst, Setup
from gatec_runtime.errors import RunError

_DATASETS, _CYCLES, _UNITS, _ROWS = 200, 40, 8, 8


def check(folder: Path, target: str, device: int) -> None:
    """Raises `RunError` unless the device gives the right outputs. Bundles are kept in `folder` for the next."""
    if not (folder / target).exists():
        source = str(resources.files("gatec.templates") / "self_test.v")
        gatec.compile(source, clocks=["clk"], targets=[target], output=folder / target)
    bundle = Bundle(folder / target)

    random = np.random.default_rng(0)
    address = random.integers(_ROWS, size=(_DATASETS, _CYCLES), dtype=np.uint8)
    x = random.integers(256, size=(_DATASETS, _CYCLES, _UNITS), dtype=np.uint8)
    y = np.zeros((_DATASETS, _CYCLES), np.uint64)
    setup = Setup(target, part=0, datasets=_DATASETS, device=device)
    with closing((CudaEngine if is_gpu(target) else CpuEngine)(bundle, setup)) as engine:
        engine.run(Burst(0, _CYCLES, {0: address, 1: _joined(x)}, {0: y}))
    if wrong := np.count_nonzero(y != _joined(_model(address, x))):
        raise RunError(f"{wrong:,} of {y.size:,} outputs were wrong; do not use this device, and please report it")


def _model(address: NDArray[np.uint8], x: NDArray[np.uint8]) -> NDArray[np.uint8]:
    y, sums, every = np.zeros_like(x), np.zeros((_DATASETS, _ROWS, _UNITS), np.uint8), np.arange(_DATASETS)
    for cycle in range(_CYCLES):
        y[:, cycle] = sums[every, address[:, cycle]] ^ (x[:, cycle - 1] if cycle else 0)
        sums[every, address[:, cycle]] += x[:, cycle]
    return y


def _joined(units: NDArray[np.uint8]) -> NDArray[np.uint64]:
    return units.view(np.uint64)[..., 0]
