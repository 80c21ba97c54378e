"""A bundle on disk. Every file is checked against the manifest before it is used."""

from __future__ import annotations

import ctypes
import errno
import hashlib
import json
import os
from functools import cached_property
from pathlib import Path
from typing import Any

from gatec_runtime.bundle import logic, plan, probe, tables
from gatec_runtime.errors import InputError, RunError
from gatec_runtime.support import ffi

FORMAT = 3
"""Covers the manifest, the tables, and the calls between this package and a bundle's compiled code."""
OLDEST_FORMAT = 2
"""The tables of older formats can still be read, but only their own runtime can run them: see `gatec_runtime.older`."""

MANIFEST = "manifest.json"
PLAN = "plan.tables"
PROBES = "netlist.tables"
VARIANT = "variants/{number}/{name}"
"""A file that takes the place of another in one of the later variants that `--faults` makes."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def seal(manifest: dict[str, Any]) -> str:
    """The digest of everything else in a manifest, which names the bundle."""
    return digest(json.dumps({key: manifest[key] for key in manifest if key != "identity"}, sort_keys=True).encode())


class Bundle:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = Path(folder).absolute()
        try:
            manifest = json.loads((self.folder / MANIFEST).read_bytes())
        except OSError as error:
            raise InputError(
                f"{folder} is not a bundle: cannot read {MANIFEST} ({error.strerror}); make one with 'gatec compile'"
            ) from error
        except (ValueError, RecursionError) as error:
            raise self._damaged(MANIFEST, "is not JSON") from error
        if not isinstance(manifest, dict) or "format" not in manifest:
            raise self._damaged(MANIFEST, "has no format version")
        if manifest["format"] not in range(OLDEST_FORMAT, FORMAT + 1):
            raise InputError(
                f"{folder} has bundle format version {manifest['format']}, and this gatec reads {OLDEST_FORMAT} to "
                f"{FORMAT}; start the bundle with its own {self.folder / 'run'}, or compile it again"
            )
        if manifest.get("identity") != seal(manifest):
            raise self._damaged(MANIFEST, "was changed")
        self.manifest: dict[str, Any] = manifest
        self.is_older: bool = manifest["format"] < FORMAT
        self.identity: str = manifest["identity"]
        self.targets: tuple[str, ...] = tuple(manifest["targets"])
        self._number, self._variants = 0, {0: self}

    def variant(self, number: int) -> Bundle:
        """This bundle, with a variant's plan, netlist and code in place of its own."""
        if number not in self._variants:
            other = self._variants[number] = Bundle(self.folder)
            other.manifest, other._number = self.manifest, number
        return self._variants[number]

    @cached_property
    def plan(self) -> plan.Plan:
        return tables.load(self.read(PLAN), plan)

    @cached_property
    def probes(self) -> probe.Probes:
        return tables.load(self.read(PROBES), probe, logic)

    def read(self, name: str) -> bytes:
        name = self._own(name)
        try:
            data = (self.folder / name).read_bytes()
        except OSError as error:
            raise self._damaged(name, f"cannot be read ({error.strerror})") from error
        if digest(data) != self.manifest["files"].get(name):
            raise self._damaged(name, "does not match the manifest")
        return data

    def functions(self, name: str) -> ffi.Library:
        """Load one of the runtime's own libraries, such as `lib/link.so`."""
        return ffi.Library(self.library(name))

    def library(self, name: str) -> ctypes.CDLL:
        """Load any shared library of the bundle."""
        try:
            return load_library(self.folder / self._own(name), self.read(name))
        except OSError as error:
            raise InputError(
                f"{self.folder / name} does not load on this machine ({error}); compile the bundle here"
            ) from error

    def _own(self, name: str) -> str:
        own = VARIANT.format(number=self._number, name=name)
        return own if own in self.manifest["files"] else name

    def _damaged(self, name: str, fault: str) -> InputError:
        return InputError(f"the bundle {self.folder} is damaged: {name} {fault}; copy or compile it again")


_libraries: dict[str, ctypes.CDLL] = {}


def load_library(path: Path, code: bytes) -> ctypes.CDLL:
    """Load from a private copy: the loader goes by path, and would hand back earlier code from the same place."""
    key = digest(code)
    if key not in _libraries:
        copy = _private_copy(path, code)  # stays open, so that its path is never used twice
        try:
            _libraries[key] = ctypes.CDLL(f"/proc/self/fd/{copy}")
        except OSError:
            os.close(copy)
            raise
    return _libraries[key]


def _private_copy(path: Path, code: bytes) -> int:
    """A file descriptor. `ulimit -f` holds for a copy in memory too, and then the file itself has to serve."""
    copy = os.memfd_create(path.name)
    try:
        with open(copy, "wb", closefd=False) as file:
            file.write(code)
    except OSError as error:
        os.close(copy)
        if error.errno == errno.EFBIG and path.read_bytes() == code:
            return os.open(path, os.O_RDONLY)
        raise RunError(f"cannot copy {path} into memory: {error.strerror}") from error
    return copy
