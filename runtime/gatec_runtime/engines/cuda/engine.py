"""One part on one GPU."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.cuda_program import load_program
from gatec_runtime.engines.cuda.context import Context
from gatec_runtime.engines.cuda.cycles import Cycles
from gatec_runtime.engines.cuda.driver import DriverError, call, require_driver
from gatec_runtime.engines.cuda.gpu import Gpu
from gatec_runtime.engines.cuda.layout import MAX_THREADS, Layout
from gatec_runtime.engines.cuda.storage import Storage
from gatec_runtime.engines.cuda.toggles import Toggles, bytes_needed
from gatec_runtime.engines.cuda.vectors import Vectors
from gatec_runtime.engines.cuda.watching import Latch, Recorder
from gatec_runtime.engines.engine import Burst, Endings, History, Mismatches, Setup, Toggling, Until, Watch
from gatec_runtime.errors import RunError
from gatec_runtime.support.values import Words


class CudaEngine:
    """An `Engine` that is `Latching`, `Recording` and `Counting`, on the GPU whose ordinal is `setup.device`."""

    _recorder: Recorder
    _toggles: Toggles | None = None

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        layout = Layout(bundle.plan, load_program(bundle), setup)
        groups = range(len(layout.part.groups))
        if any(layout.threads(group) >= MAX_THREADS for group in groups):
            raise RunError(f"a GPU takes fewer than {32 * MAX_THREADS:,} lanes of one block; use fewer data sets")
        require_driver(layout.program.cuda_major, "the bundle's cubins")
        self._datasets = range(setup.datasets)
        self._context = Context(setup.device)
        self._name = f"GPU {setup.device} ({self._context.name})"
        try:
            with self._on_the_gpu():
                _require_memory(layout.total_bytes())
                self._gpu = gpu = Gpu(self._context, bundle, layout)
                self._storage = [Storage(gpu, group) for group in groups]
                self._cycles = Cycles(gpu, self._storage)
                self._vectors = Vectors(gpu, self._cycles)
                gpu.stream.finish()
        except BaseException:
            self.close()
            raise

    def run(self, burst: Burst) -> Mismatches | None:
        with self._on_the_gpu(), ExitStack() as stack:
            steps = [stack.enter_context(self._recorder.recording(burst))] if burst.record else []
            if self._toggles and burst.commit:
                steps.append(partial(self._toggles.count, latch=self._vectors.latch))
            return self._vectors.run(burst, steps)

    def count_toggles(self, cone: Toggling) -> bool:
        with self._on_the_gpu():
            if fits := bytes_needed(cone, self._gpu.layout.words) < call("cuMemGetInfo")[0] // 2:
                self._toggles = Toggles(self._gpu, self._cycles, self._storage, cone)
        return bool(fits)

    def toggles(self) -> Words:
        assert self._toggles
        with self._on_the_gpu():
            return self._toggles.totals()

    def watch_endings(self, until: Until) -> bool:
        with self._on_the_gpu():
            self._vectors.latch = Latch(self._gpu, self._cycles, self._storage, until, self._vectors.port_bits)
        return False

    def endings(self) -> Endings:
        assert self._vectors.latch
        return self._vectors.latch.endings()

    def watch_state(self, watch: Watch) -> None:
        with self._on_the_gpu():
            self._recorder = Recorder(self._gpu, self._cycles, self._storage, watch)

    def history(self) -> History:
        return self._recorder.history

    def read_state(self, group: int, start: int, stop: int) -> Words:
        with self._on_the_gpu():
            return self._storage[group].state.read(self._cycles.turn, start, stop)

    def write_state(self, group: int, start: int, state: Words) -> None:
        with self._on_the_gpu():
            self._storage[group].state.write(start, state)

    def read_memory(
        self, group: int, memory: int, instances: range, rows: range, datasets: range | None = None
    ) -> Words:
        with self._on_the_gpu():
            return (
                self._storage[group]
                .memories[memory]
                .read(instances, rows, self._datasets if datasets is None else datasets)
            )

    def write_memory(self, group: int, memory: int, instances: range, first_row: int, contents: Words) -> None:
        with self._on_the_gpu():
            self._storage[group].memories[memory].write(instances, first_row, contents)

    def close(self) -> None:
        self._context.close()

    @contextmanager
    def _on_the_gpu(self) -> Iterator[None]:
        try:
            with self._context.current():
                yield
        except DriverError as error:
            raise RunError(f"{self._name}: {error}") from error


def _require_memory(needed: int) -> None:
    free, _ = call("cuMemGetInfo")
    if needed > free:
        raise DriverError(
            f"out of memory: the part needs {needed / 1e6:,.1f} MB and {free / 1e6:,.1f} MB are free; "
            "use fewer data sets, or compile with more --parts"
        )
