"""A chip's netlist with every instance written out, for following a value back to its causes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.memories import memory_path
from gatec_runtime.bundle.plan import Indices, Memory
from gatec_runtime.bundle.probe import MemoryPort, Probe, Structure
from gatec_runtime.errors import InputError
from gatec_runtime.observe.state import BitNames

MOST_NETS = 30_000_000

LEAF, GATE, STORAGE, READ = range(4)
_BUFFER = 0xF0


@dataclass(frozen=True, eq=False)
class FlatMemory:
    path: str
    block: int
    number: int
    instance: int
    memory: Memory


class FlatNetlist:
    """The tables of each block's `Structure`, over all instances. Nets 0 and 1 are the constants."""

    def __init__(self, bundle: Bundle) -> None:
        self._probes = probes = bundle.probes.blocks
        self._first = np.cumsum([0, *(probe.net_count * len(probe.scope_paths) for probe in probes)])
        if self._first[-1] > MOST_NETS:
            raise InputError(
                f"the chip has {self._first[-1]:,} nets, and the limit for following one back is {MOST_NETS:,}"
            )
        self.names = [BitNames(probe) for probe in probes]
        gates, storage, ports = [], [], []
        self.memories: list[FlatMemory] = []
        for block, probe in enumerate(probes):
            structure = _structure(probe)
            own = structure.gates
            own = np.column_stack([probe.table, probe.gate_inputs, probe.gate_output]) if own is None else own
            gates += [self._placed(block, own, slice(1, None)), self._wires(block)]
            storage.append(self._placed(block, structure.storage, slice(None, -1)))
            ports += self._ports(bundle, block)
        gates_by_net, storage_by_net = np.concatenate(gates), np.concatenate(storage)

        # Most of the numbers stand for no net of these tables.
        in_ports = [nets for port in ports for nets in (port.address, port.data, port.enable, port.clock)]
        self._nets = np.unique(
            np.concatenate(
                [[0, 1], gates_by_net[:, 1:].ravel(), storage_by_net[:, :-1].ravel(), *in_ports, self._outputs(bundle)]
            )
        )
        self.gates = np.column_stack([gates_by_net[:, 0], self._dense(gates_by_net[:, 1:])]).astype(np.int32)
        self.storage = np.column_stack([self._dense(storage_by_net[:, :-1]), storage_by_net[:, -1]]).astype(np.int32)
        self.ports = [
            MemoryPort(port.memory, *map(self._dense, (port.address, port.data, port.enable, port.clock)))
            for port in sorted(ports, key=lambda port: len(port.clock))
        ]
        """The reads, and then the writes in their order."""
        self.drivers = np.zeros((len(self._nets), 3), np.int32)
        """For each net a kind, a row of that kind's table, and for a read the bit."""
        for kind, outputs in ((GATE, self.gates[:, 4]), (STORAGE, self.storage[:, 0])):
            self.drivers[outputs, 0], self.drivers[outputs, 1] = kind, np.arange(len(outputs))
        for row, port in enumerate(port for port in self.ports if not len(port.clock)):
            self.drivers[port.data] = np.column_stack(np.broadcast_arrays(READ, row, np.arange(len(port.data))))

    def places(self, nets: NDArray[np.integer] | slice = slice(None)) -> Indices:
        """A block, an instance and a net of that block for each."""
        numbers = self._nets[nets]
        block = np.searchsorted(self._first, numbers, side="right") - 1
        counts = np.array([probe.net_count for probe in self._probes])
        return np.column_stack([block, *np.divmod(numbers - self._first[block], counts[block])]).astype(np.int32)

    def nets_at(self, places: Indices) -> Indices:
        """The reverse of `places`, with -1 for a net that nothing drives or reads."""
        counts = np.array([probe.net_count for probe in self._probes])
        numbers = self._first[places[:, 0]] + places[:, 1] * counts[places[:, 0]] + places[:, 2]
        nets = self._dense(np.where(places[:, 2] > 1, numbers, places[:, 2])).clip(max=len(self._nets) - 1)
        return np.where((self._nets[nets] == numbers) | (places[:, 2] <= 1), nets, -1).astype(np.int32)

    def name(self, net: int) -> str | None:
        return self._in_instance(net, "net")

    def cell(self, net: int) -> str | None:
        """The path of the cell or primitive that drives it."""
        return self._in_instance(net, "cell")

    def state_name(self, net: int) -> str | None:
        """Of the flip-flop or latch that holds it."""
        return self._in_instance(net, "state")

    def instance(self, net: int) -> str | None:
        """The path of the innermost module instance that has a name for it and so, unless it is a port, drives it."""
        block, instance, own = self.places(np.array([net]))[0].tolist()
        probe = self._probes[block]
        owners = probe.start.searchsorted(np.flatnonzero(probe.nets == own), "right") - 1
        scopes = [probe.scopes[scope] for scope in probe.scope[owners].tolist()]
        return ".".join((*probe.scope_paths[instance], *max(scopes, key=len, default=()))) or None

    def source(self, net: int) -> str | None:
        """Where its driver is written, as `file:line`."""
        block, _, own = self.places(np.array([net]))[0]
        structure = _structure(self._probes[block])
        file, line = structure.places[own]
        return f"{structure.files[file]}:{line}" if line else None

    def _in_instance(self, net: int, kind: str) -> str | None:
        block, instance, own = self.places(np.array([net]))[0].tolist()
        name = getattr(self.names[block], kind)(own)
        return name and ".".join((*self._probes[block].scope_paths[instance], name))

    def _dense(self, numbers: NDArray[np.integer]) -> Indices:
        return np.searchsorted(self._nets, numbers).astype(np.int32)

    def _numbers(self, block: int, nets: NDArray[np.integer]) -> NDArray[np.int64]:
        """With a first axis of instances."""
        probe = self._probes[block]
        first = self._first[block] + probe.net_count * np.arange(len(probe.scope_paths))
        return np.where(nets > 1, np.add.outer(first, nets), nets)

    def _placed(self, block: int, table: Indices, nets: slice) -> NDArray[np.int64]:
        rows = np.tile(table.astype(np.int64), (len(self._probes[block].scope_paths), 1, 1))
        rows[..., nets] = self._numbers(block, table[:, nets])
        return rows.reshape(-1, table.shape[1])

    def _wires(self, block: int) -> NDArray[np.int64]:
        """A buffer for each pin that another net drives."""
        probe, top = self._probes[block], self._probes[0]
        source_nets = np.zeros(top.first_export, np.int64)
        is_input = top.sources[:, 0] < top.first_export
        source_nets[top.sources[is_input, 0][::-1]] = top.pins[is_input][::-1]
        source_nets[:2] = 0, 1
        exports = [self._numbers(other, _structure(each).exports).T.ravel() for other, each in enumerate(self._probes)]
        tails, heads = (
            np.concatenate([source_nets, *exports])[probe.sources.T].ravel(),
            self._numbers(block, probe.pins).ravel(),
        )
        rows = np.column_stack(np.broadcast_arrays(_BUFFER, tails, 0, 0, heads))
        return rows[tails != heads]

    def _ports(self, bundle: Bundle, block: int) -> list[MemoryPort]:
        ports, described, flat = [], bundle.plan.blocks[block], dict[tuple[int, int], int]()
        for port in _structure(self._probes[block]).ports:
            memory = described.memories[port.memory]
            placed = [self._numbers(block, nets) for nets in (port.address, port.data, port.enable, port.clock)]
            for instance, path in enumerate(described.paths):
                if (port.memory, instance) not in flat:
                    flat[port.memory, instance] = len(self.memories)
                    self.memories.append(FlatMemory(memory_path(path, memory), block, port.memory, instance, memory))
                ports.append(MemoryPort(flat[port.memory, instance], *(nets[instance] for nets in placed)))
        return ports

    def _outputs(self, bundle: Bundle) -> Indices:
        return np.concatenate(
            [np.zeros(0, np.int32), *(self.names[0].of_port(port.name) for port in bundle.plan.outputs)]
        )


def _structure(probe: Probe) -> Structure:
    assert probe.structure
    return probe.structure
