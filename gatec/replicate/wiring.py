"""Wire every pin of every instance straight to its source, however many ports lie between them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from gatec.netlist.module import ONE, Instance, Module, Port
from gatec.netlist.paths import before_buffers
from gatec.replicate.blocks import Block, MustInline
from gatec.support.digraph import Digraph, Edges, Nodes, joined, mask_of, without_repeats
from gatec_runtime.bundle.probe import CLOCK, FIRST_INPUT
from gatec_runtime.errors import InputError

_MOST_CONNECTIONS = 1 << 30


@dataclass(frozen=True, eq=False)
class Chip:
    """Sources are numbered as in `gatec_runtime.bundle.probe`: constants, the clock, inputs, then exports."""

    blocks: list[Block]
    clocks: tuple[str, ...]
    inputs: list[Port]
    """The top's inputs that are not clocks."""
    exports: list[Nodes]
    """For each block, the nets that its own logic drives and that pins read."""
    first_export: Nodes
    """For each block, and one past the last."""
    sources: list[Nodes]
    """For each block, of shape (pins, instances)."""

    @property
    def top(self) -> Module:
        return self.blocks[0].module

    def locate(self, sources: Nodes) -> tuple[Nodes, Nodes, Nodes]:
        """The block, export and instance of sources that are exports."""
        block = (np.searchsorted(self.first_export, sources, side="right") - 1).astype(np.int32)
        counts = np.array([each.count for each in self.blocks], np.int32)
        export, instance = np.divmod(sources - self.first_export[block], counts[block])
        return block, export, instance

    def exports_among(self, sources: Nodes) -> list[Nodes]:
        """For each block, the exports that are among these sources in any instance."""
        found = mask_of(self.first_export[-1], sources)
        pieces = np.split(found, self.first_export)[1:-1]
        return [
            np.flatnonzero(piece.reshape(-1, block.count).any(axis=1)).astype(np.int32)
            for piece, block in zip(pieces, self.blocks, strict=True)
        ]


class Outline:
    """The nets of all blocks in one numbering, with a block's instances laid on top of each other."""

    def __init__(self, chip: Chip) -> None:
        self.first_net = np.cumsum([0, *(block.module.net_count for block in chip.blocks)])
        export_nets = self.nets(chip.exports)
        first_export = np.cumsum([0, *map(len, chip.exports)])
        self._wires: list[Edges] = []
        for block, sources, first in zip(chip.blocks, chip.sources, self.first_net, strict=False):
            wired = sources >= chip.first_export[0]
            producer, export, _ = chip.locate(sources[wired])
            tails = np.full(sources.shape, -1, np.int32)
            tails[wired] = export_nets[first_export[producer] + export]
            fresh = without_repeats(tails.T).T & wired
            self._wires.append((tails[fresh], first + block.pins[fresh.nonzero()[0]]))
            if block is not chip.blocks[0]:
                self._wires.append(_wires_from_inputs(chip, sources, first + block.pins))

    def nets(self, by_block: Sequence[Nodes]) -> Nodes:
        return joined(first + nets for first, nets in zip(self.first_net, by_block, strict=False))

    def graph(self, by_block: Sequence[list[Edges]]) -> Digraph:
        """The wires between blocks, and these edges inside each."""
        inside = [
            (np.add(tails, first), np.add(heads, first))
            for first, edges in zip(self.first_net, by_block, strict=False)
            for tails, heads in edges
        ]
        return Digraph(int(self.first_net[-1]), self._wires + inside)


def _wires_from_inputs(chip: Chip, sources: Nodes, pins: Nodes) -> Edges:
    fresh = without_repeats(sources.T).T & (sources >= FIRST_INPUT) & (sources < chip.first_export[0])
    return joined(port.nets for port in chip.inputs)[sources[fresh] - FIRST_INPUT], pins[fresh.nonzero()[0]]


def with_clocks(chip: Chip, clocks: Sequence[str]) -> Chip:
    """Make clocks of some inputs of a chip that has none yet."""
    is_clock = np.zeros(chip.first_export[-1] + 1, np.bool_)
    is_clock[FIRST_INPUT : chip.first_export[0]] = joined(
        [port.name in clocks] * len(port.nets) for port in chip.inputs
    )
    source = np.where(is_clock, CLOCK, np.cumsum(~is_clock) - 1).astype(np.int32)
    inputs = [port for port in chip.inputs if port.name not in clocks]
    sources = [source[table] for table in chip.sources]
    return Chip(chip.blocks, tuple(clocks), inputs, chip.exports, source[chip.first_export], sources)


