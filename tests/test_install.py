"""gatec away from its checkout: installed from a wheel and from a git URL, and as a bundle with only NumPy."""

import os
import shutil
import site
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest

import gatec
from tests.tools import ROOT, need


def call(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def environment(folder, packages):
    """A new Python that sees these folders of packages, but none of their editable installs."""
    call(sys.executable, "-m", "venv", "--without-pip", folder)
    (next(folder.glob("lib/python*/site-packages")) / "borrowed.pth").write_text("\n".join(map(str, packages)))
    return folder / "bin" / "python"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    for name in ("gatec", "runtime", "templates", "designs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__", "*.egg-info"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    git = [need("git"), "-C", folder, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        call(*git, *command)
    return folder


def test_the_demo_passes_from_a_wheel_built_from_a_git_url(repository, tmp_path):
    pip = [sys.executable, "-m", "pip", "--disable-pip-version-check"]
    call(*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", tmp_path, f"git+file://{repository}")
    (wheel,) = tmp_path.glob("*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert {name.split("/")[0] for name in names if "dist-info" not in name} == {"gatec", "gatec_runtime"}

    python = environment(tmp_path / "python", site.getsitepackages())
    call(*pip, "--python", python, "install", "--no-deps", "--no-index", "--ignore-installed", wheel)
    assert str(tmp_path) in call(python, "-c", "import gatec.templates as t; print(t.__file__)", cwd=tmp_path)
    assert "64 of 64 exact" in call(python.with_name("gatec"), "demo", cwd=tmp_path)


def test_a_copied_read_only_bundle_runs_twice_at_once_with_only_numpy(tmp_path):
    (tmp_path / "sum.v").write_text(
        "module sum (input clk, input [7:0] a, output reg [15:0] s); always @(posedge clk) s <= s + a * a; endmodule"
    )
    gatec.compile(tmp_path / "sum.v", output=tmp_path / "first", parts=2)
    bundle = Path(shutil.move(tmp_path / "first", tmp_path / "moved here"))
    call("chmod", "-R", "a-w", bundle)
    before = sorted(bundle.rglob("*"))

    (tmp_path / "packages").mkdir()
    for path in Path(np.__file__).parent.parent.glob("numpy*"):
        (tmp_path / "packages" / path.name).symlink_to(path)
    python = environment(tmp_path / "python", [tmp_path / "packages"])
    a = np.arange(30, dtype=np.uint16).reshape(3, 10)
    np.savez(tmp_path / "in.npz", a=a)
    variables = {"PATH": f"{python.parent}{os.pathsep}{os.defpath}"}
    runs = [
        subprocess.Popen([bundle / "run", "--stimulus", "in.npz", "--output", name], cwd=tmp_path, env=variables)
        for name in ("one.npz", "two.npz")
    ]
    assert [run.wait() for run in runs] == [0, 0]
    for name in ("one.npz", "two.npz"):
        assert np.array_equal(np.load(tmp_path / name)["s"], np.cumsum(a * a, axis=1) - a * a)
    assert sorted(bundle.rglob("*")) == before
    call("chmod", "-R", "u+w", bundle)
