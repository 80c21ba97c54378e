"""The places in one unit that can be stuck or flipped, and their names."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatec.faults.cells import NO_SITE, Kind, kind_of, statements_as_cells
from gatec.netlist.module import Instance, Module, Nets
from gatec.netlist.naming import bit_names, port_bit_names
from gatec.support.digraph import Mask, Nodes, joined


@dataclass(frozen=True, eq=False)
class Taps:
    """Uses of nets, each with its site or `NO_SITE`."""

    nets: Nets
    sites: Nodes
    enables: Mask
    """Those that make a tri-state pin drive, which either fault of the pin sets to 1."""


@dataclass(frozen=True, eq=False)
class Sites:
    rest: Module
    """The unit without its cells."""
    cells: list[Instance]
    kinds: dict[Module, Kind]
    names: tuple[str, ...]
    reads: Taps
    """The cells' inputs, end to end, and then the outputs of the top."""
    drives: Taps
    """The cells' outputs, and then the inputs of the top."""
    onward: Nodes
    """For each fault on a cell's input, the fault on its output that is equivalent, or `NO_SITE`."""
    variables: Nets
    flip_names: tuple[str, ...]
    """Of those variables, and then of the cells' storage."""


def find_sites(unit: Module, of_statements: bool, clocks: Sequence[str] | None) -> Sites:
    """`clocks` is None for all but the top, whose ports are sites too."""
    cells = [child for child in unit.instances if child.module.is_cell]
    rest = replace(unit, instances=tuple(child for child in unit.instances if not child.module.is_cell))
    if of_statements:
        rest, statements = statements_as_cells(rest)
        cells += statements
    kinds = {module: kind_of(module) for module in dict.fromkeys(cell.module for cell in cells)}
    of_cells = [kinds[cell.module] for cell in cells]
    paths = _cell_paths(unit, cells)
    names = [f"{path}.{pin}" for path, kind in zip(paths, of_cells, strict=True) for pin in kind.pins]
    first = np.cumsum([0, *(len(kind.pins) for kind in of_cells)])[:-1]

    onward = _placed([kind.onward for kind in of_cells], 2 * first)
    reads = [joined(cell.inputs for cell in cells)], [_placed([kind.input_pins for kind in of_cells], first)]
    drives = [joined(cell.outputs for cell in cells)], [_placed([kind.output_pins for kind in of_cells], first)]
    site_of: dict[str, int] = {}
    for port in unit.ports if clocks is not None else ():
        nets, sites = drives if port.direction == "input" else reads
        nets.append(port.nets)
        if clocks and port.name in clocks:
            sites.append(joined([NO_SITE]))
        else:
            sites.append(
                joined([site_of.setdefault(bit, len(names) + len(site_of)) for bit in port_bit_names(unit, port)])
            )
    names += site_of

    enables = joined(kind.enables for kind in of_cells).astype(np.bool_)
    variables = {net: name for net, name in _variables(rest) if name}
    flips = [f"{path}{pin}" for path, kind in zip(paths, of_cells, strict=True) for pin in kind.flips]
    return Sites(
        rest=rest,
        cells=cells,
        kinds=kinds,
        names=tuple(names),
        reads=_taps(*reads, enables[:0]),
        drives=_taps(*drives, enables),
        onward=joined([onward, np.full(2 * len(site_of), NO_SITE)]),
        variables=joined([list(variables)]),
        flip_names=(*variables.values(), *flips),
    )


def _variables(module: Module) -> list[tuple[int, str | None]]:
    return list(zip(module.storage.output.tolist(), bit_names(module, module.storage.output), strict=True))


def _cell_paths(unit: Module, cells: Sequence[Instance]) -> list[str]:
    """A primitive with no name of its own goes by the net that it drives."""
    paths = [".".join(cell.path) for cell in cells]
    unnamed = [n for n, cell in enumerate(cells) if cell.path[-1].startswith("unnamed at ") and len(cell.outputs)]
    for number, name in zip(unnamed, bit_names(unit, joined(cells[n].outputs[0] for n in unnamed)), strict=True):
        paths[number] = name or paths[number]
    return paths


def _placed(tables: Sequence[Nodes], first: np.ndarray) -> Nodes:
    """Each cell's own numbers, as the unit's."""
    numbers = joined(tables)
    return joined([np.where(numbers == NO_SITE, NO_SITE, numbers + np.repeat(first, list(map(len, tables))))])


def _taps(nets: Sequence[Nets], sites: Sequence[Nodes], enables: Mask) -> Taps:
    every = joined(nets)
    return Taps(every, joined(sites), np.pad(enables, (0, len(every) - len(enables))))