def wire(blocks: list[Block]) -> Chip:
    inputs = [port for port in blocks[0].module.ports if port.direction == "input"]
    input_bits = sum(len(port.nets) for port in inputs)

    origins = [before_buffers(block.module) for block in blocks]
    exports = [_exports(block, origin, block is blocks[0]) for block, origin in zip(blocks, origins, strict=True)]
    export_counts = [len(nets) * block.count for nets, block in zip(exports, blocks, strict=True)]
    first_export = np.cumsum([FIRST_INPUT + input_bits, *export_counts])
    first_pin = np.cumsum([first_export[-1], *(len(block.pins) * block.count for block in blocks)])
    if first_pin[-1] > _MOST_CONNECTIONS:
        raise InputError(f"the chip has {first_pin[-1]:,} bits of ports, and the limit is {_MOST_CONNECTIONS:,}")

    # Sources and then pins share one numbering. A source links to itself, and a pin to the next thing upstream.
    link = np.arange(first_pin[-1], dtype=np.int32)
    tables = np.split(link, first_pin)[1:-1]
    sources = [table.reshape(-1, block.count) for table, block in zip(tables, blocks, strict=True)]
    sources[0][:input_bits, 0] = FIRST_INPUT + np.arange(input_bits)

    sides = [
        _Side(block, origins[index], exports[index], first_export[index], first_pin[index], sources[index])
        for index, block in enumerate(blocks)
    ]
    side_of = {side.block.origin: side for side in sides}
    for parent in sides:
        for module, (children, first_pins) in _children_by_module(parent.block).items():
            _link(parent, side_of[module], children, first_pins)

    for _ in range(len(link).bit_length() + 1):
        pending = np.flatnonzero(link >= first_pin[0])
        if not len(pending):
            return Chip(blocks, (), inputs, exports, first_export.astype(np.int32), sources)
        link[pending] = link[link[pending]]
    looped = [block for block, table in zip(blocks[1:], sources[1:], strict=True) if (table >= first_pin[0]).any()]
    raise MustInline(looped, "a loop of wires")


class _Side:
    """One block while it is being linked."""

    def __init__(self, block: Block, origin: Nodes, exports: Nodes, first_export: int, first_pin: int, table: Nodes):
        self.block = block
        self.table = table
        self.linked = 0  # instances, so far
        first = np.arange(block.module.net_count, dtype=np.int32)
        first[exports] = first_export + block.count * np.arange(len(exports))
        first[block.pins] = first_pin + block.count * np.arange(len(block.pins))
        self._first = first[origin]

    def links(self, nets: Nodes, instances: Nodes) -> Nodes:
        """What a pin links to when it reads these nets in these instances."""
        first = self._first[nets]
        return first + instances * (first > ONE)


def _exports(block: Block, origin: Nodes, is_top: bool) -> Nodes:
    leaving = [child.inputs for child in block.module.instances] + ([] if is_top else [block.module.outputs])
    exported = mask_of(block.module.net_count, origin[joined(leaving)])
    exported[: ONE + 1] = exported[block.pins] = False
    return np.flatnonzero(exported).astype(np.int32)


def _children_by_module(block: Block) -> dict[Module, tuple[list[Instance], list[int]]]:
    """The instances of each module, and for each the pin of the parent at which its outputs start."""
    groups: dict[Module, tuple[list[Instance], list[int]]] = defaultdict(lambda: ([], []))
    pin = len(block.module.inputs)
    for child in block.module.instances:
        groups[child.module][0].append(child)
        groups[child.module][1].append(pin)
        pin += len(child.outputs)
    return groups


def _link(parent: _Side, child: _Side, instances: list[Instance], first_pins: list[int]) -> None:
    """Link both ways. The arrays here have the axes (port bit, instance of the parent, child in the parent)."""
    parents = np.arange(parent.block.count, dtype=np.int32)[:, None]
    children = child.linked + np.arange(len(parents) * len(instances), dtype=np.int32).reshape(len(parents), -1)
    child.linked += children.size

    inputs = np.stack([instance.inputs for instance in instances], axis=1)
    child.table[: len(inputs), children] = parent.links(inputs[:, None, :], parents)

    outputs = child.block.module.outputs
    pins = np.arange(len(outputs))[:, None, None] + np.array(first_pins)
    parent.table[pins, parents] = child.links(outputs[:, None, None], children)
