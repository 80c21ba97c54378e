"""Vectors from another simulator's waveform: find the design's scope, and sample its ports at the clock.

A cycle ends at each rising edge of the clock, and its inputs and outputs are their values just before that instant.
That is right whether a testbench drives inputs at the falling edge, some time after the rising edge, or at the rising
edge with non-blocking assignments. A design with no clock has a cycle for each instant at which an input changes.
"""

from __future__ import annotations

import logging
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.errors import InputError, nearest
from gatec_runtime.formats.digits import WORD_BITS, as_port_array, words_of
from gatec_runtime.formats.text import FilePath
from gatec_runtime.formats.vcd_syntax import Changes, Dump, Scope, Variable
from gatec_runtime.support.values import word_count

Words = NDArray[np.uint64]
Signals = dict[str, tuple[Variable, ...]]
"""For each port, the variable that holds it, or those that hold its pieces, least significant first."""

_RANGED = re.compile(r"(.+?)\[(-?\d{1,9})(?::-?\d{1,9})?\]")
_RESET_NAME = re.compile(r"rst|reset|clear|clr", re.IGNORECASE)
_END_OF_TIME = np.iinfo(np.int64).max

_log = logging.getLogger("gatec")


class Waveforms(dict[str, Words]):
    """Arrays by port, as long as the longest file."""

    cycles: list[int]
    """Of each file."""


@dataclass(frozen=True)
class _Design:
    widths: Mapping[str, int]
    """Of every port, clocks too."""
    clocks: Sequence[str]
    inputs: Collection[str]
    top: str | None


@dataclass(frozen=True, eq=False)
class _Samples:
    values: Words
    known: Words
    hidden_pulses: Sequence[int]
    """The cycles in which a single bit takes a level that neither this sample nor the one before shows."""


def read_vcd(
    paths: Sequence[FilePath],
    widths: Mapping[str, int],
    clocks: Sequence[str],
    expected: bool,
    others: Mapping[str, int],
    scope: str | None = None,
    top: str | None = None,
) -> Waveforms:
    """The arrays of the ports in `widths` that the files have, with a data set for each file.

    `others` are the design's other ports, and `top` is its name; both help to find its scope. In `expected` values, a
    port with `x` or `z` bits also gets a `PORT.mask`. After a short file ends, its inputs hold and nothing is compared.
    """
    design = _Design({**others, **widths, **dict.fromkeys(clocks, 1)}, clocks, others if expected else widths, top)
    files = [_read_file(Dump(path), design, scope) for path in paths]
    arrays = Waveforms()
    arrays.cycles = [max(len(samples.values) for samples in file.values()) for file in files]
    for port, width in widths.items():
        lacking = [path for path, file in zip(paths, files, strict=True) if port not in file]
        if len(lacking) == len(files):
            continue
        if lacking:
            raise InputError(f"{lacking[0]} has no signal '{port}', which the other waveforms have")
        samples = [file[port] for file in files]
        if not expected:
            _warn_of_hidden_pulses(port, paths, samples)
        every_bit = words_of([(1 << width) - 1], width)
        arrays[port] = _stacked([each.values for each in samples], hold=True)
        if expected and any(
            len(each.known) < arrays[port].shape[1] or (each.known != every_bit).any() for each in samples
        ):
            arrays[f"{port}.mask"] = _stacked([each.known for each in samples], hold=False)
        elif any((each.known != every_bit).any() for each in samples):
            _log.warning("the waveform of '%s' has x or z bits, which are applied as 0", port)
    if widths and not arrays:
        raise InputError(f"{paths[0]}: the design's scope has none of its {'outputs' if expected else 'inputs'}")
    return arrays


def _warn_of_hidden_pulses(port: str, paths: Sequence[FilePath], samples: Sequence[_Samples]) -> None:
    """Testbenches often give an input one value and then another before the first edge. That matters for a reset."""
    for path, each in zip(paths, samples, strict=True):
        if cycles := [cycle for cycle in each.hidden_pulses if cycle or _RESET_NAME.search(port)]:
            message = "%s: '%s' pulses between two clock edges in cycle %d, which a replay leaves out"
            _log.warning(message, path, port, cycles[0])
            return


