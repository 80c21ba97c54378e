"""`tranif0`, `tranif1` and `rtran`, which conduct both ways, in the places where only one way matters."""

from __future__ import annotations

import numpy as np

from gatec.netlist.module import MUX, Nets
from gatec.verilog.draft.module import Draft, NetKind, Z
from gatec.verilog.draft.strengths import RESISTIVE_SWITCH, SWITCH
from gatec.verilog.source.diagnostics import Unsupported, Warnings


def direct_switches(draft: Draft, pins: Nets, cell: str | None, warnings: Warnings) -> None:
    """A switch is a MOS switch if it leads from a supply, or from a wire that serves only to feed it."""
    if not draft.switches:
        return
    drivers, kinds, joins = draft.drivers.table(), draft.kinds.table(), draft.joins.table().ravel()
    supplies = set(kinds[kinds[:, 1] & (NetKind.SUPPLY_0 | NetKind.SUPPLY_1) != 0, 0].tolist())
    driven = {*drivers[:, 0].tolist(), *kinds[:, 0].tolist(), *joins.tolist()}
    ends = [end for switch in draft.switches for end in switch.ends]
    read = [
        pins,
        joins,
        drivers[:, 1],
        draft.gates.table()[:, 1:4],
        draft.storage.table()[:, 1:5],
        draft.probes.table(),
    ]
    read += [instance.inputs for instance in (*draft.instances, *(each for each, _ in draft.cells))]
    matters = {*np.concatenate([np.ravel(nets) for nets in read]).tolist(), *(each.gate for each in draft.switches)}
    for switch in draft.switches:
        draft.position = switch.position
        feeds = [end for end in switch.ends if end in supplies or (end not in matters and ends.count(end) == 1)]
        if feeds:
            source = max(feeds, key=supplies.__contains__)
            strength = RESISTIVE_SWITCH if switch.kind.startswith("r") else SWITCH
            draft.drive([sum(switch.ends) - source], [draft.gate(MUX, switch.gate, source, Z)], strength)
        elif switch.kind == "rtran":
            draft.joins.add(switch.ends)
        elif cell and sum(end in driven for end in switch.ends) == 1 and np.isin(switch.ends, pins).all():
            message = f"this switch between two pins of '{cell}' is taken for an analog one, which is always off"
            warnings.add("switches", switch.position, message)
        else:
            message = f"'{switch.kind}' is not supported between two nets that both matter; use tri-state drivers"
            raise Unsupported(switch.position, message)
