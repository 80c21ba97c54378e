"""What a bundle keeps of a module so that a wrong or unknown value can be followed back to its cause.

With `--xprop` that is the module as it was before it had bounds. Its tables then travel as hidden names, which inlining
renumbers like any others. They start with two spaces.
"""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from gatec.netlist.module import A, B, C, Module, Names, Nets, ReadPort, WritePort
from gatec.netlist.naming import hidden_names
from gatec.netlist.paths import before_buffers
from gatec.support.digraph import joined
from gatec_runtime.bundle.probe import MemoryPort, Structure


def hidden_structure(module: Module, upper: Nets) -> Names:
    """A table's bits are the constant nets."""
    gates = module.gates
    tables = np.unpackbits(gates.table[:, None], axis=1)
    vectors = {
        "  bounds": np.column_stack([np.arange(len(upper)), upper]),
        "  gates": np.column_stack([tables, gates.inputs, gates.output]),
        "  storage": _storage(module),
    }
    for memory in module.memories:
        ports: list[ReadPort | WritePort] = [*memory.reads, *memory.writes]
        for number, port in enumerate(ports):
            kind, more = (
                ("write", joined([port.enable, [port.clock]])) if isinstance(port, WritePort) else ("read", joined([]))
            )
            vectors[f"  {kind} {number} {'.'.join(memory.path)}"] = joined([port.data, more, port.address])
    return hidden_names({name: joined([nets]) for name, nets in vectors.items()})


def structure_of(module: Module, exports: Nets) -> Structure:
    names, hidden = module.names, defaultdict[str, list[Nets]](list)
    numbers, ports = {".".join(memory.path): number for number, memory in enumerate(module.memories)}, []
    for index in (index for index, name in enumerate(names.name) if name.startswith("  ")):
        kind, *rest = names.name[index][2:].split(" ", 2)
        hidden[kind].append(nets := names.nets[names.start[index] : names.start[index + 1]])
        if rest:
            number = numbers[".".join([*names.scopes[names.scope[index]], rest[1]])]
            width = module.memories[number].width
            data, enable, clock, address = np.split(
                nets, np.cumsum([width, *[width * (kind == "write"), kind == "write"]])
            )
            ports.append(MemoryPort(number, address, data, enable, clock))
    if not hidden["bounds"]:
        reads = [(number, port) for number, memory in enumerate(module.memories) for port in memory.reads]
        ports = [MemoryPort(number, port.address, port.data, joined([]), joined([])) for number, port in reads]
        return Structure(None, _storage(module), tuple(ports), None, exports, names.variables, *_places(module))

    upper, bounds = np.arange(module.net_count, dtype=np.int32), joined(hidden["bounds"]).reshape(-1, 2)
    upper[bounds[:, 0]] = bounds[:, 1]
    rows = joined(hidden["gates"]).reshape(-1, 12)
    gates = np.column_stack([np.packbits(rows[:, :8], axis=1), rows[:, 8:]]).astype(np.int32)
    # An export is the first of a chain of buffers, which may be a net that the pass added.
    own, unbuffered = (
        np.arange(module.net_count, dtype=np.int32),
        np.setdiff1d(bounds[:, 0], gates[np.isin(gates[:, 0], (A, B, C)), 4]),
    )
    own[before_buffers(module)[unbuffered]] = unbuffered
    storage = joined(hidden["storage"]).reshape(-1, 6)
    return Structure(gates, storage, tuple(ports), upper, own[exports], names.variables, *_places(module))


def _storage(module: Module) -> Nets:
    storage = module.storage
    columns = (storage.output, storage.data, storage.control, storage.set, storage.clear, storage.is_latch)
    return np.stack(columns, axis=1, dtype=np.int32)


def _places(module: Module) -> tuple[tuple[str, ...], Nets]:
    """A cell's own line comes first, then a gate's, and then that of the net's declaration."""
    names, gates, places = module.names, module.gates, np.zeros((module.net_count, 2), np.int32)
    of_bits = np.repeat(names.all_places, np.diff(names.start), axis=0)
    for which in (np.flatnonzero(of_bits[:, 1]), names.start[names.variables]):
        places[names.nets[which]] = of_bits[which]
    has_line = gates.line > 0
    places[gates.output[has_line]] = np.column_stack([gates.file, gates.line])[has_line]
    places[names.nets[names.start[names.cell_pins]]] = names.all_places[names.cell_pins]
    return tuple(file.rpartition("/")[2] for file in module.files), places
