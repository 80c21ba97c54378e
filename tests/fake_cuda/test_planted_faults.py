"""Faults planted in what gatec really makes do not get past the stand-in."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import gatec
from gatec_runtime.bundle import MANIFEST, digest, seal
from gatec_runtime.bundle.cuda_program import RESIDENT
from gatec_runtime.engines.cuda import ways
from tests import tools
from tests.fake_cuda import environment

DESIGN = """
module top (input clk, input [7:0] a, input [7:0] b, output reg [7:0] y);
  always @(posedge clk) y <= y + a * b;
endmodule
"""


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A folder with a bundle and the vectors that it must match."""
    tools.need("c++")
    folder = tmp_path_factory.mktemp("sound")
    (folder / "top.v").write_text(DESIGN)
    gatec.compile(folder / "top.v", clocks=["clk"], targets=["sm_90"], output=folder / "bundle")
    a, b = np.random.default_rng(1).integers(0, 256, (2, 70, 10))
    np.savez(folder / "in.npz", a=a, b=b)
    np.savez(folder / "out.npz", y=(np.cumsum(a * b, axis=1) - a * b) % 256)
    return folder


@pytest.fixture(params=[False, True], ids=["graph", "resident"])
def resident(request, monkeypatch):
    """A bundle has its logic twice. This says which of the two a run must take."""
    monkeypatch.setenv(ways.RESIDENT, str(int(request.param)))
    return request.param


def plant(sound, resident, folder, pattern, replace):
    """Copy the bundle, and change the last match in the PTX of the logic that will run."""
    shutil.copytree(sound / "bundle", folder)
    logic = [file for file in folder.rglob("*.cubin") if b"lop3.b32 v" in file.read_bytes()]
    [cubin] = [file for file in logic if file.name.startswith(RESIDENT) == resident]
    image = cubin.read_bytes()
    *_, match = re.finditer(pattern, image)
    cubin.write_bytes(image[: match.start(1)] + replace(match[1]) + image[match.end(1) :])
    assert cubin.stat().st_size == len(image)
    manifest = json.loads((folder / MANIFEST).read_text())
    manifest["files"][cubin.relative_to(folder).as_posix()] = digest(cubin.read_bytes())
    (folder / MANIFEST).write_text(json.dumps(manifest | {"identity": seal(manifest)}))
    return folder


def options(sound):
    return ["--device", "cuda", "--stimulus", sound / "in.npz", "--expect", sound / "out.npz"]


def run(sound, bundle, status, **settings):
    return tools.gatec("run", bundle, *options(sound), status=status, env=environment(**settings))


def test_the_sound_bundle_matches_and_the_run_is_reported_under_the_stand_ins_name(sound, resident):
    assert "stand-in" in run(sound, sound / "bundle", 0, races=True).stdout


def test_a_wrong_lop3_table_is_a_mismatch(sound, resident, tmp_path):
    table = rb"lop3\.b32 [^;]*, *0x(\w\w);"
    bundle = plant(sound, resident, tmp_path / "bundle", table, lambda digits: b"%02x" % (int(digits, 16) ^ 0xFF))
    run(sound, bundle, 1)


def test_a_store_past_the_end_of_the_state_fails_the_run(sound, resident, tmp_path):
    store = rb"st\.global\.b32( \[next\+\d\d\d\])"
    bundle = plant(sound, resident, tmp_path / "bundle", store, lambda _: b"[next+9984]")
    said = run(sound, bundle, 3).stderr
    assert "out of bounds" in said and "[next+9984]" in said


@pytest.mark.parametrize(
    ("settings", "status", "message"),
    [
        ({"order": "reverse"}, 1, ""),
        ({"order": "forward", "races": True}, 3, "a launch that this one does not depend on"),
    ],
)
def test_missing_dependencies_between_launches_show(sound, monkeypatch, settings, status, message):
    monkeypatch.setenv(ways.RESIDENT, "0")  # the resident kernel is one launch, and has no graph
    command = [sys.executable, "-m", "tests.fake_cuda.without_dependencies", sound / "bundle", *options(sound)]
    done = subprocess.run(command, env=environment(**settings), cwd=tools.ROOT, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    assert message in done.stderr
