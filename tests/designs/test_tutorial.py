"""Runs the commands of docs/tutorial.md, and holds each to the output that the page shows."""

import json
import re
from xml.etree import ElementTree

import pytest

from gatec.designs.processor import model, programs
from tests.pages import follow
from tests.tools import need

RESET_CYCLES = 4


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    need("iverilog")
    return follow("tutorial.md", tmp_path_factory.mktemp("walk"))


def predicted(number):
    """A program fails at the check after the first subtraction that meets the bug. `done` shows a cycle later."""
    run = model.execute(programs.program(number), limit=1000)
    if run.first_exposed is not None:
        return programs.name(number), "fail", RESET_CYCLES + run.first_exposed + 2
    return programs.name(number), run.status, min(RESET_CYCLES + run.instructions, 999)


def test_exactly_the_programs_that_meet_the_bug_fail_and_the_endless_one_times_out(folder):
    results = json.loads((folder / "report.json").read_text())["results"]
    wanted = [predicted(number) for number in range(2000)]
    assert [(result["name"], result["status"], result["cycle"]) for result in results] == wanted
    assert [name for name, status, _ in wanted if status == "timeout"] == [programs.name(programs.ENDLESS)]
    assert len({cycle for _, _, cycle in wanted}) > 100


def test_the_waveform_shows_the_missing_carry(folder):
    waveform = (folder / "failure.vcd").read_text()
    code = re.search(r"module lookahead.*?\$var wire 4 (\S+) carry", waveform, re.DOTALL)[1]
    before = waveform[: waveform.rindex("\n#", 0, waveform.index(f"{0x607000:b} "))]  # the check that fails
    assert int(re.findall(rf"^b([01]+) {re.escape(code)}$", before, re.MULTILINE)[-1], 2) == 0b0111


def test_ci_gets_a_test_case_for_each_program(folder):
    cases = ElementTree.parse(folder / "results.xml").iter("testcase")
    assert [case.get("name") for case in cases] == [programs.name(number) for number in range(1000)]
