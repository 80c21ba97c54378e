"""Compiles CUDA C to cubins with NVRTC, which needs no GPU and no driver."""

from __future__ import annotations

import re
import struct
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from gatec.support import toolchain
from gatec_runtime.bundle.cuda_program import Resources
from gatec_runtime.errors import RunError

_OPTIONS = (
    "--std=c++17",
    "--no-cache",  # NVRTC's own cache would start the driver, and loses the log
    "--ptxas-options=-v",
    "-lineinfo",  # the machine code is the same, and the cubin carries its PTX for profilers and tests
)
_INSTRUCTION_BYTES = 16


@dataclass(frozen=True)
class Cubin:
    data: bytes
    resources: Resources


def version() -> tuple[int, int]:
    major, minor = _call("nvrtcVersion")
    return major, minor


def supported_targets() -> list[str]:
    return [f"sm_{number}" for number in _call("nvrtcGetSupportedArchs")[0]]


def compile_source(name: str, source: str, target: str) -> Cubin:
    """Takes the cubin from the cache where it can. Threads may call this side by side."""
    options = (f"-arch={target}", *_OPTIONS)
    key = (_library_identity(), name, source, *options)
    entry = toolchain.cached("cubins", key, lambda: b"\0".join(_compile(name, source, options))).read_bytes()
    log, _, data = entry.partition(b"\0")
    registers = max(map(int, re.findall(rb"Used (\d+) registers", log)), default=0)
    spill_bytes = sum(map(int, re.findall(rb"(\d+) bytes spill (?:stores|loads)", log)))
    return Cubin(data, Resources(registers, spill_bytes, _code_bytes(data) // _INSTRUCTION_BYTES))


def _compile(name: str, source: str, options: tuple[str, ...]) -> tuple[bytes, bytes]:
    """The log and the cubin."""
    path = f"/{name}"  # the line table would put the current folder before a relative name
    (program,) = _call("nvrtcCreateProgram", source.encode(), path.encode(), 0, [], [])
    try:
        (status,) = _bindings().nvrtcCompileProgram(program, len(options), [option.encode() for option in options])
        log = _fetch("ProgramLog", program).replace(b"\0", b"")
        if status:
            raise RunError(f"NVRTC could not compile {name} ({status.name}):\n{log.decode(errors='replace')[:4000]}")
        return log, _fetch("CUBIN", program)
    finally:
        _bindings().nvrtcDestroyProgram(program)


def _fetch(what: str, program: Any) -> bytes:
    buffer = bytearray(*_call(f"nvrtcGet{what}Size", program))
    _call(f"nvrtcGet{what}", program, buffer)
    return bytes(buffer)


def _code_bytes(cubin: bytes) -> int:
    """The size of the ELF sections that are executable."""
    (table,), (entry_size, count) = struct.unpack_from("<Q", cubin, 0x28), struct.unpack_from("<HH", cubin, 0x3A)
    sections = (struct.unpack_from("<8xQ16xQ", cubin, table + index * entry_size) for index in range(count))
    executable = 4
    return sum(size for flags, size in sections if flags & executable)


@cache
def _library_identity() -> str:
    """NVRTC reports no patch level, so the size of its library stands in for one."""
    loaded = version()
    paths = {line.split(maxsplit=5)[-1] for line in Path("/proc/self/maps").read_text().splitlines()}
    sizes = sorted(Path(path).stat().st_size for path in paths if "libnvrtc.so" in path and Path(path).exists())
    return f"{loaded} {sizes}"


def _call(name: str, *arguments: Any) -> list[Any]:
    status, *results = getattr(_bindings(), name)(*arguments)
    if status:
        raise RunError(f"NVRTC failed: {name} gave {status.name}")
    return results


@cache
def _bindings() -> Any:
    try:
        from cuda.bindings import nvrtc

        nvrtc.nvrtcVersion()
    except (ImportError, RuntimeError, OSError) as error:
        raise RunError(
            "GPU targets need NVRTC, which does not load; pip install cuda-python nvidia-cuda-nvrtc, "
            "or compile with --target cpu"
        ) from error
    return nvrtc
