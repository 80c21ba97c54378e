"""Cut a dump into cycles.

A cycle ends at each rising edge of the clock, and its inputs and outputs are their values just before that instant.
That is right whether a testbench drives inputs at the falling edge, some time after the rising edge, or at the rising
edge with non-blocking assignments. A design with no clock has a cycle for each instant at which an input changes.
"""

from __future__ import annotations

import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

import numpy as np

from gatec_runtime.bundle.plan import Plan, Port
from gatec_runtime.errors import InputError
from gatec_runtime.formats.digits import WORD_BITS, as_values, every_bit
from gatec_runtime.formats.spool import Kept, Spool
from gatec_runtime.formats.text import Cursor, FilePath, byte_pieces, text_pieces
from gatec_runtime.formats.vcd import fst
from gatec_runtime.formats.vcd.changes import Changes, Moments, Window, windows
from gatec_runtime.formats.vcd.header import CYCLE_NAME, CYCLE_SCOPE, Header, Scope, read_header
from gatec_runtime.formats.vcd.losses import NO_CLOCK, Losses
from gatec_runtime.formats.vcd.scopes import Signals, Slice, candidates, contenders
from gatec_runtime.support.values import to_int, word_count

_END_OF_TIME = np.iinfo(np.int64).max

Edge = tuple[str, int]
"""A clock's port, and the mask of its bit."""


class Stretch(NamedTuple):
    cycles: int
    values: Kept
    known: Kept | None = None
    """The bits that are not `x` or `z`, unless all are."""


@dataclass
class Dump:
    """A file's cycles."""

    path: FilePath
    header: Header
    losses: Losses
    cycles: int = 0
    columns: dict[str, list[Stretch]] = field(default_factory=dict)
    """By port."""
    times: list[Stretch] = field(default_factory=list)
    """When each cycle's clock rose or, with no clock, its inputs changed."""
    start_time: float = 0
    first_inputs: dict[str, int] = field(default_factory=dict)
    first_known: dict[str, int] = field(default_factory=dict)
    first_edges: dict[Edge, bool] = field(default_factory=dict)
    """The edges that clocks may have had as the dump starts, and whether it lists a level before them."""


def read_dump(path: FilePath, plan: Plan, spool: Spool, scope_name: str | None, one_clock: bool = True) -> Dump:
    """A VCD or FST file. Unless the plan's clocks are `one_clock`, only the first is read."""
    pieces = byte_pieces(path)
    start = next(pieces, b"")
    cursor = Cursor(path, fst.vcd_pieces(path) if fst.is_fst(start) else text_pieces(path, chain([start], pieces)))
    clocks = plan.clocks if one_clock else plan.clocks[:1]
    ports = {port.name: port for port in (*plan.outputs, *plan.inputs, *(Port(clock, 1) for clock in clocks))}
    header = read_header(cursor, ports, scope_name)
    scopes = candidates(path, header, ports, plan.top, scope_name)
    chosen, others, children = contenders(scopes)
    counter = [v for v in header.scopes.get((CYCLE_SCOPE,), ()) if v.name == CYCLE_NAME and not clocks]

    def sampler(scope: Scope) -> _Sampler:
        where = f"{path}: the scope {'.'.join(scope)}"
        return _Sampler(where, scopes[scope], plan, clocks, [variable.code for variable in counter])

    dump = Dump(path, header, Losses(plan))
    own = sampler(chosen)
    rivals = {scope: sampler(scope) for scope in (*others, *children) if scopes[scope] != scopes[chosen]}
    slices = [each for scope in (chosen, *rivals) for port in scopes[scope].values() for each in port]
    widths = {each.code: each.signal_width for each in slices} | {each.code: each.width for each in counter}
    for window in windows(cursor, widths, header.is_extended):
        own.record(window, dump, spool)
        for rival in rivals.values():
            rival.sample(window)

    differing = [scope for scope, rival in rivals.items() if rival.checksums != own.checksums]
    if any(child not in differing for child in children):
        differing = [scope for scope in differing if scope not in children]
    if differing:
        listed = ", ".join(".".join(scope) for scope in [chosen, *differing][:6])
        raise InputError(f"{path}: the design could be any of {listed}; choose one with --vcd-scope")
    if not dump.cycles:
        lack = f"has a clock '{own.clocks[0]}' that never rises" if clocks else "never gives the inputs a value"
        raise InputError(f"{own.where} {lack}" + f"; {NO_CLOCK}" * bool(clocks))
    return dump


