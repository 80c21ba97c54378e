"""Evaluate one cycle of one block symbolically, delta by delta, until each step has settled.

The clock is a constant in each step, so a plain design folds to one evaluation of its logic and a clock gate to an
enable. Latches, falling edges, asynchronous pins and derived clocks repeat only the cones that they touch.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import count

import numpy as np

from gatec.netlist.module import Module
from gatec.netlist.paths import combinational_edges, describe_nets, level_edges, level_sensitive
from gatec.replicate.blocks import Block
from gatec.support.digraph import Digraph, Nodes
from gatec.unroll.builder import Builder
from gatec.unroll.moment import Circuit, Moment, PendingWrite
from gatec.unroll.prover import Prover
from gatec.unroll.timing import START, STEPS, VARIES, Time, Timing, last_change
from gatec.unroll.triggers import Trigger, edge_between, flip_flops_by_trigger, trigger_of
from gatec_runtime.bundle.logic import INPUT, STATE
from gatec_runtime.errors import InputError

STARTED = -1
"""The extra slot that is 0 in the first cycle. Every other extra slot holds a pin's value from the cycle before."""

_SPARE_DELTAS = 8
_MOST_DELTAS_FOR_LOOPS = 64


def order_level_sensitive(module: Module) -> tuple[Nodes, Nodes]:
    """The latches and asynchronous flip-flops in no loop, each after those that it reads; and those in loops."""
    slots = np.flatnonzero(level_sensitive(module)).astype(np.int32)
    if not len(slots):
        return slots, slots
    graph = Digraph(module.net_count, combinational_edges(module) + level_edges(module))
    slots = slots[np.argsort(graph.component[module.storage.output[slots]], kind="stable")]
    looped = graph.in_loop[module.storage.output[slots]]
    return slots[~looped], slots[looped]


def _with_reset_that_ends_itself(module: Module) -> set[int]:
    """The storage whose set or clear follows from one that, by acting, removes its own cause."""
    graph = Digraph(module.net_count, combinational_edges(module) + level_edges(module))
    pins = np.stack([module.storage.set, module.storage.clear])
    follows = graph.reversed().cone(pins[graph.in_loop[pins]])
    return set(np.flatnonzero(follows[pins].any(axis=0)).tolist())


