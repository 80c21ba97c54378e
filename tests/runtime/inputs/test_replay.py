"""Dumps from Icarus, replayed by whole cycles and edge by edge."""

import functools
import resource
import subprocess

import numpy as np
import pytest

import gatec
import gatec_runtime
from gatec_runtime import CheckFailed, InputError
from tests import tools
from tests.tools import need

# `late` shows an edge at time 0 only several cycles on.
PLAIN = """
module top (input clk, input rst_n, input en, input [0:3] d, output reg [3:0] sum = 0, output late);
  reg [2:0] count = 0;
  reg open = 0;
  always @* if (!clk) open = en;
  wire gated = clk & open;
  always @(posedge gated or negedge rst_n) if (!rst_n) sum <= 5; else sum <= sum + d;
  always @(posedge clk) count <= count + 1;
  assign late = count[2];
endmodule
"""
EDGES = """
module top (input clk, input other, input rst_n, input en, input [0:3] d, output reg [3:0] sum, fallen, crossed, held,
            output [3:0] through);
  initial {sum, fallen, crossed, held} = 0;
  always @(posedge clk or negedge rst_n) if (!rst_n) sum <= 5; else sum <= sum + d;
  always @(negedge clk) fallen <= fallen + d + 1;
  always @(posedge other) crossed <= crossed + sum + 1;
  always @* if (en) held = crossed;
  assign through = d ^ sum;
endmodule
"""
BENCH = """
module bench;
  reg clk = FIRST, other = 0, rst_n = LEVEL, en = 0;
  reg [3:0] d = 3;
  top dut (.*, .sum(), OUTPUTS);
  initial begin #0 clk = SECOND; forever #5 clk = ~clk; end
  initial begin #0 other = OTHER; forever #3 other = ~other; end
  always @(posedge clk) if ($time) d <= $random;
  always @(posedge clk) if ($time) ENABLE;
  initial begin RESET end
  initial begin $dumpfile("NAME"); $dumpvars(1, dut); #302 $finish; end
endmodule
"""
STARTS_LOW, RISES, FALLS, STARTS_HIGH = "00", "01", "10", "11"
AT_AN_EDGE = "repeat (3) @(posedge clk); rst_n <= 0; repeat (2) @(posedge clk); rst_n <= 1;"
SHORT = "#41 rst_n = 0; #1 rst_n = 1;"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @functools.cache
    def chip(design, clock=None):
        folder = tmp_path_factory.mktemp("replay")
        (folder / "top.v").write_text(design)
        clocking = {"clocks": [clock]} if clock else {"no_clock": True}
        gatec.compile([folder / "top.v"], output=folder / "bundle", **clocking)
        return gatec_runtime.load(folder / "bundle")

    return chip


