"""How the nets of one module depend on each other, and the refusal of loops of plain gates."""

from __future__ import annotations

import numpy as np

from gatec.netlist.module import ZERO, A, B, C, Module
from gatec.support.digraph import Digraph, Edges, Mask, Nodes, joined, mask_of
from gatec_runtime.errors import InputError

_LONGEST_LOOP_SHOWN = 40


def gate_edges(module: Module, rows: Mask | slice = slice(None)) -> list[Edges]:
    return [(module.gates.inputs[rows], module.gates.output[rows, None])]


def combinational_edges(module: Module) -> list[Edges]:
    """Through gates and memory reads."""
    reads = [port for memory in module.memories for port in memory.reads]
    return gate_edges(module) + [(port.address[:, None], port.data) for port in reads]


def level_edges(module: Module) -> list[Edges]:
    """Through latches and asynchronous pins."""
    storage, latch = module.storage, module.storage.is_latch
    return [
        (np.stack([storage.set, storage.clear]), storage.output),
        (np.stack([storage.control[latch], storage.data[latch]]), storage.output[latch]),
    ]


def level_sensitive(module: Module) -> Mask:
    """The storage that can change without a clock edge."""
    return module.storage.is_latch | (module.storage.set != ZERO) | (module.storage.clear != ZERO)


def clock_nets(module: Module) -> Nodes:
    """The nets whose edges matter."""
    ports = [port for memory in module.memories for port in memory.writes]
    writes = [port.clock for port in ports] + [port.upper_clock for port in ports if port.upper_clock]
    return np.unique(joined([module.storage.control[~module.storage.is_latch], writes]))


def read_by_logic(module: Module) -> Mask:
    storage = module.storage
    nets = [module.gates.inputs, storage.control, storage.data, storage.set, storage.clear, clock_nets(module)]
    for memory in module.memories:
        nets += [port.address for port in memory.reads]
        nets += [joined([port.address, port.data, port.enable]) for port in memory.writes]
    return mask_of(module.net_count, joined(nets))


def before_buffers(module: Module) -> Nodes:
    """For each net, the first net of the chain of buffers that drives it."""
    origin = np.arange(module.net_count, dtype=np.int32)
    for column, table in enumerate((A, B, C)):
        buffers = module.gates.table == table
        origin[module.gates.output[buffers]] = module.gates.inputs[buffers, column]
    for _ in range(module.net_count.bit_length()):
        origin, shorter = origin[origin], origin
        if np.array_equal(origin, shorter):
            break
    return origin


def gate_order(module: Module, path: tuple[str, ...]) -> Nodes:
    """The rows of the gates, each after those that it reads. `path` leads to an instance, for the message."""
    graph = Digraph(module.net_count, combinational_edges(module))
    if graph.in_loop.any():
        raise loop_error(module, graph.a_loop(), path)
    return np.argsort(graph.component[module.gates.output]).astype(np.int32)


def loop_error(module: Module, nets: list[int], path: tuple[str, ...]) -> InputError:
    return InputError(
        f"combinational loop in module '{module.name}':\n{describe_nets(module, nets, path)}\n"
        "each net drives the next, and the last drives the first; break the loop with a flip-flop or a latch, "
        "or hold one of its nets with --tie"
    )


def describe_nets(module: Module, nets: list[int], path: tuple[str, ...]) -> str:
    """A line for each net: where its gate stands, and its name."""
    lines = []
    for net in nets[:_LONGEST_LOOP_SHOWN]:
        rows = np.flatnonzero(module.gates.output == net)
        place = f"{module.files[module.gates.file[rows[0]]]}:{module.gates.line[rows[0]]}: " if len(rows) else ""
        lines.append(f"  {place}{net_name(module, net, path)}")
    if len(nets) > _LONGEST_LOOP_SHOWN:
        lines.append(f"  and {len(nets) - _LONGEST_LOOP_SHOWN} more")
    return "\n".join(lines)


def net_name(module: Module, net: int, path: tuple[str, ...]) -> str:
    """The net's name in the outermost module that has one."""
    names = module.names
    places = np.flatnonzero(names.nets == net)
    places = places[
        [not names.name[index].startswith(" ") for index in np.searchsorted(names.start, places, "right") - 1]
    ]
    if not len(places):
        return "(a net inside an expression or a cell)"
    owners = np.searchsorted(names.start, places, side="right") - 1
    index, place = min(zip(owners, places, strict=True), key=lambda pair: len(names.scopes[names.scope[pair[0]]]))
    name = ".".join((*path, *names.scopes[names.scope[index]], names.name[index]))
    if not names.is_vector[index]:
        return name
    direction = 1 if names.left[index] >= names.right[index] else -1
    return f"{name}[{names.right[index] + direction * (place - names.start[index])}]"
