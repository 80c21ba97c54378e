from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmarks.peers import report, rocket, simulators
from benchmarks.peers.designs import Design
from gatec_runtime.errors import RunError
from tests.tools import need

FIGURES = {
    "mac8": {"gates": 88848, "gatec": 8e6, "gatec_one": 4e4, "verilator_rtl": 1e6, "verilator": 1e4, "abc": 5e4},
    "aes": {"gates": 10965, "gatec": 1234567, "gatec_one": 1e5},
}


def test_the_tables_hold_what_was_measured_and_nothing_else():
    rocket = {"gates": 9, "gatec_one": 5e4, "gatec_programs": 3e6, "verilator_rtl": 1e5, "verilator_programs": 1.5e5}
    ratios, rates = report.tables({"rocket": rocket} | FIGURES).replace(report.TIMES, "x").split("\n\n")
    assert ratios.splitlines()[2:] == [
        "| 1 data set, against Verilator on the RTL | 0.500x | 0.0400x |  |",
        "| 1 data set, against Verilator on the netlist |  | 4.00x |  |",
        "| 1,024 programs, against Verilator on the RTL | 20.0x |  |  |",
        "| 4,096 data sets, against Verilator on the RTL |  | 8.00x |  |",
        "| 4,096 data sets, against Verilator on the netlist |  | 800x |  |",
        "| 4,096 data sets, against ABC `&sim` |  | 160x |  |",
    ]
    assert "| gatec, 4,096 data sets |  | 8,000,000 | 1,230,000 |" in rates.splitlines()


def test_each_of_rockets_programs_has_its_own_seed_and_checksum(tmp_path):
    last_words = [image.read_text().split()[-1] for image in rocket.write_programs(tmp_path, 20).images]
    assert len({word[:8] for word in last_words}) == len({word[8:] for word in last_words}) == 20


def test_a_program_that_ends_in_another_cycle_stops_the_benchmark():
    ends = {}
    for image, simulator, cycle in (("a.hex", "gatec", 7), ("b.hex", "gatec", 8), ("a.hex", "Verilator", 7)):
        rocket.check_end(ends, Path(image), simulator, cycle)
    with pytest.raises(RunError, match=r"b\.hex ends in cycle 9 in Verilator, but in 8 in gatec"):
        rocket.check_end(ends, Path("b.hex"), "Verilator", 9)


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
