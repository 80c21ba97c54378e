import functools
from types import SimpleNamespace

import numpy as np
import pytest

import gatec
import gatec_runtime
from gatec_runtime.cli import main
from tests.runtime.chip import ROMS, SOURCE, model, stimulus


@pytest.fixture(scope="session")
def bundle(tmp_path_factory):
    """The folder of pipeline.v in some number of parts, compiled once."""

    @functools.cache
    def compiled(parts=1, targets=("cpu",)):
        folder = tmp_path_factory.mktemp("bundle") / "pipeline"
        gatec.compile([SOURCE], clocks=["clk"], output=folder, parts=parts, targets=targets)
        return folder

    return compiled


@pytest.fixture
def chip(bundle):
    return gatec_runtime.load(bundle())


@pytest.fixture
def run(bundle, tmp_path, monkeypatch, capsys):
    """The command, in a folder that has in.npz, out.npz and roms.npy for 70 data sets of 40 cycles."""
    monkeypatch.chdir(tmp_path)
    inputs = stimulus(70, 40)
    np.savez("in.npz", **inputs)
    np.savez("out.npz", **model(inputs)[0])
    np.save("roms.npy", ROMS)

    def command(line, status=0, parts=1, roms=True):
        words = line.split() if isinstance(line, str) else line
        folder = str(bundle(parts))
        capsys.readouterr()
        try:
            found = main([folder, *["--image", "*.rom=roms.npy"] * roms, *words])
        except SystemExit as stop:
            found = stop.code
        out, err = capsys.readouterr()
        assert found == status, out + err
        return SimpleNamespace(out=out, err=err)

    return command
