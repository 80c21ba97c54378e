"""`gatec export --xprop`."""

import subprocess

import pytest

from tests.export.simulators import export, icarus, icarus_on_export, verilator
from tests.tools import ROOT, gatec

CELLS = ROOT / "tests/unknowns/cells.v"
GATES = """
module top (input clk, reset, enable, load, input [39:0] d, output good, bad, gated_q, latched, both, same,
            output [39:0] y, inout pad, output \\odd%d );
    wire gated, inner;
    dff with_reset (good, ~good, clk, reset), without (bad, load ? d[0] : ~bad, clk, 1'b0);
    gate_clock gate (gated, clk, enable);
    dff behind (gated_q, good, gated, reset), hidden (inner, d[1], clk, 1'b0);
    latch hold (latched, d[2], load);
    mux pick (same, bad, good, good);
    and (both, good, bad);
    assign y = ~d, \\odd%d = bad;
    bufif1 (pad, inner, enable);
endmodule"""
BENCH = """
module bench;
    reg clk, reset, enable, load;
    reg [39:0] d;
    wire good, bad, gated_q, latched, both, same, pad;
    wire [39:0] y;
    top dut (clk, reset, enable, load, d, good, bad, gated_q, latched, both, same, y, pad, );
    task cycles(input integer count);
        repeat (count) begin
            #5 clk = 1;
            #5 clk = 0;
            #5 $display("%b%b%b%b%b%b %b %b %b", good, bad, gated_q, latched, both, same, pad, dut.inner, y[39:30]);
        end
    endtask
    initial begin
        cycles(1);
        {reset, enable, load} = 4;
        cycles(1);
        {reset, d} = {1'b0, 40'hz5_x000_0007};
        cycles(2);
        enable = 1'bx;
        cycles(2);
        `ifndef SHORT
        {enable, load, d} = {2'b11, 40'h12_3456_789a};
        cycles(2);
        `endif
        $finish;
    end
endmodule"""


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gates")
    (folder / "top.v").write_text(GATES)
    (folder / "bench.v").write_text(BENCH)
    gatec("export", folder / "top.v", "-v", CELLS, "--xprop", "--keep-nets", "*", "-o", folder / "out")
    return folder


def test_a_missing_reset_shows_x_as_on_the_gates(gates):
    printed = icarus_on_export(gates, gates / "out").splitlines()
    assert printed == icarus(gates, "-DDELAY=#1", "-s", "bench", "bench.v", "top.v", CELLS).splitlines()
    assert printed[:3] == ["xxxxxx x x xxxxxxxxxx", "0x0x00 z x xxxxxxxxxx", "1x0xx1 z 1 xxxx1010xx"]
    assert "x" not in printed[-1]


def test_the_model_has_only_the_netlists_own_names(gates):
    text = (gates / "out/model.v").read_text()
    assert text.count("    input wire") + text.count("    output wire") + text.count("    inout wire") == 14
    assert ".unknown" not in text
    assert "\\ " not in text


def test_verilator_names_the_outputs_that_end_unknown(gates):
    printed = verilator(gates, "-DSHORT", "-Wno-fatal", "bench.v", "out/model.v", gates / "out/libgatec.so")
    assert [line[:6] for line in printed.splitlines()][1:4] == ["000000", "100001", "000000"]
    warnings = subprocess.run(gates / "obj_dir/sim", capture_output=True, text=True).stderr.splitlines()
    assert [line.split()[2].rpartition(".dut.")[2] for line in warnings] == ["bad", "latched", "odd%d"]


def printed(folder, design, bench, *options):
    (folder / "top.v").write_text(design)
    (folder / "bench.v").write_text(f"module bench; {bench} endmodule")
    gatec("export", folder / "top.v", "--xprop", *options, "-o", folder / "out")
    return icarus_on_export(folder, folder / "out").split()


