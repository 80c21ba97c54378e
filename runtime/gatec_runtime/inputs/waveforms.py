"""Dumps as a run's vectors, a file for each data set, and what to tell a user whose run differs from them."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from gatec_runtime.bundle.plan import UNKNOWN, Plan, Port
from gatec_runtime.errors import InputError
from gatec_runtime.formats.digits import as_values, every_bit, words_of
from gatec_runtime.formats.vcd.cycles import Dump, Edge
from gatec_runtime.formats.vcd.losses import NO_CLOCK
from gatec_runtime.options import OPEN_END, Options
from gatec_runtime.support.guard import log
from gatec_runtime.support.names import listed
from gatec_runtime.support.values import Values, value_type, word_axis

Rehearsal = Callable[[Options], Mapping[str, Any]]
"""Makes a run, and gives its report."""

Edges = frozenset[Edge]

# The options that decide what the design does, or where it can run.
_REHEARSED = {"random", "datasets", "hold", "reset", "reset_cycles", "images", "image_base", "init", "clock"}
_REHEARSED |= {"random_x", "deposit", "compare_from", "device", "target", "threads", "datasets_at_once"}
_MOST_CLOCKS_COMBINED = 3
_UNITS = ("s", "ms", "us", "ns", "ps", "fs")


@dataclass(frozen=True, eq=False)
class Replay:
    plan: Plan
    options: Options
    given: Sequence[Dump]
    wanted: Sequence[Dump]
    """Those of `--stimulus` and of `--expect`. Either may be empty."""
    edges: Sequence[Edges] = (frozenset(),)
    """For each data set, or one for all: the edges as its dump starts. They take a cycle before the dump's first."""

    def with_first_edges(self, rehearse: Rehearsal | None) -> Replay:
        """A dump has one value for time 0, so only its outputs show whether a clock had an edge there.

        The edges that it lists stand, unless with others the design follows those outputs for longer.
        """
        guesses = [_guesses(dump) for dump in self.given or self.wanted]
        best = [each[0] for each in guesses]
        rounds = max(map(len, guesses))
        if rehearse and self.given and rounds > 1:
            reach = [-1] * len(best)
            for number in range(rounds):
                tried = replace(self, edges=[each[min(number, len(each) - 1)] for each in guesses])
                for file, cycles in enumerate(tried._cycles_followed(rehearse)):
                    if cycles > reach[file]:
                        best[file], reach[file] = tried.edges[file], cycles
                if all(
                    cycles == OPEN_END or len(each) <= number + 1 for cycles, each in zip(reach, guesses, strict=True)
                ):
                    break
        for dump, edges in [(dump, edges) for dump, edges in zip(self.given, best, strict=False) if edges][:1]:
            clocks = listed(sorted({port for port, _ in edges}))
            log.info("%s shows an edge of %s as it starts, which takes cycle 0", dump.path, clocks)
        return replace(self, edges=best)

    def lengths(self, dumps: Sequence[Dump]) -> list[int]:
        return [dump.cycles + bool(_of(self.edges, number)) for number, dump in enumerate(dumps)]

    def inputs(self) -> dict[str, Values]:
        """After a short file ends, its inputs hold."""
        arrays = {}
        for port in _ports_in(self.given, self.plan.inputs):
            arrays[port.name] = self._input(port, plane=0)
            if self.plan.has_unknowns and any(
                _has_unknowns(dump, port) or dump.first_known[port.name].bit_count() < port.width for dump in self.given
            ):
                arrays[port.name + UNKNOWN] = self._input(port, plane=1)
                arrays[port.name + UNKNOWN] ^= as_values(every_bit(port.width), port.width)
        return arrays

    def outputs(self) -> dict[str, Values]:
        """With a `PORT.mask` where bits are `x` or `z`, or lie before or after a file's own cycles."""
        arrays = {}
        for port in _ports_in(self.wanted, self.plan.outputs):
            arrays[port.name] = array = self._stacked(self.wanted, port, plane=0)
            if any(dump.cycles < array.shape[1] or _has_unknowns(dump, port) for dump in self.wanted):
                arrays[f"{port.name}.mask"] = self._stacked(self.wanted, port, plane=1)
        return arrays

    def warn(self) -> None:
        """Of what the replay leaves out of the stimulus."""
        for port in self.plan.inputs:
            if port.used and not self.plan.has_unknowns and any(_has_unknowns(dump, port) for dump in self.given):
                log.warning("the waveform of '%s' has x or z bits, which are applied as 0", port.name)
        if self.options.clock:
            return
        pulses: dict[str, tuple[Dump, int]] = {}
        for number, dump in enumerate(self.given):
            for name, cycle in dump.losses.harmless_pulses.items():
                pulses.setdefault(name, (dump, cycle + bool(_of(self.edges, number))))
        for name, (dump, cycle) in pulses.items():
            message = "%s: '%s' pulses between two clock edges in cycle %d, which a replay leaves out"
            log.warning(message, dump.path, name, cycle)
        if loss := next(filter(None, map(self._loss, range(len(self.given)))), None):
            log.warning("%s", loss)

    def explain(self, dataset: int, cycle: int) -> Iterator[str]:
        """Lines to go under a mismatch: where it is in the dump, and what other than the design may have caused it."""
        dump, own = _of(self.wanted or self.given, dataset), cycle - bool(_of(self.edges, dataset))
        if 0 <= own < dump.cycles:
            time = _time(dump, _nth(dump, own))
            yield f"in {dump.path}, cycle {cycle} {'ends' if self.plan.clocks else 'starts'} at {time}"
        if self.given:
            yield from self._sampling_doubts(dataset)
            yield from self._simulator_doubts(_of(self.given, dataset), cycle)

    def _sampling_doubts(self, dataset: int) -> Iterator[str]:
        if self.options.clock:
            yield "with --clock, a dump is read a cycle at a time; leave --clock out to follow its every edge"
        elif loss := self._loss(dataset):
            yield loss
        elif self.plan.clocks and not self.plan.is_plain:
            yield (
                "the design has latches, or flip-flops on other edges than its clock's rise, so whole cycles may not "
                f"follow {_of(self.given, dataset).path} exactly; {NO_CLOCK}"
            )

    def _simulator_doubts(self, dump: Dump, cycle: int) -> Iterator[str]:
        if dump.start_time:
            yield f"{dump.path} starts at {_time(dump, dump.start_time)}, and what happened before is not replayed"
        if not cycle and (resets := [port.name for port in self.plan.inputs if _starts_active(dump, port)]):
            yield (
                f"the reset {listed(resets)} is active from the start, and gatec applies it at once, where a simulator "
                "may wait for an edge; --compare-from passes over the cycles before the first"
            )
        if dump.losses.has_changes_at_edges and "verilat" in dump.header.version.lower():
            yield (
                "inputs that change in the instant of an edge are not seen by it; if a C++ harness sets them before "
                "the clock, have it dump once between the two"
            )

    def _loss(self, dataset: int) -> str | None:
        dump = _of(self.given, dataset)
        if not dump.losses.serious:
            return None
        name, (cycle, what) = min(dump.losses.serious.items(), key=lambda item: item[1])
        cycle += bool(_of(self.edges, dataset))
        return f"whole cycles cannot follow {dump.path} exactly: '{name}' {what} in cycle {cycle}; {NO_CLOCK}"

    def _input(self, port: Port, plane: int) -> Values:
        array = self._stacked(self.given, port, plane)
        for number, (dump, length) in enumerate(zip(self.given, self.lengths(self.given), strict=True)):
            array[number, length:] = array[number, length - 1]
            if edges := _of(self.edges, number):
                turned = sum(bit for name, bit in edges if name == port.name)
                before = dump.first_known[port.name] if plane else dump.first_inputs[port.name] ^ turned
                array[number, 0] = as_values(words_of([before], port.width), port.width)[0]
        return array

    def _stacked(self, dumps: Sequence[Dump], port: Port, plane: int) -> Values:
        """Plane 0 has the values, and plane 1 the bits that are known."""
        array = np.zeros((len(dumps), max(self.lengths(dumps)), *word_axis(port.width)), value_type(port.width))
        for number, dump in enumerate(dumps):
            start = int(bool(_of(self.edges, number)))
            for stretch in dump.columns[port.name]:
                kept = stretch.known if plane else stretch.values
                array[number, start : start + stretch.cycles] = (
                    kept() if kept else as_values(every_bit(port.width), port.width)
                )
                start += stretch.cycles
        return array

    def _cycles_followed(self, rehearse: Rehearsal) -> list[int]:
        """For each stimulus, the cycles of its own before the first mismatch, if there is one."""
        checked = self if self.wanted else replace(self, wanted=self.given)
        reach = [OPEN_END] * len(self.given)
        kept = {name: value for name, value in vars(self.options).items() if name in _REHEARSED}
        kept["report"] = os.devnull  # only a report that is asked for lists the results
        was_disabled, log.disabled = log.disabled, True
        try:
            results = rehearse(Options(stimulus=checked.inputs(), expect=checked.outputs(), **kept))["results"]
        except InputError:  # there are no outputs to go by, or the run itself will say what is wrong
            results = []
        finally:
            log.disabled = was_disabled
        for result in results:
            if "mismatch" in result:
                file = result["dataset"] % len(reach)
                reach[file] = min(reach[file], result["mismatch"]["cycle"] - bool(self.edges[file]))
        return reach


