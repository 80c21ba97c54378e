"""One testbench with two exports, in each simulator."""

import ctypes
import re
import shutil
from pathlib import Path

import pytest

from tests.export.simulators import call, export, icarus, verilator
from tests.tools import gatec, need

HERE = Path(__file__).parent
BENCH = HERE / "bench.v"
MODELS = ("chip/model.v", "relay/model.v")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """The exports are moved after they are made."""
    made, folder = tmp_path_factory.mktemp("made"), tmp_path_factory.mktemp("moved")
    gatec("export", HERE / "chip.v", "--keep-nets", "stages.*", "--keep-nets", "is_open", "-o", made / "chip")
    export(made, HERE / "relay.v", "relay")
    for name in ("chip", "relay"):
        shutil.move(made / name, folder)
    return folder


@pytest.fixture(scope="module")
def wanted(folder):
    printed = icarus(folder, BENCH, HERE / "chip.v", HERE / "relay.v")
    assert len(set(printed.splitlines())) > 200
    return printed


@pytest.mark.parametrize("modules", ["-m chip/gatec -m relay/gatec", "-L chip -L relay -m gatec", "-L relay -m gatec"])
def test_icarus_prints_what_it_does_on_the_netlists(folder, wanted, modules):
    assert icarus(folder, *modules.split(), BENCH, *MODELS) == wanted


def test_verilator_prints_the_same(folder, wanted):
    assert verilator(folder, BENCH, *MODELS, folder / "chip/libgatec.so", folder / "relay/libgatec.so") == wanted


def test_simulating_needs_no_python(folder, wanted):
    icarus(folder, "-L", "chip", "-m", "gatec", BENCH, *MODELS)
    assert call(folder, need("vvp"), "sim", env={}) == wanted


def test_a_model_refuses_the_module_of_another_export(folder):
    error = icarus(folder, "-L", "chip", "-m", "gatec", "relay/model.v", status=2)
    assert re.search(r"relay/model.v and .*chip/libgatec.so do not belong together", error)


def test_a_model_refuses_a_library_that_was_written_later(folder, tmp_path):
    shutil.copytree(folder / "relay", tmp_path / "out")
    icarus(tmp_path, "-L", "out", "-m", "gatec", "out/model.v")
    (wanted_name,) = set(re.findall(r"gatec_open\w+", (tmp_path / "out/model.v").read_text()))
    (tmp_path / "relay.v").write_text((HERE / "relay.v").read_text().replace("q <= d", "q <= ~d"))
    export(tmp_path, "relay.v")
    assert "do not belong together" in call(tmp_path, need("vvp"), "sim", status=2)
    assert hasattr(ctypes.CDLL(folder / "relay/libgatec.so"), wanted_name)
    assert not hasattr(ctypes.CDLL(tmp_path / "out/libgatec.so"), wanted_name)


def test_exports_of_two_versions_refuse_to_run_together(folder, tmp_path, monkeypatch):
    monkeypatch.setattr("gatec.export.library._FLAGS", ("-fvisibility=hidden", "-DLAYOUT=1"))
    other = export(tmp_path, HERE / "relay.v")
    error = icarus(folder, "-L", "chip", "-m", "gatec", BENCH, "chip/model.v", other / "model.v", status=2)
    assert "come from different versions of gatec" in error


def test_a_module_without_its_library_says_so(folder, tmp_path):
    shutil.copytree(folder / "relay", tmp_path / "out")
    icarus(tmp_path, "-L", "out", "-m", "gatec", "out/model.v")
    (tmp_path / "out/libgatec.so").unlink()
    assert "keep the files of an export together" in call(tmp_path, need("vvp"), "sim", status=2)
