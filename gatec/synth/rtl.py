"""What to synthesize."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from gatec.verilog import Sources
from gatec_runtime.errors import InputError
from gatec_runtime.formats.text import suffix_of

IDENTIFIER = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_LITERAL = re.compile(
    r"""-?[\d_]+(\.\d+)?([eE][-+]?\d+)? | -?\d*'[sS]?[bodhBODH][\da-fA-FxzXZ_]+ | "[^"\\\n]*" """, re.X
)


@dataclass(frozen=True)
class Rtl:
    """What to synthesize. Values of macros and parameters are Verilog text."""

    files: Sequence[Path]
    top: str | None
    parameters: Mapping[str, str] = field(default_factory=dict)
    defines: Mapping[str, str] = field(default_factory=dict)
    includes: Sequence[Path] = ()
    blackboxes: Sequence[str] = ()
    libraries: Sequence[Path] = ()
    """Files of modules that are synthesized where they are used."""
    folders: Sequence[Path] = ()
    """Folders of such files, each named for its module."""
    suffixes: Sequence[str] = ()
    cells: Sources = field(default_factory=lambda: Sources(()))
    """The libraries whose cells stay instances."""


def is_systemverilog(file: Path) -> bool:
    return suffix_of(file) in (".sv", ".svh")


def check(rtl: Rtl) -> None:
    for name in (*filter(None, [rtl.top]), *rtl.blackboxes, *rtl.parameters, *rtl.defines):
        if not IDENTIFIER.fullmatch(name):
            raise InputError(f"{name!r} is not a plain Verilog identifier, as synth needs for a name")
    if rtl.top in rtl.blackboxes:
        raise InputError(f"the top module '{rtl.top}' cannot be a black box")
    for name, value in rtl.parameters.items():
        if not _LITERAL.fullmatch(value):
            raise InputError(f"-G {name}={value}: the value must be a number, or a string in double quotes")
    for name, value in rtl.defines.items():
        if "\n" in value or value.endswith("\\"):
            raise InputError(f"-D {name}: the value must be one line")
    for file in (*rtl.files, *rtl.libraries):
        if not file.is_file() or not os.access(file, os.R_OK):
            raise InputError(
                f"cannot read '{file}': " + ("it is not a readable file" if file.exists() else "no such file")
            )
