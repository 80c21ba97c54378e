"""The stand-in computes what a card would, and catches what a card might let pass."""

import ctypes
import json
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from cuda.bindings import nvrtc

from gatec.support.toolchain import cached
from tests.fake_cuda import environment
from tests.tools import ROOT, need

SOURCE = Path(__file__).with_name("kernels.cu")
RANDOM = np.random.default_rng(1).integers(0, 1 << 32, 384, np.uint32)
TARGETS = ["sm_75", "sm_90", "sm_120"]


@pytest.fixture(autouse=True)
def compiler():
    return need("c++")


@cache
def cubin(target="sm_90"):
    options = [f"-arch={target}".encode(), b"-lineinfo", b"--no-cache"]

    def build():
        _, program = nvrtc.nvrtcCreateProgram(SOURCE.read_bytes(), b"kernels.cu", 0, [], [])
        assert not nvrtc.nvrtcCompileProgram(program, len(options), options)[0]
        image = bytearray(nvrtc.nvrtcGetCUBINSize(program)[1])
        nvrtc.nvrtcGetCUBIN(program, image)
        return bytes(image)

    return cached("test-cubins", [SOURCE.read_bytes(), *options, str(nvrtc.nvrtcVersion())], build)


def edited(folder, old, new):
    image = cubin().read_bytes()
    assert old in image
    (folder / "edited.cubin").write_bytes(image.replace(old, new))
    return folder / "edited.cubin"


