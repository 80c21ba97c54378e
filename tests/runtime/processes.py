"""Start runs in the background, and find their processes."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path


@contextlib.contextmanager
def started(folder, line, **options):
    """A run in a process group of its own, which is gone when the block ends."""
    command = [sys.executable, "-m", "gatec", "run", folder, *line.split()]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, process_group=0, **pipes, **options) as launcher:
        try:
            yield launcher
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(launcher.pid, signal.SIGKILL)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def parts_of(launcher):
    """The process numbers of a run's parts, in order."""
    with contextlib.suppress(OSError):
        return [int(pid) for pid in Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()]
    return []


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def checkpoints(folder="saved"):
    return sorted(Path(folder).glob("*.ckpt"))
