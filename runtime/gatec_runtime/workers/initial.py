"""The state and memories that a run starts from: declared initial values, and `--init` for the rest."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np

from gatec_runtime.bundle.memories import instance_slices, slices
from gatec_runtime.bundle.plan import NO_INITIAL, Block, Group, Plan
from gatec_runtime.engines.engine import Engine, Setup
from gatec_runtime.errors import InputError
from gatec_runtime.support.randomness import key_for, random_bits, random_words
from gatec_runtime.support.values import Words, top_bits, word_count

_ONES = ~np.uint64(0)


@dataclass(frozen=True)
class Fill:
    """What state with no initial value starts as."""

    ones: bool = False
    seed: int | None = None

    @classmethod
    def parse(cls, text: str) -> Fill:
        if text in ("zero", "one"):
            return cls(ones=text == "one")
        if match := re.fullmatch(r"random:(-?[0-9]{1,100})", str(text)):
            return cls(seed=int(match[1]))
        raise InputError(f"--init is zero, one or random:SEED, such as random:1; not '{text}'")


def initialise(engine: Engine, plan: Plan, setup: Setup, fill: Fill) -> None:
    """Bring a new engine, which holds zeros, to the start of a run."""
    datasets = range(setup.first_dataset, setup.first_dataset + setup.datasets)
    for number, group in enumerate(plan.parts[setup.part].groups):
        block = plan.blocks[group.block]
        _initialise_state(engine, number, group, block, datasets, fill)
        for place, memory in enumerate(group.memories):
            # A memory with no write port is a table, not state: what nothing loads into it reads 0.
            own_fill = fill if block.memories[memory].written else Fill()
            _initialise_memory(engine, number, group, place, block, datasets, own_fill)


def _initialise_state(engine: Engine, number: int, group: Group, block: Block, datasets: range, fill: Fill) -> None:
    declared = block.initial[group.slots]
    free = declared == NO_INITIAL
    ones = (declared == 1) | (free & fill.ones)
    if not ones.any() and (fill.seed is None or not free.any()):
        return
    words = word_count(len(datasets))
    for some in instance_slices(len(group.instances), 8 * words * len(declared)):
        instances = group.instances[some]
        state = np.zeros((len(instances), len(declared), words), np.uint64)
        state[:, ones] = _ONES
        if fill.seed is not None and free.any():
            key = key_for(fill.seed, f"state of block {group.block}")
            state[:, free] = random_bits(key, instances, group.slots[free], datasets)
        engine.write_state(number, some.start, state)


def _initialise_memory(
    engine: Engine, number: int, group: Group, place: int, block: Block, datasets: range, fill: Fill
) -> None:
    memory = block.memories[group.memories[place]]
    words = word_count(memory.width)
    is_random = fill.seed is not None
    instances = range(len(group.instances))
    if fill == Fill() and not len(memory.initial_rows):
        return
    for some, rows in slices(len(instances) if is_random else 1, memory.depth, 8 * words * len(datasets)):
        declared = (rows.start <= memory.initial_rows) & (memory.initial_rows < rows.stop)
        contents: Words
        if fill.seed is not None:
            key = key_for(fill.seed, f"memory {group.memories[place]} of block {group.block}")
            places = np.arange(rows.start * words, rows.stop * words)
            contents = random_words(key, group.instances[some], np.arange(datasets.start, datasets.stop), places)
            contents = contents.reshape(-1, len(datasets), len(rows), words)
        elif fill.ones or declared.any():
            contents = np.full((1, 1, len(rows), words), _ONES if fill.ones else 0, np.uint64)
        else:
            continue
        contents[..., -1] &= np.uint64((1 << top_bits(memory.width)) - 1)
        contents[:, :, memory.initial_rows[declared] - rows.start] = memory.initial_words[declared]
        engine.write_memory(number, place, instances[some] if is_random else instances, rows.start, contents)
