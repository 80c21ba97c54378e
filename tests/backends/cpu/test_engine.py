from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from gatec_runtime.engines.cpu import CpuEngine, memory_needed, supported_targets
from gatec_runtime.engines.engine import Burst, Expected, Random, Setup
from gatec_runtime.errors import RunError
from tests.backends.cpu.chips import (
    INPUT_WIDTHS,
    INSTANCES,
    MEMORIES,
    OUTPUT_WIDTHS,
    SHARED,
    Model,
    make_chip,
    packed,
    write_bundle,
)

KERNELS, PLAN = make_chip()
every_target = pytest.mark.parametrize("target", supported_targets())


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    bundle = write_bundle(tmp_path_factory.mktemp("bundle"), KERNELS, PLAN, supported_targets())

    def start(target, datasets, **options):
        engine = CpuEngine(bundle, Setup(target, 0, datasets, shared_memories=SHARED, **options))
        Model(KERNELS, PLAN, datasets).load(engine)
        return engine

    start.bundle = bundle
    return start


def ports(bits, widths):
    """From booleans of shape (cycles, bits, datasets)."""
    return dict(enumerate(map(packed, np.split(bits.transpose(2, 0, 1), np.cumsum(widths)[:-1], axis=2))))


def random_inputs(datasets, cycles):
    bits = np.random.default_rng(7).integers(2, size=(cycles, sum(INPUT_WIDTHS), datasets), dtype=bool)
    bits[::2, :7] = bits[::2, :7, :1]  # all lanes share an address in every other cycle
    return bits


@cache
def modelled(datasets, cycles):
    model, inputs = Model(KERNELS, PLAN, datasets), random_inputs(datasets, cycles)
    return ports(inputs, INPUT_WIDTHS), ports(np.array([model.cycle(bits) for bits in inputs]), OUTPUT_WIDTHS), model


def run(engine, inputs, datasets, cycles, first_cycle=0, **options):
    outputs = ports(np.ones((cycles, sum(OUTPUT_WIDTHS), datasets), bool), OUTPUT_WIDTHS)
    outputs = {port: np.ascontiguousarray(values) for port, values in outputs.items()}
    engine.run(Burst(first_cycle, cycles, inputs, outputs, **options))
    return outputs


def assert_equal(seen, wanted):
    for port in wanted:
        np.testing.assert_array_equal(seen[port], wanted[port])


@every_target
@pytest.mark.parametrize(("datasets", "threads"), [(1, 1), (63, 3), (64, 2), (65, 2), (190, 2), (600, 1), (600, 3)])
def test_outputs_state_and_memories_equal_the_model(start, target, datasets, threads):
    inputs, outputs, model = modelled(datasets, 4)
    engine = start(target, datasets, threads=threads)
    assert_equal(run(engine, inputs, datasets, 4), outputs)
    live = packed(np.ones(datasets, bool), 8)
    for group, state in enumerate(model.state):
        seen = engine.read_state(group, 0, state.shape[1]) & live
        np.testing.assert_array_equal(seen, packed(state.transpose(1, 0, 2), 8))
    for number, memory in enumerate(model.memories):
        seen = engine.read_memory(1, number, range(INSTANCES), range(MEMORIES[number][1]))
        np.testing.assert_array_equal(seen, packed(memory, 8))
    engine.close()


@every_target
def test_a_long_burst_equals_single_cycles_each_tried_first(start, target):
    datasets, cycles = 70, 128
    inputs = ports(random_inputs(datasets, cycles), INPUT_WIDTHS)
    whole, engine = run(start(target, datasets), inputs, datasets, cycles), start(target, datasets)
    for cycle in range(cycles):
        now = {port: values[:, cycle : cycle + 1] for port, values in inputs.items()}
        for commit in (False, True):
            seen = run(engine, now, datasets, 1, commit=commit)
            assert all((seen[port][:, 0] == whole[port][:, cycle]).all() for port in whole)


