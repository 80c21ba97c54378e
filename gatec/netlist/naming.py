"""The names of single bits, as users write them."""

from __future__ import annotations

import numpy as np

from gatec.netlist.module import Module, Names, Nets, Port
from gatec.support.digraph import mask_of


def bit_names(module: Module, nets: Nets) -> list[str | None]:
    """Of a net's names, that of a variable, or else the outermost. Not those of cells' pins."""
    names = module.names
    owner = np.repeat(np.arange(len(names.name)), np.diff(names.start))
    places = np.flatnonzero(~mask_of(len(names.name), names.cell_pins)[owner])
    places = places[np.argsort(~mask_of(len(names.name), names.variables)[owner[places]], kind="stable")]
    named, first = np.unique(names.nets[places], return_index=True)
    place_of = np.full(module.net_count, -1)
    place_of[named] = places[first]
    return [None if place < 0 else _spelt(names, owner[place], place) for place in place_of[nets].tolist()]


def port_bit_names(module: Module, port: Port) -> list[str]:
    """Bit 0 first, with the indices that the port was declared with."""
    names = module.names
    for index in (index for index, name in enumerate(names.name) if name == port.name):
        if not names.scopes[names.scope[index]] and names.start[index + 1] - names.start[index] == len(port.nets):
            return [_spelt(names, index, place) for place in range(names.start[index], names.start[index + 1])]
    return [f"{port.name}[{bit}]" for bit in range(len(port.nets))] if len(port.nets) > 1 else [port.name]


def _spelt(names: Names, index: int, place: int) -> str:
    name = ".".join((*names.scopes[names.scope[index]], names.name[index]))
    step = 1 if names.left[index] >= names.right[index] else -1
    return f"{name}[{names.right[index] + step * (place - names.start[index])}]" if names.is_vector[index] else name


def hidden_names(vectors: dict[str, Nets]) -> Names:
    """Names that a pass gives to nets, to find them again in a bundle. Each starts with a space, as no user's does."""
    widths, zeros = np.array(list(map(len, vectors.values())), np.int32), np.zeros(len(vectors), np.int32)
    nets = np.concatenate(list(vectors.values()), dtype=np.int32)
    return Names(((),), tuple(vectors), zeros, zeros == 0, widths - 1, zeros, np.cumsum([0, *widths]), nets)
