"""One data set a cycle at a time, with as little Python as can be: values go straight to the chip's own words."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from gatec_runtime.bundle.plan import Plan, Port
from gatec_runtime.engines.cpu.records import Heap
from gatec_runtime.engines.packed import records
from gatec_runtime.engines.packed.engine import PackedEngine, words_at
from gatec_runtime.support.values import Values, Words, value_type, word_axis, word_count


class _View:
    """A chip's words of inputs or outputs, as arrays of shape (1,) or (1, words)."""

    def __init__(self, address: int, ports: Sequence[Port], starts: Sequence[int]) -> None:
        count = sum(word_count(port.width) for port in ports)
        self.words: Words = words_at(address, count)
        self._names = [port.name for port in ports]
        formats = [(value_type(port.width), word_axis(port.width)) for port in ports]
        offsets = [8 * start for start in starts]
        self._type = np.dtype({"names": self._names, "formats": formats, "offsets": offsets, "itemsize": 8 * count})

    def values(self) -> dict[str, Values]:
        record = np.ndarray(1, self._type, self.words.copy())
        return {name: record[name] for name in self._names}


class Stepper:
    """For a chip in one part. It borrows the engine's chip, so it must not be used once that is closed."""

    def __init__(self, plan: Plan, engine: PackedEngine, first_dataset: int, keys: Mapping[int, int]) -> None:
        """`keys` are those of the inputs that are random until they are given a value."""
        (chip,), flat = engine.chips, engine.flat
        self._starts, self._widths = flat.input_words, [port.width for port in plan.inputs]
        self.inputs = _View(engine.library.inputs(chip), plan.inputs, flat.input_words[: len(plan.inputs)])
        self.outputs = _View(engine.library.outputs(chip), plan.outputs, list(flat.output_words.values()))
        self._words = self.inputs.words.data.cast("B").cast("Q") if plan.inputs else memoryview(b"")
        self._run, self._heap, self._keys = engine.library.run, Heap(), dict(keys)
        self._burst = records.Burst(
            first_dataset=first_dataset,
            datasets=1,
            chips=self._heap.array(np.array([chip], np.uint64)),
            cycles_run=self._heap.array(np.zeros(1, np.int64)),
            cycles=1,
        )
        self._list_random()

    def set(self, port: int, value: int) -> None:
        """The value is known to fit."""
        if self._widths[port] <= 64:
            self._words[self._starts[port]] = value
        else:
            for word in range(self._starts[port], self._starts[port + 1]):
                value, self._words[word] = divmod(value, 1 << 64)
        if port in self._keys:
            del self._keys[port]
            self._list_random()

    def run(self, cycle: int, commit: bool) -> None:
        self._burst.first_cycle, self._burst.commit = cycle, commit
        self._run(self._burst)

    def _list_random(self) -> None:
        ports = [records.Port(self._starts[port], self._widths[port], key=key) for port, key in self._keys.items()]
        self._burst.input_count, self._burst.inputs = len(ports), self._heap.records(ports)
