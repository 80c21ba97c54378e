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
from collections.abc import Mapping
from types import ModuleType
from typing import Any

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
        with open(memory, "wb", closefd=False) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, text in sources.items():
                archive.writestr(path.replace(_PACKAGE, package), text.replace(_PACKAGE.encode(), package.encode()))
        sys.path.append(f"{os.path.realpath('/proc/self')}/fd/{memory}")
        sys.modules[f"{package}.errors"] = errors
        importlib.import_module(package)
    return importlib.import_module(name, package)


def check_options(bundle: Bundle, given: Mapping[str, Any]) -> dict[str, Any]:
    """Refuse what came after the bundle's runtime. Gives the options without later ones that are at their defaults."""
    then = {field.name for field in dataclasses.fields(module(bundle, ".options").Options)}
    later = {field.name: field.default for field in dataclasses.fields(Options) if field.name not in then}
    for name, default in later.items():
        if given.get(name) not in (None, default, [], {}):
            raise came_later(bundle, flag(name))
    if str(given.get("trace")).endswith(".fst"):
        raise came_later(bundle, "--trace to an FST file")
    return {name: value for name, value in given.items() if name not in later}


def came_later(bundle: Bundle, what: str) -> errors.InputError:
    return errors.InputError(f"{what} came after the gatec that compiled {bundle.folder}; compile it again")
