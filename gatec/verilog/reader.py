"""The front end's entry point."""

from __future__ import annotations

import gc
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gatec.cells import read_liberty
from gatec.netlist.module import Module
from gatec.verilog import limits
from gatec.verilog.catalogue import Catalogue
from gatec.verilog.design import Design
from gatec.verilog.diagnostics import Problem, Warnings
from gatec.verilog.preprocess import preprocess
from gatec_runtime.errors import InputError

_STACK_FRAMES = 10 * limits.NESTING


@dataclass(frozen=True)
class Sources:
    files: tuple[Path, ...]
    top: str | None = None
    libraries: tuple[Path, ...] = ()
    """Verilog files of cells, as after `-v`."""
    liberty: tuple[Path, ...] = ()
    defines: Mapping[str, str] = field(default_factory=dict)
    includes: tuple[Path, ...] = ()
    parameters: Mapping[str, str | int] = field(default_factory=dict)
    """For the top module. A string is Verilog text, as after `-G`."""
    modelled: frozenset[str] = frozenset()
    """Modules that C models will replace. They stay instances even in a library, and need no body."""


def read_design(sources: Sources, *, fast: bool = True) -> Module:
    """The top module. Without `fast`, every statement goes through the grammar, which gives the same logic slowly."""
    preprocessed = preprocess([*sources.files, *sources.libraries], sources.defines, sources.includes)
    warnings = Warnings(preprocessed.text)
    try:
        with _room_to_work():
            catalogue = Catalogue(preprocessed, len(sources.files), fast)
            design = Design(
                catalogue,
                read_liberty(sources.liberty),
                warnings,
                bool(sources.liberty or sources.libraries),
                sources.modelled,
            )
            top = design.top(sources.top, sources.parameters)
    except Problem as problem:
        raise InputError(preprocessed.text.explain(problem)) from None
    except RecursionError:
        files = ", ".join(map(str, sources.files))
        raise InputError(
            f"{files}: something here is nested deeper than the limit of {limits.NESTING} levels"
        ) from None
    warnings.report()
    return top


@contextmanager
def _room_to_work() -> Iterator[None]:
    """A deeper stack, and no cycle collector, which would walk millions of live objects again and again."""
    frames, collecting = sys.getrecursionlimit(), gc.isenabled()
    sys.setrecursionlimit(max(frames, _STACK_FRAMES))
    gc.disable()
    try:
        yield
    finally:
        sys.setrecursionlimit(frames)
        if collecting:
            gc.enable()