def _stacked(datasets: list[Words], hold: bool) -> Words:
    cycles = max(map(len, datasets))
    padded = [np.pad(each, ((0, cycles - len(each)), (0, 0)), "edge" if hold else "constant") for each in datasets]
    return as_port_array(np.stack(padded))


def _read_file(dump: Dump, design: _Design, scope_name: str | None) -> dict[str, _Samples]:
    candidates = _candidates(dump, design, scope_name)
    codes = {variable.code for signals in candidates.values() for pieces in signals.values() for variable in pieces}
    sampler = _Sampler(dump, dump.changes(codes), design)
    samples = cache(lambda scope: sampler.ports(scope, candidates[scope]))

    def agree(first: Scope, second: Scope) -> bool:
        return candidates[first] == candidates[second] or _equal(samples(first), samples(second))

    # A testbench, the design and a module inside it may all have signals of the same names. The outermost scope is
    # the design or mirrors it, unless it is the root and its children say otherwise.
    outermost = [scope for scope in candidates if not any(scope[:depth] in candidates for depth in range(len(scope)))]
    chosen = outermost[0]
    rivals = [scope for scope in outermost if not agree(chosen, scope)]
    children = [scope for scope in candidates if len(chosen) == 1 and scope[:-1] == chosen]
    if not any(agree(chosen, child) for child in children):
        rivals += children
    if rivals:
        listed = ", ".join(".".join(scope) for scope in [chosen, *rivals][:6])
        raise InputError(f"{dump.path}: the design could be any of {listed}; choose one with --vcd-scope")
    return samples(chosen)


def _equal(first: Mapping[str, _Samples], second: Mapping[str, _Samples]) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(first[port].values, second[port].values) for port in first
    )


def _candidates(dump: Dump, design: _Design, scope_name: str | None) -> dict[Scope, Signals]:
    """The scopes that have the most of the design's ports, and their signals."""
    scopes = list(dump.scopes)
    if scope_name is not None:
        names = {scope: ".".join(scope) for scope in scopes}
        scopes = [scope for scope in scopes if names[scope] == scope_name]
        scopes = scopes or [scope for scope, name in names.items() if name.endswith(f".{scope_name}")]
        if not scopes:
            raise InputError(f"{dump.path} has no scope '{scope_name}'{nearest(scope_name, names.values())}")
    found = {scope: _signals(dump.scopes[scope], design.widths) for scope in scopes}

    def fitting(scope: Scope) -> list[str]:
        return [port for port, pieces in found[scope].items() if _width(pieces) == design.widths[port]]

    scores = {scope: (len(found[scope]), len(fitting(scope)), scope[-1:] == (design.top,)) for scope in scopes}
    best_score = max(scores.values(), default=(0, 0, False))
    if not best_score[0]:
        raise InputError(f"{dump.path}: no scope has signals named like the design's ports; was the design dumped?")
    best = {scope: found[scope] for scope in scopes if scores[scope] == best_score}
    for scope, signals in best.items():
        for port in sorted(signals.keys() - fitting(scope)):
            sizes = f"has {_width(signals[port])} bits, but the port has {design.widths[port]}"
            raise InputError(f"{dump.path}: {'.'.join((*scope, port))} {sizes}")
    return best


def _signals(variables: Sequence[Variable], widths: Mapping[str, int]) -> Signals:
    whole: Signals = {}
    pieces: dict[str, dict[int, Variable]] = {}
    for variable in variables:
        if variable.name in widths:
            whole[variable.name] = (variable,)
        elif (ranged := _RANGED.fullmatch(variable.name)) and ranged[1] in widths:
            if variable.width == widths[ranged[1]]:
                whole[ranged[1]] = (variable,)
            pieces.setdefault(ranged[1], {})[int(ranged[2])] = variable
    return {port: tuple(found[index] for index in sorted(found)) for port, found in pieces.items()} | whole


