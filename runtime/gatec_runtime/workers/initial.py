"""The state and memories that a run starts from: declared initial values, and `--init` for the rest."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

import numpy as np

from gatec_runtime.bundle.memories import instance_slices, slices
from gatec_runtime.bundle.plan import NO_INITIAL, STANDS_FOR_X, UPPER_BOUND, Block, Group, Memory, Plan
from gatec_runtime.bundle.shadows import KNOWN, all_known, is_shadow
from gatec_runtime.engines.engine import Engine, Setup
from gatec_runtime.errors import InputError
from gatec_runtime.support.randomness import key_for, random_bits, random_words
from gatec_runtime.support.values import Words, pack_datasets, top_bits, word_count

_ONES = ~np.uint64(0)


@dataclass(frozen=True)
class Seed:
    number: int
    dataset: int | None = None
    """If set, every data set starts as this one does."""
    step: int = 0
    """And data set `k` adds `k` of these to the number."""

    def draws(self, name: str, datasets: range) -> list[tuple[int, range]]:
        """The key and the data sets of each stretch of random values."""
        if self.dataset is None:
            return [(key_for(self.number, name), datasets)]
        return [(key_for(self.number + self.step * k, name), range(self.dataset, self.dataset + 1)) for k in datasets]


@dataclass(frozen=True)
class Fill:
    """What state with no initial value starts as, and with `--xprop` what stands for an `x`."""

    ones: bool = False
    seed: Seed | None = None
    is_unknown: bool = False
    x_seed: Seed | None = None

    def makes_known(self, memory: Memory) -> bool:
        """The gaps in a table cannot differ between data sets, so fills that are tried side by side leave them."""
        return not self.is_unknown and (memory.written or not (self.seed and self.seed.step))

    def tried(self, dataset: int, first_seed: int) -> Fill:
        """For copies of one data set. What this leaves unknown takes one seed after another, and the rest stays."""
        stepped = Seed(first_seed, dataset, step=1)
        seed, x_seed = (each and replace(each, dataset=dataset) for each in (self.seed, self.x_seed))
        return Fill(self.ones, stepped if self.is_unknown else seed, x_seed=x_seed or stepped)

    @classmethod
    def parse(cls, text: str | None, random_x: int | None, has_unknowns: bool) -> Fill:
        if random_x is not None and not has_unknowns:
            raise InputError("--random-x needs a bundle that was compiled with --xprop")
        x_seed = None if random_x is None else Seed(int(random_x))
        if text is None:
            return cls(is_unknown=has_unknowns, x_seed=x_seed)
        if text in ("zero", "one"):
            return cls(ones=text == "one", x_seed=x_seed)
        if match := re.fullmatch(r"random:(-?[0-9]{1,100})", str(text)):
            return cls(seed=Seed(int(match[1])), x_seed=x_seed)
        raise InputError(f"--init is zero, one or random:SEED, such as random:1; not '{text}'")


def initialise(engine: Engine, plan: Plan, setup: Setup, fill: Fill) -> None:
    """Bring a new engine, which holds zeros, to the start of a run."""
    datasets = range(setup.first_dataset, setup.first_dataset + setup.datasets)
    for number, group in enumerate(plan.parts[setup.part].groups):
        block = plan.blocks[group.block]
        _initialise_state(engine, number, group, block, datasets, fill)
        for place, memory in enumerate(group.memories):
            # A memory with no write port is a table, not state: what nothing loads into it reads 0.
            own_fill = fill if block.memories[memory].written and not is_shadow(block.memories[memory]) else Fill()
            if block.memories[memory].name.endswith(KNOWN) and fill.makes_known(block.memories[memory - 1]):
                _make_known(
                    engine, number, place, range(len(group.instances)), *block.memories[memory - 1 : memory + 1]
                )
                continue
            _initialise_memory(engine, number, group, place, block, datasets, own_fill)


def _initialise_state(engine: Engine, number: int, group: Group, block: Block, datasets: range, fill: Fill) -> None:
    declared = block.initial[group.slots]
    is_upper = declared == UPPER_BOUND
    lower_slots = group.slots - is_upper
    free, is_x = (block.initial[lower_slots] == kind for kind in (NO_INITIAL, STANDS_FOR_X))
    ones = (declared == 1) | (free & fill.ones) | is_upper & (is_x | fill.is_unknown)
    random = [(seed, which) for seed, which in ((fill.seed, free), (fill.x_seed, is_x)) if seed and which.any()]
    if not ones.any() and not random:
        return
    words = word_count(len(datasets))
    for some in instance_slices(len(group.instances), 8 * words * len(declared)):
        instances = group.instances[some]
        state = np.zeros((len(instances), len(declared), words), np.uint64)
        state[:, ones] = _ONES
        for seed, which in random:
            drawn = [
                random_bits(key, instances, lower_slots[which], own)
                for key, own in seed.draws(f"state of block {group.block}", datasets)
            ]
            state[:, which] = (
                drawn[0] if len(drawn) == 1 else pack_datasets(np.concatenate(drawn, axis=-1) & np.uint64(1))
            )
        engine.write_state(number, some.start, state)


def _make_known(engine: Engine, number: int, place: int, instances: range, memory: Memory, shadow: Memory) -> None:
    word = all_known(memory.width, shadow.width)
    for _, rows in slices(1, memory.depth, word.nbytes):
        engine.write_memory(number, place, instances, rows.start, np.tile(word, (1, 1, len(rows), 1)))


def _initial_unknowns(block: Block, number: int) -> Words:
    """The `x` bits of a memory's initial words. Only a shadow tells them from zeros."""
    words = block.memories[number].initial_words
    shadows = [each for each in block.memories[number + 1 : number + 2] if each.name.endswith(KNOWN)]
    return ~shadows[0].initial_words[:, : words.shape[1]] if shadows else np.zeros_like(words)


def _initialise_memory(
    engine: Engine, number: int, group: Group, place: int, block: Block, datasets: range, fill: Fill
) -> None:
    memory = block.memories[group.memories[place]]
    words = word_count(memory.width)
    is_random = fill.seed is not None
    instances = range(len(group.instances))
    if not (fill.ones or is_random) and not len(memory.initial_rows):
        return
    unknown = _initial_unknowns(block, group.memories[place])
    for some, rows in slices(len(instances) if is_random else 1, memory.depth, 8 * words * len(datasets)):
        declared = (rows.start <= memory.initial_rows) & (memory.initial_rows < rows.stop)
        contents: Words
        if fill.seed is not None:
            draws = fill.seed.draws(f"memory {group.memories[place]} of block {group.block}", datasets)
            places = np.arange(rows.start * words, rows.stop * words)
            contents = np.concatenate(
                [
                    random_words(key, group.instances[some], np.arange(own.start, own.stop), places)
                    for key, own in draws
                ],
                axis=1,
            )
            contents = contents.reshape(-1, len(datasets), len(rows), words)
        elif fill.ones or declared.any():
            contents = np.full((1, 1, len(rows), words), _ONES if fill.ones else 0, np.uint64)
        else:
            continue
        contents[..., -1] &= np.uint64((1 << top_bits(memory.width)) - 1)
        own = memory.initial_rows[declared] - rows.start
        contents[:, :, own] = contents[:, :, own] & unknown[declared] | memory.initial_words[declared]
        engine.write_memory(number, place, instances[some] if is_random else instances, rows.start, contents)