@pytest.fixture(scope="module")
def flip_flops(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flip_flops")
    (folder / "top.v").write_text("""
        module top (input clk, reset, output reg [1:0] rises = 0, output reg [1:0] cleared = 1);
            always @(posedge clk) rises <= 1;
            always @(posedge clk or posedge reset) if (reset) cleared <= 0; else cleared <= 1;
        endmodule""")
    return export(folder, "top.v", xprop=True)


@pytest.mark.parametrize(
    ("start", "changes", "wanted"),
    [
        ("clk, reset = 0", "", "0001"),
        ("clk, reset = 0", "clk = 0;", "0001"),
        ("clk, reset = 0", "clk = 1;", "0x01"),
        ("clk, reset = 0", "clk = 0; #1 clk = 1;", "0101"),
        ("clk = 0, reset = 0", "clk = 1'bz;", "0x01"),
        ("clk = 1, reset = 0", "clk = 1'bx;", "0001"),
        ("clk = 0, reset", "reset = 0;", "000x"),
        ("clk = 0, reset", "reset = 1;", "0000"),
        ("clk = 0, reset", "clk = 1;", "010x"),
    ],
)
def test_an_unknown_clock_or_reset_leaves_what_both_outcomes_share(flip_flops, start, changes, wanted):
    body = f"reg {start}; wire [3:0] q; top dut (clk, reset, q[3:2], q[1:0]);"
    body += f"initial begin #1 {changes} #1 $displayb(q); end"
    (flip_flops.parent / "bench.v").write_text(f"module bench; {body} endmodule")
    assert icarus_on_export(flip_flops.parent, flip_flops).split() == [wanted]


def test_a_clock_that_stays_unknown_may_rise_when_what_makes_it_moves(tmp_path):
    design = """
        module top (input clk, other, d, output reg divided = 0, mixed = 0, idle = 0, looped = 0);
            reg half, never, own;
            always @(posedge clk) half <= !half;
            always @(posedge half) divided <= d;
            wire either = other ^ never, gated = clk & own;
            always @(posedge either) mixed <= d;
            always @(posedge never) idle <= d;
            always @(posedge gated) {own, looped} <= {!own, d};
        endmodule"""
    bench = (
        "reg clk = 0, other = 0, d = 0; wire [3:0] q; top dut (clk, other, d, q[3], q[2], q[1], q[0]); initial begin"
    )
    for change in ("clk = 1", "clk = 0", "d = 1", "other = 1", "clk = 1"):
        bench += f" #1 {change}; #1 $displayb(q);"
    assert printed(tmp_path, design, f"{bench} end") == ["0000", "0000", "0000", "0x00", "xx0x"]


def test_a_fight_with_the_testbench_is_unknown_inside_too(tmp_path):
    design = "module top (input on, inout pad, output y); bufif1 (pad, 1'b1, on); not (y, pad); endmodule"
    bench = "reg on, outside; wire y; wire pad = outside; top dut (on, pad, y); initial begin"
    for values in ("1z", "11", "10", "00", "0z"):
        bench += f" {{on, outside}} = 2'b{values}; #1 $displayb(pad, y);"
    assert printed(tmp_path, design, f"{bench} end") == ["10", "10", "xx", "01", "zx"]


def test_a_memory_knows_what_was_loaded_or_surely_written(tmp_path):
    (tmp_path / "ram.hex").write_text("1 2")
    design = """
        module top (input clk, write, input [1:0] address, input [3:0] d, output [3:0] q);
            reg [3:0] words [0:3];
            always @(posedge clk) if (write) words[address] <= d;
            assign q = words[address];
        endmodule"""
    bench = "reg clk = 0, write = 0; reg [1:0] a; wire [3:0] q; top dut (clk, write, a, 4'd3, q); initial begin"
    steps = ["a = 1", "a = 2", "write = 1; clk = 1", "clk = 0; a = 0", "clk = 1'bx", "clk = 0; a = 2'b1x"]
    for step in (*steps, "clk = 1", "a = 2", "a = 1"):
        bench += f" #1 {step}; #1 $displayb(q);"
    wanted = ["0010", "xxxx", "0011", "0001", "00x1", "xxxx", "xxxx", "xxxx", "0010"]
    assert printed(tmp_path, design, f"{bench} end", "--image", f"words={tmp_path}/ram.hex") == wanted
