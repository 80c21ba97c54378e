"""Takes a burst through the GPU in stretches of cycles, so that one stretch's transfers overlap another's work.

Values cross as the host has them. The GPU packs, unpacks and compares them.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices, Port
from gatec_runtime.engines.cuda.context import Address, Context
from gatec_runtime.engines.cuda.cycles import Cycles, Steps
from gatec_runtime.engines.cuda.driver import call
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.layout import Layout
from gatec_runtime.engines.cuda.limbs import LIMB, cut_into_limbs
from gatec_runtime.engines.cuda.watching import Latch
from gatec_runtime.engines.engine import Burst, Mismatches, Random
from gatec_runtime.support.values import Values, value_size, word_count

_NONE_WRONG = 0xFFFFFFFFFFFFFFFF
_NO_VALUES = (0, 0, 0, 0)
PORT_BITS = np.dtype([("first", np.uint32), ("count", np.uint32)])

Place = tuple[int, int, int, int]
"""The first fields of a limb: the address of the values, their two strides, and the size of one."""


class _Mirror:
    """A pinned buffer and its twin on the GPU, filled from the front."""

    def __init__(self, context: Context, size: int) -> None:
        self._host = context.pinned(size)
        self.address = context.allocate(size)
        self.size = 0

    @property
    def contents(self) -> NDArray[np.uint8]:
        return self._host[: self.size]

    def take(self, size: int) -> tuple[NDArray[np.uint8], Address]:
        start, self.size = self.size, self.size + -(-size // 8) * 8
        return self._host[start : start + size], self.address + start

    def take_values(self, datasets: int, cycles: int, width: int) -> tuple[Values, Place]:
        size = value_size(width)
        space, address = self.take(datasets * cycles * size)
        shape = (datasets, cycles, size // 8) if width > 64 else (datasets, cycles)
        place = (address, cycles * size if datasets > 1 else 0, size if cycles > 1 else 0, size)
        return space.view(f"u{min(size, 8)}").reshape(shape), place


class _Trip:
    """The buffers of one stretch. Two take turns."""

    def __init__(self, context: Context, layout: Layout) -> None:
        self.up = _Mirror(context, layout.upload_bytes)
        self.down = _Mirror(context, layout.download_bytes)
        self.uploaded, self.computed, self.done = context.event(), context.event(), context.event()
        self.deliveries: list[tuple[Values, Values]] | None = None
        """While it is under way: the caller's arrays, and what to fill them from."""

    def finish(self) -> None:
        if self.deliveries is not None:
            deliveries, self.deliveries = self.deliveries, None
            call("cuEventSynchronize", self.done)
            for destination, values in deliveries:
                destination[...] = values
        self.up.size = self.down.size = 0

    def send(self, values: Values | None, cycles: slice, width: int) -> Place:
        if values is None:
            return _NO_VALUES
        if not values.strides[0]:
            values = values[:1]
        values = values[:, cycles] if values.shape[1] > 1 and values.strides[1] else values[:, :1]
        space, place = self.up.take_values(values.shape[0], values.shape[1], width)
        np.copyto(space, values, casting="unsafe")
        return place

    def send_limbs(self, wholes: Iterable[tuple[int, ...]]) -> tuple[Address, int]:
        limbs = cut_into_limbs(np.array(list(wholes), LIMB))
        space, address = self.up.take(limbs.nbytes)
        space[...] = limbs.view(np.uint8)
        return address, len(limbs)


class _Packed:
    """Where the bits of some ports lie in an array of shape (cycles, bits, words)."""

    def __init__(self, address: Address, numbers: Indices, ports: list[Port], signal_bytes: int) -> None:
        ends = np.cumsum([0, *(port.width for port in ports)]).tolist()
        self.first_bit = dict(zip(numbers.tolist(), ends, strict=False))
        self.width = {number: port.width for number, port in zip(numbers.tolist(), ports, strict=True)}
        self._address, self._strides = address, (signal_bytes, ends[-1] * signal_bytes)

    def whole(self, port: int, place: Place, key: int = 0) -> tuple[int, ...]:
        packed = self._address + self.first_bit[port] * self._strides[0]
        return (*place, packed, *self._strides, 0, self.width[port], key)


