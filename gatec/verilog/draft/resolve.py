"""Give every wire of a draft one source.

Nearly all have one driver, and are followed to it in bulk. The *shared* ones are turned into gates one by one: those
with several drivers, a strength, a pull or a supply, and pins that may be driven from both sides. Whether a net is
driven at all, its *enable*, is worked out only for the nets that reach a shared wire or a probe. A keeper becomes a
multiplexer that reads its own output, which `gatec.netlist.latches` turns into a latch.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from gatec.netlist.inline import roots
from gatec.netlist.module import ONE, ZERO, A, Nets
from gatec.verilog.draft import strengths, words
from gatec.verilog.draft.delays import lagging
from gatec.verilog.draft.floating import Passages, PassesZ
from gatec.verilog.draft.module import Draft, NetKind, X, Z
from gatec.verilog.draft.strengths import FLOATING, Drive, Levels, strongest
from gatec.verilog.parse.syntax import PLAIN, PULL, STRONG, SUPPLY
from gatec.verilog.source.diagnostics import Problem

INPUT, OUTPUT, INOUT = 0, 1, 2
_MOST_SHOWN = 20
_WIRED = NetKind.WIRED_AND | NetKind.WIRED_OR
_SUPPLY = NetKind.SUPPLY_0 | NetKind.SUPPLY_1
_PULLS = NetKind.PULL_UP | NetKind.PULL_DOWN


@dataclass(frozen=True)
class Role:
    """What a module is built for."""

    is_top: bool = False
    is_cell: bool = False
    is_modelled: bool = False
    keeps_cells: bool = False
    keeps_unknowns: bool = False
    says_when_floating: bool = False
    """Whether every output tells when it is `z`, and not only those that the module itself can let go."""
    told: frozenset[str] = frozenset()
    """The modules that `PassesZ` need not name."""


@dataclass(frozen=True)
class Resolution:
    """`root` has the source of every net. The other arrays have an entry for each pin bit."""

    root: Nets
    undriven: NDArray[np.bool_]
    """For every net, whether it is a wire without a driver."""
    seen: Nets
    """A new net for what the outside puts on the pin."""
    driven: Nets
    """A new net for whether it puts anything there."""
    data: Nets
    enable: Nets
    """Whether the module drives the pin strongly with `data`."""
    others: dict[int, Levels]
    """By pin bit, the drivers that are not strong. The top module has them all as `PULL`."""
    listens: NDArray[np.bool_]
    """Whether the pin is shared, and takes its value from the outside."""
    kinds: Nets
    leader: Nets
    """The first pin bit on the same wire."""
    backwards: dict[int, int]
    """By pin bit of a top module that says when it floats: whether the design drives an input, or the net through
    which it reads an output that may be off. That is `ONE` if a switch does, which takes the wire's drivers."""

    def grown(self, net_count: int) -> Resolution:
        """For a draft that has gained gates since."""
        added = np.arange(len(self.root), net_count, dtype=np.int32)
        undriven = np.concatenate([self.undriven, np.zeros(net_count - len(self.undriven), np.bool_)])
        return replace(self, root=np.concatenate([self.root, added]), undriven=undriven)


def resolve(draft: Draft, pins: Nets, directions: Nets, role: Role, name_of: Callable[[Nets], str]) -> Resolution:
    """`pins` has the wire of each pin bit. `name_of` names one of some wires, for a message."""
    return _Resolver(draft, pins, directions, role, name_of).run()


