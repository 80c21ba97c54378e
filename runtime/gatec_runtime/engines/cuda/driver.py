"""The CUDA driver, with its error codes turned into messages."""

from __future__ import annotations

import ctypes
import re
from contextlib import suppress
from functools import cache
from typing import Any

from gatec_runtime.errors import RunError

_UPDATE = "update the NVIDIA driver"
_NO_DRIVER = "no NVIDIA driver was found (libcuda.so.1 does not load); install the driver"
_EXPLANATIONS = {
    2: "out of memory; use fewer data sets, or compile with more --parts",
    34: "libcuda.so.1 is the toolkit's stub, not a driver; take its folder off LD_LIBRARY_PATH",
    35: f"the NVIDIA driver is too old; {_UPDATE}",
    46: "the GPU is busy, or reserved for another process",
    100: "the NVIDIA driver finds no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES",
    200: f"the driver cannot load the bundle's cubin; {_UPDATE}",
    209: "the bundle has no cubin that this GPU can run; compile it with this GPU's --target",
    214: "the GPU reports a fault in its memory",
    700: "a kernel launch failed: it used an illegal address",
    701: "a kernel launch failed: the GPU has too few registers or threads for it",
    702: "a kernel launch failed: it ran past the display's time limit",
    719: "a kernel launch failed",
    803: "the NVIDIA kernel module and libcuda.so.1 are of different versions; reboot, or reinstall the driver",
    804: f"this GPU cannot use the forward-compatibility package; {_UPDATE}",
}


class DriverError(RunError):
    """A failure of one GPU, or of the driver."""


@cache
def bindings() -> Any:
    """The module `cuda.bindings.driver`, started. Raises `RunError` with the reason if it cannot be."""
    try:
        ctypes.CDLL("libcuda.so.1")  # far quicker than the bindings at finding that there is none
    except OSError as error:
        raise RunError(_NO_DRIVER) from error
    try:
        from cuda.bindings import driver
    except ImportError as error:
        raise RunError("the CUDA bindings are missing; pip install cuda-bindings") from error
    _checked_call(driver, "cuInit", 0)
    _require(_checked_call(driver, "cuDriverGetVersion"), driver.CUDA_VERSION // 1000, "the installed CUDA bindings")
    return driver


def call(name: str, *arguments: Any) -> Any:
    """Make a driver call, and give its result: one value, or a list."""
    return _checked_call(bindings(), name, *arguments)


def clean_up(name: str, *arguments: Any) -> None:
    """Make a call that gives something back. After a failed launch these all repeat that error, which is known."""
    with suppress(DriverError):
        call(name, *arguments)


def attribute(ordinal: int, name: str) -> int:
    which = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
    return int(call("cuDeviceGetAttribute", which, call("cuDeviceGet", ordinal)))


def driver_version() -> str:
    return _version_text(call("cuDriverGetVersion"))


def require_driver(cuda_major: int, needed_by: str) -> None:
    _require(call("cuDriverGetVersion"), cuda_major, needed_by)


def _require(version: int, cuda_major: int, needed_by: str) -> None:
    if version // 1000 < cuda_major:
        raise RunError(
            f"the NVIDIA driver is too old: it supports CUDA {_version_text(version)}, "
            f"and {needed_by} need CUDA {cuda_major}; {_UPDATE}"
        )


def _version_text(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _checked_call(driver: Any, name: str, *arguments: Any) -> Any:
    try:
        status, *results = getattr(driver, name)(*arguments)
    except RuntimeError as error:  # the driver lacks that entry point
        raise DriverError(f"the NVIDIA driver is too old for the CUDA bindings ({error}); {_UPDATE}") from error
    except ValueError as error:
        if not (unnamed := re.fullmatch(r"(\d+) is not a valid CUresult", str(error))):
            raise
        raise _failure(name, int(unnamed[1]), f"error {unnamed[1]}") from error
    if status:
        raise _failure(name, int(status), status.name)
    return results[0] if len(results) == 1 else results


def _failure(name: str, code: int, spelling: str) -> DriverError:
    return DriverError(f"{_EXPLANATIONS.get(code, 'the GPU or its driver failed')} ({name} gave {spelling})")
