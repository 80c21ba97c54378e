"""Lower a netlist to a machine whose cycle is one round of an event-driven simulator's non-blocking assignments.

A testbench can see between the rounds of a time step: a clock that comes out of the design must reach it before the
flip-flops on that clock change. So the machine has no edges of its own. It shows the nets that can cause a round, and
is told which of them rose. Whatever clocks the netlist has, what is left is plain flip-flops on one made-up clock.
"""

from __future__ import annotations

from dataclasses import dataclass, fields, replace

import numpy as np

from gatec.netlist.inline import roots
from gatec.netlist.module import MUX, ZERO, A, B, C, Gates, Memory, Module, Nets, Port, Storage
from gatec.netlist.paths import clock_nets, combinational_edges
from gatec.support.digraph import Digraph, Mask, joined

CLOCK = "round"
WORD = 64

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
    is_clock: Mask
    """For each bit of `watched`."""
    reaches_clock: Mask
    """For each bit of `inputs`, whether it does so through gates alone."""
    follows_input: Mask
    """For each bit of `outputs`, the same."""


class _Additions:
    """Nets and gates that are added to a module, many at a time."""

    def __init__(self, module: Module) -> None:
        self.net_count = module.net_count
        self._gates = [module.gates]

    def nets(self, count: int) -> Nets:
        self.net_count += count
        return np.arange(self.net_count - count, self.net_count, dtype=np.int32)

    def gates(self, table: int, a: Nets, b: Nets, c: Nets | int = ZERO) -> Nets:
        inputs = np.stack(np.broadcast_arrays(a, b, c), axis=1).astype(np.int32)
        output, nowhere = self.nets(len(inputs)), np.zeros(len(inputs), np.int32)
        self._gates.append(Gates(np.full(len(inputs), table, np.uint8), inputs, output, nowhere, nowhere))
        return output.copy()

    def any_of(self, nets: Nets) -> Nets:
        while len(nets) != 1:
            nets = self.gates(A | B | C, *_padded(nets, 3).reshape(3, -1))
        return nets

    def all_gates(self) -> Gates:
        return Gates(*(np.concatenate([getattr(some, f.name) for some in self._gates]) for f in fields(Gates)))


def lower(flat: Module, inputs: Nets, outputs: Nets) -> Machine:
    """`flat` has no instances and no loop of gates. `inputs` and `outputs` take the place of its ports."""
    new, same = _Additions(flat), _representatives(flat)
    clocks = np.unique(same[clock_nets(flat)])
    causes = joined([clocks, _asynchronous_controls(flat, same, new)])
    risen, clock = new.nets(len(_padded(joined([ZERO, causes])))), new.nets(1)
    edge = np.zeros(flat.net_count, np.int32)
    edge[clocks] = risen[1 : 1 + len(clocks)]
    storage, unsettled = _plain_storage(flat.storage, edge[same], risen[:1], clock, new)
    memories = tuple(_plain_memory(memory, edge[same], clock, new) for memory in flat.memories)
    inputs, outputs = joined([inputs, new.nets(len(_padded(inputs)) - len(inputs))]), _padded(outputs)
    ports = (
        Port("inputs", "input", inputs),
        Port("risen", "input", risen),
        Port(CLOCK, "input", clock),
        Port("outputs", "output", outputs),
        Port("watched", "output", _padded(joined([unsettled, causes]))),
    )
    gates = new.all_gates()
    module = replace(flat, net_count=new.net_count, ports=ports, gates=gates, storage=storage, memories=memories)
    graph = Digraph(module.net_count, combinational_edges(module))
    return Machine(module, np.isin(risen, edge), graph.cone(clocks)[inputs], graph.reversed().cone(inputs)[outputs])


def _plain_storage(old: Storage, edge: Nets, noting: Nets, clock: Nets, new: _Additions) -> tuple[Storage, Nets]:
    """Flip-flops on `clock`, and the net that says that a latch has a change to note.

    A latch may see new data and then close, all before a round. So each has a second bit, for the value that it noted.
    """
    latch, latched = old.is_latch, old.output[old.is_latch]
    noted, held = new.nets(len(latched)), old.output.copy()
    held[latch] = noted
    data = new.gates(MUX, np.where(latch, old.control, edge[old.control]), old.data, held)
    forced = (old.set != ZERO) | (old.clear != ZERO)
    waits = np.where(latch[forced], ZERO, noting if latch.any() else ZERO)
    levels = (new.gates(_BUT_NOT, pin[forced], waits) for pin in (old.set, old.clear))
    data[forced] = new.gates(_FORCED, data[forced], *levels)
    unsettled = new.any_of(new.gates(A ^ B, data[latch], noted))

    data = joined([data, new.gates(MUX, noting, data[latch], noted)])
    data[np.flatnonzero(latch)] = new.gates(MUX, noting, latched, noted)
    none, initial = np.zeros_like(data), np.concatenate([old.initial, old.initial[latch]])
    return Storage(none != 0, none + clock, data, none, none, joined([old.output, noted]), initial), unsettled


def _plain_memory(memory: Memory, edge: Nets, clock: Nets, new: _Additions) -> Memory:
    writes = (
        replace(port, clock=int(clock[0]), enable=new.gates(A & B, port.enable, edge[[port.clock]]))
        for port in memory.writes
    )
    return replace(memory, writes=tuple(writes))


def _asynchronous_controls(module: Module, same: Nets, new: _Additions) -> Nets:
    """The nets at whose rise a flip-flop is set or cleared. A set that was overruled acts when the clear ends."""
    storage = module.storage
    pairs = np.stack([same[storage.set], same[storage.clear]], axis=1)[~storage.is_latch]
    sets, clears = np.unique(pairs, axis=0).T
    is_set = sets != ZERO
    return joined([np.setdiff1d(clears, [ZERO]), new.gates(_BUT_NOT, sets[is_set], clears[is_set])])


def _representatives(module: Module) -> Nets:
    """For each net, the first that buffers and inverters make equal to it. A clock tree then is one clock."""
    gates = module.gates
    source = np.arange(2 * module.net_count, dtype=np.int32).reshape(-1, 2)
    for column, table in enumerate((A, B, C)):
        for inverts, rows in enumerate((gates.table == table, gates.table == table ^ 0xFF)):
            source[gates.output[rows]] = 2 * gates.inputs[rows, column, None] + [inverts, 1 - inverts]
    _, first, which = np.unique(roots(source.ravel(), ZERO)[::2], return_index=True, return_inverse=True)
    return first[which].astype(np.int32)


def _padded(nets: Nets, multiple: int = WORD) -> Nets:
    """With zeros up to a multiple, and never empty."""
    return joined([nets, np.zeros(-len(nets) % multiple if len(nets) else multiple)])
