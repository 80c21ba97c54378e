"""Builds the stand-in, and makes the environment in which a process finds it."""

import fcntl
import hashlib
import os
import re
import secrets
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from gatec.support.toolchain import cache_folder

SOURCES = Path(__file__).resolve().parent
FLAGS = ["-std=c++20", "-fPIC", "-pthread", "-fvisibility=hidden", "-Wall"]
FLAGS_BY_FOLDER = {"ptx": ["-O2", "-ftree-vectorize", "-march=native"], "driver": ["-O0"]}
ORDERS = ("forward", "reverse", "shuffle")
OUT_OF_MEMORY, LAUNCH_FAILED, UNKNOWN = 2, 719, 999


def environment(
    *,
    devices=4,
    target="sm_90",
    memory="8G",
    driver=13000,
    order="shuffle",
    seed=0,
    races=False,
    fail=(),
    log=None,
    counts=None,
    exclusive=False,
    cards=None,
):
    """This process's environment, changed so that a new process has the stand-in for its CUDA driver."""
    if order not in ORDERS:
        raise ValueError(f"the order is one of {', '.join(ORDERS)}, not '{order}'")
    paths = [str(library().parent), os.environ.get("LD_LIBRARY_PATH")]
    return {name: value for name, value in os.environ.items() if name != "CUDA_VISIBLE_DEVICES"} | {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, paths)),
        "FAKE_CUDA_DEVICES": str(devices),
        "FAKE_CUDA_CAPABILITY": str(int(target.removeprefix("sm_"))),
        "FAKE_CUDA_MEMORY": str(_byte_count(memory)),
        "FAKE_CUDA_DRIVER": str(driver),
        "FAKE_CUDA_ORDER": order,
        "FAKE_CUDA_SEED": str(seed),
        "FAKE_CUDA_RACES": str(int(races)),
        "FAKE_CUDA_FAIL": ",".join(map(_planned_failure, [fail] if isinstance(fail, str) else fail)),
        "FAKE_CUDA_LOG": os.path.abspath(log) if log else "",
        "FAKE_CUDA_COUNTS": os.path.abspath(counts) if counts else "",
        "FAKE_CUDA_LOCKS": str(library().with_name("cards")) if exclusive else "",
        "FAKE_CUDA_FIRST_LOCK": str(secrets.randbits(48) << 8),  # each environment is a machine of its own
        "FAKE_CUDA_CARDS": cards or ",".join(map(str, range(devices))),
    }


@cache
def library():
    """The path of libcuda.so.1, which is built if these sources have not been built on this kind of processor."""
    compiler = shlex.split(os.environ.get("CXX", "c++"))
    features = re.search(r"^(flags|Features).*|\Z", Path("/proc/cpuinfo").read_text(), re.MULTILINE)[0]
    key = hashlib.sha256(repr([compiler, FLAGS, FLAGS_BY_FOLDER, features]).encode())
    for source in sorted([*SOURCES.rglob("*.h"), *SOURCES.rglob("*.cpp")]):
        key.update(source.read_bytes())
    path = cache_folder() / "fake-cuda" / key.hexdigest()[:20] / "libcuda.so.1"
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path.with_name("lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not path.exists():
            _build(compiler, path)
    return path


def _build(compiler, path):
    """Each folder is compiled as one unit, since most of the time goes on the standard headers."""
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        jobs = []
        for folder, flags in FLAGS_BY_FOLDER.items():
            includes = (f'#include "{source}"\n' for source in sorted((SOURCES / folder).glob("*.cpp")))
            Path(scratch, f"{folder}.cpp").write_text("".join(includes))
            jobs.append(subprocess.Popen([*compiler, *FLAGS, *flags, "-c", f"{folder}.cpp"], cwd=scratch))
        statuses = [job.wait() for job in jobs]
        if any(statuses):
            raise RuntimeError("the stand-in CUDA driver did not compile")
        objects = [f"{folder}.o" for folder in FLAGS_BY_FOLDER]
        subprocess.run([*compiler, *FLAGS, "-shared", f"-Wl,-soname,{path.name}", *objects], cwd=scratch, check=True)
        os.replace(Path(scratch, "a.out"), path)


def _byte_count(size):
    match = re.fullmatch(r"(\d+)([KMG]?)", str(size))
    if not match:
        raise ValueError(f"'{size}' is not a size such as 4096, 64M or 8G")
    return int(match[1]) << {"": 0, "K": 10, "M": 20, "G": 30}[match[2]]


def _planned_failure(text):
    """Fill in what `CALL[:N[:RESULT]][@DEVICE]` leaves out."""
    match = re.fullmatch(r"(cu\w+)(?::(\d+))?(?::(\d+))?(?:@(\d+))?", text)
    if not match:
        raise ValueError(f"'{text}' is not CALL[:N[:RESULT]][@DEVICE]")
    call, number, result, device = match.groups()
    usual = OUT_OF_MEMORY if "Alloc" in call else LAUNCH_FAILED if re.search("Launch|Synchronize", call) else UNKNOWN
    return f"{call}:{number or 1}:{result or usual}@{device or -1}"