@pytest.fixture
def dump(tmp_path):
    def simulate(design, start=STARTS_LOW, reset=AT_AN_EDGE, other=0, name="run.vcd", first_reset=1):
        is_plain = design is PLAIN
        words = {"OTHER": other, "FIRST": start[0], "SECOND": start[1], "RESET": reset, "NAME": name}
        words["LEVEL"] = first_reset
        words["OUTPUTS"] = ".late()" if is_plain else ".fallen(), .crossed(), .held(), .through()"
        words["ENABLE"] = "en <= $random" if is_plain else "#2 en <= $time % 3 != 0 && $random"
        bench = BENCH
        for word, text in words.items():
            bench = bench.replace(word, str(text))
        (tmp_path / "all.sv").write_text(design + bench)
        subprocess.run([need("iverilog"), "-g2012", "-o", "run", "all.sv"], cwd=tmp_path, check=True)
        subprocess.run([need("vvp"), "run"], cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / name

    return simulate


def replay(chip, files, **options):
    return chip.run(files, expect=files, **options)


@pytest.mark.parametrize("reset", [AT_AN_EDGE, SHORT], ids=["at an edge", "short"])
@pytest.mark.parametrize(("start", "other"), [(STARTS_HIGH, 0), (RISES, 0), (RISES, 1), (FALLS, 1)])
def test_every_edge_is_followed_with_no_clock(compiled, dump, start, other, reset):
    assert replay(compiled(EDGES), dump(EDGES, start, reset, other)).report["compared_bits"] > 2500


def test_a_clock_that_is_high_at_time_0_has_risen_in_the_dumps_whose_outputs_show_it(compiled, dump, caplog):
    files = [dump(PLAIN, STARTS_HIGH, name="high.vcd"), dump(PLAIN, RISES, name="risen.vcd")]
    chip = compiled(PLAIN, "clk")
    assert [chip.run(file)["late"].shape[1] for file in files] == [30, 31]
    assert replay(chip, files).report["matching"] == 2
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_true_mismatch_is_placed_in_time_and_not_put_down_to_whole_cycles(compiled, dump):
    with pytest.raises(CheckFailed, match=r"run.vcd, cycle \d+ ends at \d+5 s") as failure:
        replay(compiled(PLAIN, "clk"), dump(PLAIN), hold={"d": 0})
    assert "--no-clock" not in str(failure.value)


def test_a_reset_that_the_simulator_applied_only_at_the_first_edge_is_named(compiled, dump):
    path = dump(PLAIN, reset="#1 en = 1; #11 rst_n = 1;", first_reset=0)
    with pytest.raises(CheckFailed, match=r"'rst_n' is active from the start.*--compare-from"):
        replay(compiled(PLAIN, "clk"), path)
    assert replay(compiled(PLAIN, "clk"), path, compare_from=1).report["compared_bits"] == 29 * 5


@pytest.mark.parametrize(
    ("design", "reset", "cause"),
    [
        (PLAIN, SHORT, "'rst_n' pulses between two clock edges in cycle 4"),
        (EDGES, "", "changes while the clock is high"),
    ],
    ids=["a short reset", "other edges"],
)
def test_what_whole_cycles_cannot_follow_is_named(compiled, dump, caplog, design, reset, cause):
    with pytest.raises(CheckFailed, match=f"{cause}.*--no-clock"):
        replay(compiled(design, "clk"), dump(design, reset=reset))
    assert cause in caplog.text


def test_with_a_clock_made_by_the_run_a_dump_is_read_by_whole_cycles(compiled, dump, caplog):
    assert replay(compiled(PLAIN), dump(PLAIN), clock={"clk": 10}).report["cycles"] == 30
    assert not caplog.text
    with pytest.raises(CheckFailed, match="leave --clock out"):
        replay(compiled(EDGES), dump(EDGES), clock={"clk": 10, "other": 6})


@pytest.mark.parametrize("suffix", ["vcd", "fst"])
@pytest.mark.parametrize("clock", [None, "clk"])
def test_its_own_waveforms_replay(compiled, tmp_path, suffix, clock):
    if suffix == "fst":
        need("vcd2fst")
    chip, files = compiled(PLAIN, clock), {name: tmp_path / f"{name}.{suffix}" for name in ("in", "out", "trace")}
    inputs = {"rst_n": [[1]], "en": [[1]], "d": [[1, 1, 1, 2, 2, 9]]} | ({} if clock else {"clk": [[0, 0, 1, 0, 0, 1]]})
    outputs = chip.run(inputs, save_stimulus=files["in"], output=files["out"], trace=files["trace"])
    assert files["out"].read_bytes().startswith(b"$") == (suffix == "vcd")
    again = chip.run(files["in"], expect=files["out"])
    assert again.report["compared_bits"] == 6 * 5
    np.testing.assert_equal(again["sum"], outputs["sum"])
    assert replay(chip, files["trace"])["sum"][0, -1] == outputs["sum"][0, -1]


def test_fst_without_the_converters_says_what_to_install(compiled, tmp_path, monkeypatch):
    chip = compiled(PLAIN, "clk")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="vcd2fst on the PATH; install gtkwave"):
        chip.run(random=1, cycles=1, output=tmp_path / "out.fst")


@pytest.mark.parametrize(
    ("name", "start", "message"),
    [
        ("run.fsdb", b"\x04\x03\x02\x01", "is an FSDB waveform, which gatec does not read; convert it with fsdb2vcd"),
        ("run.vcd", b"GHDLwave\n\x10\x00", "is a GHW waveform"),
        ("run.vcd.xz", b"\xfd7zXZ\x00", "is compressed with xz"),
        ("vectors.csv", b"PK\x03\x04...xl/workbook.xml", "is an Excel workbook"),
        ("vectors.txt", b"d,en\n1,1\n", "cannot tell the format"),
    ],
)
def test_a_format_that_is_not_read_is_named(compiled, tmp_path, name, start, message):
    (tmp_path / name).write_bytes(start)
    with pytest.raises(InputError, match=message):
        compiled(PLAIN, "clk").run(tmp_path / name)


def test_a_dump_is_known_by_its_start_under_any_name(compiled, dump):
    assert replay(compiled(PLAIN, "clk"), dump(PLAIN, name="verilog.dump")).report["cycles"] == 30


def test_a_file_that_finds_no_room_is_named(bundle, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    words = ["run", bundle(), "--random", 1, "--cycles", 2000, "--output", "out.csv"]
    assert "cannot write out.csv" in tools.gatec(*words, status=3, cwd=tmp_path, preexec_fn=limit).stderr
