"""The front end's entry point."""

from __future__ import annotations

import gc
import logging
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from gatec.cells import read_liberty
from gatec.netlist.module import Module
from gatec.verilog.elaborate.design import Design
from gatec.verilog.parse.catalogue import Catalogue
from gatec.verilog.source import limits
from gatec.verilog.source.diagnostics import Problem, Text, Warnings
from gatec.verilog.source.preprocess import Preprocessor
from gatec_runtime.errors import InputError

_STACK_FRAMES = 10 * limits.NESTING
_YOSYS_CELLS = Path(__file__).with_name("yosys_cells.v")
_YOSYS_WORD_CELL = re.compile(r"\\\$[a-z][a-z_]*\s")
_INIT_ATTRIBUTE = re.compile(r"\(\* init = \d+'[bdh][0x]*[1-9a-f]")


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
    library_folders: tuple[Path, ...] = ()
    """Folders with a file for each cell, as after `-y`."""
    library_suffixes: tuple[str, ...] = ()
    """How the names of those files end, as in `+libext+`. `.v` is tried last."""
    ties: Mapping[str, str | int] = field(default_factory=dict)
    """Patterns of nets that are cut from their drivers, each with its value. A string is a number, as after `--tie`."""
    keeps_cells: bool = False
    """Whether library cells and primitives stay instances, for the passes that must know their pins."""
    keeps_unknowns: bool = False
    """Whether `x`, undriven and floating nets and fights read storage that has no value, and not 0."""
    drives: bool = False
    """Whether the top's outputs carry only what the design drives, for a simulator that resolves the wires outside.
    One that is not always driven strongly then has the output `NAME enable`, which is 1 while it is. One with weaker
    drivers has `NAME weak`, which is 1 while those decide. `gatec.verilog.draft.ports.direction_notes`
    adds more."""


def read_design(sources: Sources, *, fast: bool = True) -> Module:
    """The top module. Without `fast`, every statement goes through the grammar, which gives the same logic slowly."""
    preprocessor = Preprocessor(sources.defines, sources.includes)
    try:
        with _room_to_work():
            catalogue = _catalogue(sources, preprocessor, fast)
            warnings = Warnings(catalogue.sources.text)
            has_libraries = bool(sources.liberty or sources.libraries or sources.library_folders)
            library = read_liberty(sources.liberty, sources.keeps_unknowns)
            design = Design(catalogue, library, warnings, has_libraries, sources.modelled)
            design.keeps_cells, design.keeps_unknowns = sources.keeps_cells, sources.keeps_unknowns
            top = design.top(sources.top, sources.parameters, sources.ties, sources.drives)
    except Problem as problem:
        raise InputError(preprocessor.add([]).text.explain(problem)) from None
    except RecursionError:
        files = ", ".join(map(str, sources.files))
        raise InputError(
            f"{files}: something here is nested deeper than the limit of {limits.NESTING} levels"
        ) from None
    warnings.report(sources.keeps_unknowns)
    _warn_of_init_attributes(warnings.text)
    return top


def _catalogue(sources: Sources, preprocessor: Preprocessor, fast: bool) -> Catalogue:
    catalogue = Catalogue(preprocessor.add([*sources.files, *sources.libraries]), len(sources.files), fast)
    unread = _files_by_module(sources)
    while unread and (files := [unread.pop(name) for name in catalogue.missing(sources.top) if name in unread]):
        catalogue.extend(preprocessor.add(files))
    if _YOSYS_WORD_CELL.search(catalogue.text):
        catalogue.extend(preprocessor.add([_YOSYS_CELLS]))
    return catalogue


def _files_by_module(sources: Sources) -> dict[str, Path]:
    """The files in the library folders. An earlier folder wins, and then an earlier suffix."""
    files: dict[str, Path] = {}
    for folder in sources.library_folders:
        try:
            names = os.listdir(folder)
        except OSError as error:
            raise InputError(f"-y {folder}: {error.strerror}") from None
        for suffix in (*sources.library_suffixes, ".v"):
            files = {name.removesuffix(suffix): Path(folder, name) for name in names if name.endswith(suffix)} | files
    return files


def _warn_of_init_attributes(text: Text) -> None:
    """Yosys keeps a cell's initial value only in an attribute, which no simulator reads."""
    for file, original in zip(text.files, text.originals, strict=True):
        if found := _INIT_ATTRIBUTE.search(original):
            logging.getLogger("gatec").warning(
                "%s:%d: attributes are ignored, so state with an 'init' attribute has no initial value; "
                "reset it, or write the netlist with always blocks, as 'gatec synth' does",
                file,
                original.count("\n", 0, found.start()) + 1,
            )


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