class Unrolled:
    """`moments` has the block at each time. A pin with no entry in `timings` may change in every delta."""

    def __init__(self, block: Block, timings: Mapping[int, Timing], least_deltas: Sequence[int]) -> None:
        self.block = block
        self.timings = timings
        self.builder = Builder()
        self.inputs: dict[tuple[int, Time], int] = {}
        """The number of the input that stands for a pin at a time."""
        self.extra_slots: dict[int, int] = {}
        self.writes: list[PendingWrite] = []
        self.moments: dict[Time, Moment] = {}
        self.deltas: list[int] = []

        module, storage = block.module, block.module.storage
        self._prover = Prover(self.builder)
        self._circuit = Circuit(block, self.builder)
        self._control, self._data = storage.control.tolist(), storage.data.tolist()
        self._set, self._clear = storage.set.tolist(), storage.clear.tolist()
        self._is_latch = storage.is_latch.tolist()
        self._transparent, self._looped = (slots.tolist() for slots in order_level_sensitive(module))
        self._looped.sort(key=self._control.__getitem__)  # the prover shares work between latches with one enable
        self._pulsed = _with_reset_that_ends_itself(module) if self._looped else set()
        self._flip_flops = flip_flops_by_trigger(storage)
        writes = (trigger_of(port) for memory in module.memories for port in memory.writes)
        self._clocks = sorted({*self._flip_flops, *writes})
        self._followed: dict[int, tuple[tuple[int, int, int], int, int]] = {}

        found = [self.builder.leaf(STATE, slot) for slot in range(len(self._data))]
        moment = Moment(self._circuit, found, self._pin_a_cycle_ago, ())
        for step in range(STEPS):
            changes = [delta + 1 for timing in set(timings.values()) for (at, delta), _ in timing if at == step]
            moment = self._settle(step, moment, max([least_deltas[step], *changes]))
        self.end = moment

    def pin(self, time: Time, pin: int) -> int:
        time, value = last_change(self.timings[pin], time) if pin in self.timings else (time, VARIES)
        if value != VARIES:
            return value
        return self.builder.leaf(INPUT, self.inputs.setdefault((pin, time), len(self.inputs)))

    def timing_of(self, net: int) -> Timing:
        changes: list[tuple[Time, int]] = []
        last = 0
        for time, moment in self.moments.items():
            value = moment.value(net)
            # A false change late in a step would be an edge downstream, and call for one more delta without end.
            if time == START or (self._prover.may_differ(value, last) if time[1] else value != last):
                changes.append((time, min(value, VARIES)))
                last = value
        return tuple(changes)

    def _pin_a_cycle_ago(self, pin: int) -> int:
        value = self.timings[pin][-1][1] if pin in self.timings else VARIES
        return self._extra_slot(pin) if value == VARIES else value

    def _extra_slot(self, key: int) -> int:
        return self.builder.leaf(STATE, self.extra_slots.setdefault(key, len(self._data) + len(self.extra_slots)))

    def _settle(self, step: int, before: Moment, least_deltas: int) -> Moment:
        late = 2 * len(self._looped) + len(self._transparent)
        most_deltas = least_deltas + len(self._clocks) + min(late, _MOST_DELTAS_FOR_LOOPS) + _SPARE_DELTAS
        held = list(before.held)
        for delta in count():
            now = self.moments[step, delta] = Moment(self._circuit, held, partial(self.pin, (step, delta)), self.writes)
            opening = self._pass_through(held, before if delta else now, now)

            # Storage in a loop changes between deltas, as flip-flops do, which is what breaks the loop.
            held = list(held)
            for slot in opening:
                held[slot] = self._follow(slot, opening[slot], now)
            for slot in self._looped:
                value = self._follow(slot, held[slot], now)
                enable = now.value(self._control[slot]) if self._is_latch[slot] else 0
                if self._prover.may_differ(value, held[slot], enable):
                    held[slot] = value
            edges = {clock: edge for clock in self._clocks if (edge := self._edge(clock, before, now, (step, delta)))}
            # The step's own edges see the data from before it. A clock that a flip-flop made sees what that changed.
            sampled = now if delta else before
            self._clock(edges, sampled, now if step and not delta else before, now, held, (step, delta) == START)
            self._write(edges, sampled)

            if not edges and held == now.held and delta + 1 >= least_deltas:
                break
            if delta > most_deltas:
                raise self._unsettled([trigger.clock for trigger in edges], now.held, held)
            before = now
        self.deltas.append(delta + 1)
        return now

    def _pass_through(self, held: list[int], earlier: Moment, now: Moment) -> dict[int, int]:
        """Update the storage that changes within a delta. Returns the latches that may be opening, with their values.

        Those wait for the delta's end, so that flip-flops on the same derived clock sample what they held before.
        """
        opening = {}
        for slot in self._transparent:
            allowed = 1
            if self._is_latch[slot]:
                was_open = earlier.value(self._control[slot])
                if self.builder.and_(now.value(self._control[slot]), was_open ^ 1):
                    opening[slot], allowed = held[slot], was_open
            held[slot] = self._follow(slot, held[slot], now, allowed)
        return opening

    def _edge(self, trigger: Trigger, before: Moment, now: Moment, time: Time) -> int:
        edge = edge_between(self.builder, trigger, before, now)
        step, delta = time
        if (step != 1 or delta) and not self._prover.possible(edge):
            return 0
        return self.builder.and_(edge, self._extra_slot(STARTED)) if step == 0 else edge

    def _clock(
        self, edges: dict[Trigger, int], sampled: Moment, pulse: Moment, now: Moment, held: list[int], by_inputs: bool
    ) -> None:
        """A reset that ends itself outlasts the edges that it makes, as in a ripple counter that clears itself.

        So does any reset that the inputs release as they make the edge, which sees none of their changes.
        """
        builder = self.builder
        for clock, edge in edges.items():
            for slot, data in self._flip_flops.get(clock, ()):
                taken = edge
                if by_inputs or slot in self._pulsed:
                    taken = builder.and_(edge, builder.or_(*pulse.values([self._set[slot], self._clear[slot]])) ^ 1)
                held[slot] = self._follow(slot, builder.mux(taken, sampled.value(data), held[slot]), now)

    def _write(self, edges: dict[Trigger, int], sampled: Moment) -> None:
        for number, memory in enumerate(self.block.module.memories):
            for port in memory.writes:
                if edge := edges.get(trigger_of(port)):
                    enable = [self.builder.and_(edge, bit) for bit in sampled.values(port.enable.tolist())]
                    if any(enable):
                        address, data = sampled.values(port.address.tolist()), sampled.values(port.data.tolist())
                        self.writes.append(PendingWrite(number, address, data, enable))

    def _follow(self, slot: int, value: int, now: Moment, allowed: int = 1) -> int:
        """What a latch's enable and the asynchronous pins make of a held value."""
        if not (self._is_latch[slot] or self._set[slot] or self._clear[slot]):
            return value
        enable = self.builder.and_(now.value(self._control[slot]), allowed) if self._is_latch[slot] else 0
        levels = (enable, now.value(self._set[slot]), now.value(self._clear[slot]))

        # Levels that have not moved are not applied on top of themselves, or every delta would add logic.
        last_levels, last_start, last_result = self._followed.get(slot, ((-1, -1, -1), 0, 0))
        if value == last_result and levels[1:] == last_levels[1:]:
            if not enable:
                return value
            if enable == last_levels[0]:
                value = last_start

        result = self.builder.mux(enable, now.value(self._data[slot]), value) if enable else value
        result = self.builder.and_(self.builder.or_(result, levels[1]), levels[2] ^ 1)
        self._followed[slot] = levels, value, result
        return result

    def _unsettled(self, clocks: list[int], old: list[int], new: list[int]) -> InputError:
        module = self.block.module
        moving = module.storage.output[np.not_equal(old, new)].tolist()
        return InputError(
            f"a loop through latches, clocks or asynchronous pins in module '{module.name}' may never settle. "
            f"These nets can go on changing:\n{describe_nets(module, moving + clocks, self.block.paths[0])}\n"
            "gatec runs such a loop only if it settles from every state and for all inputs; take the enables of "
            "its latches from opposite phases of one clock, or break it with a flip-flop"
        )
