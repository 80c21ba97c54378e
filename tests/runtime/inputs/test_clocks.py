"""`--clock`, against Icarus driving the same clocks."""

import json
import shlex
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec_runtime import CheckFailed, InputError
from gatec_runtime.cli import main
from gatec_runtime.engines.cpu import CpuEngine
from tests.runtime.chip import assert_same
from tests.runtime.elf_files import elf
from tests.runtime.observe.waves import read_vcd
from tests.tools import need

DESIGN = """
module top(input a, input b, input [7:0] d, output reg [7:0] x = 0, output reg [7:0] y = 0, output reg [7:0] z = 0,
           output [7:0] m, output done);
  reg [7:0] ram [0:3];
  initial begin ram[0] = 0; ram[1] = 0; ram[2] = 0; ram[3] = 0; end
  always @(posedge a) x <= x + d + y;
  always @(posedge b) begin y <= y + (x ^ 8'd5); if (x[2:0] == 3) ram[x[4:3]] <= x; end
  always @(negedge b) z <= z + y;
  assign m = ram[d[1:0]], done = ram[1] != 0;
endmodule
"""
BENCH = """`timescale 1ns/1fs
module bench;
  reg a = 0, b = 0;
  reg [7:0] d, rows [0:{cycles}];
  wire [7:0] x, y, z, m;
  integer i;
  top dut(.a(a), .b(b), .d(d), .x(x), .y(y), .z(z), .m(m));
  initial begin #({a[1]}); forever begin a = 1; #({a[0]} / 2.0) a = 0; #({a[0]} / 2.0); end end
  initial begin #({b[1]}); forever begin b = 1; #({b[0]} / 2.0) b = 0; #({b[0]} / 2.0); end end
  initial begin
    $readmemh("d.hex", rows, 0, {cycles} - 1);
    d = rows[0];
    #({a[1]} - 0.000001);
    for (i = 1; i <= {cycles}; i = i + 1) begin
      $display("%d %d %d %d", x, y, z, m);
      #({a[0]} / 2.0 + 0.000001) d <= rows[i];
      #({a[0]} / 2.0 - 0.000001);
    end
    $finish;
  end
endmodule
"""
CLOCKS = {"a": 10, "b": (7, 1.5)}
RUN = {"random": 2, "cycles": 150, "clock": CLOCKS}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clocks")
    (folder / "top.v").write_text(DESIGN)
    return gatec.compile([folder / "top.v"], no_clock=True, output=folder / "bundle", targets=["cpu"])


