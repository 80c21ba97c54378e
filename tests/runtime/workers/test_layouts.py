"""Results do not depend on parts, copies, batches or the selection; and what a machine can take."""

import dataclasses
import json
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import gatec_runtime
from gatec_runtime import RunError
from gatec_runtime.engines import host
from tests.fake_cuda import environment
from tests.runtime.chip import IMAGES, assert_same, model, stimulus
from tests.tools import gatec

RANDOM = {"random": 5, "init": "random:6", "datasets": 200, "cycles": 40, "images": IMAGES}
BOTH = ("cpu", "sm_90")


@pytest.mark.parametrize(("parts", "datasets"), [(1, 1), (1, 64), (2, 63), (3, 65), (4, 1000), (8, 3)])
def test_any_number_of_parts_and_data_sets_matches_the_model(bundle, parts, datasets):
    inputs = stimulus(datasets, 150)
    expected = model(inputs)[0]
    outputs = gatec_runtime.load(bundle(parts)).run(inputs, images=IMAGES, expect=expected)
    assert outputs.report["parts"] == parts
    assert_same(outputs, expected)


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        (1, {"copies": 3}),
        (1, {"datasets_at_once": 37, "threads": 3}),
        (1, {"select": "70:135"}),
        (2, {"select": "101:110", "copies": 2, "datasets_at_once": 8}),
        (4, {"datasets_at_once": 130}),
    ],
)
def test_random_inputs_and_state_go_by_the_data_sets_number(chip, bundle, parts, options):
    rows = slice(*map(int, options.get("select", "0:200").split(":")))
    whole = chip.run(**RANDOM)
    outputs = gatec_runtime.load(bundle(parts)).run(**RANDOM, **options)
    assert_same(outputs, {port: array[rows] for port, array in whole.items()})


def test_two_runs_of_one_bundle_work_at_once_from_threads(bundle):
    chip, inputs = gatec_runtime.load(bundle(2)), stimulus(64, 300)
    with ThreadPoolExecutor() as pool:
        for outputs in pool.map(lambda _: chip.run(inputs, images=IMAGES), range(2)):
            assert_same(outputs, model(inputs)[0])


def test_data_sets_that_do_not_fit_run_in_batches(chip, monkeypatch):
    options = {**RANDOM, "datasets": 20_000, "cycles": 5}
    whole = chip.run(**options)
    monkeypatch.setattr(host, "free_memory", lambda: 6_000_000)
    outputs = chip.run(**options)
    assert 64 <= outputs.report["datasets_at_once"] < 20_000
    assert_same(outputs, whole)


def test_a_run_that_cannot_fit_is_refused_with_the_parts_that_would(run, monkeypatch):
    assert "fits" in run("--stimulus in.npz --dry-run --output got.npz").out
    assert not os.path.exists("got.npz")
    monkeypatch.setattr(host, "free_memory", lambda: 10_000)
    for extra in ("", "--dry-run"):
        assert re.search(r"does not fit.*--parts \d+", run(f"--stimulus in.npz {extra}", status=3).err)


@pytest.mark.parametrize(
    "files",
    [
        {
            "list": "0::/job/step",
            "job/memory.max": "9000",
            "job/memory.current": "5000",
            "job/memory.stat": "anon 4000\ninactive_file 1000",
            "job/step/memory.max": "max",
            "job/cpu.max": "50000 100000",
        },
        {
            "list": "4:memory:/job\n3:cpu,cpuacct:/job",
            "memory/job/memory.limit_in_bytes": "7000",
            "memory/job/memory.usage_in_bytes": "2000",
            "cpu,cpuacct/cpu.cfs_quota_us": "100000",
            "cpu,cpuacct/cpu.cfs_period_us": "100000",
        },
    ],
)
def test_a_containers_limits_count(files, tmp_path, monkeypatch):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(host, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(host, "_CGROUP_LIST", tmp_path / "list")
    assert (host.free_memory(), host.usable_cores()) == (5000, 1)


def test_a_device_that_is_not_there_is_an_error(chip, monkeypatch):
    bare = dataclasses.replace(host.survey(False), cpu_targets=("other",), no_gpu="no driver")
    monkeypatch.setattr(host, "survey", lambda with_gpus: bare)
    with pytest.raises(RunError, match=r"--device cuda cannot be used: no driver$"):
        chip.run(**RANDOM, device="cuda")
    with pytest.raises(RunError, match="no target that runs here"):
        chip.run(**RANDOM)


def test_the_cpu_is_suggested_only_if_the_bundle_can_run_there(chip, monkeypatch):
    plain = dataclasses.replace(host.survey(False), no_gpu="no driver")
    monkeypatch.setattr(host, "survey", lambda with_gpus: plain)
    with pytest.raises(RunError, match="no driver, or run with --device cpu"):
        chip.run(**RANDOM, device="cuda")


def test_a_run_says_when_gpus_are_shared_or_idle(run, bundle):
    line = ["--stimulus", "in.npz", "--expect", "out.npz", "--image", "*.rom=roms.npy", "--report", "r.json"]
    done = gatec("run", bundle(4, BOTH), *line, "--device", "cuda", env=environment(devices=3))
    assert "4 parts share 3 GPUs" in done.stderr
    report = json.loads(Path("r.json").read_text())
    assert (report["device"], report["target"], len(report["devices"])) == ("cuda", "sm_90", 3)
    warning = gatec("run", bundle(), *line, env=environment(devices=1)).stderr
    assert "leaving a GPU idle" in warning and "--target sm_90" in warning


@pytest.mark.parametrize("vectors", ["vectors.npz", "folder/"])
def test_memory_does_not_grow_with_the_cycles(run, bundle, vectors):
    peaks = []
    for cycles in (5_000, 25_000):
        w = np.full((64, cycles, 2), 21, np.uint64)
        for name, port, array in (("in_", "w", w), ("out_", "z", w ^ np.array([2**64 - 1, 63], np.uint64))):
            os.makedirs(f"{name}folder", exist_ok=True)
            np.savez(name + vectors, **{port: array}) if "npz" in vectors else np.save(f"{name}folder/{port}", array)
        line = f"--random 1 --stimulus in_{vectors} --expect out_{vectors} --output again_{vectors} --report r.json"
        subprocess.run([bundle() / "run", *line.split(), "--device", "cpu"], check=True)
        peaks.append(json.loads(Path("r.json").read_text())["peak_memory_bytes"])
    assert peaks[1] - peaks[0] < 3 * w.nbytes / 6
