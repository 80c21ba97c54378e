"""Run a bundle of an older format with the runtime that it carries.

That runtime is checked against the manifest, and imported under a name of its own from an archive in memory, where the
processes of its parts find it too. It raises this runtime's errors.
"""

from __future__ import annotations

import dataclasses
import importlib
import os
import sys
import zipfile
from collections.abc import Iterable
from types import ModuleType

from gatec_runtime import errors
from gatec_runtime.bundle import Bundle, digest
from gatec_runtime.options import Options, flag

_PACKAGE = "gatec_runtime"


def module(bundle: Bundle, name: str) -> ModuleType:
    """A module of the bundle's own runtime, such as `.cli`, or with `.` the package."""
    sources = {file: bundle.read(file) for file in bundle.manifest["files"] if file.startswith(f"{_PACKAGE}/")}
    package = f"{_PACKAGE}_{digest(b''.join(sources.values()))[:16]}"
    if package not in sys.modules:
        memory = os.memfd_create(package)
        with open(memory, "wb", closefd=False) as file, zipfile.ZipFile(file, "w") as archive:
            for path, text in sources.items():
                archive.writestr(path.replace(_PACKAGE, package), text.replace(_PACKAGE.encode(), package.encode()))
        sys.path.append(f"{os.path.realpath('/proc/self')}/fd/{memory}")
        sys.modules[f"{package}.errors"] = errors
        importlib.import_module(package)
    return importlib.import_module(name, package)


def check_options(bundle: Bundle, given: Iterable[str]) -> None:
    """Refuse the options that came after the bundle's runtime."""
    known, then = (
        {each.name for each in dataclasses.fields(kind)} for kind in (Options, module(bundle, ".options").Options)
    )
    for name in sorted((known - then).intersection(given)):
        raise errors.InputError(f"{flag(name)} came after the gatec that compiled {bundle.folder}; compile it again")
