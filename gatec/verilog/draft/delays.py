"""The two uses of delays that decide values: finding an edge, and a reset when the power comes on."""

from __future__ import annotations

from dataclasses import replace

from gatec.netlist.module import NO_INITIAL, ONE, ZERO, A, Storage
from gatec.verilog.draft.constants import Constants
from gatec.verilog.draft.module import NOT, Draft


def lag_edge_detectors(draft: Draft) -> None:
    """Make a delayed copy of a net one delta late, if some gate could never change unless it were."""
    if not draft.delayed:
        return
    constants, counted, drivers = Constants(draft), draft.gate_count, draft.drivers.table()
    late = {wire for wire in draft.delayed if _finds_an_edge(constants, wire)}
    for row, (wire, source, position, _) in enumerate(drivers.tolist() if late else ()):
        if wire in late:
            draft.position = position
            draft.drivers.values[row * draft.drivers.columns + 1] = lagging(draft, source, draft.initial.get(wire))
    draft.gate_count = counted


def _finds_an_edge(constants: Constants, copy: int) -> bool:
    origin, inverts, chain = copy, 0, {copy}
    while origin in constants.rules and constants.rules[origin][0] in (A, NOT):
        table, origin, *_ = constants.rules[origin]
        inverts ^= table == NOT
        if origin in chain:
            return False
        chain.add(origin)
    if origin == copy or origin in constants.always:
        return False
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
