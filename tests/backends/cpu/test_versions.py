"""A kernel's general and busy versions give the same results, and the engine runs the cheaper."""

from dataclasses import replace

import numpy as np
import pytest

from gatec_runtime.engines.cpu import CpuEngine, records, supported_targets
from gatec_runtime.engines.engine import Burst, Setup
from tests.backends.cpu.chips import packed, side_by_side, write_bundle
from tests.optimise.circuits import Circuit, evaluate, literals, resettable_kernel

every_target = pytest.mark.parametrize("target", supported_targets())
INSTANCES = 3


def is_busy(engine):
    return bool(records.Habit.from_address(engine._workspaces[0].habits).is_busy)


def repeated(kernel):
    """A plan in which each instance has inputs of its own."""
    plan, inputs, outputs = side_by_side([kernel]), INSTANCES * kernel.input_count, INSTANCES * len(kernel.outputs)
    (part,) = plan.parts
    signals = 2 + literals(range(inputs)).reshape(-1, INSTANCES)
    part = replace(
        part,
        signal_count=2 + inputs + outputs,
        groups=(replace(part.groups[0], instances=literals(range(INSTANCES))),),
        wirings=(replace(part.wirings[0], inputs=signals, first_output=2 + inputs),),
        steps=(replace(part.steps[0], stop=INSTANCES),),
        output_signals=2 + inputs + literals(range(outputs)),
    )
    ports = {"inputs": (replace(plan.inputs[0], width=inputs),), "outputs": (replace(plan.outputs[0], width=outputs),)}
    return replace(plan, parts=(part,), **ports)


def run_and_check(engine, kernel, state, inputs):
    """`inputs` is of shape (cycles, bits, instances, datasets), and `state` follows the engine's."""
    cycles, _, _, datasets = inputs.shape
    wanted = np.array([evaluate(kernel, bits.reshape(len(bits), -1), state, ()) for bits in inputs])
    wanted, given = (packed(bits.reshape(cycles, -1, datasets).transpose(2, 0, 1)) for bits in (wanted, inputs))
    seen = np.zeros(wanted.shape, wanted.dtype)
    engine.run(Burst(0, cycles, {0: given}, {0: seen}))
    np.testing.assert_array_equal(seen, wanted)


@every_target
@pytest.mark.parametrize(("datasets", "threads"), [(1, 1), (70, 2), (1100, 1)])
def test_a_reset_in_a_single_lane_is_obeyed(tmp_path, target, datasets, threads):
    kernel, random = resettable_kernel(), np.random.default_rng(datasets)
    bundle = write_bundle(tmp_path, [kernel], repeated(kernel), [target])
    engine = CpuEngine(bundle, Setup(target, 0, datasets, threads=threads))
    assert engine._layout.program.busy[0]
    inputs = random.random((90, kernel.input_count, INSTANCES, datasets)) < 0.5
    inputs[:, 0], inputs[:, 1] = True, False
    for cycle in range(10, 80, 5):
        inputs[cycle, cycle % 2, random.integers(INSTANCES), random.choice([0, datasets // 2, datasets - 1])] ^= True
    state = random.random((kernel.slot_count, INSTANCES, datasets)) < 0.5
    engine.write_state(0, 0, packed(state.transpose(1, 0, 2), 8))
    run_and_check(engine, kernel, state.reshape(len(state), -1), inputs)


@every_target
def test_the_version_follows_the_work(tmp_path, target):
    """Four registers load one word, each under its own enable. Only busy code reads each bit of that once."""
    width, random = 200, np.random.default_rng(0)
    circuit = Circuit(4 + width, 4 * width)
    enables, word = circuit.inputs[:4], circuit.inputs[4:]
    loads = {i: circuit.choose(enables[i // width], word[i % width], slot) for i, slot in enumerate(circuit.state)}
    kernel = circuit.kernel(circuit.state[::25], loads)
    engine = CpuEngine(write_bundle(tmp_path, [kernel], repeated(kernel), [target]), Setup(target, 0, 64))
    state = np.zeros((kernel.slot_count, INSTANCES * 64), bool)
    for cycles, busy in ((30, False), (30, True), (80, False), (20, True)):
        inputs = random.random((cycles, kernel.input_count, INSTANCES, 64)) < 0.5
        inputs[:, :4] &= busy
        run_and_check(engine, kernel, state, inputs)
        assert is_busy(engine) == busy
