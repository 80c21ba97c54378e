"""What a release stored works in this gatec, and no stored form changes under an old version."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import gatec_runtime
from gatec_runtime.bundle import Bundle, cpu_program, cuda_program, tables
from tests.compatibility import forms
from tests.compatibility.releases import MODELLED_RUN, RUN, SAVING
from tests.fake_cuda import environment
from tests.runtime.chip import IMAGES, assert_same, model, stimulus
from tests.tools import gatec


@pytest.fixture
def stored(release, tmp_path, monkeypatch):
    """Work in a copy of what the release stored."""
    monkeypatch.chdir(shutil.copytree(release.folder, tmp_path / "stored"))


def assert_holds(new, old, place=""):
    """JSON may gain keys, and lose or change none."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key], f"{place}/{key}")
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item, place)
    else:
        assert new == old, place


@pytest.mark.parametrize("form", [forms.bundle, forms.checkpoint, forms.model_header])
def test_a_form_that_changed_has_a_new_version(release, current, form):
    (old_version, old), (new_version, new) = form(release), form(current)
    assert new_version > old_version or (new_version, new) == (old_version, old)


def test_every_table_can_still_be_read(release):
    bundle = Bundle(release.folder / "bundle")
    assert bundle.plan.top == "pipeline" and len(bundle.probes.blocks) == len(bundle.plan.blocks)
    on_cpu = tables.load(bundle.read(cpu_program.PROGRAM.format(target=bundle.targets[0])), cpu_program)
    assert len(on_cpu.routines) == len(cuda_program.load_program(bundle).kernels) == len(bundle.plan.kernels)
    assert any(block.model for block in Bundle(release.folder / "modelled").plan.blocks)


def test_a_report_keeps_its_keys(release, current):
    old, new = (json.loads((each.folder / "report.json").read_text()) for each in (release, current))
    assert {key: type(value) for key, value in old.items()} == {key: type(new[key]) for key in old}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_a_bundle_runs(stored, device):
    options = {"env": environment()} if device == "cuda" else {}
    assert "70 of 70 exact" in gatec("run", "bundle", *RUN, "--expect", "out.npz", "--device", device, **options).stdout


def test_a_bundle_with_a_model_runs(stored):
    assert "5 of 5 exact" in gatec("run", "modelled", *MODELLED_RUN, "--expect", "modelled.npz").stdout


def test_a_bundle_fails_and_refuses_with_the_usual_statuses(stored):
    failed = gatec("run", "bundle", *RUN, "--hold", "d=1", "--expect", "out.npz", status=1)
    assert "gatec run bundle" in failed.stdout
    assert "'dd'" in gatec("run", "bundle", *RUN, "--hold", "dd=1", status=2).stderr


def test_a_changed_runtime_is_not_run(stored):
    Path("bundle/gatec_runtime/__init__.py").write_text("raise SystemExit(0)")
    assert "gatec_runtime/__init__.py does not match the manifest" in gatec("run", "bundle", *RUN, status=2).stderr


def test_a_bundle_is_inspected(stored):
    found = gatec("inspect", "bundle", "--json", "--svg", "chip.svg").stdout
    assert_holds(json.loads(found), json.loads(Path("inspect.json").read_text()))
    assert "stage" in Path("chip.svg").read_text() and "sm_90" in gatec("inspect", "bundle").stdout


def test_a_checkpoint_is_resumed(stored):
    done = gatec("run", "bundle", *RUN, *SAVING, "--output", "again.npz", "--dump", "*.ram=again.npy")
    assert "resuming at cycle 22" in done.stderr
    assert_same(np.load("again.npz"), np.load("out.npz"))
    assert np.array_equal(np.load("again.npy"), np.load("rams.npy"))


def test_a_bundle_is_loaded_with_the_public_classes(release):
    chip, inputs = gatec_runtime.load(release.folder / "bundle"), stimulus(3, 9)
    expected = model(inputs)[0]
    outputs = chip.run(inputs, images=IMAGES)
    assert isinstance(outputs, gatec_runtime.Outputs) and outputs.report["datasets"] == 3 and chip.inputs["w"] == 70
    assert_same(outputs, expected)
    with pytest.raises(gatec_runtime.CheckFailed) as failure:
        chip.run(inputs, images=IMAGES, expect={"y": expected["y"] ^ 1})
    assert isinstance(failure.value.outputs, gatec_runtime.Outputs) and failure.value.outputs.report["matching"] == 0
    with pytest.raises(gatec_runtime.InputError, match="no values"):
        chip.run(cycles=1)


def test_a_bundle_is_stepped(release):
    with gatec_runtime.load(release.folder / "bundle").start(2, images=IMAGES) as simulation:
        assert isinstance(simulation, gatec_runtime.Simulation)
        simulation.poke("count", [7, 9])
        assert simulation.step({"d": 1})["ticks"].tolist() == [7, 9]
        assert simulation.peek("count").tolist() == [8, 10]


def test_later_options_may_be_at_their_defaults_and_a_later_format_is_refused(release, tmp_path):
    chip, inputs = gatec_runtime.load(release.folder / "bundle"), stimulus(1, 3)
    assert_same(chip.run(inputs, images=IMAGES, tohost=None, deposit={}, compare_from=0), model(inputs)[0])
    with pytest.raises(gatec_runtime.InputError, match="FST file came after"):
        chip.run(inputs, images=IMAGES, trace=tmp_path / "run.fst")
    with pytest.raises(gatec_runtime.InputError, match="--faults"):
        chip.faults(inputs, images=IMAGES)


def test_an_option_that_came_later_asks_for_a_new_bundle(release):
    program = f"""
import dataclasses, gatec_runtime.options as module
module.Options = dataclasses.make_dataclass("Options", [("later", int, 0)], bases=(module.Options,), frozen=True)
import gatec_runtime
gatec_runtime.load({str(release.folder / "bundle")!r}).run(later=1)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: --later came after the gatec that compiled" in done.stderr


@pytest.mark.parametrize("suffix", [".npz", ".csv", "", ".vcd"])
def test_vectors_replay_on_a_new_bundle(stored, current, suffix):
    files = ["--stimulus", f"in{suffix}", "--expect", f"out{suffix}", "--image", "*.rom=roms.npy", "--init", "random:2"]
    count = 1 if suffix == ".vcd" else 70
    assert f"{count} of {count} exact" in gatec("run", current.folder / "bundle", *files).stdout


def test_a_project_file_compiles_to_the_same_random_run(stored):
    gatec("compile", "gatec.toml", "--target", "cpu", "-o", "bundle")
    assert "70 of 70 exact" in gatec("run", "bundle", *RUN, "--expect", "out.npz").stdout


def test_a_model_that_was_built_for_the_release_compiles_in(stored):
    gatec("compile", "modelled.v", "--top", "top", "--model", "unit=unit.so", "--target", "cpu", "-o", "new")
    assert "5 of 5 exact" in gatec("run", "new", *MODELLED_RUN, "--expect", "modelled.npz").stdout
