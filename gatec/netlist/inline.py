"""Replace instances by the contents of their modules, all the instances of one module at once."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from typing import TypeVar

import numpy as np

from gatec.netlist.module import ONE, ZERO, Gates, Instance, Memory, Module, Names, Nets, ReadPort, Storage, WritePort
from gatec.netlist.paths import loop_error
from gatec.support.digraph import Digraph

_IN_A_RING = -1

Table = TypeVar("Table", Gates, Storage)


def inline(module: Module, keep: Callable[[Module], bool]) -> Module:
    """Inline, at every depth, each instance whose module is not kept. Kept modules are not looked into."""
    done: dict[Module, Module] = {}

    def visit(parent: Module) -> Module:
        if parent not in done:
            groups: dict[Module, list[Instance]] = {}
            for instance in parent.instances:
                groups.setdefault(instance.module, []).append(instance)
            inlined = {child: group for child, group in groups.items() if not keep(child)}
            kept = tuple(instance for instance in parent.instances if instance.module not in inlined)
            children = [(visit(child), group) for child, group in inlined.items()]
            done[parent] = _absorb(replace(parent, instances=kept), children) if children else parent
        return done[parent]

    return visit(module)


def copy_nets(module: Module, inputs: Nets, first: int) -> tuple[Nets, int]:
    """The nets of one copy of `module` for each row of `inputs`, and how many new ones that takes, from `first` up."""
    inner = np.ones(module.net_count, np.bool_)
    inner[[ZERO, ONE]] = False
    inner[module.inputs] = False
    copies, each = len(inputs), int(inner.sum())
    nets = np.empty((copies, module.net_count), np.int32)
    nets[:, [ZERO, ONE]] = ZERO, ONE
    nets[:, module.inputs] = inputs
    nets[:, inner] = np.arange(first, first + copies * each, dtype=np.int32).reshape(copies, each)
    return nets, copies * each


def copy_gates(gates: Gates, nets: Nets) -> Gates:
    """`gates` once for each row of `nets`, which gives that copy's nets."""
    return Gates(
        table=np.tile(gates.table, len(nets)),
        inputs=nets[:, gates.inputs].reshape(-1, 3),
        output=nets[:, gates.output].ravel(),
        file=np.tile(gates.file, len(nets)),
        line=np.tile(gates.line, len(nets)),
    )


def copy_storage(storage: Storage, nets: Nets) -> Storage:
    pins = {pin: nets[:, getattr(storage, pin)].ravel() for pin in ("control", "data", "set", "clear", "output")}
    return Storage(is_latch=np.tile(storage.is_latch, len(nets)), initial=np.tile(storage.initial, len(nets)), **pins)


def roots(source: Nets, loop: int) -> Nets:
    """Follow `source` from every net to one that is its own source. A ring of plain connections leads to `loop`."""
    root = source
    for _ in range(len(source).bit_length()):
        further = root[root]
        if np.array_equal(further, root):
            break
        root = further
    return np.where(source[root] == root, root, loop).astype(np.int32)


def renumber(module: Module, nets: Nets, net_count: int) -> Module:
    """`module` with each net `n` replaced by `nets[n]`."""
    return replace(
        module,
        net_count=net_count,
        ports=tuple(replace(port, nets=nets[port.nets]) for port in module.ports),
        gates=copy_gates(module.gates, nets[None]),
        storage=copy_storage(module.storage, nets[None]),
        memories=tuple(_move_memory(memory, (), nets) for memory in module.memories),
        instances=tuple(_move_instance(instance, (), nets) for instance in module.instances),
        names=replace(module.names, nets=nets[module.names.nets]),
    )


