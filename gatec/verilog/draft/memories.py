"""An array that stays a memory, while its ports and its initial words are collected."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.module import ZERO, Memory, Nets, ReadPort, WritePort
from gatec.verilog.draft.module import Bits, Draft
from gatec_runtime.support.values import word_count


@dataclass(slots=True)
class MemoryWrite:
    address: Bits
    data: Bits
    enable: Bits
    clock: int = ZERO


@dataclass(eq=False)
class MemoryDraft:
    path: tuple[str, ...]
    width: int
    depth: int
    first_address: int
    reads: dict[tuple[int, ...], Bits] = field(default_factory=dict)
    writes: list[MemoryWrite] = field(default_factory=list)
    initial: dict[int, int] = field(default_factory=dict)
    unknown: dict[int, int] = field(default_factory=dict)
    """The bits of the initial words that have no value, and hold 0."""

    def start_with(self, row: int, mask: int, value: int, unknown: int) -> None:
        """Give the bits in `mask` of one word their initial value."""
        self.initial[row] = self.initial.get(row, 0) & ~mask | value & mask
        self.unknown[row] = self.unknown.get(row, (1 << self.width) - 1) & ~mask | unknown & mask

    def read(self, draft: Draft, address: Bits) -> Bits:
        key = tuple(address)
        if key not in self.reads:
            self.reads[key] = draft.new_bits(self.width)
            draft.read_data.add(self.reads[key])
        return self.reads[key]

    def write(self, draft: Draft, write: MemoryWrite) -> None:
        """Add a port, or widen the last one: byte enables are written as a row of writes to one address."""
        if not any(write.enable):
            return
        last = self.writes[-1] if self.writes else None
        if not last or (last.clock, last.address) != (write.clock, write.address):
            self.writes.append(write)
            return
        for bit, (enable, data) in enumerate(zip(write.enable, write.data, strict=True)):
            last.data[bit] = draft.control_mux(enable, data, last.data[bit]) if last.enable[bit] else data
            last.enable[bit] = draft.control_mux(enable, 1, last.enable[bit])

    def finish(self, keeps_unknowns: bool) -> Memory:
        rows = sorted(row for row in self.initial if not keeps_unknowns or self.unknown[row].bit_count() < self.width)
        return Memory(
            path=self.path,
            width=self.width,
            depth=self.depth,
            first_address=self.first_address,
            reads=tuple(ReadPort(_nets(list(address)), _nets(data)) for address, data in self.reads.items()),
            writes=tuple(WritePort(w.clock, _nets(w.address), _nets(w.data), _nets(w.enable)) for w in self.writes),
            initial_rows=np.array(rows, np.int64),
            initial_words=self._words(self.initial, rows),
            initial_unknown=self._words(self.unknown, rows) if keeps_unknowns else None,
        )

    def _words(self, values: dict[int, int], rows: list[int]) -> NDArray[np.uint64]:
        size = word_count(self.width)
        packed = b"".join(values[row].to_bytes(8 * size, "little") for row in rows)
        return np.frombuffer(packed, "<u8").reshape(len(rows), size).copy()


def _nets(bits: Bits) -> Nets:
    return np.array(bits, np.int32)