class _Sampler:
    """Follows one scope through the windows of a dump."""

    def __init__(self, where: str, signals: Signals, plan: Plan, clocks: Sequence[str], counters: list[str]) -> None:
        self.where, self._signals, self._plan, self._counters = where, signals, plan, counters
        self.clocks = [clock for clock in clocks if clock in signals]
        if clocks and not self.clocks:
            raise InputError(f"{where} has no clock '{clocks[0]}' to sample at; see --vcd-scope")
        self.checksums = dict.fromkeys(signals, 0)
        self._inputs = [port for port in plan.inputs if port.name in signals]
        self._has_started = False

    def sample(self, window: Window) -> tuple[dict[str, Changes], Moments, dict[str, Changes]]:
        """The ports' changes, the moments that mark cycles, and the ports' values in the cycles that end here."""
        ports = {port: _joined(slices, window.changes) for port, slices in self._signals.items()}
        if self.clocks:
            marks = ends = self._rises(ports, window)
        else:
            marks = self._instants(ports, window)
            ends = np.append(marks, _END_OF_TIME) if window.is_last else marks
            ends = ends if self._has_started else ends[1:]
            self._has_started |= bool(len(marks))
        samples = {port: changes.before(ends) for port, changes in ports.items()}
        for port, sample in samples.items():
            rows = np.hstack([sample.values, sample.known]) if self._plan.has_unknowns else sample.values
            self.checksums[port] = zlib.crc32(rows.tobytes(), self.checksums[port])
        return ports, marks, samples

    def record(self, window: Window, dump: Dump, spool: Spool) -> None:
        had_started = self._has_started
        ports, marks, samples = self.sample(window)
        if window.is_first:
            dump.start_time = float(window.times[0])
        if window.is_first if self.clocks else self._has_started and not had_started:
            self._note_start(ports, window.start if self.clocks else int(marks[0]), dump)
        if self.clocks:
            dump.losses.look(window, ports, ports[self.clocks[0]], marks, dump.cycles)
        elif window.is_last and self._has_started and self._ends_unsettled(window, ports):
            for port in samples.keys() - {port.name for port in self._inputs}:
                samples[port].known[-1] = 0
        dump.times.append(Stretch(len(marks), spool.keep(window.times[marks - window.start])))
        dump.cycles += len(marks)
        for port, sample in samples.items():
            if port not in self.clocks:
                width = sum(each.width for each in self._signals[port])
                known = None if (sample.known == every_bit(width)).all() else spool.keep(as_values(sample.known, width))
                stretch = Stretch(len(sample.values), spool.keep(as_values(sample.values, width)), known)
                dump.columns.setdefault(port, []).append(stretch)

    def _rises(self, ports: Mapping[str, Changes], window: Window) -> Moments:
        """Leaving out any as the dump starts."""
        rises = []
        for clock in self.clocks:
            moments = ports[clock].moments[1:][ports[clock].values[1:, 0] == 1]
            rises.append(moments[moments > window.start] if window.is_first else moments)
            if not np.array_equal(rises[0], rises[-1]):
                raise InputError(
                    f"{self.where} has clocks '{self.clocks[0]}' and '{clock}' that differ, but this bundle runs "
                    f"them as one; {NO_CLOCK}"
                )
        return rises[0]

    def _instants(self, ports: Mapping[str, Changes], window: Window) -> Moments:
        """The moments at which an input changes."""
        signals = [*(ports[port.name] for port in self._inputs), *(window.changes[code] for code in self._counters)]
        is_instant = np.zeros(len(window.times), np.bool_)
        for changes in signals:
            is_instant[changes.moments[1:] - window.start] = True
            is_instant[0] |= window.is_first and changes.known[0].any()
        return window.start + np.flatnonzero(is_instant)

    def _note_start(self, ports: Mapping[str, Changes], moment: int, dump: Dump) -> None:
        after = np.array([moment + 1])
        dump.first_inputs = {port.name: to_int(ports[port.name].before(after).values) for port in self._inputs}
        dump.first_known = {port.name: to_int(ports[port.name].before(after).known) for port in self._inputs}
        edges = [(clock, 1, 0) for clock in self.clocks[:1]] or [
            (port.name, port.sensitivity.rising, port.sensitivity.falling) for port in self._inputs if port.sensitivity
        ]
        for port, rising, falling in edges:
            old, new = ports[port][:1], ports[port].before(after)
            possible = (rising & to_int(new.values)) | (falling & to_int(new.known & ~new.values))
            listed = to_int(old.values ^ new.values)
            for bit in (1 << index for index in range(possible.bit_length()) if possible >> index & 1):
                dump.first_edges[port, bit] = bool(listed & bit)

    def _ends_unsettled(self, window: Window, ports: Mapping[str, Changes]) -> bool:
        """A simulation that is ended at a clock edge may stop before the flip-flops act, and then no output changes."""
        last = np.array([window.start + len(window.times) - 1])
        moved = {port: to_int(changes.before(last).values ^ changes.values[-1]) for port, changes in ports.items()}
        senses = [(port.name, port.sensitivity) for port in self._inputs if port.sensitivity]
        has_edge = any(moved[name] & (sense.rising | sense.falling) for name, sense in senses)
        return window.is_cut or (has_edge and not any(moved.get(port.name) for port in self._plan.outputs))


def _joined(slices: Sequence[Slice], signals: Mapping[str, Changes]) -> Changes:
    """A port that is not one whole signal."""
    if len(slices) == 1 and slices[0].width == slices[0].signal_width:
        return signals[slices[0].code]
    moments = np.unique(np.concatenate([[-1], *(signals[each.code].moments[1:] for each in slices)]))
    planes = np.zeros((2, len(moments), word_count(sum(each.width for each in slices)) + 1), np.uint64)
    offset = 0
    for each in slices:
        changes = signals[each.code]
        rows = np.searchsorted(changes.moments[1:], moments, "right")
        words = np.stack([changes.values, changes.known])
        if each.width < each.signal_width:  # one bit of a bus
            word, shift = divmod(each.low, WORD_BITS)
            words = words[..., word, None] >> np.uint64(shift) & np.uint64(1)
        words = words[:, rows]
        word, shift = divmod(offset, WORD_BITS)
        planes[..., word : word + words.shape[2]] |= words << np.uint64(shift)
        if shift + each.width > WORD_BITS:
            planes[..., word + 1 : word + 1 + words.shape[2]] |= words >> np.uint64(WORD_BITS - shift)
        offset += each.width
    return Changes(moments, *planes[..., :-1]).settled()
