"""The nets of one block at one time, worked out on demand, so that only the cones that are read cost anything."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from gatec.netlist.module import ONE, ZERO
from gatec.replicate.blocks import Block
from gatec.unroll.builder import Builder

_UNDRIVEN, _GATE, _PIN, _STORAGE, _READ = range(5)


@dataclass(frozen=True)
class PendingWrite:
    memory: int
    address: list[int]
    data: list[int]
    enable: list[int]


class Circuit:
    """A block's tables as lists, which Python walks several times faster than arrays."""

    def __init__(self, block: Block, builder: Builder) -> None:
        module = block.module
        self.builder = builder
        self.memories = module.memories
        self.reads = [
            (number, port.address.tolist(), port.data.tolist())
            for number, memory in enumerate(module.memories)
            for port in memory.reads
        ]
        kind = np.full(module.net_count, _UNDRIVEN, np.uint8)
        row = np.zeros(module.net_count, np.int32)
        for driver, nets in ((_GATE, module.gates.output), (_PIN, block.pins), (_STORAGE, module.storage.output)):
            kind[nets], row[nets] = driver, np.arange(len(nets))
        for number, (_, _, data) in enumerate(self.reads):
            kind[data], row[data] = _READ, number
        self.kind, self.row = kind.tobytes(), row.data
        self.recipes = [builder.recipe(table) for table in module.gates.table.tolist()]
        self.a, self.b, self.c = module.gates.inputs.T.tolist()


class Moment:
    def __init__(
        self, circuit: Circuit, held: list[int], pin: Callable[[int], int], writes: Sequence[PendingWrite]
    ) -> None:
        self.held = held
        """The outputs of the storage. An entry may be set up to the time when it is first read."""
        self._circuit = circuit
        self._pin = pin
        self._writes = tuple(writes)
        self._known = {ZERO: 0, ONE: 1}

    def values(self, nets: Sequence[int]) -> list[int]:
        return [self.value(net) for net in nets]

    def value(self, wanted: int) -> int:
        known, circuit = self._known, self._circuit
        stack = [wanted]
        while stack:
            net = stack[-1]
            if net in known:
                stack.pop()
                continue
            kind, row = circuit.kind[net], circuit.row[net]
            if kind == _GATE:
                a, b, c = circuit.a[row], circuit.b[row], circuit.c[row]
                if a in known and b in known and c in known:
                    known[stack.pop()] = circuit.recipes[row](known[a], known[b], known[c])
                else:
                    stack += c, b, a
            elif kind == _STORAGE:
                known[net] = self.held[row]
            elif kind == _PIN:
                known[net] = self._pin(row)
            elif kind == _READ:
                memory, address, data = circuit.reads[row]
                if all(bit in known for bit in address):
                    known.update(zip(data, self._read(memory, [known[bit] for bit in address]), strict=True))
                else:
                    stack += address
            else:
                known[net] = 0
        return known[wanted]

    def _read(self, number: int, address: list[int]) -> list[int]:
        """Memories change only when the cycle ends, so the writes made so far are forwarded."""
        builder, memory = self._circuit.builder, self._circuit.memories[number]
        word = builder.read(number, address, memory.width)
        for write in self._writes:
            hit = write.memory == number and builder.equal(address, write.address)
            if hit:
                hit = builder.and_(hit, builder.below(address, memory.depth))
                bits = zip(write.enable, write.data, word, strict=True)
                word = [builder.mux(builder.and_(hit, enable), new, old) for enable, new, old in bits]
        return word
