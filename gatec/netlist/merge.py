"""Make one module of those that differ only in their names, as tools write them when they uniquify a design.

The names inside must agree, since all the instances of a module share its nets' names and its paths.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable
from dataclasses import fields, is_dataclass, replace
from functools import cache

import numpy as np

from gatec.netlist.module import Module

_PLACES = ("files", "file", "line", "place", "places")


def merge_copies(top: Module) -> Module:
    """`top` with each copy replaced by the first, whose name and source lines then stand for all."""
    sizes = Counter(map(_size, _modules_in(top)))
    first: dict[Hashable, Module] = {}

    @cache
    def merged(module: Module) -> Module:
        if any(merged(child.module) is not child.module for child in module.instances):
            instances = tuple(replace(child, module=merged(child.module)) for child in module.instances)
            module = replace(module, instances=instances)
        if sizes[_size(module)] == 1:
            return module
        return first.setdefault(_fields(replace(module, name="")), module)

    return merged(top)


def _modules_in(top: Module) -> set[Module]:
    found, unvisited = {top}, [top]
    while unvisited:
        children = {child.module for child in unvisited.pop().instances} - found
        found |= children
        unvisited += children
    return found


def _size(module: Module) -> tuple[int, ...]:
    return module.net_count, len(module.gates.table), len(module.instances)


def _fields(table: object) -> Hashable:
    assert is_dataclass(table)
    return tuple(_value(getattr(table, field.name)) for field in fields(table) if field.name not in _PLACES)


def _value(item: object) -> Hashable:
    """Equal for equal contents. A module inside is already merged, so it stands for itself."""
    if isinstance(item, str | int | Module | None):
        return item
    if isinstance(item, np.ndarray):
        return item.shape, item.dtype, item.tobytes()
    if isinstance(item, tuple):
        return tuple(map(_value, item))
    return _fields(item)
