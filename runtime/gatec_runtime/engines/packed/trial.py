"""How fast the packed engine is depends on the run's activity, so it is on trial: a busy run moves to the lanes."""

from __future__ import annotations

import time
from collections import deque
from contextlib import closing

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.memories import slices
from gatec_runtime.engines import host
from gatec_runtime.engines.cpu.engine import CpuEngine, memory_needed
from gatec_runtime.engines.engine import Burst, Endings, History, Mismatches, Setup, Until, Watch
from gatec_runtime.engines.packed import choice
from gatec_runtime.engines.packed.engine import PackedEngine
from gatec_runtime.support.values import Words, word_count

_CYCLES_TO_JUDGE = 64
_WORTH_A_RACE = 0.25  # of the lanes' time, by the counts
_FIRST_RACE_SECONDS, _RACE_SPACING, _RACE_CYCLES = 0.1, 8, 1024
_CLEAR_WIN = 0.5  # times are noisy, and the lanes race without outputs


class TrialEngine:
    """An `Engine` of gatec_runtime.engines.engine that is `Latching` and `Recording`."""

    def __init__(self, bundle: Bundle, setup: Setup) -> None:
        self._bundle, self._setup = bundle, setup
        self.current: PackedEngine | CpuEngine = PackedEngine(bundle, setup)
        self._judged = self.current.counts()
        self._lane_time = choice.work(bundle, setup)[2]
        self._until: Until | None = None
        self._watch: Watch | None = None
        self._seconds, self._next_race = 0.0, _FIRST_RACE_SECONDS
        self._cycle_seconds: deque[float] = deque(maxlen=2)  # of the last bursts, for one may have had to pack again

    def run(self, burst: Burst) -> Mismatches | None:
        if isinstance(self.current, PackedEngine) and self.current.chips and self._is_too_busy(self.current, burst):
            self._move_to_lanes()
        began = time.thread_time()  # the packed engine has no other thread, but its caller may
        mismatches = self.current.run(burst)
        seconds = time.thread_time() - began
        self._seconds += seconds
        self._cycle_seconds.append(seconds / max(burst.cycles, 1))
        return mismatches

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

    def _is_too_busy(self, packed: PackedEngine, burst: Burst) -> bool:
        now, then = packed.counts(), self._judged
        if now.cycles - then.cycles < _CYCLES_TO_JUDGE or (self._until and (packed.endings().cycle >= 0).any()):
            return False
        self._judged = now
        share = choice.time_of(self._setup, now, then) / max(1, self._lane_time * (now.cycles - then.cycles))
        if share > 1:
            return self._lanes_fit()
        may_race = min(burst.cycles, now.cycles - then.cycles) >= _RACE_CYCLES and not self._setup.link
        if share > _WORTH_A_RACE and may_race and self._seconds >= self._next_race:
            self._next_race = _RACE_SPACING * self._seconds
            return self._lanes_fit() and self._lanes_win_a_race(burst)
        return False

    def _lanes_win_a_race(self, burst: Burst) -> bool:
        """No count shows how much idle logic they would skip, so a copy of the chip runs some cycles on them."""
        with closing(self._copy_in_lanes()) as lanes:
            some = Burst(burst.first_cycle, _RACE_CYCLES, burst.inputs, record=burst.record)
            lanes.run(some)  # into the cache
            began = time.process_time()
            lanes.run(some)
            return time.process_time() - began < _CLEAR_WIN * _RACE_CYCLES * min(self._cycle_seconds)

    def _lanes_fit(self) -> bool:
        """They hold each memory 64 times, which the run was not sized for. Half is left for its other processes."""
        machine, needed = host.survey(with_gpus=False), memory_needed(self._bundle, self._setup)
        return all(2 * needed <= free for free in (machine.free_memory, machine.process_memory) if free is not None)

    def _copy_in_lanes(self) -> CpuEngine:
        packed, lanes, plan = self.current, CpuEngine(self._bundle, self._setup), self._bundle.plan
        for number, group in enumerate(plan.parts[self._setup.part].groups):
            instances = range(len(group.instances))
            lanes.write_state(number, 0, packed.read_state(number, 0, len(instances)))
            for place, memory in enumerate(plan.blocks[group.block].memories[each] for each in group.memories):
                for some, rows in slices(len(instances), memory.depth, 8 * word_count(memory.width)):
                    contents = packed.read_memory(number, place, instances[some], rows)
                    if contents.any():
                        lanes.write_memory(number, place, instances[some], rows.start, contents)
        if self._watch:
            lanes.watch_state(self._watch)
        return lanes

    def _move_to_lanes(self) -> None:
        packed, lanes = self.current, self._copy_in_lanes()
        if self._until:
            lanes.watch_endings(self._until)
        self.current = lanes
        packed.close()
