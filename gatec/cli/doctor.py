"""Show what this machine can do, and test each device.

example:
  gatec doctor

Exit status 0 means that every device found passed its self-test. A machine needs no GPU to pass.
"""

from __future__ import annotations

import argparse
import platform
import tempfile
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from gatec import synth
from gatec.cli import self_test
from gatec.support import toolchain
from gatec_runtime.engines.cuda.driver import driver_version
from gatec_runtime.engines.host import survey
from gatec_runtime.errors import GatecError, RunError
from gatec_runtime.support.names import counted, in_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def run(arguments: argparse.Namespace) -> int:
    host = survey(with_gpus=True)
    _show(
        "gatec", f"{metadata.version('gatec')}, Python {platform.python_version()}, NumPy {metadata.version('numpy')}"
    )
    _show("cache", str(toolchain.cache_folder()))
    _show("CPU", f"{host.processor}, {counted(host.cores, 'core')}, {in_bytes(host.free_memory)} free")
    _show("CPU targets", ", ".join(host.cpu_targets))
    can_compile = _try("C compiler", toolchain.c_compiler_version)
    _try("Yosys", lambda: synth.find_yosys().version, otherwise="missing, and only 'gatec synth' needs it")
    _try("NVRTC", _nvrtc, otherwise="missing")
    has_driver = _try("CUDA driver", lambda: f"for CUDA {driver_version()}", otherwise="not usable")
    for gpu in host.gpus:
        memory = f"{in_bytes(gpu.free_memory)} of {in_bytes(gpu.total_memory)} free"
        _show(f"GPU {gpu.ordinal}", f"{gpu.name}, {gpu.target}, {memory}")
    if not host.gpus:
        _show("GPU", "none is usable, so runs will take the CPU" + (f": {host.no_gpu}" if has_driver else ""))
    if not can_compile:
        raise RunError("the self-tests need a C compiler; bundles compiled on another machine can still run here")

    print("\nself-tests")
    devices = [(target, target, 0) for target in host.cpu_targets]
    devices += [(f"GPU {gpu.ordinal}", gpu.target, gpu.ordinal) for gpu in host.gpus]
    with tempfile.TemporaryDirectory(prefix="gatec-doctor-") as folder:
        failed = [name for name, target, ordinal in devices if not _self_test(name, Path(folder), target, ordinal)]
    if failed:
        raise RunError(f"the self-test failed on {', '.join(failed)}")
    return 0


def _nvrtc() -> str:
    from gatec.backends.cuda import nvrtc

    major, minor = nvrtc.version()
    targets = nvrtc.supported_targets()
    return f"{major}.{minor}, for {targets[0]} to {targets[-1]}; CUDA bindings {metadata.version('cuda-bindings')}"


def _self_test(name: str, folder: Path, target: str, ordinal: int) -> bool:
    def test() -> str:
        self_test.check(folder, target, ordinal)
        return "passed"

    return _try(f"  {name}", test)


def _try(name: str, describe: Callable[[], str], otherwise: str = "FAILED") -> bool:
    try:
        _show(name, describe())
    except GatecError as error:
        _show(name, f"{otherwise}: {error}")
        return False
    return True


def _show(name: str, text: str) -> None:
    print(f"{name:<13} {text}", flush=True)
