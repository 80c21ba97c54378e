"""`export --xprop`: the bounds of `gatec.unknowns`, and the edges of clocks that may be unknown."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from gatec.export.additions import Additions, representatives
from gatec.netlist.inline import inline, join
from gatec.netlist.module import IN_DOUBT, MUX, ONE, ZERO, A, B, C, Module, Nets, Storage
from gatec.netlist.paths import clock_nets, gate_edges
from gatec.support.digraph import Digraph, joined
from gatec.unknowns.bounds import Bounds
from gatec.unknowns.exact import exact
from gatec.unknowns.memories import with_shadows
from gatec.unknowns.storage import bounded_storage


def with_exact_cells(top: Module) -> Module:
    top, exact_cell = inline(top, lambda module: module.is_cell), cache(exact)
    return replace(top, instances=tuple(replace(cell, module=exact_cell(cell.module)) for cell in top.instances))


class Bounded:
    """A flat module with both bounds of each net.

    In `inputs` each signal is its bits that are surely 1, and then those that are surely 0. In `outputs` it is its bits
    that are surely 1, and then those that are unknown.
    """

    def __init__(self, flat: Module, inputs: Sequence[Nets], outputs: Sequence[Nets]) -> None:
        bounds = Bounds(flat, never_unknown=joined([]))
        self._flat, self._upper = flat, bounds.upper
        zeros = [bounds.new_nets(len(nets)) for nets in inputs]
        bounds.gate(~A, joined(zeros), output=bounds.upper[joined(inputs)])
        self.inputs = joined(joined(both) for both in zip(inputs, zeros, strict=True))
        self.outputs = joined(joined([nets, bounds.unknown(nets)]) for nets in outputs)
        storage = bounded_storage(flat.storage, bounds)
        memories = tuple(each for memory in flat.memories for each in with_shadows(memory, bounds))
        gates = join(bounds.gates)
        self.module = replace(flat, net_count=bounds.net_count, gates=gates, storage=storage, memories=memories)

    def edges(self, rose: Nets, noting: Nets, new: Additions) -> tuple[Nets, Nets, Nets]:
        """For each net that is a clock, whether it surely rose and whether it only may have; and a change to note.

        `rose` has the same for each bound alone. From 0 to 1 both rise, and on the way to or from `x` just one.
        """
        same = representatives(self._flat)
        every = clock_nets(self._flat)
        clocks, first = np.unique(same[every], return_index=True)
        lower, upper, unseen = rose[every[first]], rose[self._upper[every[first]]], new.new_nets(len(clocks))
        sure, doubtful = np.zeros((2, len(same)), np.int32)
        sure[clocks] = new.gate(A & B, lower, upper)
        doubtful[clocks] = new.gate(A ^ B | C & ~A, lower, upper, new.gate(A & ~B, unseen, noting))
        sure, doubtful = sure[same], doubtful[same]
        return sure, doubtful, self._find_unseen(clocks, unseen, (sure, doubtful), noting, new)

    def _find_unseen(self, clocks: Nets, unseen: Nets, edges: tuple[Nets, Nets], noting: Nets, new: Additions) -> Nets:
        """A clock that stays unknown may rise whenever one of its *sources* moves: the inputs and state behind it.

        While some clock is unknown, they are noted as a latch's data is, and `unseen` is set for the next round. An
        unknown source can also move unseen. That counts once for each change that is seen, so that a loop ends.
        """
        flat, gates = self._flat, self._flat.gates
        cone = Digraph(flat.net_count, gate_edges(flat)).cone(clocks)
        sources = np.setdiff1d(np.flatnonzero(cone), joined([gates.output, [ZERO, ONE]])).astype(np.int32)
        is_unknown, acted, has_counted = (
            self._unknown(clocks, new),
            new.new_nets(len(sources)),
            new.new_nets(len(clocks)),
        )
        now = joined([sources, self._upper[sources], self.inputs])
        before, was_unknown = new.new_nets(len(now)), new.new_nets(len(clocks))
        changed = new.gate(A ^ B, now, before)
        any_changed = new.any_of(changed)

        moved, rows = np.zeros(flat.net_count, np.int32), cone[gates.output]
        moved[sources] = new.gate(A | B | C, acted, *changed[: 2 * len(sources)].reshape(2, -1))
        moved[gates.output[rows]] = new.new_nets(int(rows.sum()))
        a, b, c = moved[gates.inputs[rows]].T
        new.gate(A | B | C, a, b, c, output=moved[gates.output[rows]])
        is_spent = new.gate(A & ~B, has_counted, any_changed)
        may_rise = new.gate(A & B & ~C, new.gate(A & B, is_unknown, was_unknown), moved[clocks], is_spent)

        for held, noted in (
            (before, now),
            (was_unknown, is_unknown),
            (has_counted, new.gate(A | B, is_spent, may_rise)),
        ):
            new.flip_flops(held, new.gate(MUX, noting, noted, held))
        new.flip_flops(unseen, new.gate(A & (B | C), noting, unseen, may_rise))
        acts = self._acting(sources, edges, new)
        new.flip_flops(acted, new.gate(~A & B & C, noting, self._unknown(sources, new), acts))
        follows = new.gate(A & B, new.any_of(is_unknown), any_changed)
        return new.any_of(joined([follows, may_rise, new.gate(A ^ B, is_unknown, was_unknown)]))

    def _acting(self, sources: Nets, edges: tuple[Nets, Nets], new: Additions) -> Nets:
        """Whether this round can give each a new value. An unknown input is taken to keep the one that it has."""
        flat, acts = self._flat, np.zeros(self._flat.net_count, np.int32)
        acts[joined(port.data for memory in flat.memories for port in memory.reads)] = ONE
        rows = np.isin(flat.storage.output, sources)
        output, control, set_, clear = (
            getattr(flat.storage, pin)[rows] for pin in ("output", "control", "set", "clear")
        )
        clocked = new.gate(A | B, *(edge[control] for edge in edges))
        takes_data = np.where(flat.storage.is_latch[rows], self._upper[control], clocked)
        acts[output] = new.gate(A | B | C, takes_data, self._upper[set_], self._upper[clear])
        return acts[sources]

    def _unknown(self, nets: Nets, new: Additions) -> Nets:
        return new.gate(A & ~B, self._upper[nets], nets)


def without_doubts(storage: Storage, sure: Nets, doubtful: Nets, new: Additions) -> tuple[Storage, Nets]:
    """Fold each `IN_DOUBT` row into its flip-flop. Also gives, for each row that is left, when it takes its data."""
    stays = storage.initial != IN_DOUBT
    rows, data, takes = np.flatnonzero(~stays) - 2, storage.data.copy(), np.zeros_like(storage.data)
    takes[stays], in_doubt = sure[storage.control[stays]], doubtful[storage.control[rows]]
    data[rows] = new.gate(MUX, in_doubt, data[~stays], data[rows])
    takes[rows] = new.gate(A | B, takes[rows], in_doubt)
    return Storage(*(column[stays] for column in vars(replace(storage, data=data)).values())), takes[stays]
