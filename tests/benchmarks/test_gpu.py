"""The command for a machine with a real GPU, cut down and run under the stand-in."""

import json
import subprocess
import sys

import pytest

from benchmarks.gpu import prepare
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

def test_earlier_results_are_on_disk():
    time.sleep(0.5)
    suite = json.loads(pathlib.Path(os.environ["RESULTS"]).read_text())["suite"]
    assert suite["each"]["test_after_the_fault"]["outcome"] == "passed"
"""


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
    command = [sys.executable, "run.py", "results.json", *options]
    variables = environment(**driver) | {"RESULTS": str(prepared / "results.json")}
    status = subprocess.run(command, cwd=prepared, env=variables, capture_output=True).returncode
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
    assert outcomes == ["failed", "passed", "did not end", "passed"]


def test_a_machine_without_a_card_does_not_pass(prepared):
    status, results = run(prepared, devices=0)
    assert (status, results["passed"]) == (3, False)
    assert "no GPU" in results["error"]
