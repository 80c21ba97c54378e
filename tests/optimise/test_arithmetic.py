import numpy as np
import pytest

from gatec.optimise.mapping import map_guarded, optimise
from gatec.optimise.network import from_kernel, in_order, is_in_order
from gatec.optimise.sums.rebuild import rebuild_sums
from gatec_runtime.bundle.logic import AND, XOR
from tests.optimise.circuits import Circuit, evaluate, number, random_kernel, values_of
from tests.optimise.sums import Arithmetic, dot_product

STYLES = ("gates", "mux", "nands")


def outputs_of(network, inputs):
    assert is_in_order(network)
    return values_of(network, inputs, None)[network.roots >> 1] ^ (network.roots & 1)[:, None]


def tangled_sums(seed, inputs=11):
    """Sums of products, constants and each other's bits, of which some gates are changed or read from outside."""
    random = np.random.default_rng(seed)
    circuit = Arithmetic(inputs)
    pool, outputs = [0, 1, *circuit.inputs], []

    def pick(count, among=pool):
        return [among[i] ^ (random.random() < 0.2) for i in random.integers(len(among), size=count)]

    for _ in range(random.integers(1, 4)):
        width, first = int(random.integers(4, 13)), len(circuit.nodes)
        rows = [pick(width) for _ in range(random.integers(1, 4))]
        rows += circuit.product_rows(pick(4, circuit.inputs), pick(3), width, random.random() < 0.5)
        rows = circuit.two_rows([*rows, pick(width)], STYLES[random.integers(3)])
        bits = circuit.look_ahead(*rows, reach=random.choice([4, 1000, 1000]))[: width + random.integers(2)]
        inner = list(range(2 * first, 2 * len(circuit.nodes), 2)) or [0]
        outputs += bits[random.integers(3) :] + pick(int(random.random() < 0.2), inner)
        pool += bits
    if random.random() < 0.4:
        place = random.integers(inputs + 1, len(circuit.nodes))
        kind, a, b = circuit.nodes[place]
        circuit.nodes[place] = (AND + XOR - kind, a, b) if random.integers(2) else (kind, a ^ 1, b)
    return circuit.kernel(outputs)


def test_rebuilding_keeps_every_function_for_every_input():
    inputs = np.arange(1 << 11) >> np.arange(11)[:, None] & 1 == 1
    smaller = 0
    for seed in range(300):
        kernel = tangled_sums(seed) if seed % 10 else random_kernel(seed, 11, 30, gates=400, commits=False)
        network = from_kernel(kernel)
        rebuilt = rebuild_sums(network)
        assert (outputs_of(rebuilt, inputs) == evaluate(kernel, inputs, inputs[:0], ())).all(), seed
        smaller += rebuilt is not network
    assert smaller > 100


@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("signed", [False, True])
def test_a_partial_product_costs_three_operations_or_six_of_two_inputs(style, signed):
    kernel = dot_product(length=6, bits=8, width=20, style=style, signed=signed)
    inputs = np.random.default_rng(0).random((96, 500)) < np.linspace(0, 1, 500)
    factors = np.array([number(bits) - signed * 256 * bits[-1] for bits in inputs.reshape(12, 8, -1)])
    for ternary, most in ((True, 3), (False, 6.3)):
        mapped, _ = map_guarded(optimise(kernel), ternary)
        total = number(values_of(mapped, inputs, None)[mapped.outputs])
        assert (total == (factors[::2] * factors[1::2]).sum(axis=0) % 2**20).all()
        assert mapped.operation_count <= most * 6 * 64


@pytest.mark.parametrize("width", [16, 33, 63])
def test_lookahead_becomes_a_ripple(width):
    circuit = Arithmetic(2 * width)
    kernel = circuit.kernel(circuit.look_ahead(circuit.inputs[:width], circuit.inputs[width:]))
    assert map_guarded(optimise(kernel), ternary=True)[0].operation_count == 2 * width


@pytest.mark.parametrize("width", [48, 100])
def test_an_adder_that_loses_only_very_long_carries_still_loses_them(width):
    circuit = Arithmetic(2 * width)
    xs, ys = circuit.inputs[:width], circuit.inputs[width:]
    bits = circuit.look_ahead(xs, ys)
    all_pass = xs[0]
    for x, y in zip(xs[1:40], ys[1:40], strict=True):
        all_pass = circuit.node(AND, all_pass, circuit.node(XOR, x, y))
    _, half, carry = circuit.nodes[bits[40] >> 1]
    half, carry = (half, carry) if half == circuit.node(XOR, xs[40], ys[40]) else (carry, half)
    bits[40] = circuit.node(XOR, half, circuit.node(AND, carry, all_pass ^ 1))
    kernel = circuit.kernel(bits)
    inputs = np.array([[1] * width + [1] + [0] * (width - 1)], bool).T  # all ones, plus one
    outputs = outputs_of(rebuild_sums(from_kernel(kernel)), inputs)
    assert np.flatnonzero(outputs).tolist() == [40, width]


@pytest.mark.parametrize("through_a_read", [False, True])
def test_a_loop_is_noticed(through_a_read):
    circuit = Circuit(2, memories=[(1, 2)])
    first = circuit.node(AND, *circuit.inputs)
    between = circuit.read(0, [first])[0] if through_a_read else first
    network = from_kernel(circuit.kernel([circuit.node(XOR, between, circuit.inputs[0])]))
    assert is_in_order(in_order(network))
    network.operands[first // 2 + 1, 0] = network.roots[0] >> 1
    assert not is_in_order(in_order(network))


def test_a_tangle_of_xors_and_a_chain_of_sums_do_not_keep_a_product_from_being_rebuilt():
    def operations(with_product, with_others):
        circuit, outputs = Arithmetic(148), []
        if with_product:
            rows = circuit.product_rows(circuit.inputs[:8], circuit.inputs[8:16], 16, signed=True)
            outputs += circuit.look_ahead(*circuit.two_rows(rows, "gates"))[:16]
        if with_others:
            total = circuit.inputs[16:32]
            for bit in circuit.inputs[48:]:
                feedback = circuit.node(XOR, total[-1], bit)
                total = [feedback, *(circuit.node(XOR, x, feedback * (i % 5 == 4)) for i, x in enumerate(total[:-1]))]
            for turn in range(100):
                total = circuit.look_ahead(total, circuit.inputs[32 + turn : 48 + turn])[:16]
                outputs += total
        return map_guarded(optimise(circuit.kernel(outputs)), ternary=True)[0].operation_count

    assert operations(True, False) < 200
    assert operations(True, True) == operations(True, False) + operations(False, True)
