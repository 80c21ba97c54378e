"""Give every wire of a draft one source.

Nearly all have one driver, and are followed to it in bulk. The *shared* ones are turned into gates one by one: those
with several drivers, a pull or a supply, and pins that may be driven from both sides. Since `z` reads as 0, the value
of a tri-state wire is the OR of its drivers. Whether a net is driven at all, its *enable*, is worked out only for the
nets that reach a shared wire.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.inline import roots
from gatec.netlist.module import ONE, ZERO, Nets, no_nets
from gatec.verilog.draft import words
from gatec.verilog.draft.module import MUX, Draft, NetKind, X, Z
from gatec.verilog.source.diagnostics import Problem

INPUT, OUTPUT, INOUT = 0, 1, 2
_MOST_SHOWN = 20
_WIRED = NetKind.WIRED_AND | NetKind.WIRED_OR
_SUPPLY = NetKind.SUPPLY_0 | NetKind.SUPPLY_1


@dataclass(frozen=True)
class Resolution:
    """`root` has the source of every net. The other arrays have an entry for each pin bit."""

    root: Nets
    undriven: NDArray[np.bool_]
    """For every net, whether it is a wire without a driver."""
    seen: Nets
    """A new net for what the outside puts on the pin."""
    data: Nets
    enable: Nets
    """Whether the module drives the pin with `data`. For the top module, whether it ever may."""
    listens: NDArray[np.bool_]
    """Whether the pin is shared, and takes its value from the outside."""
    kinds: Nets
    leader: Nets
    """The first pin bit on the same wire."""


def resolve(draft: Draft, pins: Nets, directions: Nets, is_top: bool, name_of: Callable[[Nets], str]) -> Resolution:
    """`pins` has the wire of each pin bit. `name_of` names one of some wires, for a message."""
    return _Resolver(draft, pins, directions, is_top, name_of).run()


class _Resolver:
    def __init__(
        self, draft: Draft, pins: Nets, directions: Nets, is_top: bool, name_of: Callable[[Nets], str]
    ) -> None:
        self.draft, self.directions, self.is_top, self.name_of = draft, directions, is_top, name_of
        self.seen = np.arange(len(pins), dtype=np.int32) + draft.new_nets(len(pins))
        self.ring = draft.new_nets()
        self.leader = _leaders(draft)
        self.pins = self.leader[pins]
        self.wires, self.sources, self.positions = draft.drivers.table().T
        self.wires = self.leader[self.wires]
        self.kinds = np.zeros(draft.net_count, np.int32)
        wires, kinds = draft.kinds.table().T
        np.bitwise_or.at(self.kinds, self.leader[wires], kinds)
        gates = draft.gates.table()
        self.muxes = gates[gates[:, 0] == MUX, 1:5]
        self.has_z = bool((self.muxes == Z).any() or (self.sources == Z).any())

        self.data = np.where(directions == OUTPUT, self.pins, ZERO).astype(np.int32)
        self.enable = (directions == OUTPUT).astype(np.int32)
        self.listens = np.zeros(len(pins), np.bool_)
        self.enables: dict[int, int] = {}
        self.source = self.leader.copy()
        self.shared, self.undriven = self._follow_plain_wires()
        self.root = roots(self.source, self.ring)
        self._refuse_rings()
        self.drivers_of = _rows_by_net(self.wires, self.shared)
        self.pins_of = _rows_by_net(self.pins, self.shared)

    def run(self) -> Resolution:
        for net in np.flatnonzero(self.shared).tolist():
            self._enable_of(net)
        added = np.arange(len(self.source), self.draft.net_count, dtype=np.int32)
        _, first, inverse = np.unique(self.pins, return_index=True, return_inverse=True)
        return Resolution(
            root=roots(np.concatenate([self.source, added]), self.ring),
            undriven=np.concatenate([self.undriven, np.zeros(len(added), np.bool_)]),
            seen=self.seen,
            data=self.data,
            enable=self.enable,
            listens=self.listens,
            kinds=self.kinds[self.pins],
            leader=first[inverse].astype(np.int32),
        )

    def _follow_plain_wires(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        count = self.draft.net_count
        drivers, pins = np.bincount(self.wires, minlength=count), self.pins
        shared = (drivers > 1) | (self.kinds != 0) | (np.bincount(pins, minlength=count) > 1)
        from_outside = self.directions != OUTPUT
        shared[pins[(drivers[pins] > 0) & (from_outside | self.has_z)]] = True
        plain = ~shared[self.wires]
        self.source[self.wires[plain]] = self.sources[plain]
        plain = from_outside & ~shared[pins]
        self.source[pins[plain]] = self.seen[plain]

        undriven = (self.source == np.arange(count)) & ~shared
        undriven[: Z + 1] = undriven[self.seen] = undriven[self.draft.sources()] = False
        return shared, undriven

    def _refuse_rings(self) -> None:
        """A ring of plain connections or buffers is a loop, though it has no gate left to be found by."""
        caught = np.flatnonzero((self.root == self.ring) & (self.source != np.arange(len(self.source))))
        if not len(caught):
            return
        steps: dict[int, int] = {}
        net = int(caught[0])
        while net not in steps:
            steps[net], net = len(steps), int(self.source[net])
        ring = np.array(list(steps)[steps[net] :], np.int32)
        shown = " <- ".join(self.name_of(ring[index : index + 1]) for index in range(min(len(ring), _MOST_SHOWN)))
        more = f" <- {len(ring) - _MOST_SHOWN} more" if len(ring) > _MOST_SHOWN else ""
        message = f"combinational loop: {shown}{more} only drive each other; remove one connection, or use 'tran'"
        raise Problem(int(self.positions[np.isin(self.wires, ring)][0]), message)

    @cached_property
    def _mux_inputs(self) -> dict[int, list[int]]:
        return {output: inputs for *inputs, output in self.muxes.tolist()} if self.has_z else {}

    @cached_property
    def _through(self) -> dict[int, int]:
        outputs = np.concatenate([no_nets(), *(through.outputs for through in self.draft.through)])
        sources = np.concatenate([no_nets(), *(through.sources for through in self.draft.through)])
        return dict(zip(outputs.tolist(), sources.tolist(), strict=True))

    def _floats_with(self, net: int) -> list[int]:
        """The nets whose `z` can reach `net`."""
        if net in self.drivers_of:
            return self.root[self.sources[self.drivers_of[net]]].tolist()
        if net in self._mux_inputs:
            return self.root[self._mux_inputs[net][1:]].tolist()
        return [int(self.root[self._through[net]])] if net in self._through else []

    def _enable_of(self, start: int) -> None:
        """Depth first, without recursion. A net that is met again while it is open counts as floating."""
        stack = [(start, False)]
        while stack:
            net, ready = stack.pop()
            if not ready:
                if net not in self.enables:
                    self.enables[net] = ZERO
                    stack += [(net, True), *((other, False) for other in self._floats_with(net))]
                continue
            enables = [self.enables[other] for other in self._floats_with(net)]
            if self.shared[net]:
                self.enables[net] = self._share(net)
            elif net in self._mux_inputs:
                self.enables[net] = self.draft.mux(self._mux_inputs[net][0], *enables)
            else:
                self.enables[net] = enables[0] if enables else int(net != Z and not self.undriven[net])

    def _share(self, net: int) -> int:
        """Build the value of a shared wire, and return its enable."""
        draft, kind, bits = self.draft, NetKind(int(self.kinds[net])), self.pins_of.get(net, [])
        if kind & _SUPPLY:
            data, enable = int(NetKind.SUPPLY_1 in kind), ONE
        else:
            data, enable = self._combine(net, kind, bits)
        settled = enable == ONE and not kind & _WIRED
        if bits and not self.is_top:
            self.data[bits], self.enable[bits] = data, ZERO
            self.enable[bits[0]] = enable
            alone = enable == ZERO and not kind and len(bits) == 1 and self.directions[bits[0]] == OUTPUT
            if not settled and not alone:
                self.listens[bits], data, enable = True, int(self.seen[bits[0]]), ONE
        else:
            outside = [int(self.seen[bit]) for bit in bits if self.directions[bit] == INOUT]
            self.enable[bits] = int(enable != ZERO or bool(kind))
            if outside:
                data, enable = draft.mux(enable, data, words.any_of(draft, outside)), ONE
            elif kind & (NetKind.PULL_UP | NetKind.PULL_DOWN):
                data, enable = draft.mux(enable, data, int(NetKind.PULL_UP in kind)), ONE
        self.source[net] = data
        return enable

    def _combine(self, net: int, kind: NetKind, bits: list[int]) -> tuple[int, int]:
        draft = self.draft
        rows = self.drivers_of.get(net, [])
        found = dict(zip(self.root[self.sources[rows]].tolist(), self.positions[rows].tolist(), strict=True))
        drivers = [(source, self.enables[source], at) for source, at in found.items() if source != net]
        if self.is_top:
            drivers += [(int(self.seen[bit]), ONE, -1) for bit in bits if self.directions[bit] == INPUT]
        draft.position = max([at for _, _, at in drivers if at >= 0], default=draft.position)
        certain = [at for _, enable, at in drivers if enable == ONE]
        if len(certain) > 1 and not kind & _WIRED:
            raise self._conflict(net, sorted(certain))
        enable = words.any_of(draft, [enable for _, enable, _ in drivers])
        if NetKind.WIRED_AND in kind:
            terms = [draft.mux(enable, source, ONE) for source, enable, _ in drivers]
            return draft.and_(enable, words.reduce(draft.and_, terms, ONE)), enable
        return words.any_of(draft, [source for source, _, _ in drivers if source not in (X, Z)]), enable

    def _conflict(self, net: int, positions: list[int]) -> Problem:
        name = self.name_of(np.flatnonzero(self.leader == net).astype(np.int32))
        if positions[0] < 0:
            return Problem(self.draft.position, f"{name} has two drivers: it is an input, so nothing here may drive it")
        remedy = "remove one, or make them tri-state, or declare the net as 'wand' or 'wor'"
        return Problem(positions[1], f"{name} has two drivers; {remedy}", (positions[0], "the other driver"))


def _leaders(draft: Draft) -> Nets:
    """For every net, the lowest of those that `tran` or a port has joined it to."""
    parent: dict[int, int] = {}

    def find(net: int) -> int:
        while net in parent:
            parent[net] = parent.get(parent[net], parent[net])
            net = parent[net]
        return net

    for pair in draft.joins.table().tolist():
        low, high = sorted(map(find, pair))
        if low != high:
            parent[high] = low
    leader = np.arange(draft.net_count, dtype=np.int32)
    leader[list(parent)] = [find(net) for net in list(parent)]
    return leader


def _rows_by_net(nets: Nets, wanted: NDArray[np.bool_]) -> dict[int, list[int]]:
    found: dict[int, list[int]] = {}
    rows = np.flatnonzero(wanted[nets])
    for row, net in zip(rows.tolist(), nets[rows].tolist(), strict=True):
        found.setdefault(net, []).append(row)
    return found
