"""Flip-flops and latches for both bounds. One that may or may not act keeps only what its old and new values share."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gatec.netlist.module import IN_DOUBT, NO_INITIAL, STANDS_FOR_X, UPPER_BOUND, ZERO, A, B, C, Storage
from gatec.unknowns.bounds import Bounds


def bounded_storage(storage: Storage, bounds: Bounds) -> Storage:
    """For each row its lower and its upper bound, and then, if its clock can be unknown, an `IN_DOUBT` row for each."""
    upper, control, data, held = bounds.upper, storage.control, storage.data, storage.output
    may_doubt = upper[control] != control
    lower_row = replace(storage, clear=upper[storage.clear])
    has_no_value = np.isin(storage.initial, (NO_INITIAL, STANDS_FOR_X))
    initial = np.where(has_no_value, UPPER_BOUND, storage.initial).astype(np.int8)
    upper_row = replace(storage, data=upper[data], set=upper[storage.set], output=upper[held], initial=initial)

    latches = storage.is_latch & may_doubt
    doubt = bounds.unknown(control[latches])
    may_fall = bounds.gate(A & ~B & ~C, doubt, data[latches], storage.set[latches])
    lower_row.clear[latches] = bounds.or_(lower_row.clear[latches], may_fall)
    upper_row.set[latches] = bounds.gate(A | B & C, upper_row.set[latches], doubt, upper_row.data[latches])

    clocked, none = ~storage.is_latch & may_doubt, np.full_like(held, ZERO)
    rows = [lower_row, upper_row]
    for merge, old, new in ((bounds.and_, held, data), (bounds.or_, upper[held], upper[data])):
        merged, unused = none.copy(), none.copy()
        merged[clocked], unused[clocked] = merge(old[clocked], new[clocked]), bounds.new_nets(int(clocked.sum()))
        rows.append(
            Storage(storage.is_latch, upper[control], merged, none, none, unused, np.full_like(initial, IN_DOUBT))
        )
    kept = np.column_stack([none == ZERO, none == ZERO, clocked, clocked])
    return Storage(**{name: np.column_stack([getattr(row, name) for row in rows])[kept] for name in vars(storage)})
