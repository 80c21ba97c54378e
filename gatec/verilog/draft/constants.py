"""Which nets of a draft are constant, as it is or if some others were."""

from __future__ import annotations

from collections import ChainMap, defaultdict
from collections.abc import Mapping
from functools import cached_property

import numpy as np

from gatec.netlist.module import MUX, ONE, ZERO, A, B, C, look_up
from gatec.verilog.draft.module import Draft, NetKind
from gatec.verilog.parse.syntax import HIGHZ, LEVELS

_HIGH = NetKind.SUPPLY_1 | NetKind.PULL_UP
_LOW = NetKind.SUPPLY_0 | NetKind.PULL_DOWN


class Constants:
    """Follows gates and the wires that have one driver. Where that is not enough, a net counts as varying."""

    def __init__(self, draft: Draft) -> None:
        self.rules = {output: (table, a, b, c) for table, a, b, c, output, _ in draft.gates.table().tolist()}
        """The gate behind each net. A connection is a buffer."""
        wires, sources, _, strengths = draft.drivers.table().T
        drivers = np.bincount(wires, minlength=draft.net_count)
        copies = (drivers[wires] == 1) & (strengths >= len(LEVELS)) & (strengths % len(LEVELS) != HIGHZ)
        for wire, source in zip(wires[copies].tolist(), sources[copies].tolist(), strict=True):
            self.rules[wire] = (A, source, ZERO, ZERO)
        self.fixed = {ZERO: ZERO, ONE: ONE} | {net: bit for net, bit in draft.initial.items() if not drivers[net]}
        for wire, kind in draft.kinds.table().tolist():
            if kind & (NetKind.SUPPLY_0 | NetKind.SUPPLY_1) or (kind & (_HIGH | _LOW) and not drivers[wire]):
                self.fixed[wire] = int(bool(kind & _HIGH))
        self._readers = defaultdict(list)
        for output, (_, *inputs) in self.rules.items():
            for net in set(inputs):
                self._readers[net].append(output)

    @cached_property
    def always(self) -> dict[int, int]:
        return self.following(self.fixed, {})

    def reached_from(self, net: int) -> set[int]:
        found, pending = {net}, [net]
        while pending:
            pending += (more := set(self._readers.get(pending.pop(), ())) - found)
            found |= more
        return found

    def origin(self, net: int) -> int:
        """The net that this one copies, by way of connections and of multiplexers whose choice is constant."""
        for _ in self.rules:
            table, a, b, c = self.rules.get(net, (0, 0, 0, 0))
            if table != A and (table != MUX or a not in self.always):
                break
            net = a if table == A else b if self.always[a] else c
        return net

    def following(self, given: Mapping[int, int], known: dict[int, int]) -> dict[int, int]:
        """`given`, and the nets that it makes constant beyond those `known` already."""
        found, pending = dict(given), list(given)
        values = ChainMap(found, known)
        while pending:
            for output in self._readers.get(pending.pop(), ()):
                if output not in values:
                    table, *inputs = self.rules[output]
                    columns = (
                        -values[net] if net in values else free for net, free in zip(inputs, (A, B, C), strict=True)
                    )
                    result = look_up(table, *columns) & 0xFF
                    if result in (0, 0xFF):
                        found[output] = result & 1
                        pending.append(output)
        return found
