"""`CudaEngine` under the stand-in, against a model, on a plan with every kind of step and of memory."""

from contextlib import closing
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cuda import CudaEngine, memory_needed, ways
from gatec_runtime.engines.cuda.driver import call
from gatec_runtime.engines.engine import Burst, Setup
from tests.backends.cpu import chips
from tests.backends.cpu.chips import INPUT_WIDTHS, INSTANCES, MEMORIES, OUTPUT_WIDTHS, SHARED, Model, packed
from tests.behaviour.places import StandIn

KERNELS, PLAN = chips.make_chip()


@pytest.fixture(scope="module")
def under_stand_in(tmp_path_factory):
    folder = chips.write_bundle(tmp_path_factory.mktemp("bundle"), KERNELS, PLAN, ["sm_90"]).folder
    with closing(StandIn(races=True)) as stand_in:
        yield lambda function, *arguments: stand_in.call(function, folder, *arguments)


def by_port(bits, widths):
    """From booleans of shape (cycles, bits, datasets)."""
    return dict(enumerate(map(packed, np.split(bits.transpose(2, 0, 1), np.cumsum(widths)[:-1], axis=2))))


def compare_with_the_model(folder, datasets, cycles, staging_bytes, variables):
    model, setup = Model(KERNELS, PLAN, datasets), Setup("sm_90", 0, datasets, shared_memories=SHARED)
    inputs = np.random.default_rng(0).integers(2, size=(cycles, sum(INPUT_WIDTHS), datasets), dtype=bool)
    outputs = by_port(np.ones((cycles, sum(OUTPUT_WIDTHS), datasets), bool), OUTPUT_WIDTHS)
    with (
        mock.patch.dict("os.environ", variables),
        mock.patch("gatec_runtime.engines.cuda.layout.STAGING_BYTES", staging_bytes),
        mock.patch("gatec_runtime.engines.cuda.storage.STAGING_BYTES", staging_bytes),
        closing(CudaEngine(Bundle(folder), setup)) as engine,
    ):
        model.load(engine)
        engine.run(Burst(0, cycles, by_port(inputs, INPUT_WIDTHS), outputs))
        for port, expected in by_port(np.array([model.cycle(bits) for bits in inputs]), OUTPUT_WIDTHS).items():
            assert_array_equal(outputs[port], expected)

        real_lanes = packed(np.ones(datasets, bool), 8)
        assert_array_equal(engine.read_state(1, 2, 9) & real_lanes, packed(model.state[1][:, 2:9].swapaxes(0, 1), 8))
        for number, contents in enumerate(model.memories):
            seen = engine.read_memory(1, number, range(INSTANCES), range(MEMORIES[number][1]))
            assert_array_equal(seen, packed(contents, 8))
        some = range(datasets // 2, datasets)
        seen = engine.read_memory(1, 1, range(3, 5), range(10, 13), some)
        assert_array_equal(seen, packed(model.memories[1][3:5, some.start :, 10:13], 8))


@pytest.mark.parametrize(("datasets", "staging_bytes"), [(1, 1 << 24), (70, 40_000)])
@pytest.mark.parametrize("resident", "01")
@pytest.mark.parametrize("by_lane", "01")
def test_outputs_state_and_memories_equal_the_model_in_every_way(
    under_stand_in, datasets, staging_bytes, resident, by_lane
):
    under_stand_in(compare_with_the_model, datasets, 7, staging_bytes, {ways.RESIDENT: resident, ways.BY_LANE: by_lane})


def measure_memory(folder, datasets):
    bundle, setup = Bundle(folder), Setup("sm_90", 0, datasets, shared_memories=SHARED)
    with closing(CudaEngine(bundle, setup)) as engine, engine._context.current():
        free, total = call("cuMemGetInfo")
    return total - free, memory_needed(bundle, setup)


def test_the_memory_that_is_foretold_covers_what_is_taken(under_stand_in):
    taken, foretold = under_stand_in(measure_memory, 2000)
    assert taken <= foretold <= taken + (17 << 20)
