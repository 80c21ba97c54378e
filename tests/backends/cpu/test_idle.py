import numpy as np
import pytest

from gatec.optimise import guards
from gatec.optimise.mapping import map_guarded, optimise
from gatec_runtime.engines.cpu import CpuEngine, supported_targets
from gatec_runtime.engines.engine import Burst, Setup
from tests.backends.cpu.chips import packed, side_by_side, write_bundle
from tests.optimise.circuits import evaluate, gated_kernel


@pytest.mark.parametrize("smallest_class", [2, 5])
def test_skipping_idle_logic_changes_no_result(tmp_path, monkeypatch, smallest_class):
    """With one or two data sets, each enable is often off in the whole tile."""
    monkeypatch.setattr(guards, "_WORTH_A_CLASS", smallest_class)
    kernels = [gated_kernel(seed, name=f"gated{seed}") for seed in range(25)]
    assert np.mean([np.mean(map_guarded(optimise(kernel), ternary=True)[1].class_of != 0) for kernel in kernels]) > 0.1
    targets = supported_targets()[:2]
    bundle, random = write_bundle(tmp_path, kernels, side_by_side(kernels), targets), np.random.default_rng(1)
    start = random.integers(2, size=(len(kernels), 24, 2, 40), dtype=bool)
    inputs = random.integers(2, size=(3, 8, 2, 40), dtype=bool)
    state = start.copy()
    outputs = [
        np.concatenate(
            [evaluate(k, bits.reshape(8, -1), own.reshape(24, -1), ()) for k, own in zip(kernels, state, strict=True)]
        )
        for bits in inputs
    ]
    outputs = np.reshape(outputs, (3, -1, 2, 40))
    for target in targets:
        for datasets in (1, 2):
            engine, live = CpuEngine(bundle, Setup(target, 0, datasets)), np.uint64(2**datasets - 1)
            for trial in range(40):
                for group, bits in enumerate(start):
                    engine.write_state(group, 0, packed(bits[None, :, :datasets, trial], 8))
                wanted = packed(outputs[:, :, :datasets, trial].transpose(2, 0, 1))
                seen = np.zeros(wanted.shape, wanted.dtype)
                engine.run(Burst(0, 3, {0: packed(inputs[:, :, :datasets, trial].transpose(2, 0, 1))}, {0: seen}))
                assert (seen == wanted).all()
                ended = np.concatenate([engine.read_state(group, 0, 1) for group in range(len(kernels))])
                assert (ended & live == packed(state[:, :, :datasets, trial], 8)).all()
