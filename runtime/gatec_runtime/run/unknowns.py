"""For a check that an unknown value fails: where it began, and whether real state could make it matter."""

from __future__ import annotations

import bisect
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import UNKNOWN
from gatec_runtime.errors import InputError
from gatec_runtime.inputs.scenario import Scenario
from gatec_runtime.observe.netlist import FlatMemory
from gatec_runtime.observe.origins import History, Origins, Search
from gatec_runtime.observe.state import unknown_state
from gatec_runtime.options import Options
from gatec_runtime.results.report import Difference, Result, Results, first_failure
from gatec_runtime.results.unknowns import after_reset_lines, fills_lines, origins_lines
from gatec_runtime.run.again import run_again
from gatec_runtime.run.fills import FILLS, try_fills
from gatec_runtime.support.guard import log
from gatec_runtime.support.values import to_int
from gatec_runtime.workers.deposits import known_bits
from gatec_runtime.workers.loaded import LoadedChip
from gatec_runtime.workers.placement import Seat, datasets_that_fit

_MOST_FOLLOWED = 1024  # data sets
_MOST_WORK = 2 * 10**10  # gates times cycles, after the first data set: some tens of seconds


@dataclass(frozen=True, eq=False)
class _Question:
    """The unknown bits of an output, an inner net, or with neither the `--tohost` word, in one cycle."""

    cycle: int
    port: str | None = None
    bits: int = 0
    net: Difference | None = None

    @property
    def subject(self) -> str:
        return self.net.net if self.net else self.port or "tohost"


def explain(
    bundle: Bundle,
    chip: LoadedChip,
    seats: Sequence[Seat],
    scenario: Scenario,
    options: Options,
    results: Results,
    command: list[str],
) -> tuple[dict[str, Any], list[str]]:
    """Adds `unknown_sources` to the failures. Gives more for the report, and lines for the summary."""
    facts, lines, worst = dict[str, Any](), list[str](), first_failure(results)
    if options.resets and options.reset_cycles < scenario.cycles:
        one = replace(scenario, datasets=range(worst.dataset, worst.dataset + 1) if worst else scenario.datasets[:1])
        run_again(bundle, chip, replace(one.unchecked(), cycles=options.reset_cycles))
        facts["unknown_after_reset"] = unknown_state(bundle, chip)
        lines += after_reset_lines(facts["unknown_after_reset"])
    follower, work, is_shown = _Follower(bundle, chip, scenario), 0, False
    order = sorted(range(len(results.failures)), key=lambda number: results.failures[number] is not worst)
    for number in order[:_MOST_FOLLOWED]:
        result = results.failures[number]
        if work > _MOST_WORK or not (result.unknown_bits or result.status == "timeout" or _unknown_net(result)):
            continue
        reruns = (result.cycle + 1).bit_length() if scenario.tohost else 1
        work += scenario.plan.gates * (result.cycle + 1) * reruns
        try:
            question, origins = follower.follow(result)
        except InputError as error:
            log.warning("cannot say where the unknown values began: %s", error)
            break
        if question and origins:
            results.failures[number] = result = replace(result, unknown_sources=origins.sources)
            if not is_shown:
                lines += origins_lines(result, question.subject, question.cycle, origins)
            if not is_shown and not question.net:  # fills look only at outputs
                count = datasets_that_fit(bundle, seats, FILLS, 1, scenario.shared)
                fills = try_fills(bundle, chip, scenario, result, count)
                facts["fills"] = {"dataset": result.dataset, **vars(fills)}
                lines += fills_lines(fills, result, scenario.plan, command, options)
            is_shown = True
    return facts, lines


def _unknown_net(result: Result) -> Difference | None:
    first = result.first_difference
    return first if first and first.unknown_at else None


