"""The example in designs/testbench, through its Makefile."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.export.simulators import call
from tests.tools import ROOT, need


@pytest.fixture(scope="module")
def make(tmp_path_factory):
    folder = shutil.copytree(ROOT / "designs/testbench", tmp_path_factory.mktemp("example") / "copy")
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    need("iverilog")
    return lambda *words: call(folder, need("make"), "--silent", *words, env=environment)


def test_the_verilog_bench_prints_the_same_on_rtl_gates_and_export(make):
    (last_line,) = {make("icarus", f"DUT={dut}").splitlines()[-1] for dut in ("rtl", "gates", "gatec")}
    assert last_line.startswith("passed: 2000 bytes")


@pytest.mark.parametrize("dut", ["gates", "gatec"])
def test_the_cocotb_test_passes(make, dut):
    need("cocotb-config")
    assert "PASS=1 FAIL=0" in make("cocotb", f"DUT={dut}")
