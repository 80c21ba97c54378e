"""Memories with unknown words, addresses, enables and clocks. `gatec_runtime.bundle.shadows` gives the layout."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gatec.netlist.module import ONE, ZERO, A, B, C, Memory, Nets, ReadPort, WritePort
from gatec.support.digraph import joined
from gatec.unknowns.bounds import Bounds
from gatec_runtime.bundle.shadows import ADDRESS_BITS, EPOCH_BITS, KNOWN, SPOILT, all_known


def with_shadows(memory: Memory, bounds: Bounds) -> list[Memory]:
    return _Shadowed(memory, bounds).build()


class _Shadowed:
    def __init__(self, memory: Memory, bounds: Bounds) -> None:
        self._memory, self._bounds = memory, bounds
        self._value_reads: list[ReadPort] = []
        self._known_reads: list[ReadPort] = []
        self._address_bits = max((len(port.address) for port in memory.writes), default=0)
        self._spoilt = bounds.new_nets(EPOCH_BITS + 2 * ADDRESS_BITS) if memory.writes else joined([])
        self._epoch = self._spoilt[:EPOCH_BITS]
        self._can_count = bounds.any_of(bounds.gate(~A, self._epoch))

    def build(self) -> list[Memory]:
        memory, bounds = self._memory, self._bounds
        for port in memory.reads:
            value, (marked, is_stale) = self._value(port.address), self._known(port.address)
            is_sure = bounds.gate(A & ~B & ~C, marked, is_stale, bounds.any_of(bounds.unknown(port.address)))
            bounds.give(port.data, bounds.and_(value, is_sure), bounds.gate(A | ~B, value, is_sure))
        writes = [each for number, port in enumerate(memory.writes) for each in self._writes(port, number)]
        values, renewals, marks, spoilings = map(tuple, zip(*writes, strict=True)) if writes else ((),) * 4

        width, (*path, name) = memory.width + len(self._epoch), memory.path
        marks_at_start = np.tile(all_known(memory.width, width), (len(memory.initial_rows), 1))
        if memory.initial_unknown is not None:
            marks_at_start[:, : memory.initial_unknown.shape[1]] &= ~memory.initial_unknown
        known = replace(
            memory,
            path=(*path, name + KNOWN),
            width=width,
            reads=tuple(self._known_reads),
            writes=renewals + marks,
            initial_words=marks_at_start,
            initial_unknown=None,
        )
        memories = [replace(memory, reads=tuple(self._value_reads), writes=values), known]
        if memory.writes:
            reads, none = (ReadPort(joined([]), self._spoilt),), (memory.initial_rows[:0], np.zeros((0, 2), np.uint64))
            memories.append(Memory((*path, name + SPOILT), len(self._spoilt), 1, 0, reads, spoilings, *none))
        return memories

    def _value(self, address: Nets) -> Nets:
        self._value_reads.append(ReadPort(address, self._bounds.new_nets(self._memory.width)))
        return self._value_reads[-1].data

    def _known(self, address: Nets) -> tuple[Nets, Nets]:
        """A word's marks, and whether a write to an unknown address has made them stale."""
        bounds, width = self._bounds, self._memory.width
        word = bounds.new_nets(width + len(self._epoch))
        self._known_reads.append(ReadPort(address, word))
        if not self._address_bits:
            return word[:width], joined([[ZERO]])
        low, high = self._spoilt[EPOCH_BITS:].reshape(2, -1)[:, : self._address_bits]
        is_outside = bounds.any_of(bounds.gate(A & ~C | ~A & ~B, self._padded(address), low, high))
        is_older = bounds.any_of(bounds.gate(A ^ B, word[width:], self._epoch))
        return word[:width], bounds.gate(~A & (B | ~C), is_outside, is_older, self._can_count)

    def _writes(self, port: WritePort, number: int) -> Iterator[tuple[WritePort, ...]]:
        """Of the values, of a stale word's marks, of the marks of the bits written, and of the spoilt addresses."""
        bounds, upper, width = self._bounds, self._bounds.upper, self._memory.width
        is_anywhere, may_write = bounds.any_of(bounds.unknown(port.address)), bounds.any_of(upper[port.enable])
        touches, spoils = bounds.and_not(may_write, is_anywhere), bounds.and_(may_write, is_anywhere)
        is_stale, no_epoch = self._known(port.address)[1], 0 * self._epoch
        renewed = joined([np.full(width, bounds.and_(touches, is_stale)), np.full(EPOCH_BITS, touches)])
        data_is_known = bounds.gate(A | ~B, port.data, upper[port.data])
        # An earlier port may change the word on the same edge, so only the first can tell that it would stay the same.
        changes = ONE if number else bounds.gate(~A | B ^ C, data_is_known, port.data, self._value(port.address))
        may_change = bounds.and_(upper[port.enable], changes)

        port = replace(port, upper_clock=int(upper[port.clock]) if upper[port.clock] != port.clock else None)
        for in_doubt in (False, True) if port.upper_clock is not None else (False,):
            edge, surely = replace(port, in_doubt=in_doubt), port.enable * (not in_doubt)
            marks, marked = (
                bounds.and_(surely, data_is_known),
                bounds.gate((A | B) & ~C, surely, may_change, is_anywhere),
            )
            yield (
                replace(edge, enable=bounds.and_not(surely, is_anywhere)),
                replace(edge, data=joined([np.full(width, ZERO), self._epoch]), enable=renewed),
                replace(edge, data=joined([marks, no_epoch]), enable=joined([marked, no_epoch])),
                self._spoiling(edge, spoils),
            )

    def _spoiling(self, port: WritePort, spoils: Nets) -> WritePort:
        """Count up the epoch, unless it is full, and note the values that each bit of the address may have."""
        bounds, carries, address = self._bounds, [ONE], self._padded(port.address)
        for bit in self._epoch[:-1]:
            carries.append(int(bounds.and_(carries[-1], bit)))
        levels = (bounds.and_not(spoils, address), bounds.and_(spoils, bounds.upper[address]))
        noted = [np.pad(each, (0, ADDRESS_BITS - len(each))) for each in levels]
        data = joined([bounds.gate(A ^ B, self._epoch, carries), np.full(2 * ADDRESS_BITS, ONE)])
        enable = joined([np.full(EPOCH_BITS, bounds.and_(spoils, self._can_count)), *noted])
        return replace(port, address=joined([]), data=data, enable=enable)

    def _padded(self, address: Nets) -> Nets:
        """A read with higher bits that are not 0 is past all that is written."""
        return np.pad(address, (0, self._address_bits))[: self._address_bits]
