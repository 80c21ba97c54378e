"""`Chip` and `Simulation`."""

import subprocess
import sys

import numpy as np
import pytest

import gatec_runtime
from gatec_runtime import CheckFailed, InputError
from tests.runtime.chip import IMAGES, assert_same, model, stimulus


@pytest.mark.parametrize(("parts", "copies"), [(1, 1), (2, 2)])
def test_stepping_gives_the_outputs_of_a_run_and_eval_changes_nothing(bundle, parts, copies):
    inputs = stimulus(5, 20)
    expected = model(inputs)[0]
    with gatec_runtime.load(bundle(parts)).start(datasets=5, images=IMAGES, copies=copies) as sim:
        for cycle in range(20):
            now = {port: array[:, cycle] for port, array in expected.items()}
            sim.eval({"d": 99})
            assert_same(sim.eval({port: array[:, cycle] for port, array in inputs.items()}), now)
            assert_same(sim.step(), now)
        assert sim.cycle == 20


def test_wide_inputs_take_pythons_integers_and_keep_their_values(chip):
    with chip.start(datasets=2, images=IMAGES) as sim:
        assert sim.eval()["z"].tolist() == [[2**64 - 1, 63]] * 2
        sim.step({"w": [1 << 69, -2]})
        assert sim.step({"d": 1})["z"].tolist() == [[2**64 - 1, 31], [1, 0]]


def test_a_poked_register_is_seen_by_peek_and_by_the_chip(bundle):
    with gatec_runtime.load(bundle(2)).start(datasets=3, images=IMAGES, copies=2) as sim:
        sim.poke("s[11].u.q", [7, 8, 9])
        assert sim.peek("s[11].u.q").tolist() == sim.eval()["y"].tolist() == [7, 8, 9]


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"rts": 1}, "did you mean 'rst'"),
        ({"a": 16}, "too wide"),
        ({"a": np.array([1, 99])}, "data set 1: the value 99"),
        ({"a": [1, 2, 3]}, "3 values for 2 data sets"),
        ({"a": 1.5}, "must be integers"),
    ],
)
def test_a_refused_step_leaves_the_simulation_as_it_was(chip, inputs, message):
    with chip.start(datasets=2, images=IMAGES) as sim:
        with pytest.raises(InputError, match=message):
            sim.step({"w": 1, **inputs})
        assert (sim.cycle, sim.eval()["z"][0, 0]) == (0, 2**64 - 1)
    with pytest.raises(InputError, match="closed"):
        sim.step()


def test_a_mistyped_option_gets_the_nearest(chip):
    with pytest.raises(InputError, match="did you mean 'images'"):
        chip.run(stimulus(1, 1), image=IMAGES)


@pytest.mark.parametrize(
    "options",
    [
        {"stimulus": 5},
        {"stimulus": {1: 3}},
        {"hold": "a=1"},
        {"dump": "*.ram=d.npy"},
        {"reset": ("rst", 0)},
        {"select": (1, 2, 3)},
        {"select": 1.5},
        {"until": 3},
    ],
)
def test_an_option_of_the_wrong_form_is_refused(chip, options):
    with pytest.raises(InputError, match="takes"):
        chip.run(random=1, cycles=1, **options)


def test_none_leaves_an_option_at_its_default(chip):
    outputs = chip.run(random=1, cycles=2, images=None, hold=None, device=None, copies=None, select=[3, 5])
    assert outputs["ticks"].tolist() == [[5, 6]] * 2


def test_a_failed_check_raises_and_carries_the_results(chip):
    with pytest.raises(CheckFailed, match="0 of 2 passed, 0 failed, 2 timed out") as failure:
        chip.run(stimulus(2, 2), images=IMAGES, until="done")
    assert failure.value.outputs["ticks"].tolist() == [[5, 6]] * 2
    assert failure.value.outputs.report["timed_out"] == 2


def test_a_script_needs_no_main_guard_and_never_imports_the_compiler(bundle, tmp_path):
    (tmp_path / "script.py").write_text(
        "import sys, gatec_runtime\n"
        f"outputs = gatec_runtime.load({str(bundle(2))!r}).run(random=1, cycles=3)\n"
        "print(outputs['ticks'].tolist(), 'gatec' in sys.modules)\n"
    )
    assert subprocess.check_output([sys.executable, tmp_path / "script.py"], text=True) == "[[5, 6, 7]] False\n"