@pytest.fixture
def chip(compiled, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return compiled


@pytest.mark.parametrize(
    ("a", "b"), [((10, 5), (10, 5)), ((10, 5), (7, 1.5)), ((8, 21), (3.333, 2)), ((6, 1), (40, 4)), ((10, 5), (5, 5))]
)
def test_outputs_equal_those_of_icarus(chip, a, b):
    need("iverilog")
    outputs = chip.run(**RUN | {"clock": {"a": a, "b": b}}, datasets=3, save_stimulus="in.npz")
    assert list(np.load("in.npz")) == ["d"]
    Path("d.hex").write_text("\n".join(f"{value:x}" for value in np.load("in.npz")["d"][2]))
    # Icarus takes a clock's first 0 for a fall.
    design = DESIGN.replace("z <= z + y", "if ($realtime > 0) z <= z + y")
    Path("bench.v").write_text(BENCH.format(a=a, b=b, cycles=RUN["cycles"]) + design)
    subprocess.run(["iverilog", "bench.v"], check=True)
    printed = subprocess.run(["vvp", "-n", "a.out"], capture_output=True, text=True, check=True).stdout
    rows = [list(map(int, line.split())) for line in printed.splitlines()[: RUN["cycles"]]]
    assert np.column_stack([outputs[port][2] for port in "xyzm"]).tolist() == rows


def test_random_inputs_are_the_same_wherever_they_are_made(chip, monkeypatch):
    options = {**RUN, "select": "30:300"}
    made_by_the_engine = chip.run(**options, save_stimulus="in.npz")
    assert_same(chip.run("in.npz", clock=CLOCKS), made_by_the_engine)
    monkeypatch.setattr(CpuEngine, "numbers_cycles", False)
    assert_same(chip.run(**options), made_by_the_engine)


def test_a_clock_may_rise_at_time_0(chip):
    assert chip.run({"d": 1}, cycles=3, clock={"a": (10, 0), "b": (10, 1000)})["x"].tolist() == [[0, 1, 2]]


def test_a_run_goes_on_from_a_checkpoint(chip):
    options = {**RUN, "datasets": 70, "checkpoint": "saved", "checkpoint_every": 100}
    assert_same(chip.run(**options), chip.run(**options, resume=True))
    with pytest.raises(InputError, match="other inputs"):
        chip.run(**options | {"clock": {"a": 10, "b": 7}}, resume=True)


@pytest.mark.parametrize("ending", [{"until": "done"}, {"tohost": "ram", "images": {"ram": "p"}}], ids=str)
def test_data_sets_end_in_the_cycle_that_samples_their_end(chip, ending):
    Path("p").write_bytes(elf({0: bytes(4)}, [("tohost", 1, 1)]))
    done = chip.run(**RUN, datasets=200)["done"]
    with pytest.raises(CheckFailed) as failure:
        chip.run(**RUN, datasets=200, **ending, pass_={"done": 0})
    ends = [result["cycle"] for result in failure.value.outputs.report["results"]]
    assert ends == np.where(done.any(axis=1), done.argmax(axis=1), RUN["cycles"] - 1).tolist()


def test_a_mismatch_is_placed_in_its_cycle_and_replays(chip, capsys):
    expected = chip.run(**RUN, datasets=3)
    expected["z"][1, [5, 90, 91]] ^= 1
    np.savez("out.npz", **expected)
    line = "--random 2 --clock a=10 --clock b=7:1.5 --expect out.npz --compare-from 6 --report r.json"
    assert main([str(chip._bundle.folder), *line.split()]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert lines[0].startswith("mismatch in cycle 90, data set 1") and "2 cycles differed, on 1 port: 'z'" in lines
    assert json.loads(Path("r.json").read_text())["compared_bits"] == 3 * 144 * 33
    assert main([str(chip._bundle.folder), *shlex.split(lines[2])[1:]]) == 1
    assert capsys.readouterr().out.splitlines()[1] == lines[0]


@pytest.mark.parametrize(
    ("clock", "message"),
    [
        ({"d": 10}, "has 8 bits"),
        ({"c": 10}, "not an input"),
        ({"a": 0}, "give a period"),
        ({"a": (10, -1)}, "give a period"),
        ([("a", 10), ("a", 5)], "twice"),
        ({"a": 1e9, "b": 1}, "name a faster clock first"),
    ],
)
def test_clocks_that_make_no_sense_are_refused(chip, clock, message):
    with pytest.raises(InputError, match=message):
        chip.run(**RUN | {"clock": clock})


def test_a_bundle_with_a_clock_names_the_way(run):
    assert "compile it again with --no-clock" in run("--random 1 --cycles 5 --clock clk=10", status=2).err


@pytest.mark.parametrize(("b", "ticks"), [((7, 1.5), 1000), ((3.333, 2), 10**6)])
def test_waveforms_and_activity_have_the_real_times(chip, b, ticks):
    outputs = chip.run(**RUN | {"clock": {"a": 10, "b": b}}, trace="t.vcd", saif="t.saif")
    waves, end = read_vcd("t.vcd")
    assert end == 1500 * ticks and f"$timescale 1 {'ps' if ticks == 1000 else 'fs'} $end" in Path("t.vcd").read_text()
    for name, (period, rise) in {"a": (10, 5), "b": b}.items():
        edges = range(round(rise * ticks), end, round(period * ticks / 2))
        assert waves[name].changes == [(0, 0), *((time, 1 - number % 2) for number, time in enumerate(edges))]
    assert [waves["y"].at((10 * cycle + 5) * ticks - 1) for cycle in range(150)] == outputs["y"][0].tolist()
    assert all(time % (10 * ticks) == 0 for time, _ in waves["d"].changes)
    changes = waves["b"].changes
    high = sum(value * (stop - start) for (start, value), (stop, _) in pairwise([*changes, (end, 0)]))
    assert f"(b (T0 {end - high}) (T1 {high}) (TX 0) (TC {len(changes) - 1})" in Path("t.saif").read_text()
