"""C models and checkpoints, on the packed engine and on the way between it and the lanes."""

import logging
from contextlib import closing

import numpy as np
import pytest

from gatec_runtime.engines.cpu import CpuEngine, supported_targets
from gatec_runtime.engines.engine import Burst, Random, Setup
from gatec_runtime.engines.models.engine import ModelledEngine
from gatec_runtime.engines.packed import choice
from gatec_runtime.engines.packed.trial import TrialEngine
from tests.behaviour.checks import assert_same_ports
from tests.behaviour.places import on_engine
from tests.models.chips import IMAGES, build

RUN = {"random": 1, "cycles": 24, "images": IMAGES}


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    return build(tmp_path_factory.mktemp("gates"), model=None)


@pytest.fixture(scope="module")
def modelled(tmp_path_factory):
    return build(tmp_path_factory.mktemp("modelled"))


@pytest.mark.parametrize("datasets", [1, 70])
def test_models_beside_the_packed_engine_give_what_gates_give(gates, modelled, datasets):
    wanted = on_engine("lanes", gates.run, **RUN, datasets=datasets)
    assert len(np.unique(wanted["y"])) > 12
    assert_same_ports(on_engine("packed", modelled.run, **RUN, datasets=datasets), wanted)


def test_a_part_with_models_moves_to_the_lanes(modelled, monkeypatch):
    bundle, moves, move = modelled._bundle, [], TrialEngine._move_to_lanes
    monkeypatch.setattr(choice, "time_of", lambda *_: 1e12)
    monkeypatch.setattr(TrialEngine, "_move_to_lanes", lambda self: moves.append(move(self)))
    inputs = {port: Random(port) for port in bundle.plan.parts[0].input_ports.tolist()}
    seen = np.zeros((2, 3, 200), np.uint8)
    for kind, y in zip((TrialEngine, CpuEngine), seen, strict=True):
        with closing(ModelledEngine(bundle, Setup(supported_targets()[0], 0, 3), kind)) as engine:
            for start in (0, 100):
                engine.run(Burst(start, 100, inputs, {0: y[:, start : start + 100]}))
    assert len(moves) == 1 and len(np.unique(seen[0, :, 100:])) > 100
    np.testing.assert_array_equal(*seen)


@pytest.mark.parametrize("kind", ["gates", "modelled"])
@pytest.mark.parametrize(("before", "after"), [("packed", "lanes"), ("lanes", "packed")])
def test_a_checkpoint_of_one_engine_is_resumed_on_the_other(request, tmp_path, caplog, kind, before, after):
    chip = request.getfixturevalue(kind)
    options = RUN | {"datasets": 3, "checkpoint": tmp_path, "checkpoint_every": 13, "resume": True}
    unbroken = on_engine(before, chip.run, **options)
    with caplog.at_level(logging.INFO):
        assert_same_ports(on_engine(after, chip.run, **options), unbroken)
    assert "resuming at cycle 13" in caplog.text
