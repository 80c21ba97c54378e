"""Runs the commands of docs/unknowns.md."""

import json

from tests.pages import blocks, follow


def test_the_page_goes_from_each_failure_to_its_cause(tmp_path):
    (tmp_path / "timer.v").write_text(*blocks("unknowns.md", "verilog"))
    (tmp_path / "test.csv").write_text(*blocks("unknowns.md", "csv"))
    report = json.loads((follow("unknowns.md", tmp_path) / "report.json").read_text())
    assert report["results"][0]["unknown_sources"][0] == "busy" and report["fills"]["varies"]
