"""A burst's arrays, described for native/cpu/ports.c."""

from __future__ import annotations

import dataclasses
import itertools
import math
from typing import Any

import numpy as np

from gatec_runtime.bundle.plan import Part, Plan
from gatec_runtime.engines.cpu import records
from gatec_runtime.engines.engine import Burst, Mismatches, Random
from gatec_runtime.support.values import Values, Words, word_count

_CACHE_LINE = 64
_RUN_BYTES = 256  # as in native/cpu/windows.c
_COLUMN_SKEW, _ROWS_IN_CACHE_WAY = 10, 128  # so that the same row of different columns falls in different cache sets


class Ports:
    """Where a part's ports lie in its signal array."""

    def __init__(self, plan: Plan, part: Part) -> None:
        self.heap = records.Heap()
        inputs, outputs = part.input_ports.tolist(), part.output_ports.tolist()
        widths = [plan.inputs[port].width for port in inputs]
        self.inputs = list(zip(inputs, widths, itertools.accumulate(widths, initial=2), strict=False))
        """Each port's number, width and first signal."""
        widths = [plan.outputs[port].width for port in outputs]
        starts = itertools.accumulate((4 * width for width in widths), initial=self.heap.indices(part.output_signals))
        self.outputs = sorted(zip(outputs, widths, starts, strict=False))
        """Each port's number, width and the address of its list of signals."""


class BurstRecord:
    """A `struct burst`, with all that it points to."""

    def __init__(self, ports: Ports, burst: Burst, datasets: int, endings: int = 0, history: int = 0) -> None:
        self._heap = records.Heap()
        self._burst, self._words = burst, word_count(datasets)
        self._wrong: dict[int, Words] = {}
        self.staging_rows = 0
        inputs = [self._input(*port) for port in ports.inputs]
        outputs = [
            self._output(*port) for port in ports.outputs if port[0] in burst.outputs or port[0] in burst.expected
        ]
        self.staging_rows += (_COLUMN_SKEW - self.staging_rows) % _ROWS_IN_CACHE_WAY
        record = records.Burst(
            first_cycle=burst.first_cycle,
            cycles=burst.cycles,
            commit=burst.commit,
            input_count=len(inputs),
            inputs=self._heap.records(inputs),
            output_count=len(outputs),
            outputs=self._heap.records(outputs),
            staging_rows=self.staging_rows,
            endings=endings,
            history=history,
        )
        self.mismatches = None
        if burst.expected:
            widest = max((output.width for output in outputs if output.expected.data), default=1)
            seen = np.zeros((datasets, word_count(widest)), np.uint64)
            self.mismatches = Mismatches(np.full(datasets, -1, np.int64), np.zeros(datasets, np.int32), seen)
            record.failed = self._heap.array(np.zeros(word_count(datasets), np.uint64))
            record.failed_cycle = self._heap.array(self.mismatches.cycle)
            record.failed_port = self._heap.array(self.mismatches.port)
            record.failed_value = self._heap.array(seen)
            record.failed_value_words = seen.shape[1]
        self.address = self._heap.records([record])

    def found(self) -> Mismatches | None:
        """When the burst has run."""
        wrong = {port: words[:-1].reshape(-1, self._words) for port, words in self._wrong.items() if words[-1]}
        return self.mismatches and dataclasses.replace(self.mismatches, wrong=wrong)

    def _input(self, port: int, width: int, first_signal: int) -> Any:
        values = self._burst.inputs[port]
        if isinstance(values, Random):
            cycles = 0 if values.cycles is None else self._heap.array(values.cycles)
            return records.Input(width, first_signal, key=values.key, cycles=cycles)
        return records.Input(width, first_signal, values=self._source(values, width))

    def _output(self, port: int, width: int, signals: int) -> Any:
        output = records.Output(port, width, signals)
        if (seen := self._burst.outputs.get(port)) is not None:
            if not seen[0].flags.c_contiguous or seen.shape[1] != self._burst.cycles:
                raise ValueError("an output array must hold each data set's cycles end to end")
            output.seen = self._values(seen, width, seen.strides[0], steady=False)
        if expected := self._burst.expected.get(port):
            self._wrong[port] = np.zeros(self._burst.cycles * self._words + 1, np.uint64)
            output.wrong = self._wrong[port].ctypes.data
            output.expected = self._source(expected.values, width)
            if expected.mask is not None:
                output.mask = self._source(expected.mask, width)
        return output

    def _source(self, array: Values, width: int) -> Any:
        if array.strides[0] == 0:
            array = array[:1]
        if array.strides[1] == 0:
            array = array[:, :1]
        if not array[0].flags.c_contiguous:
            array = np.ascontiguousarray(array)
        return self._values(array, width, array.strides[0] if len(array) > 1 else 0, steady=array.shape[1] == 1)

    def _values(self, array: Values, width: int, dataset_stride: int, steady: bool) -> Any:
        value_bytes = array.itemsize * math.prod(array.shape[2:])
        if 8 * value_bytes < width or not (steady or array.shape[1] >= self._burst.cycles):
            raise ValueError("an array is too small for its port or its burst")
        address, lead = self._heap.array(array), 0
        # A power of two of cycles, which fill whole lines and about one run.
        window = max(_CACHE_LINE // math.gcd(_CACHE_LINE, value_bytes), _RUN_BYTES >> (value_bytes - 1).bit_length())
        if steady or self._burst.cycles < window:
            window = 1 if steady else 1 << (self._burst.cycles - 1).bit_length()
        elif self._burst.cycles > window:
            lead = address % _CACHE_LINE // value_bytes % window
        values = records.Values(address, value_bytes, dataset_stride, steady, window, lead, self.staging_rows)
        self.staging_rows += window * width
        return values
