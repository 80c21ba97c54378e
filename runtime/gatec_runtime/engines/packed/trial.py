"""How fast the packed engine is depends on the run's activity, so it is on trial: a busy run moves to the lanes."""

from __future__ import annotations

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.memories import slices
from gatec_runtime.engines import host
from gatec_runtime.engines.cpu.engine import CpuEngine, memory_needed
from gatec_runtime.engines.engine import Burst, Endings, History, Mismatches, Setup, Until, Watch
from gatec_runtime.engines.packed import choice
from gatec_runtime.engines.packed.engine import PackedEngine
from gatec_runtime.support.values import Words, word_count

_CYCLES_TO_JUDGE = 64


class TrialEngine:
    """An `Engine` of gatec_runtime.engines.engine that is `Latching` and `Recording`."""

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        self._bundle, self._setup = bundle, setup
        self.current: PackedEngine | CpuEngine = PackedEngine(bundle, setup)
        self._judged = self.current.counts()
        self._lane_time = choice.work(bundle, setup)[2]
        self._until: Until | None = None
        self._watch: Watch | None = None

    def run(self, burst: Burst) -> Mismatches | None:
        if isinstance(self.current, PackedEngine) and self.current.chips and self._is_too_busy(self.current):
            self._move_to_lanes()
        return self.current.run(burst)

    def watch_endings(self, until: Until) -> bool:
        self._until = until
        return self.current.watch_endings(until)

    def endings(self) -> Endings:
        return self.current.endings()

    def watch_state(self, watch: Watch) -> None:
        self._watch = watch
        self.current.watch_state(watch)

    def history(self) -> History:
        return self.current.history()

    def read_state(self, group: int, start: int, stop: int) -> Words:
        return self.current.read_state(group, start, stop)

    def write_state(self, group: int, start: int, state: Words) -> None:
        self.current.write_state(group, start, state)

    def read_memory(
        self, group: int, memory: int, instances: range, rows: range, datasets: range | None = None
    ) -> Words:
        return self.current.read_memory(group, memory, instances, rows, datasets)

    def write_memory(self, group: int, memory: int, instances: range, first_row: int, contents: Words) -> None:
        self.current.write_memory(group, memory, instances, first_row, contents)

    def close(self) -> None:
        self.current.close()

    def _is_too_busy(self, packed: PackedEngine) -> bool:
        now, then = packed.counts(), self._judged
        if now.cycles - then.cycles < _CYCLES_TO_JUDGE or (self._until and (packed.endings().cycle >= 0).any()):
            return False
        self._judged = now
        time = choice.time_of(self._setup, now.groups_run - then.groups_run, now.windows_changed - then.windows_changed)
        return time > self._lane_time * (now.cycles - then.cycles) and self._lanes_fit()

    def _lanes_fit(self) -> bool:
        """They hold each memory 64 times, which the run was not sized for. Half is left for its other processes."""
        machine, needed = host.survey(with_gpus=False), memory_needed(self._bundle, self._setup)
        return all(2 * needed <= free for free in (machine.free_memory, machine.process_memory) if free is not None)

    def _move_to_lanes(self) -> None:
        packed, lanes, plan = self.current, CpuEngine(self._bundle, self._setup), self._bundle.plan
        for number, group in enumerate(plan.parts[self._setup.part].groups):
            instances = range(len(group.instances))
            lanes.write_state(number, 0, packed.read_state(number, 0, len(instances)))
            for place, memory in enumerate(plan.blocks[group.block].memories[each] for each in group.memories):
                for some, rows in slices(len(instances), memory.depth, 8 * word_count(memory.width)):
                    contents = packed.read_memory(number, place, instances[some], rows)
                    if contents.any():
                        lanes.write_memory(number, place, instances[some], rows.start, contents)
        if self._until:
            lanes.watch_endings(self._until)
        if self._watch:
            lanes.watch_state(self._watch)
        self.current = lanes
        packed.close()
