"""A waveform of one data set, as a VCD file (IEEE 1364-2005, clause 18)."""

from __future__ import annotations

import logging
import re
import string
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, count, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.observe.clock import Clock
from gatec_runtime.observe.cone import Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.observer import Stretch
from gatec_runtime.observe.selection import NetIndex, Selection
from gatec_runtime.support import ffi
from gatec_runtime.support.files import Draft
from gatec_runtime.support.names import counted

MOST_BITS_BY_DEFAULT = 2_000_000

_PLAIN_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_$]*")
_PLAIN_SCOPE = re.compile(_PLAIN_NAME.pattern + r"(\[-?[0-9]+\])*")
_CODE_LETTERS = string.ascii_letters
_CODE_ROOM = 8  # as in native/observe_lanes.c
_Waveform = ffi.structure(
    "observe_lanes.c:waveform", "nodes moments bits count starts codes last changed column node_count is_first to_upper"
)


class Trace:
    """An `Observer` that writes the nets that match `patterns`, and the clocks."""

    sees_all = False

    def __init__(
        self, bundle: Bundle, file: Draft, dataset: int, patterns: Sequence[str], cycles: range, clock: Clock
    ) -> None:
        self._file, self._dataset, self._cycles, self._clock = file, dataset, cycles, clock
        self._top = bundle.plan.top
        self._selection = _choose(bundle, patterns, clock.names)
        circuit = Circuit(bundle)
        nets = circuit.with_upper_bounds(self._selection.nets("--trace"))
        self.evaluator = Evaluator(circuit, circuit.cone(nets, clock.moments, "--trace"))
        variables = self._selection.listed
        self._codes = {variable.first: code for variable, code in zip(variables, _codes(), strict=False)}
        self._changes = _Changes(self.evaluator, self._codes, self._selection.bits)
        self._written = range(0)
        self._end = 0

    def begin(self, datasets: range) -> range:
        return self._cycles if self._dataset in datasets else range(0)

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        times = self._clock.times(stretch)[: self._clock.moments * int(steps[0]) + 1]
        texts = self._changes.texts(times[:-1])
        if not self._written:
            self._write_header()
            self._file.write(re.sub(rb"\n([^#]*)", rb"\n$dumpvars\n\1$end\n", bytes(next(texts)), count=1))
        self._file.writelines(texts)
        self._written, self._end = range(self._cycles.start, stretch.cycles.start + int(cycles[0])), int(times[-1])

    def finish(self) -> list[str]:
        if not self._written:
            self._write_header()
            logging.getLogger("gatec").warning(
                f"the waveform is empty: data set {self._dataset} ended before cycle {self._cycles.start}"
            )
            return []
        self._file.write(b"#%d\n" % self._end)
        return [
            f"waveform: {counted(len(self._codes), 'net')} of data set {self._dataset}, "
            f"cycles {self._written.start} to {self._written[-1]}, at {self._clock.nanoseconds:g} ns a cycle"
        ]

    def _write_header(self) -> None:
        self._file.write("\n".join([*self._header(), ""]).encode(errors="backslashreplace"))

    def _header(self) -> Iterator[str]:
        yield "$version gatec $end"
        starts = "" if self._clock.has_instants else f"; cycle N starts at N times {self._clock.nanoseconds:g} ns"
        yield f"$comment data set {self._dataset}{starts} $end"
        yield f"$timescale {self._clock.timescale} $end"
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
    """A `struct waveform`, with all that it points to."""

    def __init__(self, evaluator: Evaluator, codes: Mapping[int, str], end: int) -> None:
        """`codes` is by each variable's first bit. Any results from `end` on are the upper bounds of those before."""
        self._lanes, (moments, bits) = evaluator.lanes, evaluator.results.shape
        endings = "".join(f"{code}\n".ljust(_CODE_ROOM - 1) + chr(len(code) + 1) for code in codes.values())
        self._arrays: dict[str, NDArray[Any]] = {
            "nodes": evaluator.results,
            "starts": np.array([*codes, end], np.int64),
            "codes": np.frombuffer(endings.encode(), np.uint8),
            "last": np.zeros(bits, np.uint8),
            "changed": np.zeros(moments * len(codes), np.uint64),
            "column": np.zeros(len(self._lanes.values), np.uint64),
        }
        addresses = {name: array.ctypes.data for name, array in self._arrays.items()}
        self._record = _Waveform(moments=moments, bits=bits, count=len(codes), is_first=True, **addresses)
        self._record.node_count, self._record.to_upper = len(self._lanes.values), bits - end
        self._text = np.empty(0, np.uint8)

    def texts(self, times: NDArray[np.int64]) -> Iterator[Any]:
        """The changes in the moments that have these times. Each text lasts until the next is asked for."""
        moments, lanes = self._record.moments, self._lanes
        for word, start in enumerate(range(0, len(times), 64 * moments)):
            own = times[start : start + 64 * moments]
            place = (lanes.record, self._record, word, len(own) // moments, own)
            while (size := lanes.library.print_changes(*place, self._text, len(self._text))) < 0:
                self._text = np.empty(-2 * size, np.uint8)
            yield self._text.data[:size]


def _choose(bundle: Bundle, patterns: Sequence[str], clocks: Sequence[str]) -> Selection:
    plan = bundle.plan
    index = NetIndex(plan, bundle.probes, cell_pins=False)
    if patterns:
        return index.find(patterns, "--trace-nets", also=clocks)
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
