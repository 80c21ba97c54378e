"""Compile gate-level netlists to bit-parallel CUDA and CPU kernels.

The public surface is `compile` and the error types. docs/python.md describes it.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from gatec_runtime.errors import GatecError, InputError, RunError

if TYPE_CHECKING:
    from gatec_runtime import Chip

__all__ = ["GatecError", "InputError", "RunError", "compile"]

_Path = str | os.PathLike[str]


def compile(
    sources: _Path | Sequence[_Path],
    *,
    output: _Path | None = None,
    top: str | None = None,
    clocks: Sequence[str] = (),
    liberty: Sequence[_Path] = (),
    libraries: Sequence[_Path] = (),
    parameters: Mapping[str, str | int] | None = None,
    defines: Mapping[str, str | int] | Sequence[str] = (),
    includes: Sequence[_Path] = (),
    targets: Sequence[str] = (),
    parts: int | None = None,
    models: Mapping[str, _Path] | None = None,
    no_clock: bool = False,
    library_folders: Sequence[_Path] = (),
    library_suffixes: Sequence[str] = (),
    ties: Mapping[str, str | int] | None = None,
    faults: bool = False,
    xprop: bool = False,
) -> Chip:
    """Compile Verilog files, or one `gatec.toml`, and load the bundle.

    The keywords are the options of `gatec compile`; `libraries` is its `-v`, `library_folders` its `-y` and
    `library_suffixes` its `+libext+`. Without `output`, the bundle lies in a temporary folder until the program ends.
    Raises `InputError` for bad input, and `RunError` if a tool fails.
    """
    import atexit
    import shutil
    import tempfile
    from pathlib import Path

    import gatec_runtime
    from gatec.bundle.output import check_destination, write_bundle
    from gatec.pipeline import build
    from gatec.project import from_keywords, resolve

    given = from_keywords(
        {
            "sources": sources,
            "top": top,
            "clocks": clocks,
            "liberty": liberty,
            "libraries": libraries,
            "parameters": parameters,
            "defines": defines,
            "includes": includes,
            "targets": targets,
            "parts": parts,
            "models": models,
            "no_clock": no_clock,
            "library_folders": library_folders,
            "library_suffixes": library_suffixes,
            "ties": ties,
            "faults": faults,
            "xprop": xprop,
        }
    )
    if output is None:
        output = tempfile.mkdtemp(prefix="gatec-")
        atexit.register(shutil.rmtree, output, ignore_errors=True)
    check_destination(Path(output))
    write_bundle(build(resolve(given)), Path(output))
    return gatec_runtime.load(output)
