"""The uses of delays that decide values: finding an edge, a second phase of a clock, and a reset at power-on."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from gatec.netlist.module import NO_INITIAL, ONE, ZERO, A, Storage
from gatec.verilog.draft.constants import Constants
from gatec.verilog.draft.memories import MemoryDraft
from gatec.verilog.draft.module import NOT, Draft
from gatec.verilog.draft.scope import Signal


def lag_edge_detectors(draft: Draft) -> None:
    """Make a delayed copy of a net one delta late, if that is how an edge of the net is told from a level."""
    if not draft.delayed:
        return
    constants, counted, drivers = Constants(draft), draft.gate_count, draft.drivers.table()
    sampled = defaultdict(list)
    for is_latch, clock, data, *_ in draft.storage.table().tolist():
        chain, _ = _copied(constants, clock)
        if not is_latch and draft.delayed.isdisjoint(chain[:-1]):
            sampled[chain[-1]].append(data)
    late = {wire for wire in draft.delayed if _finds_an_edge(constants, wire, sampled)}
    for row, (wire, source, position, _) in enumerate(drivers.tolist() if late else ()):
        if wire in late:
            draft.position = position
            draft.drivers.values[row * draft.drivers.columns + 1] = lagging(draft, source, draft.initial.get(wire))
    draft.gate_count = counted


def _copied(constants: Constants, net: int) -> tuple[list[int], int]:
    """The nets from this one back through buffers and inverters, and whether they invert it."""
    chain, inverts = [net], 0
    while (rule := constants.rules.get(chain[-1])) and rule[0] in (A, NOT) and rule[1] not in chain:
        chain.append(rule[1])
        inverts ^= rule[0] == NOT
    return chain, inverts


def _finds_an_edge(constants: Constants, copy: int, sampled: dict[int, list[int]]) -> bool:
    """Either the net's own edges sample the copy, or some gate could never change unless the two differed."""
    (*_, origin), inverts = _copied(constants, copy)
    if origin == copy or origin in constants.always:
        return False
    if origin in sampled and not constants.reached_from(copy).isdisjoint(sampled[origin]):
        return True
    low, high, *between = (
        constants.following({origin: now, copy: before ^ inverts}, constants.always)
        for now, before in ((0, 0), (1, 1), (0, 1), (1, 0))
    )
    stuck = [net for net, value in low.items() if high.get(net) == value]
    return any(during.get(net) != low[net] for net in stuck for during in between)


def lagging(draft: Draft, source: int, initial: int | None) -> int:
    """A latch that opens only to catch up is in a loop, so it changes between deltas."""
    held = draft.new_nets()
    draft.storage.add((True, draft.xor(source, held), source, ZERO, ZERO, held, initial or ZERO))
    if initial is not None:
        return held
    started = draft.new_nets()
    draft.storage.add((True, draft.not_(started), ONE, ZERO, ZERO, started, ZERO))
    return draft.mux(started, held, source)


def forward_to_late_clocks(draft: Draft, signals: Sequence[Signal]) -> None:
    """What a delayed copy of a clock samples has seen the clock itself update the module's own variables.

    It still reads the module's inputs from before the edge, as their hold times are met.
    """
    memories = [signal.memory for signal in signals if signal.memory]
    if not draft.delayed or not (draft.storage.values or memories):
        return
    constants, counted, storage = Constants(draft), draft.gate_count, draft.storage.table()
    prompt = {net for each in signals if each.is_variable and not each.dimensions for net in each.nets} - draft.delayed
    variables = {constants.rules[net][1]: net for net in prompt if net in constants.rules}

    @cache
    def edge_of(clock: int) -> tuple[tuple[int, int], bool]:
        chain, inverts = _copied(constants, clock)
        return (chain[-1], inverts), not draft.delayed.isdisjoint(chain[:-1])

    after: dict[tuple[int, int], _After] = defaultdict(lambda: _After(draft, constants, memories))
    for is_latch, clock, data, set_, clear, output, _ in storage.tolist():
        edge, is_late = edge_of(clock)
        if not is_latch and not is_late and output in variables:
            after[edge].updates[variables[output]] = clear, set_, data
    for row, (is_latch, clock, data, *_) in enumerate(storage.tolist()):
        edge, is_late = edge_of(clock)
        if not is_latch and is_late and edge in after:
            draft.storage.values[row * draft.storage.columns + 2] = after[edge].value(data)
    for write in (write for memory in memories for write in memory.writes):
        edge, is_late = edge_of(write.clock)
        if is_late and edge in after:
            sides = (write.address, write.data, write.enable)
            write.address, write.data, write.enable = (list(map(after[edge].value, bits)) for bits in sides)
    draft.gate_count = counted


class _After:
    """The logic of a draft once one edge has updated some variables."""

    def __init__(self, draft: Draft, constants: Constants, memories: list[MemoryDraft]) -> None:
        self.draft, self.rules = draft, constants.rules
        self.updates: dict[int, tuple[int, int, int]] = {}
        """For each of those variables, the clear, the set and the data of its flip-flop."""
        self.reads = {
            net: (memory, address, bit)
            for memory in memories
            for address, data in memory.reads.items()
            for bit, net in enumerate(data)
        }
        self.values: dict[int, int] = {}

    def value(self, net: int) -> int:
        if net not in self.values:
            self.values[net] = net  # in case of a loop
            self.values[net] = self._build(net)
        return self.values[net]

    def _build(self, net: int) -> int:
        if net in self.updates:
            clear, set_, data = self.updates[net]
            return self.draft.mux(clear, ZERO, self.draft.mux(set_, ONE, data))
        if net in self.reads:
            memory, address, bit = self.reads[net]
            return memory.read(self.draft, list(map(self.value, address)))[bit]
        table, *inputs = self.rules.get(net, (0,))
        changed = list(map(self.value, inputs))
        return net if changed == inputs else self.draft.gate(table, *changed)


def after_power_on(draft: Draft, storage: Storage) -> Storage:
    """Start the storage at what the pulses in initial blocks, such as Xilinx's `GSR`, leave in it."""
    if not draft.pulsed or not len(storage.output):
        return storage
    constants, initial = Constants(draft), storage.initial.copy()
    pulses = {net: ONE - constants.always[net] for net in draft.pulsed if net in constants.always}
    early = constants.following(constants.fixed | pulses, {})
    columns = (storage.is_latch, storage.control, storage.data, storage.set, storage.clear)
    for row, (is_latch, control, data, set_, clear) in enumerate(zip(*(c.tolist() for c in columns), strict=True)):
        if early.get(clear) == ONE or early.get(set_) == ONE:
            initial[row] = early.get(clear) != ONE
        elif (data in early and is_latch and early.get(control) == ONE) or (
            data in early and not is_latch and data not in constants.always and initial[row] == NO_INITIAL
        ):
            initial[row] = early[data]
    return replace(storage, initial=initial)
