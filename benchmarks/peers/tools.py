"""Finding, installing and calling the peers, and keeping what they build."""

from __future__ import annotations

import hashlib
import json
import os
import re
import resource
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import jinja2

from gatec.support.toolchain import cache_folder
from gatec_runtime.errors import RunError

_OLDEST = {"verilator": (5, 30), "yosys": (0, 23), "iverilog": (11, 0)}


@dataclass(frozen=True)
class Tool:
    path: Path
    version: str

    @property
    def number(self) -> tuple[int, ...]:
        return tuple(map(int, self.version.split(".")))


def call(*command: object, folder: Path | None = None, environment: Mapping[str, str] | None = None) -> str:
    words = list(map(str, command))
    done = subprocess.run(words, cwd=folder, env={**os.environ, **(environment or {})}, capture_output=True, text=True)
    if done.returncode:
        raise RunError(f"'{' '.join(words)}' failed:\n{(done.stdout + done.stderr)[-3000:]}")
    return done.stdout


def _installed(name: str, folders: Iterable[str | Path]) -> list[Tool]:
    paths = [Path(found) for folder in folders if (found := shutil.which(name, path=str(folder)))]
    tools = [Tool(path, match[0]) for path in paths if (match := re.search(r"\d+\.\d+", call(path, "-V")))]
    return [tool for tool in tools if tool.number >= _OLDEST[name]]


@cache
def every(name: str) -> list[Tool]:
    """The copies of a program that are new enough, in the order of the PATH. With none, it comes from conda-forge."""
    own = cache_folder() / "benchmarks" / name
    if found := _installed(name, [*dict.fromkeys(os.get_exec_path()), own / "bin"]):
        return found
    installer = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    if not installer:
        oldest = "{}.{:03}" if name == "verilator" else "{}.{}"
        raise RunError(f"install {name} {oldest.format(*_OLDEST[name])} or later, or micromamba, which can fetch it")
    call(installer, "create", "--yes", "--prefix", own, "--override-channels", "--channel", "conda-forge", name)
    return _installed(name, [own / "bin"])


def newest(name: str) -> Tool:
    return max(every(name), key=lambda tool: tool.number)


def cpu_seconds() -> float:
    """The processor time of all the programs that have been called so far."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class NotBuiltError(Exception):
    """Something is not in the cache, and may not be built."""


def built(kind: str, key: Iterable[str | bytes], make: Callable[[Path], object] | None) -> tuple[Path, float]:
    """A folder that `make` has filled, now or in an earlier run, and the processor time that it took."""
    name = hashlib.sha256(b"\0".join(item.encode() if isinstance(item, str) else item for item in key))
    folder = cache_folder() / "benchmarks" / f"{kind}-{name.hexdigest()[:16]}"
    record = folder / "built.json"
    if not record.exists():
        if make is None:
            raise NotBuiltError
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True, exist_ok=True)
        start = cpu_seconds()
        make(folder)
        record.write_text(json.dumps({"cpu_seconds": cpu_seconds() - start}))
    return folder, json.loads(record.read_text())["cpu_seconds"]


def render(template: str, **values: object) -> str:
    text = Path(__file__).with_name(template).read_text()
    escape = ".svg" in template
    return jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True, autoescape=escape).render(values)
