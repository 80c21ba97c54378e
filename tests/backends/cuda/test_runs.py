"""How a run uses the driver, and how it ends when the driver or the card lets it down."""

import ctypes.util
import os
import re
import subprocess
import sys
from collections import Counter

import pytest

from gatec_runtime.engines.cuda.cards import best_target
from tests.behaviour.bundles import compile_design
from tests.fake_cuda import environment
from tests.tools import gatec


def run(bundle, *options, status, env):
    """Gives the diagnostics. The run has a session of its own, so whatever outlives it can be found."""
    command = [sys.executable, bundle / "run", "--device", "cuda", "--random", 1, *options]
    shared_before = set(os.listdir("/dev/shm"))
    with subprocess.Popen(
        list(map(str, command)), env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True
    ) as process:
        errors = process.communicate(timeout=300)[1].decode()
    assert (process.returncode, "Traceback" in errors) == (status, False), errors
    with pytest.raises(ProcessLookupError):
        os.killpg(process.pid, 0)
    assert not {name for name in set(os.listdir("/dev/shm")) - shared_before if "gatec" in name or "psm_" in name}
    return errors


@pytest.mark.parametrize(
    ("driver", "message"),
    [
        ({"devices": 0}, "finds no GPU"),
        ({"driver": 12080}, "driver is too old: it supports CUDA 12.8"),
        ({"fail": "cuInit:1:35"}, "driver is too old.*error 35"),
        ({"target": "sm_89"}, r"no cubin for .*\(sm_89\): it has only sm_90; compile it with --target sm_89"),
        ({"fail": "cuMemAlloc:5@1"}, "part 1.*GPU 1.*out of memory"),
        ({"fail": "cuGraphLaunch:9@1"}, "part 1.*GPU 1.*launch failed"),
    ],
    ids=["no card", "old driver", "a code that the bindings lack", "no cubin", "out of memory", "launch failure"],
)
def test_a_failure_ends_the_whole_run_and_names_its_cause(ring, driver, message):
    errors = run(ring, "--datasets", 64, "--cycles", 10**9, status=3, env=environment(**driver))
    assert re.search(message, errors), errors


@pytest.mark.skipif(bool(ctypes.util.find_library("cuda")), reason="this machine has a driver")
def test_no_driver_is_named(ring):
    assert "no NVIDIA driver" in run(ring, "--datasets", 1, "--cycles", 1, status=3, env=None)


def test_a_run_that_cannot_fit_is_refused_before_it_allocates(ring, tmp_path):
    driver = environment(memory="16K", log=tmp_path / "calls")
    errors = run(ring, "--datasets", 64, "--cycles", 5, "--dry-run", status=3, env=driver)
    assert re.search(r"does not fit.*--parts \d+", errors)
    assert "cuMemAlloc" not in (tmp_path / "calls").read_text()


def test_waves_take_one_graph_launch_for_many_cycles_and_a_run_gives_back_all_that_it_took(tmp_path):
    bundle = compile_design(tmp_path, "counter", 1, ["sm_90"])
    driver = environment(log=tmp_path / "calls") | {"GATEC_GPU_RESIDENT": "0"}
    run(bundle, "--datasets", 64, "--cycles", 2000, status=0, env=driver)
    calls = Counter((tmp_path / "calls").read_text().split())
    assert 0 < calls["cuGraphLaunch"] < 2000 / 4
    for made, freed in [
        ("cuMemAlloc", "cuMemFree"),
        ("cuMemHostAlloc", "cuMemFreeHost"),
        ("cuModuleLoadData", "cuModuleUnload"),
        ("cuDevicePrimaryCtxRetain", "cuDevicePrimaryCtxRelease"),
    ]:
        assert calls[made] == calls[freed] > 0


@pytest.mark.parametrize(
    ("gpu", "targets", "chosen"),
    [
        ("sm_89", ["avx2", "sm_80", "sm_89"], "sm_89"),
        ("sm_89", ["sm_80", "sm_86", "sm_90"], "sm_86"),
        ("sm_86", ["sm_89"], None),
        ("sm_90", ["sm_89"], None),
        ("sm_103", ["sm_100"], "sm_100"),
        ("sm_120", ["sm_100"], None),
        ("sm_89", ["sm_87"], None),
    ],
)
def test_a_card_takes_the_latest_cubin_of_its_architecture(gpu, targets, chosen):
    assert best_target(gpu, targets) == chosen


def test_doctor_tests_each_card_and_names_one_that_fails():
    done = gatec("doctor", status=3, env=environment(devices=2, fail="cuLaunchKernel@1"))
    assert re.search(r"portable +passed\n +GPU 0 +passed\n +GPU 1 +FAILED: .*launch failed", done.stdout)
    assert "failed on GPU 1" in done.stderr
