"""The C compiler, and the cache of what gatec has built."""

from __future__ import annotations

import atexit
import ctypes
import hashlib
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from gatec_runtime.errors import RunError
from gatec_runtime.support import ffi
from gatec_runtime.support.files import writing

_FLAGS = ("-O2", "-std=gnu11", "-fPIC", "-pthread", "-fno-ident")


@cache
def cache_folder() -> Path:
    """`$GATEC_CACHE`, or the user's cache. Where that cannot be written, a folder that lasts for this process."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    folder = Path(os.environ.get("GATEC_CACHE") or Path(home, "gatec")).absolute()
    return folder if can_write(folder) else spare_folder()


@cache
def spare_folder() -> Path:
    """Takes what a cache cannot, until this process ends."""
    folder = Path(tempfile.mkdtemp(prefix="gatec-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def can_write(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return False
    return True


def cached(kind: str, key: Iterable[str | bytes], make: Callable[[], bytes]) -> Path:
    """The file that holds what `make` gives. `key` must cover all that it depends on. A full cache is passed over."""
    digest = hashlib.sha256()
    for item in key:
        digest.update(hashlib.sha256(item.encode() if isinstance(item, str) else item).digest())
    name = Path(kind, digest.hexdigest()[:40])
    path = cache_folder() / name
    with suppress(OSError):
        if hashlib.sha256(path.read_bytes()).digest() == path.with_suffix(".sha256").read_bytes():
            return path
    data = make()
    with suppress(OSError):
        return _store(path, data)
    with writing(spare_folder() / name):
        return _store(spare_folder() / name, data)


def _store(path: Path, data: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    for target, contents in ((path, data), (path.with_suffix(".sha256"), hashlib.sha256(data).digest())):
        handle, draft = tempfile.mkstemp(dir=path.parent)
        try:
            with open(handle, "wb") as file:
                file.write(contents)
            os.replace(draft, target)
        finally:
            Path(draft).unlink(missing_ok=True)
    return path


def cores() -> int:
    return len(os.sched_getaffinity(0))


def c_compiler() -> list[str]:
    command = shlex.split(os.environ.get("CC", "")) or [next(filter(shutil.which, ("cc", "gcc", "clang")), "cc")]
    if not shutil.which(command[0]):
        raise RunError(f"no C compiler: '{command[0]}' was not found; install gcc or clang, or set CC")
    return command


@cache
def c_compiler_version() -> str:
    return _call([*c_compiler(), "--version"], ".").partition("\n")[0]


def shared_library(sources: Mapping[str, str | bytes], flags: Sequence[str] = ()) -> Path:
    """Compile the `.c`, `.s` and `.S` files among `sources` side by side, and link them. Others can be included.

    Any `.o` files, from `object_file`, are linked in too.
    """
    return _linked(sources, flags, "-shared")


def object_file(sources: Mapping[str, str | bytes], flags: Sequence[str] = ()) -> Path:
    """As `shared_library`, but one object, for code that many libraries hold."""
    return _linked(sources, [*flags, "-nostdlib"], "-r")


def _linked(sources: Mapping[str, str | bytes], flags: Sequence[str], kind: str) -> Path:
    def build() -> bytes:
        with tempfile.TemporaryDirectory(prefix="gatec-") as folder:
            for name, text in sources.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(text.encode() if isinstance(text, str) else text)
            units = sorted(name for name in sources if name.endswith((".c", ".s", ".S")))
            command = [*c_compiler(), *_FLAGS, "-I."]
            with ThreadPoolExecutor(cores()) as pool:
                list(pool.map(lambda unit: _call([*command, "-c", unit, "-o", f"{unit}.o", *flags], folder), units))
            objects = [*(f"{unit}.o" for unit in units), *sorted(name for name in sources if name.endswith(".o"))]
            _call([*command, kind, "-Wl,-z,noexecstack", *objects, *flags], folder)
            return Path(folder, "a.out").read_bytes()

    key = [c_compiler_version(), *c_compiler(), *_FLAGS, *flags, *(x for item in sorted(sources.items()) for x in item)]
    return cached("libraries", key, build)


def library_from(source: Path, flags: Sequence[str] = (), headers: Sequence[Path] = ()) -> Path:
    """A library for `ffi`, from one C file or a folder of them. `headers` and those beside `source` can be included."""
    files = sorted([*source.parent.glob("*.h"), *(source.glob("*.[ch]") if source.is_dir() else [source])])
    sources = {str(file.relative_to(source.parent)): file.read_text("utf-8") for file in files}
    prototypes = "\n".join(found[0] for text in sources.values() for found in ffi.PROTOTYPE.finditer(text))
    sources["prototypes.c"] = f"const char *const gatec_prototypes = {json.dumps(prototypes)};\n"
    return shared_library(sources | {file.name: file.read_text("utf-8") for file in headers}, flags)


@cache
def native(source: Path, *headers: Path) -> ffi.Library:
    """The compiler's own C code, built when it is first called."""
    return ffi.Library(ctypes.CDLL(str(library_from(source, ["-Wl,-Bsymbolic", "-lm"], headers))))


def _call(command: Sequence[str], folder: str) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    if done.returncode:
        raise RunError(f"'{shlex.join(command)}' failed:\n{done.stderr[-4000:]}")
    return done.stdout
