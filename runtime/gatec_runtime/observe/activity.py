"""How long each net was 1 and how often it changed, over all data sets, as a SAIF file and a coverage summary.

    file     = (SAIFILE header instance)
    instance = (INSTANCE name [(NET net...)] instance...)
    net      = (name (T0 time) (T1 time) (TX time) (TC changes) (IG 0))

This is the part of IEEE 1801's backward SAIF that OpenSTA reads. It uses only top-level ports and the pins of cells.

With `--xprop`, a net is three signals: its two bounds, and their difference, which is 1 while it is unknown.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.observe.clock import Clock
from gatec_runtime.observe.cone import Circuit, for_engines, with_differences
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import Stretch
from gatec_runtime.observe.selection import NetIndex, Variable
from gatec_runtime.options import OPEN_END
from gatec_runtime.support import ffi
from gatec_runtime.support.files import Draft
from gatec_runtime.support.names import SUPPLY_NAME
from gatec_runtime.support.values import Words, word_count

_MOST_LISTED = 40
_LINES_AT_ONCE = 1 << 14
_Tally = ffi.structure(
    "observe_lanes.c:tally", "nodes moments count is_first running span_count spans span_lanes last high changes"
)
_KEYWORD = re.compile(
    "SAIFILE|SAIFVERSION|DIRECTION|DESIGN|DATE|VENDOR|PROGRAM_NAME|VERSION|DIVIDER|TIMESCALE|DURATION"
    "|INSTANCE|NET|PORT|T[01XZBC]|IG|IK"
)


class Activity:
    """An `Observer` of the nets that match `patterns`, or of all."""

    sees_all = True

    def __init__(self, bundle: Bundle, file: Draft, patterns: Sequence[str], clock: Clock) -> None:
        self._file, self._clock, self._top = file, clock, bundle.plan.top
        self._unused = {port.name for port in bundle.plan.inputs if not port.used}
        index = NetIndex(bundle.plan, bundle.probes, cell_pins=True)
        self._selection = index.find(patterns, "--saif-nets") if patterns else index.everything()
        circuit = Circuit(bundle)
        cone = circuit.cone(circuit.with_upper_bounds(self._selection.nets("--saif")), clock.moments, "--saif")
        self._has_unknowns = bundle.plan.has_unknowns
        cone = with_differences(cone) if self._has_unknowns else cone
        self.evaluator = Evaluator(circuit, cone)
        self._nodes, self._count_of = _distinct_columns(self.evaluator.results)
        self._high = np.zeros((self._nodes.shape[1], 2), np.uint64)
        self._changes = np.zeros(len(self._high), np.int64)
        self.for_engines = partial(for_engines, circuit, cone, self._nodes)
        self._duration = 0
        self._last: dict[range, Words] = {}

    def begin(self, datasets: range) -> range:
        self._last = {}
        return range(OPEN_END)

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        lanes, datasets, moments = self.evaluator.lanes, stretch.datasets, self._clock.moments
        if is_first := datasets not in self._last:
            self._last[datasets] = np.zeros((len(self._high), word_count(len(datasets))), np.uint64)
        times = self._clock.times(stretch)
        lengths, counts = np.unique(times[moments * steps] - times[0], return_counts=True)
        self._duration += lengths.astype(object) @ counts.astype(object)
        is_running = np.arange(len(stretch.steps))[:, None] < steps
        running = lanes.marking(is_running)
        spans = list(_spans(np.diff(times).reshape(-1, moments)))
        table = np.array([(moment, time) for moment, time, _ in spans], np.int64)
        marks = np.array([running if own.all() else lanes.marking(is_running & own[:, None]) for *_, own in spans])
        arrays: dict[str, NDArray[Any]] = {
            "nodes": self._nodes,
            "running": running,
            "spans": table,
            "span_lanes": marks,
        }
        arrays |= {"last": self._last[datasets], "high": self._high, "changes": self._changes}
        addresses = {name: array.ctypes.data for name, array in arrays.items()}
        tally = _Tally(moments=moments, count=len(self._high), is_first=is_first, span_count=len(spans), **addresses)
        lanes.library.count(lanes.record, tally)

    def add(self, counts: Words, cycles: int) -> None:
        """Take what `Counting` engines found in a batch, whose data sets ran so many cycles together."""
        durations = np.diff(self._clock.times(Stretch(range(0), range(1), {}))).astype(object)
        high = self._high.astype(object) @ np.array([1, 1 << 64], object) + durations @ counts[:3].astype(object)
        self._high[:, 0], self._high[:, 1] = high % (1 << 64), high >> 64
        self._changes += counts[3].astype(np.int64)
        self._duration += cycles * durations.sum()

    def finish(self) -> list[str]:
        high, unknown, changes = self._totals()
        lines = self._saif(high.tolist(), unknown.tolist(), changes.tolist())
        while some := list(islice(lines, _LINES_AT_ONCE)):
            self._file.write("\n".join([*some, ""]).encode("ascii"))
        return self._coverage((changes == 0).tobytes())

    def _totals(self) -> tuple[NDArray[Any], NDArray[Any], NDArray[np.int64]]:
        """Each bit's time at 1, its time unknown, and its changes between 0 and 1."""
        high = (self._high.astype(object) @ np.array([1, 1 << 64], object))[self._count_of]
        changes = self._changes[self._count_of]
        if not self._has_unknowns:
            return high, np.zeros_like(changes), changes
        # Between 0 and 1 both bounds change. To or from x, one does, and so does their difference.
        lower, upper, difference = np.split(changes, 3)
        return high[: len(lower)], high[2 * len(lower) :], (lower + upper - difference) // 2

    def _saif(self, high: Sequence[int], unknown: Sequence[int], changes: Sequence[int]) -> Iterator[str]:
        duration = self._duration
        yield "(SAIFILE"
        yield '(SAIFVERSION "2.0")'
        yield '(DIRECTION "backward")'
        yield f'(DESIGN "{_legal(self._top)}")'
        yield '(PROGRAM_NAME "gatec")'
        yield "(DIVIDER / )"
        yield f"(TIMESCALE {self._clock.timescale})"
        yield f"(DURATION {duration})"
        yield f"(INSTANCE {_legal(self._top)}"
        for leaving, entering, variables in self._selection.by_scope():
            yield from ")" * leaving
            yield from (f"(INSTANCE {_legal(name)}" for name in entering)
            if not variables:
                continue
            yield "(NET"
            for variable in variables:
                name = _legal(variable.name)
                for bit, index in enumerate(variable.indices, variable.first):
                    select = f"\\[{index}\\]".replace("-", "$2d") if variable.bounds else ""
                    times = f"(T0 {duration - high[bit] - unknown[bit]}) (T1 {high[bit]}) (TX {unknown[bit]})"
                    yield f"  ({name}{select} {times} (TC {changes[bit]}) (IG 0))"
            yield ")"
        yield "))"

    def _coverage(self, still: bytes) -> list[str]:
        wires = [variable for variable in self._selection.listed if not variable.is_cell_pin]
        wires = [wire for wire in wires if not self._is_power(wire, still)]
        bits = sum(wire.width for wire in wires)
        moved = sum(still.count(0, wire.first, wire.first + wire.width) for wire in wires)
        lines = [f"toggle coverage: {moved:,} of {bits:,} bits of nets moved ({1000 * moved // max(bits, 1) / 10}%)"]
        wires.sort(key=lambda wire: len(wire.scope))
        stretches = (stretch for wire in wires for stretch in _still_stretches(wire, still))
        listed = list(islice(stretches, _MOST_LISTED))
        lines += [f"  never moved: {name}" for name, _ in listed]
        if unlisted := bits - moved - sum(width for _, width in listed):
            lines.append(f"  and {unlisted:,} more bits, which have (TC 0) in the SAIF file")
        return lines

    def _is_power(self, wire: Variable, still: bytes) -> bool:
        """A name such as `vdd_ok` is that of a signal, unless it reaches no logic."""
        is_named = SUPPLY_NAME.fullmatch(wire.name) and ("_" not in wire.name or wire.name in self._unused)
        return bool(is_named) and all(still[wire.first : wire.first + wire.width])