@every_target
def test_short_axes_and_odd_strides_serve_as_full_arrays(start, target):
    datasets, cycles = 70, 11
    full = ports(random_inputs(datasets, cycles), INPUT_WIDTHS)
    short = {
        0: full[0][:1],
        1: full[1][:, :1],
        2: full[2][::-1],
        3: full[3][:, ::-1],
        4: full[4][:1, :1],
        5: full[5][:1],
    }
    spread = {port: np.broadcast_to(values, full[port].shape).copy() for port, values in short.items()}
    assert_equal(*(run(start(target, datasets), inputs, datasets, cycles) for inputs in (short, spread)))


def mix(x):
    x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return x ^ x >> np.uint64(31)


@every_target
@pytest.mark.parametrize("first_dataset", [0, 100])
def test_random_inputs_follow_their_formula(start, target, first_dataset):
    datasets, golden = 600, np.uint64(0x9E3779B97F4A7C15)
    inputs = {}
    for port, width in enumerate(INPUT_WIDTHS):
        d, c, b = (axis.astype(np.uint64) for axis in np.ogrid[first_dataset : first_dataset + datasets, 5:8, :width])
        words = mix(mix(np.uint64(2**63 + port) + golden * (c + 1)) + golden * ((b << 32) + d // 64 + 1))
        inputs[port] = packed(words >> d % 64 & 1 == 1)
    keys = {port: Random(2**63 + port) for port in inputs}
    made = run(start(target, datasets, first_dataset=first_dataset, threads=2), keys, datasets, 3, first_cycle=5)
    assert_equal(made, run(start(target, datasets), inputs, datasets, 3))


@every_target
def test_each_data_sets_first_unmasked_mismatch_is_reported(start, target):
    inputs, outputs, _ = modelled(600, 4)
    wrong = {port: values.copy() for port, values in outputs.items()}
    wrong[5][599, 1, 2] ^= 1 << 21
    wrong[0][599, 2] ^= 1
    wrong[4][64, 3] ^= 1 << 63
    wrong[2][64, 3] ^= 1
    wrong[3][7, 0] ^= 2
    expected = {port: Expected(values) for port, values in wrong.items()}
    expected[3] = Expected(wrong[3], np.array([[0xFFFFD]], np.uint32))
    found = start(target, 600, threads=2).run(Burst(10, 4, inputs, expected=expected))
    assert np.flatnonzero(found.cycle >= 0).tolist() == [64, 599]
    assert (found.cycle[64], found.port[64], found.seen[64].tolist()) == (13, 2, [outputs[2][64, 3], 0, 0])
    assert (found.cycle[599], found.port[599], found.seen[599].tolist()) == (11, 5, outputs[5][599, 1].tolist())


def test_some_rows_of_some_data_sets_can_be_read(start):
    seen = start(supported_targets()[0], 190).read_memory(1, 1, range(3, 5), range(10, 13), range(70, 131))
    np.testing.assert_array_equal(seen, packed(Model(KERNELS, PLAN, 190).memories[1][3:5, 70:131, 10:13], 8))


def test_a_shared_memory_takes_no_room_for_each_data_set(start):
    setup = Setup(supported_targets()[0], 0, 6400)
    saved = memory_needed(start.bundle, setup) - memory_needed(start.bundle, replace(setup, shared_memories=SHARED))
    assert saved == INSTANCES * 90 * (67 * 6400 // 8 - 16)


def test_a_memory_that_cannot_be_allocated_is_a_run_error(tmp_path):
    top, block = PLAN.blocks
    vast = replace(block, memories=tuple(replace(memory, depth=1 << 50) for memory in block.memories))
    bundle = write_bundle(tmp_path, KERNELS, replace(PLAN, blocks=(top, vast)), supported_targets()[:1])
    with pytest.raises(RunError, match="out of memory"):
        CpuEngine(bundle, Setup(supported_targets()[0], 0, 64))
