"""A part as one network of tables, with a copy for every instance: what native/packed/chip.c opens."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle, logic, packed_program, tables
from gatec_runtime.bundle.logic import INPUT, READ, STATE, Literals
from gatec_runtime.bundle.packed_program import TABLE
from gatec_runtime.bundle.plan import Exchange, Indices, Memory, Run
from gatec_runtime.engines.link import exchanges
from gatec_runtime.support.values import word_count

_MAGIC = int.from_bytes(b"gpacked1", "little")
_TARGETS = ("portable", "avx2", "avx512")
_LANES = 32
_FIRST_OPERAND = 0xAAAAAAAAAAAAAAAA


def _starts(sizes: Iterable[int]) -> list[int]:
    """Where each starts, and then their end."""
    return list(itertools.accumulate(sizes, initial=0))


class _Words:
    """Lists of literals, each padded to whole words."""

    def __init__(self, shared: bool) -> None:
        self._shared = shared
        self._known: dict[bytes, int] = {}
        self._data = bytearray()

    def __len__(self) -> int:
        return len(self._data) // (4 * _LANES)

    def add(self, literals: Literals) -> int:
        data = literals.astype(np.int32).tobytes() + bytes(4 * (-len(literals) % _LANES)) or bytes(4 * _LANES)
        if not self._shared or data not in self._known:
            self._known[data] = len(self)
            self._data += data
        return self._known[data]

    @property
    def literals(self) -> Literals:
        return np.frombuffer(self._data, np.int32)


class _Ports:
    """Ports have whole 64-bit words for those outside, and share 32-bit words inside."""

    def __init__(self, widths: Sequence[int]) -> None:
        self.starts = _starts(map(word_count, widths))
        self.places: list[Indices] = []
        """Of each port's bits, inside."""
        pieces, at = [], 0
        for width, start in zip(widths, self.starts, strict=False):
            at += -at % _LANES if at % _LANES + width > _LANES else 0
            self.places.append(np.arange(at, at + width, dtype=np.int32))
            for word, left in enumerate(range(width, 0, -_LANES)):
                pieces.append((at // _LANES + word, 2 * start + word, (1 << min(left, _LANES)) - 1, at % _LANES))
            at += width
        self.pieces = np.array([*pieces, (-1, 0, 0, 0)]).astype(np.int32)
        self.words = -(-at // _LANES)


class FlatPart:
    """Ports have places among a chip's 64-bit words of inputs or outputs, and so have the signals of exchanges."""

    def __init__(self, bundle: Bundle, number: int) -> None:
        plan, part = bundle.plan, bundle.plan.parts[number]
        self._part, self._program = part, tables.load(bundle.read(packed_program.PROGRAM), packed_program, logic)
        self.exchanges = exchanges(part)
        widths = [port.width for port in plan.inputs] + [len(each.receive_rows) for each in self.exchanges]
        self._inputs = _Ports(widths)
        self.input_words = self._inputs.starts
        """For each input of the plan, then for what each exchange receives, and then their end."""
        self._first_slots = _starts(len(group.instances) * len(group.slots) for group in part.groups)
        self._first_memories = _starts(len(group.instances) * len(group.memories) for group in part.groups)
        self.memories: list[Memory] = [
            plan.blocks[group.block].memories[memory]
            for group in part.groups
            for memory in np.tile(group.memories, len(group.instances)).tolist()
        ]
        self._first_slot = 1 + _LANES * self._inputs.words
        self._count = self._first_slot + self._first_slots[-1]
        self._operands = [np.zeros((self._count, 6), np.int32)]
        self._tables = [np.zeros(self._count, np.uint64)]
        self._next = 2 * np.arange(self._first_slot, self._count, dtype=np.int32)
        self._shown, self._enables = _Words(shared=False), _Words(shared=False)
        self._addresses, self._data = _Words(shared=True), _Words(shared=True)
        self._reads: list[tuple[int, int]] = []
        self.writes: list[tuple[int, int, int, int]] = []
        """A memory, and the words of an address, enables and data."""

        self._signals = np.zeros(part.signal_count, np.int32)
        self._signals[1] = 1
        ports = part.input_ports.tolist()
        for port, first in zip(ports, _starts(widths[port] for port in ports), strict=False):
            self._take_in(2 + first, widths[port], port)
        sent = self._follow_steps(len(plan.inputs))
        ports = part.output_ports.tolist()
        seen = np.split(self._signals[part.output_signals], _starts(plan.outputs[port].width for port in ports)[1:])
        by_port = dict(sorted(zip(ports, seen, strict=False)))
        shown = [*by_port.values(), *sent]
        self._outputs = _Ports([len(bits) for bits in shown])
        self.output_words = dict(zip(by_port, self._outputs.starts, strict=False))
        self.send_words = self._outputs.starts[len(by_port) : -1]
        literals = np.zeros((self._outputs.words, _LANES), np.int32)
        for places, bits in zip(self._outputs.places, shown, strict=True):
            literals.flat[places] = bits
        for word in literals:
            self._shown.add(word)

    def memory_number(self, group: int, instance: int, memory: int) -> int:
        return self._first_memories[group] + instance * len(self._part.groups[group].memories) + memory

    def slot_number(self, group: int, instance: Any, slot: Any) -> Any:
        return self._first_slots[group] + instance * len(self._part.groups[group].slots) + slot

    def image(self, target: str, contents: Sequence[NDArray[Any]] = ()) -> bytes:
        """`contents` are a byte for each slot and then the rows of each memory. Without them, all start at 0."""
        operands, table, next_nodes, flips = self._with_own_tables()
        pools = (self._shown, self._addresses, self._enables, self._data)
        _, address, enable, data, _ = _starts(map(len, pools))
        words = np.concatenate([pool.literals for pool in pools])
        sources = _starts(-(-self.memories[memory].width // _LANES) for memory, _ in self._reads)
        reads = [(memory, address + word, first) for (memory, word), first in zip(self._reads, sources, strict=False)]
        writes = np.array(self.writes, np.int32).reshape(-1, 4) + np.array([0, data, enable, data], np.int32)
        header = [_MAGIC, _TARGETS.index(target), len(table), self._inputs.words, len(next_nodes)]
        header += [*map(len, pools), len(reads), len(writes), len(self.memories)]
        header += [len(self._inputs.pieces), len(self._outputs.pieces)]
        header += [2 * self._inputs.starts[-1], 2 * self._outputs.starts[-1], bool(contents)]
        shapes = np.array([(memory.width, memory.depth) for memory in self.memories], np.int64)
        arrays: list[NDArray[Any]] = [
            np.array(header, np.int64),
            table,
            operands,
            next_nodes,
            words ^ flips[words >> 1],
        ]
        arrays += [np.array(reads, np.int32), writes, shapes, self._inputs.pieces, self._outputs.pieces, *contents]
        return b"".join(piece for array in arrays for piece in (array.tobytes(), bytes(-array.nbytes % 8)))

    def _take_in(self, first_signal: int, count: int, place: int) -> None:
        self._signals[first_signal : first_signal + count] = 2 * (1 + self._inputs.places[place])

    def _follow_steps(self, input_count: int) -> list[Literals]:
        """Gives what each exchange sends."""
        sent: list[Literals] = []
        for step in self._part.steps:
            if isinstance(step, Exchange):
                self._take_in(step.first_received, len(step.receive_rows), input_count + len(sent))
                sent.append(self._signals[step.send])
            else:
                self._copy_kernel(step)
        return sent

    def _copy_kernel(self, run: Run) -> None:
        wiring = self._part.wirings[run.wiring]
        kernel, instances = self._program[wiring.kernel], np.arange(run.start, run.stop)[:, None]
        inputs, slots = (np.flatnonzero(kernel.kind == kind) for kind in (INPUT, STATE))
        made = np.flatnonzero((kernel.kind == TABLE) | (kernel.kind == READ))
        literals = np.zeros((len(instances), len(kernel.kind)), np.int32)
        literals[:, inputs] = self._signals[wiring.inputs[kernel.operands[inputs, 0], instances]]
        literals[:, slots] = 2 * (
            self._first_slot + self.slot_number(wiring.group, instances, kernel.operands[slots, 0])
        )
        literals[:, made] = 2 * (self._count + (instances - run.start) * len(made) + np.arange(len(made)))
        self._count += len(instances) * len(made)

        def copies(own: Literals) -> Literals:
            return literals[:, own >> 1] ^ own & 1

        is_read = kernel.kind[made] == READ
        operands = copies(kernel.operands[made] * ~is_read[:, None])
        read, bit = kernel.operands[made[is_read], :2].T
        operands[:, is_read, 0] = ~(len(self._reads) + read * len(instances) + instances - run.start)
        operands[:, is_read, 1] = bit
        self._operands.append(operands.reshape(-1, 6))
        self._tables.append(np.tile(kernel.table[made], len(instances)))
        self._next[self.slot_number(wiring.group, instances, kernel.next_slots)] = copies(kernel.next_values)
        first_outputs = np.arange(len(kernel.outputs)) * len(self._part.groups[wiring.group].instances)
        self._signals[wiring.first_output + first_outputs + instances] = copies(kernel.outputs)
        for port in kernel.reads:
            for instance, address in enumerate(copies(port.address), run.start):
                self._reads.append(
                    (self.memory_number(wiring.group, instance, port.memory), self._addresses.add(address))
                )
        for write in kernel.writes:
            parts = zip(copies(write.address), copies(write.enable), copies(write.data), strict=True)
            for instance, (address, enable, data) in enumerate(parts, run.start):
                memory = self.memory_number(wiring.group, instance, write.memory)
                self.writes.append((memory, self._data.add(address), self._enables.add(enable), self._data.add(data)))

    def _with_own_tables(self) -> tuple[Literals, NDArray[np.uint64], Indices, Literals]:
        """Make every next value a table that no other slot has. Also gives 1 for each node that was inverted."""
        operands, table = np.concatenate(self._operands), np.concatenate(self._tables)
        nodes = self._next >> 1
        is_table = (nodes >= self._first_slot + len(nodes)) & (operands[nodes, 0] >= 0)
        owns = np.zeros(len(nodes), np.bool_)
        owns[np.unique(nodes, return_index=True)[1]] = True
        others = np.flatnonzero(~(owns & is_table))
        passed = np.pad(nodes[others, None] * 2, ((0, 0), (0, 5)))
        operands = np.concatenate([operands, np.where(is_table[others, None], operands[nodes[others]], passed)])
        table = np.concatenate([table, np.where(is_table[others], table[nodes[others]], np.uint64(_FIRST_OPERAND))])
        nodes[others] = self._count + np.arange(len(others))
        flips = np.zeros(len(table), np.int32)
        flips[nodes] = self._next & 1
        table[flips == 1] ^= ~np.uint64(0)
        operands ^= flips[(operands >> 1) * (operands[:, :1] >= 0)]
        return operands, table, nodes, flips