class Vectors:
    def __init__(self, gpu: Gpu, cycles: Cycles) -> None:
        context, layout = gpu.context, gpu.layout
        self._gpu, self._cycles = gpu, cycles
        self._uploads, self._downloads = context.stream(), context.stream()
        self._trips = [_Trip(context, layout) for _ in range(2)]
        self._inputs = _Packed(cycles.applied, layout.part.input_ports, layout.inputs, layout.signal_bytes)
        self._outputs = _Packed(cycles.sampled, layout.part.output_ports, layout.outputs, layout.signal_bytes)

        self.latch: Latch | None = None
        self.port_bits = port_bits = np.zeros(len(layout.plan.outputs), PORT_BITS)
        for port, first_bit in self._outputs.first_bit.items():
            port_bits[port] = first_bit, self._outputs.width[port]
        self._port_bits = gpu.table(port_bits)
        self._first_wrong = context.allocate(8 * layout.setup.datasets)
        self._seen = gpu.filled(8 * layout.setup.datasets * layout.widest_output_words)
        self._wrong, self._wrong_bytes = 0, 0

    def run(self, burst: Burst, before_commit: Steps = ()) -> Mismatches | None:
        if burst.expected:
            self._clear_mismatches(burst)
        stretch = self._stretch(burst)
        for number, start in enumerate(range(0, burst.cycles, stretch)):
            trip = self._trips[number % 2]
            trip.finish()
            self._start(trip, burst, slice(start, min(start + stretch, burst.cycles)), before_commit)
        for trip in self._trips:
            trip.finish()
        return self._mismatches(burst) if burst.expected else None

    def _stretch(self, burst: Burst) -> int:
        """As many cycles as there is room for. Random and steady values take none for each cycle."""
        layout = self._gpu.layout
        sent = [(values, self._inputs.width[port]) for port, values in burst.inputs.items()]
        for port, each in burst.expected.items():
            sent += [(values, self._outputs.width[port]) for values in (each.values, each.mask) if values is not None]
        room, up = layout.room(layout.inputs + 2 * layout.outputs), 0
        for values, width in sent:
            if not isinstance(values, Random):
                size = value_size(width) * (len(values) if values.strides[0] else 1)
                room, up = (room, up + size) if values.shape[1] > 1 and values.strides[1] else (room - size, up)
        down = layout.setup.datasets * sum(value_size(self._outputs.width[port]) for port in burst.outputs)
        crossing = ((room, up), (layout.room(layout.outputs), down))
        return min([layout.stretch, *(space // size for space, size in crossing if size)])

    def _clear_mismatches(self, burst: Burst) -> None:
        gpu, size = self._gpu, burst.cycles * len(burst.expected) * self._gpu.layout.signal_bytes
        if size > self._wrong_bytes:
            self._wrong_bytes = max(size, 2 * self._wrong_bytes)
            self._wrong = gpu.context.allocate(self._wrong_bytes)
        gpu.stream.fill(self._wrong, size)
        gpu.stream.fill(self._first_wrong, 8 * gpu.layout.setup.datasets, 0xFFFFFFFF)

    def _start(self, trip: _Trip, burst: Burst, cycles: slice, before_commit: Steps) -> None:
        gpu, words, setup = self._gpu, self._gpu.layout.words, self._gpu.layout.setup
        count = cycles.stop - cycles.start
        sizes = (count, words, setup.datasets)

        inputs, input_limbs = trip.send_limbs(self._input(trip, burst, port, cycles) for port in self._inputs.width)
        expected, expected_limbs = self._send_compared(
            trip, {p: e.values for p, e in burst.expected.items()}, cycles, list(burst.expected)
        )
        masks, _ = self._send_compared(
            trip, {p: e.mask for p, e in burst.expected.items()}, cycles, range(len(burst.expected))
        )
        wanted = {
            port: trip.down.take_values(setup.datasets, count, self._outputs.width[port]) for port in burst.outputs
        }
        outputs, output_limbs = trip.send_limbs(self._outputs.whole(port, wanted[port][1]) for port in wanted)
        self._uploads.start_upload(trip.up.address, trip.up.contents)
        self._uploads.record(trip.uploaded)

        gpu.stream.wait_for(trip.uploaded)
        first = (burst.first_cycle + cycles.start, setup.first_dataset)
        gpu.run("pack", input_limbs * count * words, inputs, *sizes, *first)
        numbers = range(burst.first_cycle, burst.first_cycle + burst.cycles)[cycles]
        self._cycles.run(numbers, burst.commit, before_commit)
        if self.latch and burst.commit:
            self.latch.look(numbers, is_last=cycles.stop == burst.cycles)
        gpu.run("unpack", output_limbs * count * words, outputs, *sizes)
        if burst.expected:
            found = (cycles.start, self._first_wrong, self._wrong, len(burst.expected))
            gpu.run("compare", expected_limbs * count * words, expected, masks, *sizes, *found)
            self._keep_wrong_values(cycles)
        gpu.stream.record(trip.computed)

        self._downloads.wait_for(trip.computed)
        self._downloads.start_download(trip.down.contents, trip.down.address)
        self._downloads.record(trip.done)
        trip.deliveries = [(burst.outputs[port][:, cycles], values) for port, (values, _) in wanted.items()]

    def _input(self, trip: _Trip, burst: Burst, port: int, cycles: slice) -> tuple[int, ...]:
        values = burst.inputs[port]
        if isinstance(values, Random):
            return self._inputs.whole(port, _NO_VALUES, values.key)
        return self._inputs.whole(port, trip.send(values, cycles, self._inputs.width[port]))

    def _send_compared(
        self, trip: _Trip, arrays: Mapping[int, Any], cycles: slice, keys: Iterable[int]
    ) -> tuple[Address, int]:
        places = {port: trip.send(values, cycles, self._outputs.width[port]) for port, values in arrays.items()}
        return trip.send_limbs(
            self._outputs.whole(port, places[port], key) for port, key in zip(places, keys, strict=True)
        )

    def _keep_wrong_values(self, cycles: slice) -> None:
        layout, seen_words = self._gpu.layout, self._gpu.layout.widest_output_words
        when = (self._first_wrong, cycles.start, cycles.stop - cycles.start)
        where = (self._cycles.sampled, layout.output_bits, layout.words, self._port_bits)
        self._gpu.run("keep_wrong_values", layout.setup.datasets * seen_words, self._seen, seen_words, *when, *where)

    def _mismatches(self, burst: Burst) -> Mismatches:
        stream, layout = self._gpu.stream, self._gpu.layout
        first_wrong = stream.download(self._first_wrong, (layout.setup.datasets,))
        wrong = first_wrong != _NONE_WRONG
        words = max(word_count(self._outputs.width[port]) for port in burst.expected)
        seen = np.zeros((layout.setup.datasets, words), np.uint64)
        lanes = {}
        if wrong.any():
            marks = stream.download(self._wrong, (burst.cycles, len(burst.expected), layout.words // 2))
            lanes = {port: marks[:, place] for place, port in enumerate(burst.expected) if marks[:, place].any()}
            seen[wrong] = stream.download(self._seen, (len(seen), layout.widest_output_words))[wrong, :words]
        cycle = np.where(wrong, (first_wrong >> 32).astype(np.int64) + burst.first_cycle, -1)
        return Mismatches(cycle, np.where(wrong, first_wrong & 0xFFFFFFFF, 0).astype(np.int32), seen, lanes)
