"""The cells of some Liberty files, each modelled when it is first asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, KeysView
from dataclasses import dataclass
from pathlib import Path

from gatec.cells.cell import CannotModel, Cell, refused
from gatec.cells.liberty.cell import liberty_cell
from gatec.cells.liberty.syntax import Group, whole_file
from gatec_runtime.errors import InputError
from gatec_runtime.formats.text import FilePath, decoded, read_text

DEEPEST_INCLUDE = 16


@dataclass(frozen=True)
class _Definition:
    cell: Group
    bus_types: dict[str, Group]


class Library:
    """Where several files define a cell, the first that models all of it counts."""

    def __init__(self, definitions: Iterable[_Definition] = (), keeps_unknowns: bool = False) -> None:
        self._keeps_unknowns = keeps_unknowns
        self._definitions: dict[str, list[_Definition]] = {}
        self._cells: dict[str, Cell] = {}
        for definition in definitions:
            self._definitions.setdefault(definition.cell.name, []).append(definition)

    @property
    def names(self) -> KeysView[str]:
        return self._definitions.keys()

    def get(self, name: str) -> Cell | None:
        if name in self._definitions and name not in self._cells:
            cells = (_modelled(definition, self._keeps_unknowns) for definition in self._definitions[name])
            self._cells[name] = min(cells, key=lambda cell: (cell.refusal is not None, len(cell.unmodelled)))
        return self._cells.get(name)


def read_liberty(paths: Iterable[FilePath], keeps_unknowns: bool = False) -> Library:
    return Library((definition for path in paths for definition in _definitions(Path(path))), keeps_unknowns)


def _definitions(path: Path) -> Iterator[_Definition]:
    libraries = _read(path).groups("library")
    if not libraries:
        raise InputError(f"{path}: there is no 'library' group; is this a Liberty file?")
    for library in libraries:
        groups = list(_cells_and_types(library, (path.resolve(),)))
        bus_types = {group.name: group for group in groups if group.kind == "type"}
        yield from (_Definition(group, bus_types) for group in groups if group.kind == "cell")


def _cells_and_types(parent: Group, including: tuple[Path, ...]) -> Iterator[Group]:
    yield from parent.groups("cell", "type")
    for include in parent.groups("include_file"):
        path = Path(parent.file).parent / include.name
        if path.resolve() in including or len(including) > DEEPEST_INCLUDE:
            problem = f"includes itself, or is included more than {DEEPEST_INCLUDE} files deep"
            raise InputError(f"{parent.file}:{include.line}: {path} {problem}")
        yield from _cells_and_types(_read(path), (*including, path.resolve()))


def _read(path: Path) -> Group:
    return whole_file(decoded(read_text(path)), str(path))


def _modelled(definition: _Definition, keeps_unknowns: bool) -> Cell:
    cell = definition.cell
    try:
        return liberty_cell(cell, definition.bus_types, keeps_unknowns)
    except (CannotModel, InputError) as reason:
        return refused(cell.name, str(reason), f"{cell.file}:{cell.line}")
