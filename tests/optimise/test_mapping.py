import numpy as np
import pytest

from gatec.optimise.mapped import OPERATION
from gatec.optimise.mapping import map_busy, map_guarded, optimise
from gatec_runtime.bundle.logic import AND, INPUT, READ, XOR
from tests.optimise.circuits import (
    Circuit,
    evaluate,
    full_adder_of_nands,
    gated_kernel,
    multiply_accumulate,
    random_kernel,
    resettable_kernel,
    values_of,
)

MAPPERS = {
    "ternary": lambda kernel: map_guarded(optimise(kernel), ternary=True)[0],
    "binary": lambda kernel: map_guarded(optimise(kernel), ternary=False)[0],
}


@pytest.mark.parametrize("mapper", MAPPERS)
def test_mapping_keeps_every_function(mapper):
    random = np.random.default_rng(0)
    kernels = [random_kernel(seed, 2 + seed % 9, 30, slots=seed % 12, gates=150) for seed in range(40)]
    for kernel in (*kernels, *map(gated_kernel, range(10)), multiply_accumulate(2, 4)):
        inputs, state = (random.random((count, 2000)) < 0.5 for count in (kernel.input_count, kernel.slot_count))
        mapped = MAPPERS[mapper](kernel)
        values = values_of(mapped, inputs, state)
        assert (values[mapped.outputs] == evaluate(kernel, inputs, state, ())).all()
        assert (values[mapped.next_values] == state[mapped.next_slots]).all()


@pytest.mark.parametrize(("mapper", "operations"), [("ternary", 2), ("binary", 5)])
def test_a_full_adder_is_found_among_nands(mapper, operations):
    circuit = Circuit(3)
    kernel = circuit.kernel(full_adder_of_nands(circuit, *circuit.inputs))
    assert MAPPERS[mapper](kernel).operation_count == operations


def test_two_input_targets_get_only_operations_that_they_have():
    mapped = MAPPERS["binary"](random_kernel(1, 10, 60, slots=30, gates=1000))
    assert set(mapped.table[mapped.kind == OPERATION].tolist()) == {0xC0, 0xFC, 0x3C, 0x0C, 0x30, 0x0F}


def test_a_reads_bits_lie_together_after_its_address():
    mapped = MAPPERS["ternary"](random_kernel(2, 10, 60, gates=1000, memories=((9, 50), (20, 9))))
    for number, read in enumerate(mapped.reads):
        bits = np.flatnonzero((mapped.kind == READ) & (mapped.operands[:, 0] == number))
        assert (np.diff(bits) == 1).all()
        assert read.address.max() < bits.min()


def test_a_chain_of_100_000_gates_is_halved():
    circuit = Circuit(100_001)
    value = circuit.inputs[0]
    for step, other in enumerate(circuit.inputs[1:]):
        value = circuit.node(XOR if step % 2 else AND, value, other)
    assert MAPPERS["ternary"](circuit.kernel([value])).operation_count == 50_000


def test_an_enable_guards_its_cone_but_not_what_an_output_needs_too():
    circuit = Circuit(601, 1)
    enable, *data = circuit.inputs
    values = [data[0]]
    for other in data[1:]:
        values.append(circuit.nand(values[-1], other))
    kernel = circuit.kernel([values[99]], {0: circuit.choose(enable, values[-1], circuit.state[0])})
    mapped, guards = map_guarded(optimise(kernel), ternary=False)
    (guard,) = guards.literals[1]
    assert (mapped.kind[guard >> 1], mapped.operands[guard >> 1, 0], guard & 1) == (INPUT, 0, 0)
    assert np.count_nonzero(guards.class_of) == 500 + 3


def test_resets_of_either_level_are_found_among_inputs_and_slots():
    kernel = resettable_kernel()
    resets = optimise(kernel).resets
    assert (resets.inputs.tolist(), resets.slots.tolist()) == ([0], [2 * (kernel.slot_count - 1) + 1])
    assert not optimise(multiply_accumulate()).resets


@pytest.mark.parametrize(("ternary", "operations_a_flip_flop"), [(True, 1), (False, 2)])
def test_busy_code_is_right_while_the_resets_are_off_and_spends_nothing_on_them(ternary, operations_a_flip_flop):
    kernel, random = resettable_kernel(), np.random.default_rng(0)
    inputs, state = (random.random((count, 500)) < 0.5 for count in (kernel.input_count, kernel.slot_count))
    inputs[0], state[-1] = True, False
    mapped = map_busy(optimise(kernel), ternary)
    values = values_of(mapped, inputs, state)
    assert (values[mapped.outputs] == evaluate(kernel, inputs, state, ())).all()
    assert (values[mapped.next_values] == state[mapped.next_slots]).all()
    nots = np.count_nonzero((mapped.kind == OPERATION) & (mapped.table == 0x0F))
    assert mapped.operation_count - nots == operations_a_flip_flop * (kernel.slot_count - 1)