class _Follower:
    def __init__(self, bundle: Bundle, chip: LoadedChip, scenario: Scenario) -> None:
        self._bundle, self._chip, self._scenario = bundle, chip, scenario

    @cached_property
    def _history(self) -> History:
        return History(self._bundle, moments=1 if self._scenario.clocks else 3)

    def follow(self, result: Result) -> tuple[_Question | None, Origins | None]:
        scenario = replace(self._scenario, datasets=range(result.dataset, result.dataset + 1))
        if not (question := self._question(scenario, result)):
            return None, None
        search = Search(self._bundle, self._history)
        if question.net:
            nets = self._history.netlist.nets_at(np.array([question.net.unknown_at], np.int32))
            search.ask_nets(nets[nets >= 0])
        elif question.port is not None:
            nets = self._history.netlist.names[0].of_port(question.port)
            nets = nets[[bit for bit in range(len(nets)) if question.bits >> bit & 1]]
            search.ask_nets(self._history.netlist.nets_at(np.column_stack([0 * nets, 0 * nets, nets])))
        elif word := scenario.tohost:
            search.ask_word(word.block, word.number, word.instance, self._unknown_in_tohost(scenario), question.cycle)
        for cycles in self._windows(question.cycle):
            self._history.cycles = cycles
            run_again(self._bundle, self._chip, replace(scenario.unchecked(), cycles=cycles.stop), [self._history])
            instants, plain = scenario.clocks.instants(cycles) if scenario.clocks else None, np.arange(len(cycles))
            search.follow(
                cycles.start + (instants.cycle if instants else plain), instants.sampled if instants else plain
            )
            if not search.is_open:
                break
        scenario.start(self._chip, scenario.datasets)
        return question, search.origins(self._is_unknown)

    def _question(self, scenario: Scenario, result: Result) -> _Question | None:
        """A data set may have timed out because its end was unknown. It is then asked about as that last began."""
        if result.unknown_bits and result.unknown_bits[0] is not None:
            return _Question(result.mismatch.cycle if result.mismatch else result.cycle, *result.unknown_bits)
        if not result.unknown_bits and (net := _unknown_net(result)):
            return _Question(net.cycle, net=net)
        whole = replace(scenario.unchecked(), cycles=result.cycle + 1)
        outputs = run_again(self._bundle, self._chip, whole, keep_outputs=scenario.until is not None).outputs
        if scenario.until is not None:
            port = scenario.plan.outputs[scenario.until].name
            unknown = outputs[port + UNKNOWN][0]
            is_unknown = np.concatenate([[False], unknown.reshape(len(unknown), -1).any(axis=1)])
            if len(starts := np.flatnonzero(is_unknown[1:] & ~is_unknown[:-1])) and (starts[-1] or is_unknown[-1]):
                return _Question(int(starts[-1]), port, to_int(unknown[starts[-1]]))
        if scenario.tohost and len(self._unknown_in_tohost(scenario)):
            return _Question(self._when_tohost_was_lost(whole, scenario))
        return None

    def _when_tohost_was_lost(self, whole: Scenario, scenario: Scenario) -> int:
        """The cycle after a write that made it unknown, or else the last. The chip is left with that unknown."""

        def is_unknown_after(cycles: int) -> bool:
            scenario.start(self._chip, scenario.datasets)
            if cycles:
                run_again(self._bundle, self._chip, replace(whole, cycles=cycles), is_started=True)
            return bool(len(self._unknown_in_tohost(scenario)))

        lengths = [whole.cycles >> shift for shift in range(whole.cycles.bit_length() + 1)]
        lost = whole.cycles
        for longer, shorter in itertools.pairwise(lengths):
            if not is_unknown_after(shorter):
                lost = bisect.bisect_left(range(longer), True, shorter + 1, key=is_unknown_after)
                break
        is_unknown_after(lost)
        return min(lost, whole.cycles - 1)

    def _unknown_in_tohost(self, scenario: Scenario) -> NDArray[np.intp]:
        """As the chip has it now, counted from the memory's first bit."""
        assert scenario.tohost
        (first_row,), (mask,) = scenario.tohost.rows(scenario.datasets)
        rows = range(first_row, first_row + len(mask))
        word = scenario.tohost
        unknown = (
            mask & ~known_bits(self._chip, word.block, word.number, np.array([word.instance], np.int32), rows)[0, 0]
        )
        bits = np.unpackbits(unknown.view(np.uint8), axis=1, count=word.memory.width, bitorder="little")
        return first_row * word.memory.width + np.flatnonzero(bits)

    def _is_unknown(self, memory: FlatMemory, bits: NDArray[np.intp]) -> bool:
        rows, bits = np.divmod(bits, memory.memory.width)
        span, instances = range(rows.min(), rows.max() + 1), np.array([memory.instance], np.int32)
        known = known_bits(self._chip, memory.block, memory.number, instances, span)[0, 0]
        return not (known[rows - span.start, bits // 64] >> (bits % 64).astype(np.uint64) & np.uint64(1)).all()

    def _windows(self, last: int) -> Iterator[range]:
        """Back from the cycle `last`. Each ends with the first cycle of the one before."""
        clocks = self._scenario.clocks
        length = max(1, self._history.most_steps // (clocks.instants_a_cycle if clocks else 1) - 1)
        for end in range(last, -1, -length):
            yield range(max(0, end - length), end + 1)
            if end <= length:
                return