def run(scenario, *arguments, image=None, **settings):
    """A scenario's result, and what the stand-in had to say."""
    done = subprocess.run(
        [sys.executable, "-m", "tests.fake_cuda.scenarios", scenario, image or cubin()],
        input=json.dumps(arguments, default=np.ndarray.tolist),
        env=environment(**settings),
        cwd=ROOT,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


@pytest.mark.parametrize("target", TARGETS)
def test_integer_code_gives_what_the_host_gives(target, compiler, tmp_path):
    corners = [0, 1, 31, 32, 0x7FFFFFFF, 0x80000000, 0xFFFFFFFF]
    pairs = np.concatenate([[(a, b) for a in corners for b in corners], RANDOM.reshape(-1, 2)]).astype(np.uint32)
    subprocess.run([compiler, "-shared", "-fPIC", "-xc++", SOURCE, "-o", tmp_path / "host.so"], check=True)
    workout = ctypes.CDLL(str(tmp_path / "host.so")).workout
    expected = np.zeros((len(pairs), 72), np.uint32)
    for (a, b), row in zip(pairs.tolist(), expected, strict=True):
        workout(ctypes.c_uint32(a), ctypes.c_uint32(b), row.ctypes)
    seen, said = run(
        "kernel", "arithmetic", pairs, expected.size, 4, 70, len(pairs), image=cubin(target), target=target
    )
    assert not said
    np.testing.assert_array_equal(np.reshape(seen, expected.shape), expected)


@pytest.mark.parametrize("target", TARGETS)
def test_votes_shuffles_atomics_and_barriers(target):
    seen, said = run("kernel", "together", RANDOM, 384 * 8, 4, 96, 0, image=cubin(target), target=target, races=True)
    assert not said
    for thread, row in enumerate(np.reshape(seen, (-1, 8)).tolist()):
        block, warp = (RANDOM[thread // size * size :][:size].tolist() for size in (96, 32))
        lane = thread % 32
        assert row == [
            sum(value & 1 for value in block),
            sum((value & 1) << other for other, value in enumerate(warp)),
            warp[lane ^ 5],
            warp[lane - 3 if lane % 8 >= 3 else lane],
            sum((value & 3 == warp[lane] & 3) << other for other, value in enumerate(warp)),
            max(warp),
            any(value % 40 == 0 for value in warp),
            sum(block) % (1 << 32),
        ]


def test_each_lane_takes_its_own_entry_of_a_jump_table():
    assert run("kernel", "jump_table", [2, 0, 1, 0], 4, 1, 4, 0)[0] == [30, 10, 20, 10]


def test_a_wrong_lop3_table_gives_wrong_results(tmp_path):
    a, b, c = RANDOM.reshape(-1, 3).T
    arguments = ("kernel", "majority", RANDOM, 128, 2, 64, 0)
    assert run(*arguments)[0] == (a & b | a & c | b & c).tolist()
    assert run(*arguments, image=edited(tmp_path, b"0xE8;", b"0xEA;"))[0] == (a & b | c).tolist()


@pytest.mark.parametrize(
    ("arguments", "result", "reason"),
    [
        (("increment", [0] * 41, 40, 1, 64, 41), "ILLEGAL_ADDRESS", "offset 160 of an allocation of 160 bytes"),
        (("mirror", [0] * 64, 64, 1, 64, 65), "ILLEGAL_ADDRESS", "offset 256 of 256 bytes of shared memory"),
        (("misaligned", [0] * 8, 1, 1, 1, 0), "MISALIGNED_ADDRESS", "is not a multiple of"),
    ],
)
def test_an_overrun_or_a_misaligned_access_fails_the_launch(arguments, result, reason):
    seen, said = run("kernel", *arguments)
    assert seen == result
    assert reason in said and f"kernel {arguments[0]}" in said


def test_fresh_memory_holds_junk():
    seen, _ = run("kernel", "increment", [0], 100, 1, 1, 0)
    assert len(set(seen)) == 100


@pytest.mark.parametrize("order", ["forward", "reverse"])
def test_a_missing_barrier_gives_wrong_results(order):
    values = RANDOM[:64].tolist()
    assert run("kernel", "mirror", values, 64, 1, 64, 64, order=order, races=True) == (values[::-1], "")
    assert run("kernel", "mirror_without_barrier", values, 64, 1, 64, 64, order=order)[0] != values[::-1]


@pytest.mark.parametrize(
    ("kernel", "blocks", "threads", "reason"),
    [
        ("mirror_without_barrier", 1, 64, "another warp, with no barrier between"),
        ("last_one_wins", 2, 1, "written by another block"),
        ("changes_what_it_takes_for_constant", 1, 1, "although ld.global.nc reads it"),
    ],
)
def test_races_within_a_launch_are_named(kernel, blocks, threads, reason):
    seen, said = run("kernel", kernel, RANDOM[:64], 64, blocks, threads, 64, races=True)
    assert seen == "LAUNCH_FAILED" and reason in said


def test_a_missing_dependency_in_a_graph_shows():
    assert run("two_increments_in_a_graph", True, order="reverse", races=True) == ([12], "")
    assert run("two_increments_in_a_graph", False, order="reverse")[0] == [21]
    seen, said = run("two_increments_in_a_graph", False, order="forward", races=True)
    assert seen == "LAUNCH_FAILED" and "a launch that this one does not depend on" in said


@pytest.mark.parametrize(("captured", "without_the_wait"), [(False, [21]), (True, "STREAM_CAPTURE_UNJOINED")])
def test_a_missing_wait_between_streams_shows(captured, without_the_wait):
    assert run("two_increments_on_two_streams", True, captured, order="reverse") == ([12], "")
    assert run("two_increments_on_two_streams", False, captured)[0] == without_the_wait


def test_pinned_memory_is_read_and_written_only_when_the_host_waits():
    assert run("pinned_copies")[0] == [0, 2]


def test_misuse_of_the_driver_is_refused():
    spoiled = ["STREAM_CAPTURE_UNSUPPORTED", "STREAM_CAPTURE_INVALIDATED"]
    assert run("misuse")[0] == {
        "long copy": "INVALID_VALUE",
        "large block": "INVALID_VALUE",
        "host address": "INVALID_VALUE",
        "cuMemAlloc": spoiled,
        "cuStreamSynchronize": spoiled,
        "freed": ["ILLEGAL_ADDRESS", "ILLEGAL_ADDRESS"],
    }


@pytest.mark.parametrize(("old", "new"), [(b"lop3.b32", b"lop4.b32"), (b"ld.global.u32", b"ld.glibal.u32")])
def test_an_unknown_opcode_or_modifier_is_refused(old, new, tmp_path):
    seen, said = run("load", image=edited(tmp_path, old, new))
    assert seen == "INVALID_PTX" and new.decode() in said


def test_a_cubin_must_suit_the_card_and_the_driver():
    assert run("load", target="sm_100")[0] == "NO_BINARY_FOR_GPU"
    assert run("load", driver=12080)[0] == "INVALID_IMAGE"


def test_devices_have_the_set_number_and_size_and_say_what_they_are():
    seen, _ = run("devices", devices=3, memory="1M")
    assert "stand-in" in seen.pop("name")
    assert seen == {"count": 3, "memory": [1 << 20, 1 << 20], "allocations": ["SUCCESS", "OUT_OF_MEMORY"]}
    assert run("devices", devices=0)[0] == "NO_DEVICE"


def test_a_chosen_call_fails_on_a_chosen_device():
    seen, _ = run("three_launches_on_each_device", fail="cuLaunchKernel:2@1")
    assert seen == [["SUCCESS"] * 3, ["SUCCESS", "LAUNCH_FAILED", "LAUNCH_FAILED"]]


def test_the_wrapper_passes_its_options_on_and_the_exit_status_back():
    program = "from cuda.bindings.driver import *; cuInit(0); raise SystemExit(cuDeviceGetCount()[1])"
    wrapper = [sys.executable, ROOT / "tests/with-fake-cuda", "--devices", "7"]
    assert subprocess.run([*wrapper, sys.executable, "-c", program]).returncode == 7