def _of(items: Sequence[Any], dataset: int) -> Any:
    """A lone item serves for all data sets."""
    return items[dataset % len(items)]


def _guesses(dump: Dump) -> list[Edges]:
    """The sets of edges that the dump may start with, the one that it lists first."""
    possible = list(dump.first_edges)
    if len(possible) <= _MOST_CLOCKS_COMBINED:
        sets: list[Collection[Edge]] = [c for count in range(len(possible) + 1) for c in combinations(possible, count)]
    else:
        rising = {(port, bit) for port, bit in possible if dump.first_inputs[port] & bit}
        sets = [(), rising, set(possible) - rising, possible]
    return list(dict.fromkeys(map(frozenset, [filter(dump.first_edges.get, possible), *sets])))


def _ports_in(dumps: Sequence[Dump], ports: Sequence[Port]) -> list[Port]:
    found = [port for port in ports if any(port.name in dump.columns for dump in dumps)]
    for port in found:
        for dump in dumps:
            if port.name not in dump.columns:
                raise InputError(f"{dump.path} has no signal '{port.name}', which the other waveforms have")
    return found


def _has_unknowns(dump: Dump, port: Port) -> bool:
    return any(stretch.known for stretch in dump.columns.get(port.name, ()))


def _starts_active(dump: Dump, port: Port) -> bool:
    value, sense = dump.first_inputs.get(port.name), port.sensitivity
    return bool(sense and value is not None and (value & sense.active_high or ~value & sense.active_low))


def _nth(dump: Dump, cycle: int) -> float:
    for stretch in dump.times:
        if cycle < stretch.cycles:
            break
        cycle -= stretch.cycles
    return float(stretch.values()[cycle])


def _time(dump: Dump, ticks: float) -> str:
    scale = re.fullmatch(r"([0-9]{1,9})([munpf]?s)", dump.header.timescale)
    if not scale:
        return f"#{np.format_float_positional(ticks, trim='-')}"
    time, unit = float(ticks) * int(scale[1]), _UNITS.index(scale[2])
    while time and not time % 1000 and unit:
        time, unit = time / 1000, unit - 1
    return f"{np.format_float_positional(time, trim='-')} {_UNITS[unit]}"
