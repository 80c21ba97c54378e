from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.peers import report, simulators
from benchmarks.peers.designs import Design
from gatec_runtime.errors import RunError
from tests.tools import need

FIGURES = {
    "mac8": {"gates": 88848, "gatec": 8e6, "gatec_one": 4e4, "verilator_rtl": 1e6, "verilator": 1e4, "abc": 5e4},
    "aes": {"gates": 10965, "gatec": 1234567, "gatec_one": 1e5},
}


def test_each_ratio_is_judged_against_its_goal():
    rows = report.tables(FIGURES).replace(report.TIMES, "x").splitlines()
    assert "| `mac8`, against Verilator on its RTL | 8.00x | 6x | 10x | met |" in rows
    assert "| `mac8`, against ABC `&sim` | 160x | 40x | 80x | aim met |" in rows
    assert "| `mac8`, against Verilator on the netlist | 800x | 1,000x | 2,000x | **missed** |" in rows
    assert "| gatec, 4,096 data sets | 8,000,000 | 1,230,000 |" in rows


def test_the_chart_has_a_bar_for_each_rate():
    chart = ElementTree.fromstring(report.chart(FIGURES, "A & B"))
    assert len([bar for bar in chart.findall("{*}rect") if bar.get("x")]) == 7


def test_a_peer_that_disagrees_stops_the_benchmark(tmp_path):
    need("iverilog")
    (tmp_path / "delay.v").write_text(
        "module delay(input c, a, output q);\nreg r;\nalways @(posedge c) r <= a;\nassign q = r;\nendmodule\n"
    )
    design = Design("delay", "delay", "c", (tmp_path / "delay.v",))
    vars(design)["ports"] = {"input": [("a", 1)], "output": [("q", 1)]}  # in place of asking Yosys
    inputs = np.array([[1, 0, 1, 1, 0, 0, 1, 0]], np.uint8).T
    simulators.run_icarus(design, simulators.Sample(inputs, np.roll(inputs, 1), (), tmp_path), 0)
    with pytest.raises(RunError, match="Icarus and gatec differ in cycle 0"):
        simulators.run_icarus(design, simulators.Sample(inputs, inputs, (), tmp_path), 0)
