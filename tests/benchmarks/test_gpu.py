"""The command for a machine with a real GPU, cut down and run under the stand-in."""

import json
import subprocess
import sys

import pytest

from benchmarks.gpu import prepare
from tests.fake_cuda import environment

COUNTER = "tests/behaviour/prepared/counter-1"
JOBS = [
    {"name": "sound", "bundle": COUNTER, "arguments": ["--random", "1", "--datasets", "3", "--cycles", "9"]},
    {"name": "no inputs", "bundle": COUNTER, "arguments": []},
]


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    kit, folder = tmp_path_factory.mktemp("kit"), tmp_path_factory.mktemp("prepared")
    prepare.add_suite(kit, ["sm_90"], "counter-1")
    prepare.pack(kit, JOBS, folder)
    return folder


def run(prepared, **driver):
    command = [sys.executable, "run.py", "results.json", "-k", "counter-1"]
    status = subprocess.run(command, cwd=prepared, env=environment(**driver), capture_output=True).returncode
    return status, json.loads((prepared / "results.json").read_text())


def test_the_results_name_the_card_and_what_passed_and_failed(prepared):
    status, results = run(prepared, devices=1)
    assert (status, results["passed"]) == (1, False)
    assert "not a GPU" in results["gpus"][0]["name"]
    assert (results["suite"]["passed"], results["suite"]["tests"]) == (True, 1)
    sound, failed = results["benchmarks"]
    assert (sound["passed"], sound["cycles"], sound["device_name"]) == (True, 9, results["gpus"][0]["name"])
    assert not failed["passed"] and "error" in failed["output"]


def test_a_machine_without_a_card_does_not_pass(prepared):
    status, results = run(prepared, devices=0)
    assert (status, results["passed"]) == (3, False)
    assert "no GPU" in results["error"]
