"""The calls of C models, which take the place of kernels in a modelled block."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from gatec.replicate.blocks import Block
from gatec.replicate.wiring import Chip
from gatec.support.digraph import Nodes, joined
from gatec.unroll.function import Cycle, Function
from gatec.unroll.slices import Tasks
from gatec_runtime.bundle.probe import CLOCK
from gatec_runtime.errors import InputError


@dataclass(frozen=True, eq=False)
class ModelPiece:
    """Like a `Piece`, with the bits of the model's ports that its signals stand for instead of a kernel."""

    block: int
    input_bits: Nodes
    inputs: Nodes
    output_bits: Nodes
    outputs: Nodes
    level: Nodes
    part: Nodes
    ticks: bool


@dataclass(frozen=True, eq=False)
class ModelCall:
    """The instances of a piece that share a part and a level."""

    piece: ModelPiece
    level: int
    instances: Nodes

    @property
    def inputs(self) -> Nodes:
        return self.piece.inputs[:, self.instances]

    @property
    def outputs(self) -> Nodes:
        return self.piece.outputs[:, self.instances]


def calls_in(part: int, pieces: Sequence[ModelPiece]) -> list[ModelCall]:
    calls = [
        ModelCall(piece, level, joined([np.flatnonzero((piece.part == part) & (piece.level == level))]))
        for piece in pieces
        for level in np.unique(piece.level[piece.part == part]).tolist()
    ]
    return sorted(calls, key=lambda call: call.level)


def model_pieces(
    chip: Chip, cycle: Cycle, tasks: Tasks, parts: list[Nodes], levels: Nodes, last: int
) -> Iterator[ModelPiece]:
    """A piece for each slice of a model, and one at the last level that has all the inputs."""
    for number, (block, function) in enumerate(zip(chip.blocks, cycle.functions, strict=True)):
        if not (model := block.module.model):
            continue
        _check_clocks(block, chip.sources[number], model.clocks)
        inputs, outputs = np.split(function.ports, [len(model.input_bits)])
        output_bits = model.output_bits[_places_among_outputs(block, function, outputs)]
        signals = _signals(function, inputs)
        for index, each in enumerate(tasks.slices):
            if each.block == number:
                followed = tasks.logic_graphs[number].cone(function.outputs[each.outputs] >> 1)[inputs >> 1]
                followed |= inputs < 2
                taken = (model.input_bits[followed], signals[followed])
                given = (output_bits[each.outputs], function.signals_of(each.outputs))
                yield ModelPiece(number, *taken, *given, levels[tasks.of(index)], parts[number], ticks=False)
        level = np.full(block.count, last, np.int32)
        yield ModelPiece(number, model.input_bits, signals, joined([]), signals[:0], level, parts[number], ticks=True)


def _signals(function: Function, inputs: Nodes) -> Nodes:
    """The signals of literals that are constants or inputs, of shape (inputs, instances)."""
    signals = np.repeat(inputs[:, None], function.count, axis=1)
    signals[inputs > 1] = function.input_signals[function.logic.a[inputs[inputs > 1] >> 1]]
    return signals


def _check_clocks(block: Block, sources: Nodes, clocks: tuple[str, ...]) -> None:
    for port in block.module.ports:
        if port.name in clocks and (others := sources[block.pins == port.nets[0]][0] != CLOCK).any():
            raise InputError(
                f"the port '{port.name}' of the model at '{'.'.join(block.paths[others.argmax()])}' is not wired "
                "straight to a clock of the chip; name the clock with --clock, and give a model an enable instead of a "
                "gated, divided or inverted clock"
            )


def _places_among_outputs(block: Block, function: Function, outputs: Nodes) -> Nodes:
    """The bit of the module's outputs that each output of its function is. Others are read at the wrong time."""
    place_of = {literal: place for place, literal in enumerate(outputs.tolist())}
    if not place_of.keys() >= set(function.outputs.tolist()):
        raise InputError(
            f"an output of the model of '{block.module.name}' reaches a clock, a latch, an asynchronous pin or a "
            "flip-flop on a falling edge. A model gives its outputs once a cycle, before the clock rises: "
            "put a flip-flop on the rising edge in between"
        )
    return joined([[place_of[literal] for literal in function.outputs.tolist()]])
