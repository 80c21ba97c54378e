"""The command for a machine with a real GPU, cut down and run under the stand-in."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from benchmarks.gpu import journal, prepare
from benchmarks.gpu import run as command
from tests.fake_cuda import environment

SUITE = """
import json, os, pathlib, time, pytest
from gatec_runtime.engines.cuda.context import Context
from gatec_runtime.engines.cuda.driver import call

pytestmark = pytest.mark.gpu
held = Context(0)  # so that a spoiled context stays spoiled

def test_fault():
    with held.current():
        call("cuCtxSynchronize")
        call("cuCtxSynchronize")

def test_after_the_fault():
    with held.current():
        call("cuMemGetInfo")

def test_crash():
    os._exit(1)

def test_after_the_crash():
    pass

def test_a_result_of_this_process_is_on_disk():
    for _ in range(200):
        suite = json.loads(pathlib.Path(os.environ["RESULTS"]).read_text())["suite"]
        if suite["each"]["test_after_the_crash"]["outcome"] == "passed":
            return
        time.sleep(0.1)
    pytest.fail("it was not saved")
"""

HANG = "import os, time; os.symlink(f'/proc/{os.getpid()}', f'hung-{os.getpid()}'); time.sleep(60)"


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    kit, folder = tmp_path_factory.mktemp("kit"), tmp_path_factory.mktemp("prepared")
    prepare.add_suite(kit, ["sm_90"], "counter-1")
    (kit / "tests" / "behaviour" / "test_planted.py").write_text(SUITE)
    jobs = prepare.add_core(kit, ["sm_90"], datasets=40, cycles=24)
    del jobs[0]["ways"]
    jobs[1]["ways"] = jobs[1]["ways"][1:2]
    prepare.pack(kit, [*jobs, {"name": "no inputs", "bundle": "core", "arguments": []}], folder)
    return folder


def run(prepared, *options, **driver):
    words = [sys.executable, "run.py", "results.json", *options]
    variables = environment(**driver) | {"RESULTS": str(prepared / "results.json")}
    status = subprocess.run(words, cwd=prepared, env=variables, capture_output=True).returncode
    return status, json.loads((prepared / "results.json").read_text())


def test_kernels_are_rebuilt_for_another_card_and_the_results_name_what_passed_and_failed(prepared):
    status, results = run(prepared, "--rebuild", "-k", "counter-1", devices=1, target="sm_89")
    assert (status, results["passed"]) == (1, False)
    assert "not a GPU" in results["gpus"][0]["name"] and "NVRTC" in results["rebuilt_with"]
    assert (results["suite"]["passed"], results["suite"]["tests"]) == (True, 1)
    *sound, failed = results["benchmarks"]
    assert {(each["passed"], each["target"], each["datasets"]) for each in sound} == {(True, "sm_89", 40)}
    assert sound[0]["matching"] == 40 and sound[2]["name"] == "core, 40 programs, GATEC_GPU_RESIDENT=0"
    assert not failed["passed"] and "error" in failed["output"]


def test_the_suite_goes_on_after_a_fault_or_a_crash_and_saves_each_result_as_it_comes(prepared):
    _, results = run(prepared, "-k", "planted", devices=1, fail="cuCtxSynchronize:2")
    outcomes = [test["outcome"] for test in results["suite"]["each"].values()]
    assert outcomes == ["failed", "passed", "did not end", "passed", "passed"]


@pytest.fixture
def kit(tmp_path, monkeypatch):
    """With 450 seconds on a clock that moves only while a process is in `HANG`."""
    clock = SimpleNamespace(now=0)

    def monotonic():
        clock.now += 20 * any(map(Path.exists, tmp_path.glob("hung-*")))
        return clock.now

    monkeypatch.setattr(command, "time", SimpleNamespace(monotonic=monotonic))
    return command.Kit(tmp_path, deadline=450)


def test_a_benchmark_that_hangs_leaves_time_for_the_later_ones(kit):
    report = json.dumps({"evaluations_per_second": 7})
    for name, script in {"hung": HANG, "sound": f"open('report.json', 'w').write({report!r})"}.items():
        (kit.folder / name).mkdir()
        (kit.folder / name / "run").write_text(script)
    jobs = [{"name": name, "bundle": name, "arguments": [], "ways": ["WAY=0"]} for name in ("hung", "sound")]
    results = list(command.run_jobs(kit, jobs))
    assert [each.get("output") for each in results] == ["out of time", "out of time", None, None]
    assert results[3] == {"name": "sound, WAY=0", "passed": True, "evaluations_per_second": 7}


def test_the_suite_goes_on_after_a_hang_until_its_share_of_the_time_is_spent(kit, monkeypatch):
    monkeypatch.setitem(sys.modules, "journal", journal)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    shutil.copy(journal.__file__, kit.folder)
    tests = "".join(f"def test_{number}(): {HANG if number % 2 else 'pass'}\n" for number in range(12))
    (kit.folder / "tests/behaviour").mkdir(parents=True)
    (kit.folder / "tests/behaviour/test_hangs.py").write_text(f"import pytest\npytestmark = pytest.mark.gpu\n{tests}")
    saved = []
    command.run_suite(kit, "", saved.append)
    outcomes = [test["outcome"] for test in saved[-1]["each"].values()]
    assert outcomes[:4] == ["passed", "did not end"] * 2 and outcomes[-1] == "not run"
    assert not saved[-1]["passed"] and saved[-1]["output"].endswith("out of time")


def test_a_machine_without_a_card_does_not_pass(prepared):
    status, results = run(prepared, devices=0)
    assert (status, results["passed"]) == (3, False)
    assert "no GPU" in results["error"]
