"""Lower a netlist to a machine whose cycle is one round of an event-driven simulator's non-blocking assignments.

A testbench can see between the rounds of a time step: a clock that comes out of the design must reach it before the
flip-flops on that clock change. So the machine has no edges of its own. It shows the nets that can cause a round, and
is told which of them rose. Whatever clocks the netlist has, what is left is plain flip-flops on one made-up clock.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gatec.export.additions import Additions, padded, representatives
from gatec.export.unknowns import Bounded, without_doubts
from gatec.netlist.module import MUX, ZERO, A, B, C, Memory, Module, Nets, Port, Storage, WritePort
from gatec.netlist.paths import clock_nets, combinational_edges
from gatec.support.digraph import Digraph, Mask, joined

CLOCK = "round"

_BUT_NOT = A & ~B
_FORCED = (A | B) & ~C


@dataclass(frozen=True, eq=False)
class Machine:
    """`module` has the inputs `inputs`, `risen` and `CLOCK`, and the outputs `outputs` and `watched`.

    Each but the clock is whole words. A round is due when a bit of `watched` rises, and `risen` says which did. The
    first is 1 while some latch has a change to note, the next are the clocks, and the rest are asynchronous controls.
    The first bit of `risen` differs: it makes a cycle in which the latches only note their changes for the round.
    """

    module: Module
    has_unknowns: bool
    is_clock: Mask
    """For each bit of `watched`."""
    reaches_clock: Mask
    """For each bit of `inputs`, whether it does so through gates alone."""
    follows_input: Mask
    """For each bit of `outputs`, the same."""


def lower(flat: Module, read: Sequence[Nets], shown: Sequence[Nets], has_unknowns: bool) -> Machine:
    """`flat` has no instances and no loop of gates. The signals `read` and `shown` take the place of its ports."""
    bounded = Bounded(flat, read, shown) if has_unknowns else None
    flat, inputs, outputs = (
        (bounded.module, bounded.inputs, bounded.outputs) if bounded else (flat, joined(read), joined(shown))
    )
    new, same = Additions(flat), representatives(flat)
    clocks = np.unique(same[clock_nets(flat)])
    causes = joined([clocks, _asynchronous_controls(flat, same, new)])
    risen = new.new_nets(len(padded(joined([ZERO, causes]))))
    noting = risen[:1] if bounded or flat.storage.is_latch.any() else joined([ZERO])
    rose = np.zeros(flat.net_count, np.int32)
    rose[clocks] = risen[1 : 1 + len(clocks)]
    sure, doubtful, to_note = bounded.edges(rose[same], noting, new) if bounded else (rose[same], 0 * rose, joined([]))
    unsettled = _add_storage(*without_doubts(flat.storage, sure, doubtful, new), noting, new)
    memories = tuple(_plain_memory(memory, sure, doubtful, new) for memory in flat.memories)
    inputs, outputs = joined([inputs, new.new_nets(len(padded(inputs)) - len(inputs))]), padded(outputs)
    ports = (
        Port("inputs", "input", inputs),
        Port("risen", "input", risen),
        Port(CLOCK, "input", new.clock),
        Port("outputs", "output", outputs),
        Port("watched", "output", padded(joined([new.any_of(joined([unsettled, to_note])), causes]))),
    )
    gates, storage = new.all_gates(), new.all_flip_flops()
    module = replace(flat, net_count=new.net_count, ports=ports, gates=gates, storage=storage, memories=memories)
    graph = Digraph(module.net_count, combinational_edges(module))
    masks = np.isin(risen, rose), graph.cone(clocks)[inputs], graph.reversed().cone(inputs)[outputs]
    return Machine(module, has_unknowns, *masks)


def _add_storage(old: Storage, edge: Nets, noting: Nets, new: Additions) -> Nets:
    """Make plain flip-flops of each row, whose `edge` is given. Gives for each latch whether it has a change to note.

    A latch may see new data and then close, all before a round. So each has a second bit, for the value that it noted.
    """
    latch, latched = old.is_latch, old.output[old.is_latch]
    noted, held = new.new_nets(len(latched)), old.output.copy()
    held[latch] = noted
    data = new.gate(MUX, np.where(latch, old.control, edge), old.data, held)
    forced = (old.set != ZERO) | (old.clear != ZERO)
    waits = np.where(latch[forced], ZERO, noting)
    levels = (new.gate(_BUT_NOT, pin[forced], waits) for pin in (old.set, old.clear))
    data[forced] = new.gate(_FORCED, data[forced], *levels)
    seen, data[latch] = data[latch], new.gate(MUX, noting, latched, noted)
    new.flip_flops(old.output, data, old.initial)
    new.flip_flops(noted, new.gate(MUX, noting, seen, noted), old.initial[latch])
    return new.gate(A ^ B, seen, noted)


def _plain_memory(memory: Memory, sure: Nets, doubtful: Nets, new: Additions) -> Memory:
    writes = []
    for port in memory.writes:
        enable = new.gate(A & B, port.enable, (doubtful if port.in_doubt else sure)[[port.clock]])
        writes.append(WritePort(int(new.clock[0]), port.address, port.data, enable))
    return replace(memory, writes=tuple(writes))


def _asynchronous_controls(module: Module, same: Nets, new: Additions) -> Nets:
    """The nets at whose rise a flip-flop is set or cleared. A set that was overruled acts when the clear ends."""
    storage = module.storage
    pairs = np.stack([same[storage.set], same[storage.clear]], axis=1)[~storage.is_latch]
    sets, clears = np.unique(pairs, axis=0).T
    is_set = sets != ZERO
    return joined([np.setdiff1d(clears, [ZERO]), new.gate(_BUT_NOT, sets[is_set], clears[is_set])])
