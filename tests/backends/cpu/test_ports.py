"""Values of every size pass through the engine unchanged, wherever their arrays lie."""

import threading
from dataclasses import replace

import numpy as np
import pytest

from gatec.backends.cpu.targets import TARGETS
from gatec_runtime.bundle.plan import Port
from gatec_runtime.engines.cpu import CpuEngine, supported_targets
from gatec_runtime.engines.engine import Burst, Expected, Setup
from tests.backends.cpu.chips import packed, side_by_side, write_bundle
from tests.optimise.circuits import Circuit

WIDTHS = (1, 3, 8, 9, 24, 33, 64, 128, 130)
CYCLES = 700


@pytest.fixture(scope="module", params=[*supported_targets(), "as wide as avx512"])
def start(request, tmp_path_factory):
    """Starts a chip that copies each input to an output. Portable code with wide tiles serves on any processor."""
    circuit = Circuit(sum(WIDTHS))
    kernels, ports = [circuit.kernel(circuit.inputs)], tuple(Port(f"p{width}", width) for width in WIDTHS)
    plan, numbers = side_by_side(kernels), np.arange(len(WIDTHS), dtype=np.int32)
    part = replace(plan.parts[0], input_ports=numbers, output_ports=numbers)
    plan = replace(plan, inputs=ports, outputs=ports, parts=(part,))
    target = request.param if request.param in TARGETS else "portable"
    with pytest.MonkeyPatch.context() as patch:
        if target != request.param:
            patch.setitem(TARGETS, target, replace(TARGETS[target], tile_words=8))
        bundle = write_bundle(tmp_path_factory.mktemp("bundle"), kernels, plan, [target])
    return lambda datasets: CpuEngine(bundle, Setup(target, 0, datasets, threads=2))


def aligned(shape, dtype):
    size = np.prod(shape) * dtype.itemsize
    room = np.full(size + 64, 0xA5, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


def random_values(datasets):
    random = np.random.default_rng(datasets)
    return [packed(random.integers(2, size=(datasets, CYCLES, width), dtype=bool)) for width in WIDTHS]


@pytest.mark.parametrize("row_cycles", [768, 771])
@pytest.mark.parametrize("datasets", [1, 70, 200, 650])
def test_bursts_fill_their_part_of_the_rows_and_nothing_else(start, datasets, row_cycles):
    engine, given = start(datasets), random_values(datasets)
    rows = [aligned((datasets + 1, row_cycles, *values.shape[2:]), values.dtype) for values in given]
    wanted = [each.copy() for each in rows]
    for first, stop in ((1, 2), (2, 64), (64, 384), (384, 389), (389, CYCLES)):
        inputs, outputs = ({p: a[:datasets, first:stop] for p, a in enumerate(arrays)} for arrays in (given, rows))
        engine.run(Burst(first, stop - first, inputs, outputs))
        for port, values in inputs.items():
            wanted[port][:datasets, first:stop] = values
            np.testing.assert_array_equal(rows[port], wanted[port])


def test_one_wrong_bit_of_any_port_is_found(start):
    given = dict(enumerate(random_values(650)))
    expected = {port: Expected(values.copy()) for port, values in given.items()}
    places = [(81 * port, CYCLES - 1 - 77 * port) for port in given]
    for port, place in enumerate(places):
        expected[port].values[place] ^= 1
    found = start(650).run(Burst(0, CYCLES, given, expected=expected))
    assert [(row, found.cycle[row]) for row in np.flatnonzero(found.cycle >= 0)] == places
    assert found.port[found.cycle >= 0].tolist() == list(given)


def test_a_thread_with_a_small_stack_can_run_a_burst(start):
    engine, given = start(70), dict(enumerate(random_values(70)))
    outputs = {port: np.zeros_like(values) for port, values in given.items()}
    usual = threading.stack_size(128 << 10)  # musl's default
    try:
        thread = threading.Thread(target=engine.run, args=[Burst(0, CYCLES, given, outputs)])
        thread.start()
    finally:
        threading.stack_size(usual)
    thread.join()
    np.testing.assert_equal(outputs, given)