def _width(pieces: Sequence[Variable]) -> int:
    return sum(piece.width for piece in pieces)


@dataclass(frozen=True, eq=False)
class _Sampler:
    dump: Dump
    changes: Mapping[str, Changes]
    design: _Design

    def ports(self, scope: Scope, signals: Signals) -> dict[str, _Samples]:
        where = f"{self.dump.path}: the scope {'.'.join(scope)}"
        instants = self._rising_edges(where, signals) if self.design.clocks else self._input_changes(where, signals)
        return {port: self._joined(pieces, instants) for port, pieces in signals.items()}

    def _rising_edges(self, where: str, signals: Signals) -> NDArray[np.int64]:
        edges = {}
        for clock in (clock for clock in self.design.clocks if clock in signals):
            changes = self.changes[signals[clock][0].code]
            high = self.dump.values(changes.starts, changes.ends, 1)[0][:, 0] == 1
            edges[clock] = changes.times[1:][high[1:] & ~high[:-1]]
        if not edges:
            raise InputError(f"{where} has no clock '{self.design.clocks[0]}' to sample at; see --vcd-scope")
        first, *others = edges
        for other in others:
            if not np.array_equal(edges[first], edges[other]):
                raise InputError(f"{where} has clocks '{first}' and '{other}' that differ, but gatec runs them as one")
        if not len(edges[first]):
            raise InputError(f"{where} has a clock '{first}' that never rises")
        return edges[first]

    def _input_changes(self, where: str, signals: Signals) -> NDArray[np.int64]:
        """The end of each stretch in which the inputs are steady."""
        times = [np.zeros(0, np.int64)]
        for piece in (piece for port in self.design.inputs for piece in signals.get(port, ())):
            changes = self.changes[piece.code]
            levels = np.hstack(self.dump.values(changes.starts, changes.ends, piece.width))
            times.append(changes.times[np.diff(levels, axis=0, prepend=np.uint64(0)).any(axis=1)])
        starts = np.unique(np.concatenate(times))
        if not len(starts):
            raise InputError(f"{where} never gives the inputs a value")
        return np.append(starts[1:], _END_OF_TIME)

    def _joined(self, pieces: Sequence[Variable], instants: NDArray[np.int64]) -> _Samples:
        """A port's value, and which of its bits are known, just before each instant."""
        planes = np.zeros((2, len(instants), word_count(_width(pieces)) + 1), np.uint64)
        offset = 0
        for piece in pieces:
            changes = self.changes[piece.code]
            latest = np.searchsorted(changes.times, instants) - 1
            used, which = np.unique(latest[latest >= 0], return_inverse=True)
            words = np.stack(self.dump.values(changes.starts[used], changes.ends[used], piece.width))[:, which]
            word, shift = divmod(offset, WORD_BITS)
            sampled = planes[:, len(instants) - len(which) :, word : word + words.shape[2] + 1]
            sampled[..., :-1] |= words << np.uint64(shift)
            if shift:
                sampled[..., 1:] |= words >> np.uint64(WORD_BITS - shift)
            offset += piece.width
        values, known = planes[..., :-1]
        return _Samples(values, known, self._hidden_pulses(pieces[0], instants, values[:, 0]) if offset == 1 else ())

    def _hidden_pulses(self, bit: Variable, instants: NDArray[np.int64], sampled: Words) -> list[int]:
        changes = self.changes[bit.code]
        count = np.searchsorted(changes.times, instants[-1])
        levels, known = (words[:, 0] for words in self.dump.values(changes.starts[:count], changes.ends[:count], 1))
        cycles = np.searchsorted(instants, changes.times[:count], "right")
        hidden = (known == 1) & (levels != sampled[cycles]) & (levels != sampled[np.maximum(cycles - 1, 0)])
        return cycles[hidden].tolist()
