"""Many cycles in one launch: the tables of templates/cuda/resident.cu.j2, and when to use it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, compress, groupby, zip_longest

import numpy as np

from gatec_runtime.bundle.cuda_program import RESIDENT, RESIDENT_BLOCK, TILE
from gatec_runtime.bundle.plan import Run
from gatec_runtime.engines.cuda import ways
from gatec_runtime.engines.cuda.context import Address, Call
from gatec_runtime.engines.cuda.driver import attribute, bindings, call
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.layout import Layout
from gatec_runtime.engines.cuda.limbs import record_type
from gatec_runtime.engines.cuda.wiring import Ports, WiredKernel

WIRED = record_type(
    "copies:2 scratch wiring outputs records accesses threads state_slots scratch_slots inputs shared_place"
)
CHIP = record_type(
    "wired tasks wave_starts waves signals applied sampled output_signals input_bits output_bits words datasets always "
    "shift shared_words"
)
TASK = np.dtype([(name, np.uint32) for name in ("kind", "number", "wired", "first", "end")])

Task = tuple[int, int, int, int, int]

_CHUNK, _READ_WORDS, _READ_LANES = 0, 1, 3  # each kind of write follows its read
_MOST_THREADS = 128  # of one group in a block. With more, or with more blocks for each SM than the next line says,
_MOST_ROUNDS = 2  # a wave is long enough to hide its launch. Both are reasoned, and not timed


def words_a_block(layout: Layout, sms: int) -> int | None:
    """A power of two, as small as gives no SM a second block; or None if a launch for each wave is the better way."""
    if not layout.program.resident or layout.exchanges:
        return None
    counts = [len(layout.part.groups[wiring.group].instances) for wiring in layout.part.wirings]
    guarded = [layout.program.kernels[wiring.kernel].guarded for wiring in layout.part.wirings]
    instances = max(counts, default=1)
    if max(compress(counts, guarded), default=1) > 1:  # instances that share a warp would keep each other busy
        words = 1 << (layout.words - 1).bit_length()
    else:
        words = 1 << min((-(-layout.words // sms) - 1).bit_length(), (_MOST_THREADS // instances >> 1).bit_length())
    words = min(words, TILE)
    pays = words * instances <= _MOST_THREADS and -(-layout.words // words) <= _MOST_ROUNDS * sms
    return words if ways.chosen(ways.RESIDENT, pays) else None


class Resident:
    def __init__(self, gpu: Gpu, kernels: Sequence[WiredKernel], words: int, buffers: tuple[Address, ...]) -> None:
        """`buffers` are the fields of `struct Chip` from `signals` to `output_signals`."""
        layout = gpu.layout
        self._gpu, self._kernels, self._words = gpu, kernels, words
        self._function = gpu.function(RESIDENT, "run_cycles")
        sizes = (-(-self._threads(each) // TILE) * TILE * each.routine.scratch_slots for each in kernels)
        *places, total = accumulate(sizes, initial=0)
        self._shared_bytes = 4 * total if self._reserve_shared_memory(4 * total) else 0

        wired = [
            (
                *(each.storage.state.copies, each.scratch, each.inputs, each.outputs, each.records, each.accesses),
                *(each.threads, each.storage.state.slots, each.routine.scratch_slots, len(wiring.inputs), place),
            )
            for each, wiring, place in zip(kernels, layout.part.wirings, places, strict=True)
        ]
        waves = list(self._waves())
        tables = (
            np.array(wired, WIRED),
            np.array([task for wave in waves for task in wave], TASK),
            np.cumsum([0, *map(len, waves)], dtype=np.uint32),
        )
        counts = (layout.input_bits, layout.output_bits, layout.words, layout.setup.datasets)
        settings = (not ways.chosen(ways.SKIP_IDLE, True), words.bit_length() - 1, self._shared_bytes // 4)
        self._chip = gpu.table(np.array([(*map(gpu.table, tables), len(waves), *buffers, *counts, *settings)], CHIP))

    def run(self, cycles: range, turn: int, commit: bool, watched: Address) -> None:
        threads = -(-self._gpu.layout.words // self._words) * RESIDENT_BLOCK
        arguments = (self._chip, cycles.start, len(cycles), turn, commit, watched)
        self._gpu.stream.launch(Call(self._function, threads, arguments, 1, RESIDENT_BLOCK, self._shared_bytes))

    def _threads(self, kernel: WiredKernel) -> int:
        return kernel.threads // self._gpu.layout.words * self._words

    def _reserve_shared_memory(self, size: int) -> bool:
        if size > attribute(self._gpu.layout.setup.device, "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN"):
            return False
        limit = bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
        call("cuFuncSetAttribute", self._function, limit, size)
        return True

    def _waves(self) -> Iterator[list[Task]]:
        """Runs of one level share their waves. The last wave is always there, and writes the memories."""
        layout = self._gpu.layout
        counts = (
            sum(each.chunks for wave in routine.waves for each in wave.launches) for routine in layout.program.kernels
        )
        first_chunks = list(accumulate(counts, initial=0))
        runs = (step for step in layout.part.steps if isinstance(step, Run))
        for _, level in groupby(runs, lambda run: run.level):
            each = [self._waves_of(run, first_chunks[layout.part.wirings[run.wiring].kernel]) for run in level]
            yield from ([task for tasks in wave for task in tasks] for wave in zip_longest(*each, fillvalue=[]))
        yield [
            task
            for number, kernel in enumerate(self._kernels)
            for task in _accesses(kernel.written, number, range(self._threads(kernel)))
        ]

    def _waves_of(self, run: Run, first_chunk: int) -> Iterator[list[Task]]:
        kernel, threads = self._kernels[run.wiring], range(run.start * self._words, run.stop * self._words)
        for wave, reads in zip(kernel.routine.waves, kernel.reads, strict=True):
            chunks = range(first_chunk, first_chunk := first_chunk + sum(launch.chunks for launch in wave.launches))
            tasks = [(_CHUNK, chunk, run.wiring, first, threads.stop) for chunk in chunks for first in threads[::TILE]]
            yield tasks + _accesses(reads, run.wiring, threads)


def _accesses(ports: list[Ports], wired: int, threads: range) -> list[Task]:
    return [
        ((_READ_LANES if some.by_lane else _READ_WORDS) + some.writes, number, wired, first, threads.stop)
        for some in ports
        for number in some.numbers
        for first in (threads if some.by_lane else threads[::TILE])
    ]
