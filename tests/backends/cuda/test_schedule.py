"""Chunks, run here on Python's integers under the rules of the GPU, must compute what their kernel does."""

from dataclasses import replace

import numpy as np
import pytest

from gatec.backends.cuda.cut import cut
from gatec.backends.cuda.dataflow import dataflow
from gatec.backends.cuda.schedule import Step, schedule
from gatec.optimise.mapping import map_guarded, optimise
from tests.optimise.circuits import evaluate, literals, random_kernel

LANES = 64


def scheduled(kernel, **limits):
    flow = dataflow(map_guarded(optimise(kernel), ternary=True)[0])
    return schedule(flow, cut(flow, **limits))


def lop3(table, a, b, c):
    return (table >> (4 * a + 2 * b + c) & 1).astype(int)


def run_chunks(plan, inputs, state):
    """A wave reads scratch as the waves before left it, and may not write a slot that it reads."""
    scratch, next_state, outputs = {}, state.copy(), {}
    for wave in range(plan.wave_count):
        written, read = {}, set()
        sources = {Step.LOAD_STATE: state, Step.LOAD_INPUT: inputs, Step.LOAD_SCRATCH: scratch}
        sinks = {Step.STORE_STATE: next_state, Step.STORE_OUTPUT: outputs, Step.STORE_SCRATCH: written}
        for chunk in (chunk for chunk in plan.chunks if chunk.wave == wave):
            registers = {}
            for step, value, a, b, c, number in chunk.steps.tolist():
                if step in sinks:
                    sinks[step][number] = registers[value]
                elif step in sources:
                    registers[value] = sources[step][number].astype(int)
                    read |= {number} if step == Step.LOAD_SCRATCH else set()
                elif step == Step.SET:
                    registers[value] = np.full(LANES, number)
                else:
                    registers[value] = lop3(number, registers[a], registers[b], registers[c])
        assert not read & written.keys()
        scratch |= written
    return np.array([outputs[number] for number in range(len(outputs))], bool), next_state


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("chunk_operations", "most_live"), [(1, 232), (30, 232), (400, 12), (2000, 232)])
def test_chunks_compute_their_kernel_within_their_limits(seed, chunk_operations, most_live):
    kernel = random_kernel(seed, inputs=30, outputs=40, slots=50, gates=1500)
    plan = scheduled(kernel, chunk_operations=chunk_operations, most_live=most_live)
    assert max(chunk.operations for chunk in plan.chunks) <= 1.3 * chunk_operations
    assert max(chunk.live for chunk in plan.chunks) <= most_live + 3  # with the operands just loaded

    random = np.random.default_rng(seed)
    inputs, state = (random.integers(2, size=(count, LANES), dtype=bool) for count in (30, 50))
    outputs, next_state = run_chunks(plan, inputs, state)
    np.testing.assert_array_equal(outputs, evaluate(kernel, inputs, state, []))
    np.testing.assert_array_equal(next_state, state)


def test_slots_of_scratch_are_reused():
    plan = scheduled(random_kernel(0, inputs=30, outputs=40, slots=50, gates=1500), chunk_operations=30)
    assert plan.scratch_slots < np.count_nonzero(plan.scratch >= 0) * 0.75


def test_a_kernel_that_does_nothing_has_no_waves():
    plan = scheduled(replace(random_kernel(0, inputs=3, outputs=5, commits=False), outputs=literals([])))
    assert (plan.wave_count, plan.chunks, plan.scratch_slots) == (0, (), 0)
