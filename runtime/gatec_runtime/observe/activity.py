"""How long each net was 1 and how often it changed, over all data sets, as a SAIF file and a coverage summary.

    file     = (SAIFILE header instance)
    instance = (INSTANCE name [(NET net...)] instance...)
    net      = (name (T0 time) (T1 time) (TX 0) (TC changes) (IG 0))

This is the part of IEEE 1801's backward SAIF that OpenSTA reads. It uses only top-level ports and the pins of cells.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.observe.clock import TIMESCALE, Clock
from gatec_runtime.observe.cone import Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import ChipState, Inputs
from gatec_runtime.observe.selection import NetIndex, Variable
from gatec_runtime.options import OPEN_END
from gatec_runtime.support.files import Draft
from gatec_runtime.support.values import Words, pack_datasets

_MOST_LISTED = 40
_WORDS_AT_ONCE = 1 << 15  # small enough to stay in the processor's cache
_KEYWORD = re.compile(
    "SAIFILE|SAIFVERSION|DIRECTION|DESIGN|DATE|VENDOR|PROGRAM_NAME|VERSION|DIVIDER|TIMESCALE|DURATION"
    "|INSTANCE|NET|PORT|T[01XZBC]|IG|IK"
)


class Activity:
    """An `Observer` of the nets that match `patterns`, or of all."""

    def __init__(self, bundle: Bundle, file: Draft, patterns: Sequence[str], period: float) -> None:
        self._file, self._clock, self._top = file, Clock(period), bundle.plan.top
        index = NetIndex(bundle.plan, bundle.probes, cell_pins=True)
        self._selection = index.find(patterns, "--saif-nets") if patterns else index.everything()
        circuit = Circuit(bundle)
        self._evaluator = Evaluator(circuit, circuit.cone(self._selection.nets("--saif"), 3, "--saif"))
        self._nodes, self._count_of = _distinct_columns(self._evaluator.results)
        self._ones = np.zeros(self._nodes.shape, np.int64)
        self._changes = np.zeros(self._nodes.shape[1], np.int64)
        self._cycles = 0
        self._running: Words = np.zeros(0, np.uint64)
        self._last: Words | None = None

    def cycles_wanted(self, datasets: range) -> range:
        return range(OPEN_END)

    def observe(self, cycle: int, inputs: Inputs, chip: ChipState, running: NDArray[np.bool_]) -> None:
        self._evaluator.start(inputs, chip, chip.datasets)
        self._running = pack_datasets(running)
        self._cycles += int(running.sum())
        if cycle == 0:
            self._last = None

    def observe_end(self, chip: ChipState) -> None:
        self._evaluator.finish(chip)
        values = self._evaluator.values
        if self._last is None:
            self._last = values[self._nodes[0]]
        at_once = max(1, _WORDS_AT_ONCE // len(self._running))
        for start in range(0, len(self._changes), at_once):
            some = slice(start, start + at_once)
            before = self._last[some] & self._running
            for ones, nodes in zip(self._ones, self._nodes, strict=True):
                now = values[nodes[some]] & self._running
                ones[some] += _ones_in_rows(now)
                self._changes[some] += _ones_in_rows(now ^ before)
                before = now
            self._last[some] = before

    def finish(self) -> list[str]:
        self._file.writelines(f"{line}\n".encode("ascii") for line in self._saif())
        return self._coverage()

    def _saif(self) -> Iterator[str]:
        duration = self._cycles * self._clock.period
        high = (np.array(self._clock.durations, object) @ self._ones.astype(object))[self._count_of]
        changes = self._changes[self._count_of].tolist()
        yield "(SAIFILE"
        yield '(SAIFVERSION "2.0")'
        yield '(DIRECTION "backward")'
        yield f'(DESIGN "{_legal(self._top)}")'
        yield '(PROGRAM_NAME "gatec")'
        yield "(DIVIDER / )"
        yield f"(TIMESCALE {TIMESCALE})"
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
                    times = f"(T0 {duration - high[bit]}) (T1 {high[bit]}) (TX 0)"
                    yield f"  ({name}{select} {times} (TC {changes[bit]}) (IG 0))"
            yield ")"
        yield "))"

    def _coverage(self) -> list[str]:
        still = (self._changes[self._count_of] == 0).tobytes()
        wires = [variable for variable in self._selection.variables() if not variable.is_cell_pin]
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
    places = nodes[0].astype(np.intp)
    for row in nodes[1:]:
        _, firsts, places = np.unique(places << 32 | row, return_index=True, return_inverse=True)
    return nodes[:, firsts], places


def _ones_in_rows(words: Words) -> NDArray[np.int64]:
    return np.bitwise_count(words).sum(axis=1, dtype=np.int64)


def _legal(name: str) -> str:
    """OpenSTA stops at a keyword, and at most punctuation even if it is escaped. That is written as `$` and hex."""
    if _KEYWORD.fullmatch(name):
        return f"{name[0]}\\{name[1:]}"
    name = re.sub(r"[^A-Za-z0-9_$.\[\]]", lambda odd: f"${ord(odd[0]):02x}", name)
    name = name.replace("[", "\\[").replace("]", "\\]")
    return name if name[0].isalpha() or name[0] == "_" else f"_{name}"
