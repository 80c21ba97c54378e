import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from gatec_runtime.cli import main
from gatec_runtime.results import report
from tests import tools


def spoil(places):
    expected = dict(np.load("out.npz"))
    for port, dataset, cycles in places:
        expected[port][dataset, cycles] ^= 1
    np.savez("out.npz", **expected)
    return expected


def extents():
    results = json.loads(Path("r.json").read_text())["results"]
    return {r["dataset"]: (r["differing_cycles"], r["differing_ports"]) for r in results if "mismatch" in r}


@pytest.mark.parametrize(("parts", "layout"), [(1, ""), (1, "--datasets-at-once 30"), (2, "--copies 2")])
def test_a_failed_comparison_counts_cycles_and_names_ports(run, parts, layout):
    spoil([("y", 66, [0, 7, 39]), ("first", 66, [7, 8]), ("ticks", 3, [20])])
    summary = run(f"--stimulus in.npz --expect out.npz --report r.json {layout}", status=1, parts=parts).out
    assert "5 cycles differed in 2 data sets, on 3 ports: 'ticks', 'y', 'first'" in summary.splitlines()
    assert extents() == {3: (1, ["ticks"]), 66: (4, ["y", "first"])}


def test_differences_count_from_compare_from_to_the_end(run):
    done = np.load("out.npz")["done"]
    dataset = int(np.flatnonzero((done.argmax(axis=1) > 14) & (done.argmax(axis=1) < 39))[0])
    end = int(done[dataset].argmax())
    spoil([("first", dataset, [11]), ("y", dataset, [12, end]), ("ticks", dataset, [end + 1])])
    line = f"--stimulus in.npz --expect out.npz --report r.json --until done --select {dataset} --compare-from"
    assert "mismatch in cycle 12" in run(f"{line} 12", status=1).out
    assert extents() == {dataset: (2, ["y"])}
    assert json.loads(Path("r.json").read_text())["compared_bits"] == (end + 1 - 12) * 94
    assert "compared no bits" in run(f"{line} {end + 1}", status=2).err
    assert "after the last cycle" in run(f"{line} 40", status=2).err


def test_data_sets_that_pass_are_not_gone_through_one_by_one(run, monkeypatch):
    monkeypatch.delattr(report, "Result")
    monkeypatch.delattr(report.Results, "entries")
    assert "70 of 70 exact" in run("--stimulus in.npz --expect out.npz").out


def test_an_image_listed_twice_gives_test_cases_of_different_names(run):
    for name in "ab":
        Path(f"{name}.hex").write_text("1 2 3")
    Path("list").write_text("a.hex\nb.hex\na.hex\n")
    run("--random 1 --cycles 3 --image *.rom=@list --junit t.xml", roms=False)
    names = [case.get("name") for case in ElementTree.parse("t.xml").iter("testcase")]
    assert names == ["a (data set 0)", "b", "a (data set 2)"]


def test_names_that_look_like_options_replay(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("top.v").write_text(r"module top(input \-n , input \-r , output \-y ); assign \-y = \-n & \-r ; endmodule")
    tools.gatec("compile", "top.v", "--target", "cpu", "-o", "b")
    np.savez("-want.npz", **{"-y": np.zeros((1, 3), np.uint8)})
    assert main(["b", "--hold=-n=1", "--reset=-r", "--until=-y", "--expect=-want.npz"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert main(["b", *shlex.split(next(line for line in lines if "--trace" in line))[1:]]) == 1
    assert lines[0] in capsys.readouterr().out.splitlines()
