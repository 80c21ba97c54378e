"""Build a model's shared library, and read what it declares."""

from __future__ import annotations

import ctypes
import subprocess
import tempfile
from dataclasses import dataclass
from itertools import count, takewhile
from pathlib import Path

import gatec_runtime
from gatec.support.toolchain import c_compiler
from gatec_runtime.bundle import load_library
from gatec_runtime.engines.models import records
from gatec_runtime.errors import InputError

HEADER_FOLDER = Path(gatec_runtime.__file__).parent / "native"

_FLAGS = ("-O2", "-fPIC", "-shared", "-fno-ident", "-Wl,--no-undefined", "-Werror=implicit-function-declaration")
_ELF = b"\x7fELF"


@dataclass(frozen=True)
class DeclaredPort:
    name: str
    role: int
    width: int
    follows: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class Library:
    file: Path
    name: str
    """Its file in the bundle."""
    code: bytes
    record: records.Model
    ports: tuple[DeclaredPort, ...]


def read_library(file: Path, name: str) -> Library:
    try:
        code = file.read_bytes()
    except OSError as error:
        raise InputError(f"cannot read the model {file}: {error.strerror}") from error
    if file.suffix == ".c":
        code = _compile(file)
    elif not code.startswith(_ELF):
        raise InputError(f"{file}: a model is C source (.c) or a shared library; build other languages into a library")
    record = _record(file, code)
    listed = takewhile(lambda port: port.name, (record.ports[index] for index in count()))
    ports = [DeclaredPort(_text(p.name), p.role, p.width, tuple(_text(p.follows).split())) for p in listed]
    return Library(file, name, code, record, tuple(ports))


def _compile(file: Path) -> bytes:
    """From the file's own folder, so that no path reaches the code. Not cached, since it may include anything."""
    with tempfile.TemporaryDirectory(prefix="gatec-") as folder:
        library = Path(folder, "model.so")
        command = [*c_compiler(), *_FLAGS, f"-I{HEADER_FOLDER}", f"./{file.name}", "-o", str(library), "-lm"]
        done = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, errors="replace", check=False)
        if done.returncode:
            raise InputError(f"the model {file} does not compile:\n{done.stderr[:4000].rstrip()}")
        return library.read_bytes()


def _record(file: Path, code: bytes) -> records.Model:
    try:
        library = load_library(file, code)
        version = ctypes.c_uint32.in_dll(library, "gatec_model").value
    except OSError as error:
        raise InputError(f"the model {file} does not load as a shared library on this machine: {error}") from error
    except ValueError as error:
        header = HEADER_FOLDER / "gatec_model.h"
        raise InputError(f"{file} does not define 'const struct gatec_model gatec_model'; see {header}") from error
    if version != records.VERSION:
        raise InputError(
            f"{file} is a model of version {version}, and this gatec takes version {records.VERSION}; "
            f"set '.version = GATEC_MODEL_VERSION' and build it with {HEADER_FOLDER / 'gatec_model.h'}"
        )
    record = records.Model.in_dll(library, "gatec_model")
    if not record.ports or not record.evaluate:
        raise InputError(f"{file}: the model's 'ports' and 'evaluate' must both be set")
    return record


def _text(text: bytes | None) -> str:
    return (text or b"").decode(errors="replace")
