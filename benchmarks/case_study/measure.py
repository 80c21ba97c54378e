"""Run a command, and measure it together with all the processes that it starts."""

from __future__ import annotations

import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gatec_runtime.errors import RunError

Figures = dict[str, Any]

_SAMPLE_SECONDS = 0.05


def gatec(*arguments: object, environment: Mapping[str, str] | None = None, under: Sequence[object] = ()) -> Figures:
    """The time and memory of a gatec command. A failed comparison is a result; any other failure is an error."""
    command = list(map(str, [*under, sys.executable, "-m", "gatec", *arguments]))
    began, cpu_before, peak = time.perf_counter(), _cpu_seconds(), 0
    with tempfile.TemporaryFile("w+") as output:
        process = subprocess.Popen(command, stdout=output, stderr=output, env=environment)
        try:
            while process.returncode is None:
                peak = max(peak, _resident_bytes(process.pid))
                with contextlib.suppress(subprocess.TimeoutExpired):
                    process.wait(_SAMPLE_SECONDS)
        finally:
            process.terminate()
            process.wait()
        if process.returncode not in (0, 1):
            output.seek(0)
            raise RunError(f"gatec {arguments[0]} ended with status {process.returncode}:\n{output.read()}")
    return {
        "wall_seconds": time.perf_counter() - began,
        "cpu_seconds": _cpu_seconds() - cpu_before,
        "peak_bytes": peak,
    }


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _resident_bytes(process: int) -> int:
    """Of a process and its descendants. A page that several of them share counts for each."""
    folder = Path("/proc", str(process))
    try:
        pages = int((folder / "statm").read_text().split()[1])
        children = [int(child) for file in folder.glob("task/*/children") for child in file.read_text().split()]
    except OSError:  # it has just ended
        return 0
    return pages * os.sysconf("SC_PAGE_SIZE") + sum(map(_resident_bytes, children))