def _absorb(parent: Module, children: Sequence[tuple[Module, Sequence[Instance]]]) -> Module:
    every_file = dict.fromkeys([*parent.files, *(file for child, _ in children for file in child.files)])
    files = {file: number for number, file in enumerate(every_file)}
    gates, storage, names = [parent.gates], [parent.storage], [parent.names]
    memories, instances = list(parent.memories), list(parent.instances)
    net_count, gate_count = parent.net_count, parent.gate_count
    outputs = []
    for child, group in children:
        nets, added = copy_nets(child, np.stack([instance.inputs for instance in group]), net_count)
        net_count += added
        gate_count += child.gate_count * len(group)
        outputs.append((np.stack([instance.outputs for instance in group]), nets[:, child.outputs]))
        if group[0].place:
            file, line = np.repeat(np.array([each.place for each in group], np.int32), len(child.gates.table), axis=0).T
            gates.append(replace(copy_gates(child.gates, nets), file=file, line=line))
        else:
            file_numbers = np.array([files[file] for file in child.files] or [0], np.int32)
            gates.append(copy_gates(replace(child.gates, file=file_numbers[child.gates.file]), nets))
        storage.append(copy_storage(child.storage, nets))
        if child.names.name:
            names.append(_copy_names(child.names, [instance.path for instance in group], nets))
        for instance, row in zip(group, nets, strict=True):
            memories += [_move_memory(memory, instance.path, row) for memory in child.memories]
            instances += [_move_instance(inner, instance.path, row) for inner in child.instances]

    source = np.arange(net_count, dtype=np.int32)
    for outer, inner in outputs:
        source[outer] = inner
    root = roots(source, _IN_A_RING)
    stays = root == np.arange(net_count)
    whole = replace(
        parent,
        gate_count=gate_count,
        gates=join(gates),
        storage=join(storage),
        memories=tuple(memories),
        instances=tuple(instances),
        names=join_names(names),
        files=tuple(files),
    )
    if (root == _IN_A_RING).any():
        wires = np.flatnonzero(root == _IN_A_RING)
        raise loop_error(whole, Digraph(net_count, [(source[wires], wires)]).a_loop(), ())
    return renumber(whole, (np.cumsum(stays, dtype=np.int32) - 1)[root], int(stays.sum()))


def _move_instance(instance: Instance, path: tuple[str, ...], nets: Nets) -> Instance:
    return Instance(
        path + instance.path, instance.module, nets[instance.inputs], nets[instance.outputs], instance.place
    )


def _move_memory(memory: Memory, path: tuple[str, ...], nets: Nets) -> Memory:
    reads = tuple(ReadPort(nets[port.address], nets[port.data]) for port in memory.reads)
    writes = tuple(
        WritePort(
            int(nets[port.clock]),
            nets[port.address],
            nets[port.data],
            nets[port.enable],
            port.upper_clock and int(nets[port.upper_clock]),
            port.in_doubt,
        )
        for port in memory.writes
    )
    return replace(memory, path=path + memory.path, reads=reads, writes=writes)


def _copy_names(names: Names, paths: Sequence[tuple[str, ...]], nets: Nets) -> Names:
    copies = len(paths)
    return Names(
        scopes=tuple(path + scope for path in paths for scope in names.scopes),
        name=names.name * copies,
        scope=(np.arange(copies, dtype=np.int32)[:, None] * len(names.scopes) + names.scope).ravel(),
        is_vector=np.tile(names.is_vector, copies),
        left=np.tile(names.left, copies),
        right=np.tile(names.right, copies),
        start=np.cumsum(np.concatenate([[0], np.tile(np.diff(names.start), copies)])),
        nets=nets[:, names.nets].ravel(),
        cell_pins=(np.arange(copies, dtype=np.int32)[:, None] * len(names.name) + names.cell_pins).ravel(),
        variables=(np.arange(copies, dtype=np.int32)[:, None] * len(names.name) + names.variables).ravel(),
        places=np.tile(names.all_places, (copies, 1)),
    )


def join(tables: Sequence[Table]) -> Table:
    columns = [column.name for column in fields(tables[0])]
    return type(tables[0])(*(np.concatenate([getattr(table, column) for table in tables]) for column in columns))


def join_names(parts: Sequence[Names]) -> Names:
    first_scopes = np.cumsum([0, *(len(part.scopes) for part in parts[:-1])]).tolist()
    first_names = np.cumsum([0, *(len(part.name) for part in parts[:-1])]).tolist()
    return Names(
        scopes=tuple(scope for part in parts for scope in part.scopes),
        name=tuple(name for part in parts for name in part.name),
        scope=np.concatenate([part.scope + first for part, first in zip(parts, first_scopes, strict=True)]),
        is_vector=np.concatenate([part.is_vector for part in parts]),
        left=np.concatenate([part.left for part in parts]),
        right=np.concatenate([part.right for part in parts]),
        start=np.cumsum(np.concatenate([[0], *(np.diff(part.start) for part in parts)])),
        nets=np.concatenate([part.nets for part in parts]),
        cell_pins=np.concatenate([part.cell_pins + first for part, first in zip(parts, first_names, strict=True)]),
        places=np.concatenate([part.all_places for part in parts]),
        variables=np.concatenate([part.variables + first for part, first in zip(parts, first_names, strict=True)]),
    )
