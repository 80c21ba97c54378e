"""Turn a table of transitions, from a UDP or a Liberty `statetable`, into a latch or a flip-flop.

Such a table says what one bit of state becomes when one input changes. It does not say which input is the clock, and
a latch or a reset may be written with edges. So we find the states that can be reached. Inputs under which only one
state is reachable *force* it: they are an asynchronous pin or an open latch. Every other change must come from an edge
of one input, which is the clock. The model is then checked against every transition for which the table gives 0 or 1.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec.cells.cell import CannotModel
from gatec.cells.circuit import Circuit, Function, Table, without_unused_axes
from gatec.netlist.module import NO_INITIAL

UNKNOWN, UNMATCHED = 2, 3
MOST_INPUTS = 12

Transitions = NDArray[np.int8]
"""The next state (0, 1, `UNKNOWN` or `UNMATCHED`), indexed by the input that changed, the old state, and then the new
value of each input."""


@dataclass(frozen=True, eq=False)
class Model:
    """Tables over the state and the inputs, like one input's part of `Transitions`."""

    preset: Table
    clear: Table
    enable: Table
    data: Table
    """With `enable`, a latch. There is none if there is a clock."""
    clock: int | None
    loads: dict[int, Table]
    """The next state, for each value of the clock whose arrival can change it."""


def no_transitions(inputs: int) -> Transitions:
    if not 1 <= inputs <= MOST_INPUTS:
        raise CannotModel(f"its table has {inputs} inputs, and a table with state may have 1 to {MOST_INPUTS}")
    return np.full((inputs, 2, *[2] * inputs), UNMATCHED, np.int8)


def variables(count: int) -> Table:
    """The truth table of each of `count` variables."""
    return np.indices([2] * count, np.int8).astype(np.bool_)


def fit(transitions: Transitions) -> Model:
    """The latch or flip-flop that does what the table says."""
    state, *inputs = variables(transitions.ndim - 1)
    known = transitions < UNKNOWN
    becomes_one = transitions == 1
    defined = np.broadcast_to(known.any(axis=(0, 1)), state.shape)
    reachable = _reachable(transitions, defined)
    possible = known & _before_each_change(reachable)
    forced_one = np.broadcast_to(reachable[1] & ~reachable[0], state.shape)
    forced = forced_one | (reachable[0] & ~reachable[1])

    changes = possible & ~forced & (becomes_one != state)
    clocks = [index for index in range(len(inputs)) if changes[index].any()]
    if clocks:
        clock = clocks[0]
        clear = _completed(forced & ~forced_one, defined)
        never = np.zeros_like(state)
        edges = {value: possible[clock] & ~forced & (inputs[clock] == value) for value in (0, 1)}
        loads = {
            value: _completed(becomes_one[clock], edge)
            for value, edge in edges.items()
            if (changes[clock] & edge).any()
        }
        model = Model(_completed(forced_one, defined & ~clear), clear, never, never, clock, loads)
    else:
        model = _latch(inputs, defined, forced, forced_one)
    if len(clocks) > 1 or (possible & (_behaviour(model) != becomes_one)).any():
        raise CannotModel("its table is neither a latch nor a flip-flop with one clock")
    return model


def build(
    circuit: Circuit,
    model: Model,
    state: Function,
    input_at: Callable[[int], Function],
    initial: int = NO_INITIAL,
    known: Table | None = None,
) -> None:
    """Drive `state` from the model. `input_at` is asked only for the inputs that matter.

    `known` marks the transitions that give 0 or 1. With it, the state becomes unknown under inputs that none of them
    leads to, and at a loading edge of the clock that is not one of them.
    """

    def function(table: Table) -> Function:
        used, table = without_unused_axes(table)
        return circuit.look_up(table, [input_at(axis - 1) if axis else state for axis in used])

    def store(output: Function, control: Function, data: Function) -> None:
        is_latch = model.clock is None
        circuit.store(
            output, is_latch=is_latch, control=control, data=data, preset=preset, clear=clear, initial=initial
        )

    def loaded(value: int) -> Function:
        load = function(model.loads[value])
        if known is None or model.clock is None:
            return load
        return circuit.unknown_while(function(~known[model.clock].take([value, value], model.clock + 1)), load)

    preset, clear = function(model.preset), function(model.clear)
    if known is not None and known.any():
        forbidden = function(np.broadcast_to(~known.any(axis=(0, 1)), model.preset.shape))
        preset, clear = preset | forbidden, circuit.unknown_while(forbidden, clear)
    if model.clock is None:
        store(state, function(model.enable), function(model.data))
        return
    clock = input_at(model.clock)
    if len(model.loads) == 1:
        [value] = model.loads
        store(state, clock if value else ~clock, loaded(value))
        return
    # Each edge has a flip-flop of its own, and stores what makes the XOR of the two come out right.
    rising, falling = circuit.variable(), circuit.variable()
    store(rising, clock, loaded(1) ^ falling)
    data = loaded(0) ^ rising
    circuit.store(
        falling, is_latch=False, control=~clock, data=data, preset=circuit.zero, clear=preset | clear, initial=0
    )
    circuit.drive(state, rising ^ falling)


def _before_each_change(table: Table) -> Table:
    """For each input, a table's entries from before that input changed."""
    return np.stack([np.flip(table, axis) for axis in range(1, table.ndim)])


def _reachable(transitions: Transitions, defined: Table) -> Table:
    """Whether each state can be held under each value of the inputs."""
    reachable = np.stack([defined[0] & ~(transitions[:, state] == 1 - state).any(axis=0) for state in (0, 1)])
    while True:
        before = _before_each_change(reachable)
        reached = np.stack([(before & (transitions == state)).any(axis=(0, 1)) for state in (0, 1)])
        if not (reached & ~reachable).any():
            return reachable
        reachable |= reached


def _latch(inputs: list[Table], defined: Table, forced: Table, forced_one: Table) -> Model:
    """A latch. An input that forces one value by itself is an asynchronous pin, which keeps it out of the enable."""
    rest = defined.copy()
    literals = [*inputs, *(~each for each in inputs)]
    for _ in inputs:
        for literal in literals:
            region = rest & literal
            if region.any() and forced[region].all() and np.ptp(forced_one[region].view(np.uint8)) == 0:
                rest &= ~literal
    clear = _completed(~rest & ~forced_one, defined)
    preset = _completed(~rest & forced_one, defined & ~clear)
    return Model(preset, clear, _completed(forced, rest), _completed(forced_one, rest & forced), None, {})


def _completed(values: Table, cared: Table) -> Table:
    """A table that equals `values` wherever `cared` is set, and depends on few variables.

    This is what drops notifiers and power pins, which only ever decide whether the result is `x`.
    """
    ones, zeros = values & cared, ~values & cared
    for axis in range(values.ndim):
        merged_ones, merged_zeros = ones | np.flip(ones, axis), zeros | np.flip(zeros, axis)
        if not (merged_ones & merged_zeros).any():
            ones, zeros = merged_ones, merged_zeros
    return ones


def _behaviour(model: Model) -> Table:
    """The transitions of a model."""
    state, *inputs = variables(model.preset.ndim)
    after = np.stack([np.where(model.enable, model.data, state)] * len(inputs))
    if model.clock is not None:
        # A flip-flop ignores an edge that also ends a reset.
        was_free = ~np.flip(model.preset | model.clear, model.clock + 1)
        for value, load in model.loads.items():
            after[model.clock] = np.where((inputs[model.clock] == value) & was_free, load, after[model.clock])
    return (after | model.preset) & ~model.clear
