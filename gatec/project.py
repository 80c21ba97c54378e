"""What to compile: the sources and options, from a `gatec.toml`, the command line or Python."""

from __future__ import annotations

import dataclasses
import operator
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gatec.verilog import Sources
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.text import decoded, read_text

FORMAT = 1
"""The version of `gatec.toml`, which a file may state as `format`."""

MOST_PARTS = 4096


@dataclass(frozen=True)
class Project:
    """The fields are the keys of `gatec.toml`. One that is empty was not given."""

    sources: tuple[Path, ...] = ()
    top: str | None = None
    clocks: tuple[str, ...] = ()
    liberty: tuple[Path, ...] = ()
    libraries: tuple[Path, ...] = ()
    parameters: Mapping[str, str | int] = field(default_factory=dict)
    defines: Mapping[str, str] = field(default_factory=dict)
    includes: tuple[Path, ...] = ()
    targets: tuple[str, ...] = ()
    parts: int | None = None
    models: Mapping[str, Path] = field(default_factory=dict)
    no_clock: bool = False
    library_folders: tuple[Path, ...] = ()
    library_suffixes: tuple[str, ...] = ()
    ties: Mapping[str, str | int] = field(default_factory=dict)
    faults: bool = False
    xprop: bool = False

    def __post_init__(self) -> None:
        if self.faults and self.xprop:
            raise InputError(
                "--faults grades a test on known values, so it cannot go with --xprop; compile two bundles"
            )
        if self.no_clock and self.clocks:
            raise InputError(
                f"--no-clock makes every clock an ordinary input, so it cannot go with --clock {self.clocks[0]}; "
                "to drive such an input as a clock, give --clock PORT=PERIOD to 'gatec run'"
            )
        if self.parts is not None and not 1 <= self.parts <= MOST_PARTS:
            raise InputError(f"the number of parts must be from 1 to {MOST_PARTS}, not {self.parts}")

    @property
    def verilog(self) -> Sources:
        return Sources(
            files=self.sources,
            top=self.top,
            libraries=self.libraries,
            liberty=self.liberty,
            defines=self.defines,
            includes=self.includes,
            parameters=self.parameters,
            modelled=frozenset(self.models),
            library_folders=self.library_folders,
            library_suffixes=self.library_suffixes,
            ties=self.ties,
            keeps_cells=self.faults or self.xprop,
            keeps_unknowns=self.xprop,
        )

    def over(self, other: Project) -> Project:
        """This project, with what it leaves out taken from the other. Tables merge by name, and folders add up."""
        given = {key: value for key, value in vars(self).items() if value}
        merged = {key: {**getattr(other, key), **given[key]} for key in given if isinstance(given[key], Mapping)}
        folders = {key: getattr(self, key) + getattr(other, key) for key in ("includes", "library_folders")}
        fields: dict[str, Any] = given | merged | folders
        if self.clocks or self.no_clock:
            fields |= {"clocks": self.clocks, "no_clock": self.no_clock}
        return dataclasses.replace(other, **fields)


def resolve(given: Project) -> Project:
    """Read the `gatec.toml` if that is the source. What was given beside it wins."""
    if not given.sources:
        raise InputError("no sources; give Verilog files, or one gatec.toml")
    if not any(source.suffix == ".toml" for source in given.sources):
        return given
    if len(given.sources) > 1:
        raise InputError("a gatec.toml must be the only source; list the Verilog files under its 'sources'")
    return dataclasses.replace(given, sources=()).over(read_project(given.sources[0]))


def read_project(path: Path) -> Project:
    try:
        table = tomllib.loads(decoded(read_text(path)))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: not TOML: {error}") from error
    if (version := table.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"{path}: format {version!r} is not one that this gatec reads ({FORMAT}); upgrade gatec")
    project = from_keywords(table, path.parent, f"{path}: ")
    if not project.sources:
        raise InputError(f'{path}: no sources; add a line like sources = ["netlist.v"]')
    return project


def from_keywords(keywords: Mapping[str, Any], folder: Path = Path(), place: str = "") -> Project:
    """Check the types of options that came from TOML or from Python. Paths start from `folder`."""
    fields: dict[str, Any] = {}
    for key, value in keywords.items():
        if key not in _READERS:
            hint = nearest(key, _READERS) or f"; the keys are {', '.join(_READERS)}"
            raise InputError(f"{place}unknown key '{key}'{hint}")
        if value is not None:
            reader, shape = _READERS[key]
            try:
                fields[key] = reader(value, folder)
            except TypeError:
                raise InputError(f"{place}'{key}' must be {shape}, not {value!r}") from None
    return Project(**fields)


def assignment(text: str) -> tuple[str, str]:
    """A macro as after -D: NAME=VALUE, or NAME for 1."""
    name, equals, value = text.partition("=")
    return name, value if equals else "1"


def _name(value: Any, folder: Path) -> str:
    if not isinstance(value, str):
        raise TypeError
    return value


def _flag(value: Any, folder: Path) -> bool:
    if not isinstance(value, bool):
        raise TypeError
    return value


def _number(value: Any, folder: Path) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError
    return int(value)


def _names(value: Any, folder: Path) -> tuple[str, ...]:
    if isinstance(value, Mapping):
        raise TypeError
    return tuple(_name(item, folder) for item in ([value] if isinstance(value, str) else value))


def _paths(value: Any, folder: Path) -> tuple[Path, ...]:
    if isinstance(value, Mapping):
        raise TypeError
    return tuple(folder / item for item in ([value] if isinstance(value, str | Path) else value))


def _parameters(value: Any, folder: Path) -> dict[str, str | int]:
    if not isinstance(value, Mapping):
        return dict(map(assignment, _names(value, folder)))
    return {name: item if isinstance(item, str | bool) else _number(item, folder) for name, item in value.items()}


def _defines(value: Any, folder: Path) -> dict[str, str]:
    """A macro set to false is left undefined."""
    macros = _parameters(value, folder)
    return {name: "1" if item is True else str(item) for name, item in macros.items() if item is not False}


def _ties(value: Any, folder: Path) -> dict[str, str | int]:
    if not isinstance(value, Mapping):
        raise TypeError
    return {pattern: item if isinstance(item, str) else operator.index(item) for pattern, item in value.items()}


def _models(value: Any, folder: Path) -> dict[str, Path]:
    if not isinstance(value, Mapping):
        raise TypeError
    return {_name(module, folder): folder / file for module, file in value.items()}


_READERS = {
    "sources": (_paths, "a list of paths"),
    "top": (_name, "a module's name"),
    "clocks": (_names, "a list of port names"),
    "liberty": (_paths, "a list of paths"),
    "libraries": (_paths, "a list of paths"),
    "parameters": (_parameters, "a table of integers or Verilog constants"),
    "defines": (_defines, "a table, or a list of NAME=VALUE"),
    "includes": (_paths, "a list of folders"),
    "targets": (_names, "a list of targets"),
    "parts": (_number, "an integer"),
    "models": (_models, "a table of paths by module"),
    "xprop": (_flag, "true or false"),
    "faults": (_flag, "true or false"),
    "no_clock": (_flag, "true or false"),
    "library_folders": (_paths, "a list of folders"),
    "library_suffixes": (_names, "a list of endings, such as '.v'"),
    "ties": (_ties, "a table of numbers by pattern, with the patterns in quotes"),
}
