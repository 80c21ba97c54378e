"""The wires that a testbench can reach: the top's ports as they were declared, and the inner nets that are kept."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from gatec.netlist.inline import renumber
from gatec.netlist.module import ONE, Module, Names, Nets, no_nets
from gatec.support.digraph import joined
from gatec_runtime.errors import InputError
from gatec_runtime.support.names import hint, matching

_WORD = re.compile(r"([A-Za-z_][\w$]*)((?:\[-?[0-9]+\])+)")


@dataclass(frozen=True, eq=False)
class Wire:
    """Each array of nets is empty or as wide as the wire, with bit 0 first."""

    path: tuple[str, ...]
    range: str
    """As declared, such as `[0:7]`. Empty for one bit that is no vector."""
    direction: str = ""
    signed: bool = False
    seen: Nets = field(default_factory=no_nets)
    """What the design reads from it."""
    value: Nets = field(default_factory=no_nets)
    """What the design puts on it."""
    enable: Nets = field(default_factory=no_nets)
    """Where it does so strongly, if not always."""
    weak: Nets = field(default_factory=no_nets)
    """Where it does so by a pull or a keeper."""


def resolved_outside(top: Module) -> Module:
    """Without the inputs that say whether an `inout` is driven. The simulator's value counts our own pulls already."""
    extra = {f"{port.name}.driven" for port in top.ports if port.default is not None}
    nets = np.arange(top.net_count, dtype=np.int32)
    nets[joined(port.nets for port in top.ports if port.name in extra)] = ONE
    return renumber(replace(top, ports=tuple(p for p in top.ports if p.name not in extra)), nets, top.net_count)


def port_wires(top: Module) -> list[Wire]:
    """In the order of the module's header. `top` was read with its drives."""
    inputs = {port.name: port for port in top.ports if port.direction == "input"}
    outputs = {port.name: port.nets for port in top.ports if port.direction == "output"}
    names = top.names
    declared = {name: index for index, name in enumerate(names.name) if not names.scopes[names.scope[index]]}
    wires = []
    for name, port in {port.name: port for port in top.ports if " " not in port.name}.items():
        index, width = declared.get(name), len(port.nets)
        is_declared = index is not None and names.start[index + 1] - names.start[index] == width
        wires.append(
            Wire(
                path=(name,),
                range=_range(names, declared[name]) if is_declared else f"[{width - 1}:0]",
                direction="output" if name not in inputs else "input" if inputs[name].default is None else "inout",
                signed=port.signed,
                seen=inputs[name].nets if name in inputs else no_nets(),
                value=outputs.get(name, no_nets()),
                enable=outputs.get(f"{name} enable", no_nets()),
                weak=outputs.get(f"{name} weak", no_nets()),
            )
        )
    return wires


def kept_wires(flat: Module, patterns: Sequence[str]) -> list[Wire]:
    """The nets that match, but for the ports, which are there already. An array is kept whole."""
    if not patterns:
        return []
    names = flat.names
    indices = sorted(set(range(len(names.name))) - set(names.cell_pins.tolist()))
    paths = [(*names.scopes[names.scope[index]], names.name[index]) for index in indices]
    dotted = [".".join(path) for path in paths]
    wholes = [".".join([*scopes, array_word(name)[0]]) for *scopes, name in paths]
    chosen: set[str] = set()
    for pattern in patterns:
        if not (found := matching(pattern, dotted) + matching(pattern, wholes)):
            raise InputError(f"--keep-nets: '{pattern}' {_why_no_net(pattern, dotted, flat)}")
        chosen.update(wholes[place] for place in found)
    ports = {(port.name,) for port in flat.ports}
    kept = [
        (path, i)
        for path, i, whole in zip(paths, indices, wholes, strict=True)
        if whole in chosen and path not in ports
    ]
    return [Wire(path, _range(names, i), value=names.nets[names.start[i] : names.start[i + 1]]) for path, i in kept]


def array_word(name: str) -> tuple[str, tuple[int, ...]]:
    """The array and the indices of a name such as `regs[3]`. Any other name is itself, with none."""
    word = _WORD.fullmatch(name)
    return (word[1], tuple(map(int, word[2][1:-1].split("][")))) if word else (name, ())


def _why_no_net(pattern: str, nets: Sequence[str], flat: Module) -> str:
    memories = [".".join(memory.path) for memory in flat.memories]
    if found := matching(re.sub(r"(\[[^]]*\])+$", "", pattern), memories):
        return (
            f"matches no net, and the memory '{memories[found[0]]}' cannot be kept; "
            "assign the words that you need to wires, and keep those"
        )
    return f"matches no net{hint(pattern, nets, 'nets')}"


def _range(names: Names, index: int) -> str:
    return f"[{names.left[index]}:{names.right[index]}]" if names.is_vector[index] else ""