class _Resolver:
    def __init__(self, draft: Draft, pins: Nets, directions: Nets, role: Role, name_of: Callable[[Nets], str]) -> None:
        self.draft, self.directions, self.role, self.name_of = draft, directions, role, name_of
        self.seen, self.driven = (np.array(draft.new_bits(len(pins)), np.int32) for _ in range(2))
        self.ring = draft.new_nets()
        self.leader = _leaders(draft)
        self.pins = self.leader[pins]
        self.wires, self.sources, self.positions, self.strengths = draft.drivers.table().T
        self.wires = self.leader[self.wires]
        self.kinds = np.zeros(draft.net_count, np.int32)
        wires, kinds = draft.kinds.table().T
        np.bitwise_or.at(self.kinds, self.leader[wires], kinds)
        self.probes, self.passages = draft.probes.table(), Passages(draft)

        self.data = np.where(directions == OUTPUT, self.pins, ZERO).astype(np.int32)
        self.enable = (directions == OUTPUT).astype(np.int32)
        self.others: dict[int, Levels] = {}
        self.backwards: dict[int, int] = {}
        self.listens = np.zeros(len(pins), np.bool_)
        asks = not role.is_top and not role.is_modelled
        self.enables = dict(zip(self.seen.tolist(), self.driven.tolist(), strict=True)) if asks else {}
        self.sure = set(self.enables)
        """The nets that are always driven, if the pins are."""
        self.levels: dict[int, Levels] = {}
        self.untold: set[str] = set()
        self.source = self.leader.copy()
        self.shared, self.undriven = self._follow_plain_wires()
        self.root = roots(self.source, self.ring)
        self._refuse_rings()
        self.drivers_of = _rows_by_net(self.wires, self.shared)
        self.pins_of = _rows_by_net(self.pins, self.shared)

    def run(self) -> Resolution:
        probed = self.root[self.probes[:, 0]]
        for net in (*np.flatnonzero(self.shared).tolist(), *probed.tolist()):
            self._enable_of(net)
        if self.untold:
            raise PassesZ(self.untold)
        self.source[self.probes[:, 1]] = [self.enables[net] for net in probed.tolist()]
        added = np.arange(len(self.source), self.draft.net_count, dtype=np.int32)
        _, first, inverse = np.unique(self.pins, return_index=True, return_inverse=True)
        return Resolution(
            root=roots(np.concatenate([self.source, added]), self.ring),
            undriven=self.undriven,
            seen=self.seen,
            driven=self.driven,
            data=self.data,
            enable=self.enable,
            others=self.others,
            listens=self.listens,
            kinds=self.kinds[self.pins],
            leader=first[inverse].astype(np.int32),
            backwards=self.backwards,
        )

    def _follow_plain_wires(self) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        count = self.draft.net_count
        drivers, pins = np.bincount(self.wires, minlength=count), self.pins
        shared = (drivers > 1) | (self.kinds != 0) | (np.bincount(pins, minlength=count) > 1)
        shared[self.wires[self.strengths != PLAIN]] = True
        from_outside = self.directions != OUTPUT
        undriven = (self.leader == np.arange(count)) & (drivers == 0) & ~shared
        for nets in (np.arange(Z + 1), self.seen, self.driven, self.probes[:, 1], self.draft.sources()):
            undriven[nets] = False
        undriven[pins[from_outside]] = False

        shared[pins[(drivers[pins] > 0) & (from_outside | self._may_float(undriven))]] = True
        shared[pins] |= self.role.says_when_floating & ~from_outside
        if self.draft.keeps_unknowns:
            shared[self.wires[self._floating(np.arange(count) == Z)[self.sources]]] = True
        plain = ~shared[self.wires]
        self.source[self.wires[plain]] = self.sources[plain]
        plain = from_outside & ~shared[pins]
        self.source[pins[plain]] = self.seen[plain]
        return shared, undriven & ~shared

    def _may_float(self, undriven: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The pin bits that a `z` from inside the module can reach."""
        with_strength = self.wires[self.strengths != PLAIN]
        if not (len(with_strength) or (self.passages.muxes == Z).any() or (self.sources == Z).any()):
            return np.zeros(len(self.pins), np.bool_)
        starts = undriven.copy()
        starts[Z] = starts[with_strength] = True
        return self._floating(starts)[self.pins]

    def _floating(self, starts: NDArray[np.bool_]) -> NDArray[np.bool_]:
        joined = np.flatnonzero(self.leader != np.arange(len(self.leader)))
        return self.passages.reached(starts, [(self.wires, self.sources), (joined, self.leader[joined])])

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

    def _floats_with(self, net: int) -> list[int]:
        """The nets whose `z` can reach `net`."""
        if self.shared[net]:
            return self.root[self.sources[self.drivers_of.get(net, [])]].tolist()
        if net in self.passages.mux_inputs:
            return self.root[self.passages.mux_inputs[net][1:]].tolist()
        if net in self.passages.through:
            return [int(self.root[self.passages.through[net]])]
        module, chosen = self.passages.chosen_inside(net)
        return self.root[chosen].tolist() if module not in self.role.told else []

    def _enable_of(self, start: int) -> None:
        """Depth first, without recursion. A net that is met again while it is open is floating, unless it is kept."""
        stack = [(start, False)]
        while stack:
            net, ready = stack.pop()
            if ready:
                self.enables[net] = self._share(net) if self.shared[net] else self._plain_enable(net)
                if self.enables[net] == ONE:
                    self.sure.add(net)
            elif net not in self.enables:
                self.enables[net] = int((self.strengths[self.drivers_of.get(net, [])] != PLAIN).any())
                stack += [(net, True), *((other, False) for other in self._floats_with(net))]

    def _plain_enable(self, net: int) -> int:
        others = self._floats_with(net)
        enables, is_sure = [self.enables[other] for other in others], self.sure.issuperset(others)
        if not others:
            return int(net != Z and not self.undriven[net])
        if is_sure:
            self.sure.add(net)
        if net in self.passages.mux_inputs:
            return self.draft.mux(self.passages.mux_inputs[net][0], *enables)
        if net in self.passages.through:
            return enables[0]
        if not is_sure or (self.role.says_when_floating and set(enables) != {ONE}):
            self.untold.add(self.passages.chosen_inside(net)[0])
        return ONE

    def _share(self, net: int) -> int:
        """Build the value of a shared wire, and return its enable."""
        draft, kind, bits = self.draft, NetKind(int(self.kinds[net])), self.pins_of.get(net, [])
        is_inner_pin = bool(bits) and not self.role.is_top
        drives = [(SUPPLY, Drive(ONE, int(NetKind.SUPPLY_1 in kind)))] if kind & _SUPPLY else self._drives(net, kind)
        if kind & _PULLS and not is_inner_pin:
            fights = draft.keeps_unknowns and _PULLS in kind and not kind & _WIRED
            drives.append((PULL, Drive(ONE, X if fights else int(NetKind.PULL_UP in kind))))
        levels = self.levels[net] = strengths.together(
            draft, drives, NetKind.WIRED_AND in kind, can_fight=not kind & _WIRED
        )
        enable, self.source[net] = strongest(draft, levels)
        if draft.keeps_unknowns:
            self.source[net] = draft.mux(enable, int(self.source[net]), X)
        if is_inner_pin:
            return self._inner_pin(net, kind, bits, enable)
        enable = self._top_pin(net, bits, enable) if bits else enable
        if bits and self.role.says_when_floating and NetKind.TIED not in kind:
            self._note_backwards(net, bits, drives)
        return enable

    def _note_backwards(self, net: int, bits: list[int], drives: list[tuple[int, Drive]]) -> None:
        draft, directions = self.draft, self.directions[bits]
        if inputs := [bit for bit in bits if self.directions[bit] == INPUT]:
            inside = [drive.enable for level, drive in drives if level >= STRONG and drive.data not in self.seen[bits]]
            self.backwards |= dict.fromkeys(inputs, words.any_of(draft, inside))
        elif INOUT not in directions and self.enable[bits[0]] != ONE:
            reading = draft.new_nets()  # a buffer of its own, since other wires may have the same source
            draft.gates.add((A, int(self.source[net]), ZERO, ZERO, reading, draft.position))
            self.source[net] = reading
            self.backwards |= dict.fromkeys(bits, reading)

    def _inner_pin(self, net: int, kind: NetKind, bits: list[int], enable: int) -> int:
        """The parent resolves the wire. The module reads the result, unless its own driver is sure to win."""
        levels, first = self.levels[net], bits[0]
        strong = levels.get(STRONG, FLOATING) if not kind & _SUPPLY else levels[SUPPLY]
        self.data[bits], self.enable[bits] = strengths.when_on(self.draft, strong), ZERO
        self.enable[first] = strong.enable
        if others := {level: drive for level, drive in levels.items() if level != STRONG and not kind & _SUPPLY}:
            self.others[first] = others
        is_alone = not levels and not kind and len(bits) == 1 and self.directions[first] == OUTPUT
        if is_alone or (strong.enable == ONE and not kind & _WIRED):
            return enable
        self.listens[bits], self.source[net] = True, self.seen[first]
        del self.levels[net]
        if self.directions[first] != OUTPUT or enable == ONE:
            self.sure.add(net)
        return ONE if enable == ONE or kind & _PULLS or self.role.is_modelled else int(self.driven[first])

    def _top_pin(self, net: int, bits: list[int], enable: int) -> int:
        """An `inout` reads its stimulus while no strong driver is on. A constant pull is the default for that."""
        draft, levels = self.draft, self.levels[net]
        strong, weak = strongest(draft, levels, lowest=STRONG), strongest(draft, levels, highest=STRONG - 1)
        self.data[bits], self.enable[bits] = self.source[net], strong.enable
        if weak != FLOATING:
            self.others |= {bit: {PULL: weak} for bit in bits}
        inouts = [bit for bit in bits if self.directions[bit] == INOUT]
        if not inouts:
            return enable
        outside = words.any_of(draft, self.seen[inouts].tolist())
        if max(weak) > ONE and strong.enable != ONE and not self.role.says_when_floating:
            outside = draft.mux(words.any_of(draft, self.driven[inouts].tolist()), outside, weak.data)
        may_fight = self.role.says_when_floating and draft.keeps_unknowns  # only the simulator can tell
        self.source[net] = outside if may_fight else draft.mux(strong.enable, strong.data, outside)
        del self.levels[net]
        return ONE

    def _drives(self, net: int, kind: NetKind) -> list[tuple[int, Drive]]:
        draft, rows = self.draft, self.drivers_of.get(net, [])
        keys = zip(self.root[self.sources[rows]].tolist(), self.strengths[rows].tolist(), strict=True)
        found = dict(zip(keys, self.positions[rows].tolist(), strict=True))
        found.pop((net, PLAIN), None)
        draft.position = max(found.values(), default=draft.position)
        for bit in self.pins_of.get(net, ()) if self.role.is_top else ():
            if self.directions[bit] == INPUT:
                self._enable_of(int(self.seen[bit]))
                found[int(self.seen[bit]), PLAIN] = -1
        certain = [at for (source, strength), at in found.items() if strength == PLAIN and source in self.sure]
        if len(certain) > 1 and not kind & _WIRED:
            raise self._conflict(net, sorted(certain))
        if certain:
            self.sure.add(net)
        drives = [drive for source, strength in found for drive in self._driver(source, strength)]
        return [(level, self._kept(net, drive, [source for source, _ in found])) for level, drive in drives]

    def _kept(self, net: int, drive: Drive, sources: list[int]) -> Drive:
        """When a tri-state primitive lets go just as its data changes, simulators race, and gatec follows Icarus.

        A keeper with a gate in it holds the old value. One that is the wire itself catches the new one.
        """
        draft, data = self.draft, drive.data
        for source in np.intersect1d(sources, draft.tri_states.table()).tolist() if data == net else ():
            gate, last, _ = self.passages.mux_inputs[source]
            data = draft.mux(lagging(draft, gate, ZERO), last, data)
        return Drive(drive.enable, data)

    def _driver(self, source: int, strength: int) -> Iterator[tuple[int, Drive]]:
        draft, drive = self.draft, Drive(self.enables[source], ZERO if source in (X, Z) else source)
        if draft.keeps_unknowns and source != Z:  # a wire that floats reads x, where a drive's data must be 0
            _, passed, other = self.passages.mux_inputs.get(source, (ONE, source, Z))
            drive = Drive(drive.enable, draft.and_(drive.enable, source))
            draft.enabled[drive.data] = drive.enable, passed if other == Z else source
        if strength >= 0:
            return strengths.by_value(self.draft, drive, strength)
        gate, passed, _ = self.passages.mux_inputs[source]
        wire = int(self.leader[self.passages.through.get(passed, passed)])
        if levels := self.levels.get(wire):
            read = [bit for bit in self.pins_of.get(wire, ()) if self.directions[bit] == OUTPUT]
            self.backwards |= dict.fromkeys(self.backwards.keys() & read, ONE)
            return strengths.switched(self.draft, gate, levels, strength)
        return strengths.switched(self.draft, ONE, {STRONG: drive}, strength)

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
