"""A waveform of one data set, as a VCD file (IEEE 1364-2005, clause 18)."""

from __future__ import annotations

import logging
import re
import string
from collections.abc import Iterator, Sequence
from itertools import chain, count, product

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.observe.clock import TIMESCALE, Clock
from gatec_runtime.observe.cone import Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import ChipState, Inputs
from gatec_runtime.observe.selection import NetIndex, Selection, Variable
from gatec_runtime.support.files import Draft
from gatec_runtime.support.names import counted

MOST_BITS_BY_DEFAULT = 2_000_000

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_PLAIN_SCOPE = re.compile(_PLAIN_NAME.pattern + r"(\[-?[0-9]+\])*")
_CODE_LETTERS = string.ascii_letters


class Trace:
    """An `Observer` that writes the nets that match `patterns`, and the clocks."""

    def __init__(
        self, bundle: Bundle, file: Draft, dataset: int, patterns: Sequence[str], cycles: range, period: float
    ) -> None:
        self._file, self._dataset, self._cycles, self._clock = file, dataset, cycles, Clock(period)
        self._top = bundle.plan.top
        self._selection = _choose(bundle, patterns)
        circuit = Circuit(bundle)
        self._evaluator = Evaluator(circuit, circuit.cone(self._selection.nets("--trace"), 3, "--trace"))
        variables = list(self._selection.variables())
        self._codes = {variable.first: code for variable, code in zip(variables, _codes(), strict=False)}
        self._changes = _Changes(variables, list(self._codes.values()))
        self._cycle: int | None = None
        self._written = range(0)

    def cycles_wanted(self, datasets: range) -> range:
        return self._cycles if self._dataset in datasets else range(0)

    def observe(self, cycle: int, inputs: Inputs, chip: ChipState, running: NDArray[np.bool_]) -> None:
        self._cycle = cycle if running[self._dataset - chip.datasets.start] else None
        if self._cycle is not None:
            self._evaluator.start(inputs, chip, range(self._dataset, self._dataset + 1))

    def observe_end(self, chip: ChipState) -> None:
        if self._cycle is None:
            return
        self._evaluator.finish(chip)
        steps = (self._evaluator.values[self._evaluator.results, 0] & 1).astype(np.uint8)
        for start, bits in zip(self._clock.starts, steps, strict=True):
            time, changes = self._cycle * self._clock.period + start, self._changes.to(bits)
            if not self._written:
                self._write_header()
                self._written = range(self._cycle, self._cycle + 1)
                changes = b"$dumpvars\n" + changes + b"$end\n"
            if changes:
                self._file.write(b"#%d\n%b" % (time, changes))
        self._written = range(self._written.start, self._cycle + 1)

    def finish(self) -> list[str]:
        if not self._written:
            self._write_header()
            logging.getLogger("gatec").warning(
                f"the waveform is empty: data set {self._dataset} ended before cycle {self._cycles.start}"
            )
            return []
        self._file.write(b"#%d\n" % (self._written.stop * self._clock.period))
        return [
            f"waveform: {counted(len(self._codes), 'net')} of data set {self._dataset}, "
            f"cycles {self._written.start} to {self._written[-1]}, at {self._clock.nanoseconds:g} ns a cycle"
        ]

    def _write_header(self) -> None:
        self._file.writelines(f"{line}\n".encode("ascii", "backslashreplace") for line in self._header())

    def _header(self) -> Iterator[str]:
        yield "$version gatec $end"
        yield f"$comment data set {self._dataset}; cycle N starts at N times {self._clock.nanoseconds:g} ns $end"
        yield f"$timescale {TIMESCALE} $end"
        yield f"$scope module {_legal(self._top, _PLAIN_SCOPE)} $end"
        for leaving, entering, variables in self._selection.by_scope():
            yield from ["$upscope $end"] * leaving
            yield from (f"$scope module {_legal(name, _PLAIN_SCOPE)} $end" for name in entering)
            for variable in variables:
                bounds = " [{}:{}]".format(*variable.bounds) if variable.bounds else ""
                name = _legal(variable.name, _PLAIN_NAME)
                yield f"$var wire {variable.width} {self._codes[variable.first]} {name}{bounds} $end"
        yield "$upscope $end"
        yield "$enddefinitions $end"


class _Changes:
    """Keeps a line of text for every variable, and picks out those that change."""

    def __init__(self, variables: Sequence[Variable], codes: Sequence[str]) -> None:
        widths = np.array([variable.width for variable in variables], np.int64)
        lines = [
            f"0{code}\n" if width == 1 else f"b{'0' * width} {code}\n"
            for width, code in zip(widths.tolist(), codes, strict=True)
        ]
        self._text = np.frombuffer(bytearray("".join(lines), "ascii"), np.uint8)
        self._lengths = np.array([len(line) for line in lines], np.int64)
        self._variable_of = np.repeat(np.arange(len(lines), dtype=np.int32), widths)
        rightmost = np.cumsum(self._lengths) - self._lengths + np.where(widths > 1, widths, 0)
        self._place_of = np.repeat(rightmost + np.cumsum(widths) - widths, widths) - np.arange(widths.sum())
        self._bits = np.full(len(self._place_of), 2, np.uint8)

    def to(self, bits: NDArray[np.uint8]) -> bytes:
        moved = np.flatnonzero(bits != self._bits)
        self._bits = bits
        self._text[self._place_of[moved]] = ord("0") + bits[moved]
        changed = np.zeros(len(self._lengths), np.bool_)
        changed[self._variable_of[moved]] = True
        return self._text[np.repeat(changed, self._lengths)].tobytes()


def _choose(bundle: Bundle, patterns: Sequence[str]) -> Selection:
    plan = bundle.plan
    index = NetIndex(plan, bundle.probes, cell_pins=False)
    if patterns:
        return index.find(patterns, "--trace-nets", also=plan.clocks)
    everything = index.everything()
    if everything.bits <= MOST_BITS_BY_DEFAULT:
        return everything
    example = plan.blocks[-1].paths[0]
    logging.getLogger("gatec").warning(
        f"the chip has {everything.bits:,} bits of nets, so only its ports are traced; "
        f"choose others as in --trace-nets '{example and f'{example}.'}*'"
    )
    return index.top_level([*plan.clocks, *(port.name for port in (*plan.inputs, *plan.outputs))])


def _codes() -> Iterator[str]:
    return map("".join, chain.from_iterable(product(_CODE_LETTERS, repeat=length) for length in count(1)))


def _legal(name: str, plain: re.Pattern[str]) -> str:
    """A name as Verilog would escape it, and without anything that a reader could take for a separator."""
    return name if plain.fullmatch(name) else "\\" + re.sub(r"[\x00-\x20\x7f]", "_", name)
