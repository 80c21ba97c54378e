"""A memory behaves alike in each of its forms, and as it changes from one to another."""

import ctypes
from dataclasses import replace

import numpy as np
import pytest

from gatec_runtime.bundle.logic import Write
from gatec_runtime.bundle.plan import Memory
from gatec_runtime.engines.cpu import CpuEngine, supported_targets
from gatec_runtime.engines.engine import Burst, Setup
from tests.backends.cpu.chips import packed, side_by_side, write_bundle
from tests.optimise.circuits import Circuit, evaluate, literals

SHAPES = ((1, 1), (5, 2), (70, 11), (3, 16), (1, 17), (13, 40), (63, 33), (64, 64), (65, 20), (200, 50))
ADDRESS_BITS, BY_LANE = 6, -1
every_target = pytest.mark.parametrize("target", supported_targets())


def make_kernel():
    """Each memory has a read, a write of whole words and a write of single bits. Some addresses are past the end."""
    circuit, random = Circuit(3 * ADDRESS_BITS + 22, memories=SHAPES), np.random.default_rng(0)
    addresses = np.reshape(circuit.inputs[: 3 * ADDRESS_BITS], (3, -1))
    whole, partial, *rest = circuit.inputs[3 * ADDRESS_BITS :]
    outputs, writes = [], []
    for number, (width, depth) in enumerate(SHAPES):
        read, first, second = addresses[:, : depth.bit_length()]
        outputs += circuit.read(number, read)
        single = [circuit.nand(partial, bit) ^ 1 for bit in random.choice(rest, width)]
        for address, enable in ((first, [whole] * width), (second, single)):
            writes.append(Write(number, literals(address), literals(random.choice(rest, width)), literals(enable)))
    return circuit.kernel(outputs, writes=writes)


KERNEL = make_kernel()


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    plan, no_rows = side_by_side([KERNEL]), (np.empty(0, np.int64), np.empty((0, 1), np.uint64))
    memories = tuple(Memory(f"m{i}", *shape, 0, True, *no_rows) for i, shape in enumerate(SHAPES))
    group = replace(plan.parts[0].groups[0], memories=literals(range(len(SHAPES))))
    blocks, parts = (replace(plan.blocks[0], memories=memories),), (replace(plan.parts[0], groups=(group,)),)
    plan = replace(plan, blocks=blocks, parts=parts)
    return write_bundle(tmp_path_factory.mktemp("bundle"), [KERNEL], plan, supported_targets())


def run_and_check(engine, contents, inputs):
    """`inputs` is of shape (cycles, bits, datasets), and `contents` follow the engine's."""
    wanted = packed(np.array([evaluate(KERNEL, bits, bits[:0], contents) for bits in inputs]).transpose(2, 0, 1))
    seen = np.zeros(wanted.shape, wanted.dtype)
    engine.run(Burst(0, len(inputs), {0: packed(inputs.transpose(2, 0, 1))}, {0: seen}))
    np.testing.assert_array_equal(seen, wanted)
    for number, rows in enumerate(contents):
        np.testing.assert_array_equal(engine.read_memory(0, number, range(1), range(rows.shape[1]))[0], packed(rows, 8))


def forms(engine, words):
    """A letter for each word of data sets: tiled, sliced or by lane."""
    return [
        "t" * words
        if memory.tiled
        else "".join("sl"[count == BY_LANE] for count in (ctypes.c_int64 * words).from_address(memory.detours))
        for memory in engine._groups[0]._records
    ]


@every_target
def test_only_data_sets_that_go_their_own_ways_change_form(bundle, target):
    datasets, random = 190, np.random.default_rng(1)
    engine = CpuEngine(bundle, Setup(target, 0, datasets))
    contents = [np.zeros((datasets, depth, width), bool) for width, depth in SHAPES]
    inputs = random.random((3, 12, KERNEL.input_count, datasets)) < 0.5
    for together, cycles, deep in zip((datasets, 64, 0), inputs, ("sss", "sll", "lll"), strict=True):
        cycles[:, : 3 * ADDRESS_BITS, :together] = cycles[:, : 3 * ADDRESS_BITS, :1]
        run_and_check(engine, contents, cycles)
        assert forms(engine, 3) == ["ttt"] * 4 + [deep] * 6


@every_target
@pytest.mark.parametrize(("datasets", "threads"), [(1, 1), (1100, 2)])
def test_contents_can_be_loaded_in_any_form(bundle, target, datasets, threads):
    engine, random = CpuEngine(bundle, Setup(target, 0, datasets, threads=threads)), np.random.default_rng(2)
    contents = [np.zeros((datasets, depth, width), bool) for width, depth in SHAPES]
    for first_row in (0, 1):
        for number, rows in enumerate(contents):
            rows[:, first_row:] = random.integers(2, size=rows[:, first_row:].shape, dtype=bool)
            engine.write_memory(0, number, range(1), first_row, packed(rows[None, :, first_row:], 8))
        run_and_check(engine, contents, random.random((8, KERNEL.input_count, datasets)) < 0.5)
