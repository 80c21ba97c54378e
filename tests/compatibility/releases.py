"""Each release, taken from the git history, and what it stores."""

import io
import os
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.models.chips import CHAIN, MODEL, UNIT
from tests.runtime.chip import ROMS, SOURCE
from tests.tools import ROOT, missing, need

RELEASES = ["1870acd"]

RUN = ["--random", "1", "--reset", "rst", "--init", "random:2", "--image", "*.rom=roms.npy", "--datasets", "70"]
RUN += ["--cycles", "25"]
SAVING = ["--checkpoint", "saved", "--checkpoint-every", "11", "--resume"]
MODELLED_RUN = ["--random", "3", "--datasets", "5", "--cycles", "20"]
PROJECT = """\
format = 1
sources = ["pipeline.v"]
top = "pipeline"
clocks = ["clk"]
liberty = []
libraries = []
includes = ["."]
targets = ["cpu", "sm_90"]
parts = 2
parameters = {}
defines = ["UNUSED=1"]
models = {}
"""


@dataclass(frozen=True)
class Gatec:
    """One version of gatec, and the folder in which it works."""

    folder: Path
    packages: Path | None = None
    """None for the one under test."""

    def python(self, *arguments):
        environment = os.environ | ({"PYTHONPATH": str(self.packages)} if self.packages else {})
        command = [sys.executable, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def __call__(self, *arguments):
        return self.python("-m", "gatec", *arguments)

    @property
    def header(self):
        return (self.packages or ROOT / "runtime") / "gatec_runtime" / "native" / "gatec_model.h"


def check_out(commit, folder):
    """Lay the release out as a wheel would."""
    found = subprocess.run([need("git"), "archive", commit], cwd=ROOT, capture_output=True)
    if found.returncode:
        missing(f"the git history does not reach the release {commit}")
    packages = folder / "packages"
    with tarfile.open(fileobj=io.BytesIO(found.stdout)) as archive:
        archive.extractall(packages, filter="data")
    (packages / "runtime" / "gatec_runtime").rename(packages / "gatec_runtime")
    for name in ("templates", "designs"):
        (packages / name).rename(packages / "gatec" / name)
    (folder / "stored").mkdir()
    release = Gatec(folder / "stored", packages)
    assert str(packages) in release.python("-c", "import gatec_runtime; print(gatec_runtime.__file__)")
    return release


def store_everything(gatec):
    folder = gatec.folder
    shutil.copy(SOURCE, folder)
    np.save(folder / "roms.npy", ROMS)
    (folder / "gatec.toml").write_text(PROJECT)
    gatec("compile", "gatec.toml", "-o", "bundle")
    results = [
        "--output",
        "out.npz",
        "--save-stimulus",
        "in.npz",
        "--dump",
        "*.ram=rams.npy",
        "--report",
        "report.json",
    ]
    gatec("run", "bundle", *RUN, *SAVING, *results)
    gatec("run", "bundle", *RUN, "--output", "out.csv", "--save-stimulus", "in.csv")
    gatec("run", "bundle", *RUN, "--output", "out", "--save-stimulus", "in")
    gatec("run", "bundle", *RUN, "--select", "0", "--output", "out.vcd", "--save-stimulus", "in.vcd")
    (folder / "inspect.json").write_text(gatec("inspect", "bundle", "--json"))

    (folder / "modelled.v").write_text(UNIT + CHAIN)
    command = [need("gcc"), "-shared", "-fPIC", f"-I{gatec.header.parent}", MODEL, "-o", folder / "unit.so"]
    subprocess.run(command, check=True)
    gatec("compile", "modelled.v", "--top", "top", "--model", "unit=unit.so", "--target", "cpu", "-o", "modelled")
    gatec("run", "modelled", *MODELLED_RUN, "--output", "modelled.npz")
    return gatec
