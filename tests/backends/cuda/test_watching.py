"""Skipping, endings and recording in the engine itself, in each way to run a cycle."""

import os
from contextlib import closing
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gatec.backends.cuda import emitter
from gatec.optimise import guards
from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cuda import CudaEngine, ways
from gatec_runtime.engines.engine import Burst, Expected, Setup, Until, Watch, WatchedWord
from tests.backends.cpu import chips
from tests.backends.cpu.chips import INPUT_WIDTHS, OUTPUT_WIDTHS, SHARED, Model, packed
from tests.backends.cuda.test_engine import KERNELS, PLAN, by_port
from tests.behaviour.places import StandIn
from tests.optimise.circuits import evaluate, gated_kernel

GATED = [gated_kernel(seed, name=f"gated{seed}") for seed in range(6)]
DATASETS, CYCLES = 70, 9


@pytest.fixture(scope="module")
def stand_in():
    with closing(StandIn(races=True)) as process:
        yield process


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    return chips.write_bundle(tmp_path_factory.mktemp("bundle"), KERNELS, PLAN, ["sm_90"]).folder


def started(folder, way, datasets=DATASETS):
    os.environ.update({ways.RESIDENT: way[0], ways.BY_LANE: way[1]})
    return closing(CudaEngine(Bundle(folder), Setup("sm_90", 0, datasets, shared_memories=SHARED)))


def skip_at_random(folder, way):
    """With one data set, each enable is often off. Cycles that are only tried spoil the other copy of the state."""
    random = np.random.default_rng(0)
    with started(folder, way, datasets=1) as engine:
        for _ in range(12):
            state = random.integers(2, size=(len(GATED), 24, 1), dtype=bool)
            for group, bits in enumerate(state):
                engine.write_state(group, 0, packed(bits[None], 8))
            for cycles in (1, 4, 3):
                engine.run(Burst(0, 1, {0: random.integers(256, size=(1, 1), dtype=np.uint8)}, commit=False))
                inputs = random.integers(2, size=(cycles, 8, 1), dtype=bool)
                bits = [
                    np.concatenate([evaluate(k, each, own, ()) for k, own in zip(GATED, state, strict=True)])
                    for each in inputs
                ]
                wanted = packed(np.transpose(bits, (2, 0, 1)))
                seen = np.zeros_like(wanted)
                engine.run(Burst(0, cycles, {0: packed(inputs.transpose(2, 0, 1))}, {0: seen}))
                assert_array_equal(seen, wanted)
                assert_array_equal([engine.read_state(group, 0, 1)[0] & 1 for group in range(len(GATED))], state)


def test_skipping_changes_no_result(stand_in, tmp_path):
    with mock.patch.object(guards, "_WORTH_A_CLASS", 2), mock.patch.object(emitter, "_LEAST_GUARDED", 0):
        chips.write_bundle(tmp_path, GATED, chips.side_by_side(GATED), ["sm_90"])
    assert (tmp_path / "gatec-resident.cu").read_text().count("copies_differ = 0") > 10
    for way in ("00", "10"):
        stand_in.call(skip_at_random, tmp_path, way)


def modelled():
    """The inputs, the outputs, and the state of group 1 and its memory 1 as each cycle finds them."""
    model = Model(KERNELS, PLAN, DATASETS)
    inputs = np.random.default_rng(0).integers(2, size=(CYCLES, sum(INPUT_WIDTHS), DATASETS), dtype=bool)
    found = [(model.state[1].copy(), packed(model.memories[1], 8), model.cycle(bits)) for bits in inputs]
    state, memory, outputs = map(np.array, zip(*found, strict=True))
    return by_port(inputs, INPUT_WIDTHS), by_port(outputs, OUTPUT_WIDTHS), state, memory


def latch_endings(folder, way):
    inputs, outputs, _, memory = modelled()
    every = np.arange(DATASETS)
    first_row = (memory[-1, 3] != memory[0, 3]).any(axis=-1).argmax(axis=-1).clip(max=98)
    rows = memory[:, 3, every[:, None], first_row[:, None] + [0, 1]]
    mask = ~rows[0] & np.array([2**64 - 1, 63], np.uint64)
    by_word = (rows & mask).any(axis=(2, 3)).T
    for port, ended in ((None, by_word), (0, by_word | (outputs[0] != 0))):
        with started(folder, way) as engine:
            Model(KERNELS, PLAN, DATASETS).load(engine)
            engine.watch_endings(Until(port, WatchedWord(1, 1, 3, first_row, mask), (1, 5), every != 7, True))
            for some in (slice(0, 2), slice(2, CYCLES)):
                engine.run(
                    Burst(2**32 - 1 + some.start, some.stop - some.start, {p: v[:, some] for p, v in inputs.items()})
                )
            endings = engine.endings()
        cycle, which = ended.argmax(axis=1), ended.any(axis=1) & (every != 7)
        assert len(set(cycle[which])) > 1
        assert_array_equal(endings.cycle, np.where(which, 2**32 - 1 + cycle, -1))
        assert_array_equal(endings.kept[1][which, 0], outputs[1][every, cycle][which])
        assert_array_equal(endings.kept[5][which], outputs[5][every, cycle][which])
        assert_array_equal((endings.word & mask)[which], (rows[cycle, every] & mask)[which])


def record_and_compare(folder, way):
    inputs, outputs, state, memory = modelled()
    outputs[2][66, 4:6] ^= 1
    for datasets in (range(DATASETS), range(67, 68)):
        with started(folder, way) as engine:
            Model(KERNELS, PLAN, DATASETS).load(engine)
            engine.watch_state(Watch(datasets, np.array([[1, 9, 4], [1, 0, 19]], np.int32), ((1, 1),)))
            engine.run(Burst(0, 1, {port: values[:, :1] for port, values in inputs.items()}))
            expected = {port: Expected(outputs[port][:, 1:-1]) for port in (4, 2)}
            later = {port: values[:, 1:-1] for port, values in inputs.items()}
            wrong = engine.run(Burst(1, CYCLES - 2, later, {}, expected, record=True)).wrong
            history = engine.history()
        assert {port: np.argwhere(words == 4).tolist() for port, words in wrong.items()} == {2: [[3, 1], [4, 1]]}
        bits = np.unpackbits(history.state.view(np.uint8), axis=1, bitorder="little")
        places = history.places[:, None] + history.step * np.arange(len(datasets))
        assert_array_equal(bits[:, places], state[1:, [4, 19], [9, 0]][..., datasets])
        undone, (log,) = memory[-1].copy(), history.overwritten
        for cycle in reversed(range(CYCLES - 2)):
            own = log.places[:, 0] == cycle
            undone[tuple(log.places[own, 1:].T)] = log.before[own]
            assert_array_equal(undone[:, datasets], memory[1 + cycle][:, datasets])


@pytest.mark.parametrize("way", ["00", "11"])
@pytest.mark.parametrize("check", [latch_endings, record_and_compare])
def test_the_engine_sees_what_the_model_does(stand_in, chip, check, way):
    stand_in.call(check, chip, way)
