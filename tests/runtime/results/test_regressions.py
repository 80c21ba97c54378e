"""A program for each data set, each ending when it is done."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.runtime.chip import DEPTH, model, stimulus

PROGRAMS, CYCLES = 70, 30
COMMAND = "--stimulus one.npz --image *.rom=@programs/list.txt --until done --pass code=1"


@pytest.fixture
def suite(run):
    """The files for `COMMAND`, and what the model says of them."""
    roms = np.random.default_rng(4).integers(0, 256, (1, PROGRAMS, DEPTH), np.uint8)
    names = [f"test{number}" for number in range(PROGRAMS - 1)] + ["a<b>&\x01'c"]
    Path("programs").mkdir()
    for number, (name, words) in enumerate(zip(names, roms[0], strict=True)):
        words[DEPTH - number % 3 :] = 0
        Path("programs", f"{name}.hex").write_text(words[: DEPTH - number % 3].tobytes().hex("\n"))
    Path("programs/list.txt").write_text("# programs\n\n" + "".join(f"{name}.hex\r\n" for name in names))
    inputs = stimulus(1, CYCLES)
    np.savez("one.npz", **inputs)
    outputs, rams = model({**inputs, "d": inputs["d"].repeat(PROGRAMS, 0)}, roms)
    ended = outputs["done"].any(axis=1)
    cycle = np.where(ended, outputs["done"].argmax(axis=1), CYCLES - 1)
    passed = outputs["code"][np.arange(PROGRAMS), cycle] == 1
    status = np.where(ended, np.where(passed, "pass", "fail"), "timeout").tolist()
    assert set(status) == {"pass", "fail", "timeout"}
    results = list(zip(names, status, cycle.tolist(), strict=True))
    return SimpleNamespace(results=results, status=status, cycle=cycle, outputs=outputs, rams=rams)


def reported():
    return [(r["name"], r["status"], r["cycle"]) for r in json.loads(Path("r.json").read_text())["results"]]


@pytest.mark.parametrize(("parts", "extra"), [(1, ""), (1, "--datasets-at-once 30"), (3, "--copies 2")])
def test_each_data_set_ends_on_its_own_and_is_dumped_as_it_was_then(run, suite, parts, extra):
    run(f"{COMMAND} --report r.json --dump *.ram=rams.npy {extra}", status=1, parts=parts, roms=False)
    assert reported() == suite.results
    np.testing.assert_array_equal(np.load("rams.npy"), suite.rams[suite.cycle, :, np.arange(PROGRAMS)].swapaxes(0, 1))


def test_the_table_and_junit_name_those_that_did_not_pass(run, suite):
    table = run(f"{COMMAND} --junit j.xml", status=1, roms=False).out
    rows = {tuple(line.split()[1:3]) for line in table.splitlines() if " test" in line}
    assert rows == {(name, status) for name, status, _ in suite.results[:-1] if status != "pass"}
    assert f"{suite.status.count('pass')} of 70 passed, {suite.status.count('fail')} failed" in table
    assert "\x01" not in table
    cases = ElementTree.parse("j.xml").findall("testsuite/testcase")
    assert [case[0].get("type") if len(case) else "pass" for case in cases] == suite.status
    assert cases[-1].get("name") == "a<b>&\ufffd'c"


def test_selected_data_sets_keep_their_numbers_and_names(run, suite):
    number = suite.status.index("pass")
    run(f"{COMMAND} --select {number}:{number + 1} --report r.json", roms=False)
    assert reported() == [suite.results[number]]
    assert json.loads(Path("r.json").read_text())["cycles"] == suite.cycle[number] + 1


def test_nothing_is_compared_or_recorded_after_a_data_set_ends(run, suite):
    running = np.arange(CYCLES) <= suite.cycle[:, None]
    y = suite.outputs["y"]
    np.savez("y.npz", y=np.where(running, y, ~y), **{"y.mask": np.full(y.shape, 0x3F)})
    run(f"{COMMAND} --expect y.npz --output got.npz --report r.json", status=1, roms=False)
    report = json.loads(Path("r.json").read_text())
    assert (report["matching"], report["compared_bits"]) == (PROGRAMS, 6 * running.sum())
    np.testing.assert_array_equal(np.load("got.npz")["y"], y * running)


def test_the_replay_command_repeats_a_failure_with_a_waveform(run):
    run("--random 3 --reset rst --init random:2 --datasets 100 --cycles 90 --output golden.npz")
    golden = dict(np.load("golden.npz"))
    golden["first"][77, 60] ^= 1
    np.savez("golden.npz", **golden)
    lines = run("--random 3 --reset rst --init random:2 --expect golden.npz", status=1).out.splitlines()
    replay = shlex.split(lines[2])
    assert replay[-6:] == ["--select", "77:78", "--trace", "dataset77.vcd", "--trace-cycles", "28:65"]
    assert run(replay[1:], status=1, roms=False).out.count(lines[0]) == 1
    assert "$enddefinitions" in Path("dataset77.vcd").read_text()


def test_a_line_that_names_a_file_is_never_a_comment(run):
    Path("#1.hex").write_text("1")
    Path("list.txt").write_text("# two programs\n#1.hex\nroms.npy\n")
    assert "2 data sets" in run("--random 1 --cycles 1 --image *.rom=@list.txt").out


def test_a_list_that_names_a_missing_file_gives_its_line(run):
    Path("list.txt").write_text("roms.npy\ngone.hex\n")
    assert "list.txt:2: there is no file 'gone.hex'" in run("--random 1 --cycles 1 --image *.rom=@list.txt", 2).err
