"""What the statements of one block have assigned so far, bit by bit, and under which conditions."""

from __future__ import annotations

from dataclasses import dataclass

from gatec.netlist.module import ONE, ZERO
from gatec.verilog.draft import values, words
from gatec.verilog.draft.memories import MemoryDraft, MemoryWrite
from gatec.verilog.draft.module import Bits, Draft, X, Z
from gatec.verilog.draft.scope import Signal
from gatec.verilog.draft.values import Data

Update = tuple[int, int]
"""The net that says whether a bit has been assigned, and the net with its value if so."""
Layer = dict[int, Update]

_UNASSIGNED = (ZERO, ZERO)
_DEFERRED = 1 << 40  # added to a net's number for its non-blocking assignment
_MEMORY = 1 << 41  # added to a memory write's number, to learn under which condition it is reached


@dataclass(slots=True)
class _PendingWrite:
    memory: MemoryDraft
    write: MemoryWrite
    blocking: bool


class Variables:
    """Each branch of an `if` or a `case` writes to a layer of its own, and `merge` joins them with multiplexers."""

    def __init__(self, draft: Draft, assumed: dict[int, int] | None = None, at_start: bool = False) -> None:
        self.draft = draft
        self.assumed = draft.constants | assumed if assumed else draft.constants
        """Nets that are taken to be constant, such as a reset that is active."""
        self.at_start = at_start
        """In an initial block, where memories hold their initial words."""
        self.on_edge = bool(assumed)
        self.layers: list[Layer] = [{}]
        self.integers: dict[Signal, int] = {}
        """Whole variables that are constant, such as loop counters. They belong to the top layer, and override it."""
        self.owners: dict[int, Signal] = {}
        self.signals_read: dict[Signal, None] = {}
        self._writes: list[_PendingWrite] = []

    def read(self, signal: Signal, first: int, count: int) -> Bits:
        nets = range(first, first + count)
        self._spill(signal)
        if first >= 0 and not self.owners:
            self._mark_read(signal)
            return [self.assumed.get(net, net) for net in nets] if self.assumed else list(nets)
        bits = []
        for net in nets:
            assigned, data = self._get(net)
            if assigned != ONE:
                self._mark_read(signal)
                data = self.draft.control_mux(assigned, data, X if net < 0 else self.assumed.get(net, net))
            bits.append(data)
        return bits

    def write(self, signal: Signal, first: int, enables: Bits, bits: Bits, blocking: bool) -> None:
        self._spill(signal)
        top, shift = self.layers[-1], 0 if blocking or first < 0 else _DEFERRED
        for net, (enable, data) in enumerate(zip(enables, bits, strict=True), first):
            self.owners[net] = signal
            update = _UNASSIGNED if data == net else (ONE, data)  # `q <= q` is how a hold is written
            top[net + shift] = update if enable == ONE else self._either(enable, update, self._get(net + shift))

    def read_memory(self, memory: MemoryDraft, word: Data) -> Bits:
        if self.at_start and isinstance(word, int):
            return words.from_integer(memory.initial.get(word, 0), memory.width)
        address = _address(word)
        bits = memory.read(self.draft, address)
        for number, pending in enumerate(self._writes):
            if pending.memory is memory and pending.blocking:
                write, size = pending.write, max(len(address), len(pending.write.address), memory.depth.bit_length())
                mine, theirs = words.resize(address, size), words.resize(write.address, size)
                inside = words.less(self.draft, mine, words.from_integer(memory.depth, size), False)
                same = values.matches(self.draft, mine, theirs, ())
                hit = words.reduce(self.draft.and_, [self._get(_MEMORY + number)[0], same, inside], ONE)
                selects = [self.draft.and_(hit, enable) for enable in write.enable]
                bits = list(map(self.draft.mux, selects, write.data, bits))
        return bits

    def write_memory(self, memory: MemoryDraft, word: Data, enables: Bits, bits: Bits, blocking: bool) -> None:
        self.layers[-1][_MEMORY + len(self._writes)] = (ONE, ONE)
        self._writes.append(
            _PendingWrite(memory, MemoryWrite(_address(word), self.draft.sensed(bits), enables), blocking)
        )

    def push(self) -> None:
        self._spill_all()
        self.layers.append({})

    def pop(self) -> Layer:
        self._spill_all()
        return self.layers.pop()

    def merge(self, arms: list[tuple[int, Layer]], otherwise: Layer) -> None:
        """Take the first arm whose condition holds."""
        self._spill_all()
        merged = otherwise
        for select, layer in reversed(arms):
            merged = {
                key: self._either(select, layer.get(key) or self._get(key), merged.get(key) or self._get(key))
                for key in layer | merged
            }
        self.layers[-1].update(merged)

    def forget(self, first: int, stop: int) -> None:
        """Drop the variables of a call that has returned."""
        self.integers = {signal: value for signal, value in self.integers.items() if not first <= signal.first < stop}
        for net in range(first, stop):
            self.layers[-1].pop(net, None)
            self.owners.pop(net, None)

    def updates(self) -> dict[int, Update]:
        """For each net that the block may assign, its update at the block's end."""
        self._spill_all()
        layer = self.layers[0]
        updates = {}
        for net in self.owners:
            assigned, data = layer.get(net + _DEFERRED, _UNASSIGNED)
            updates[net] = self._either(assigned, (ONE, data), layer.get(net, _UNASSIGNED))
        return {net: update for net, update in updates.items() if update[0] != ZERO}

    def memory_writes(self, allowed: int = ONE) -> list[tuple[MemoryDraft, MemoryWrite]]:
        """In the order in which they take effect."""
        found = []
        for number, pending in sorted(enumerate(self._writes), key=lambda item: not item[1].blocking):
            reached, write = self.draft.control_mux(allowed, self._get(_MEMORY + number)[0], ZERO), pending.write
            enables = [self.draft.control_mux(reached, enable, ZERO) for enable in write.enable]
            found.append((pending.memory, MemoryWrite(write.address, list(write.data), enables)))
        return found

    def _mark_read(self, signal: Signal) -> None:
        signal.is_read = True
        self.signals_read[signal] = None

    def _get(self, key: int) -> Update:
        for layer in reversed(self.layers):
            if key in layer:
                return layer[key]
        return _UNASSIGNED

    def _either(self, select: int, high: Update, low: Update) -> Update:
        if high == low:
            return high
        assigned = self.draft.control_mux(select, high[0], low[0])
        if ZERO in (high[0], low[0]):
            return assigned, low[1] if high[0] == ZERO else high[1]
        mux = self.draft.control_mux if min(high[1], low[1]) < Z else self.draft.mux
        return assigned, mux(select, high[1], low[1])

    def _spill(self, signal: Signal) -> None:
        if signal in self.integers:
            bits = words.from_integer(self.integers.pop(signal), signal.width)
            self.write(signal, signal.first, [ONE] * signal.width, bits, True)

    def _spill_all(self) -> None:
        for signal in list(self.integers):
            self._spill(signal)


def _address(word: Data) -> Bits:
    return values.as_bits(word, max(1, word.bit_length())) if isinstance(word, int) else word