def _still_stretches(wire: Variable, still: bytes) -> Iterator[tuple[str, int]]:
    """The name and width of each run of bits that never moved, from the left."""
    marked = zip(still[wire.first : wire.first + wire.width][::-1], reversed(wire.indices), strict=True)
    for is_still, run in groupby(marked, key=lambda pair: pair[0]):
        indices = [index for _, index in run]
        if is_still and len(indices) == wire.width:
            yield wire.path, wire.width
        elif is_still:
            yield f"{wire.path}[{indices[0]}{f':{indices[-1]}' if len(indices) > 1 else ''}]", len(indices)


def _distinct_columns(nodes: NDArray[np.int32]) -> tuple[NDArray[np.int32], NDArray[np.intp]]:
    """Many names stand for one net, which need be counted only once."""
    places = np.zeros(nodes.shape[1], np.intp)
    for row in nodes:
        _, firsts, places = np.unique(places << 32 | row, return_index=True, return_inverse=True)
    return np.ascontiguousarray(nodes[:, firsts]), places


def _spans(durations: NDArray[np.int64]) -> Iterator[tuple[int, int, NDArray[np.bool_]]]:
    """Durations by step and moment, as a few sums: a moment, a time, and the steps in which it lasts that much."""
    for moment, own in enumerate(durations.T):
        distinct, bits = np.unique(own).tolist(), int(own.max()).bit_length()
        if len(distinct) <= bits:
            yield from ((moment, time, own == time) for time in distinct)
        else:
            yield from ((moment, 1 << bit, own >> bit & 1 == 1) for bit in range(bits))


def _legal(name: str) -> str:
    """OpenSTA stops at a keyword, and at most punctuation even if it is escaped. That is written as `$` and hex."""
    if name.isascii() and name.isidentifier():
        return f"{name[0]}\\{name[1:]}" if _KEYWORD.fullmatch(name) else name
    name = re.sub(r"[^A-Za-z0-9_$.\[\]]", lambda odd: f"${ord(odd[0]):02x}", name)
    name = name.replace("[", "\\[").replace("]", "\\]")
    return name if name[0].isalpha() or name[0] == "_" else f"_{name}"
