"""What a machine offers a process: cores, memory and GPUs, within the limits that were put on it."""

from __future__ import annotations

import contextlib
import math
import os
import resource
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gatec_runtime.errors import RunError

if TYPE_CHECKING:
    from gatec_runtime.engines.cuda import Device

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_LIST = Path("/proc/self/cgroup")

# The limit, the use, and the part of the use that is only cached files, in cgroups version 2 and version 1.
_MEMORY_FILES = (
    ("memory.max", "memory.current", ("active_file", "inactive_file")),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
)


@dataclass(frozen=True)
class Host:
    name: str
    processor: str
    core_set: frozenset[int]
    cores: int
    """No more than a container's quota keeps busy."""
    free_memory: int
    process_memory: int | None
    """What `ulimit -v` and `-d` leave to one process."""
    cpu_targets: tuple[str, ...]
    gpus: tuple[Device, ...]
    no_gpu: str
    """Why there are no `gpus`."""


def survey(with_gpus: bool) -> Host:
    from gatec_runtime.engines import cpu

    gpus: tuple[Device, ...] = ()
    no_gpu = ""
    if with_gpus:
        from gatec_runtime.engines import cuda

        try:
            gpus = tuple(cuda.devices())
        except RunError as error:
            no_gpu = str(error)
    return Host(
        name=os.uname().nodename,
        processor=_fields(Path("/proc/cpuinfo"), ":").get("model name", os.uname().machine),
        core_set=frozenset(os.sched_getaffinity(0)),
        cores=usable_cores(),
        free_memory=free_memory(),
        process_memory=_process_memory(),
        cpu_targets=tuple(cpu.supported_targets()),
        gpus=gpus,
        no_gpu=no_gpu,
    )


def usable_cores() -> int:
    cores = len(os.sched_getaffinity(0))
    for group in _control_groups("cpu"):
        for names in (("cpu.max",), ("cpu.cfs_quota_us", "cpu.cfs_period_us")):
            with contextlib.suppress(OSError, ValueError):
                quota, period = map(int, " ".join((group / name).read_text() for name in names).split())
                if quota > 0:
                    cores = min(cores, math.ceil(quota / period))
    return cores


def free_memory() -> int:
    free = _kilobytes("/proc/meminfo", "MemAvailable") or os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for group in _control_groups("memory"):
        for limit, use, caches in _MEMORY_FILES:
            with contextlib.suppress(OSError, ValueError):
                left = int((group / limit).read_text()) - int((group / use).read_text())
                statistics = _fields(group / "memory.stat", " ")
                free = min(free, left + sum(int(statistics.get(cache, 0)) for cache in caches))
    return max(free, 0)


def peak_memory() -> int:
    """The most memory that this process has held."""
    return _kilobytes("/proc/self/status", "VmHWM") or 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _process_memory() -> int | None:
    limits = [(resource.getrlimit(resource.RLIMIT_AS)[0], "VmSize")]
    limits += [(resource.getrlimit(resource.RLIMIT_DATA)[0], "VmData")]
    left = [limit - _kilobytes("/proc/self/status", use) for limit, use in limits if limit != resource.RLIM_INFINITY]
    return max(min(left), 0) if left else None


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of those above it, whose limits all hold."""
    for line in _lines(_CGROUP_LIST):
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_CGROUP_ROOT / controllers / folder for folder in (own, *own.parents))


def _kilobytes(path: str, field: str) -> int:
    return 1024 * int(_fields(Path(path), ":").get(field, "0").split()[0])


def _fields(path: Path, separator: str) -> dict[str, str]:
    return {name.strip(): value.strip() for name, _, value in (line.partition(separator) for line in _lines(path))}


def _lines(path: Path) -> list[str]:
    try:
        return path.read_text(errors="replace").splitlines()
    except OSError:
        return []
