"""Corners of a time step that the random testbenches leave out."""

import pytest

from tests.export.simulators import export, icarus, icarus_on_export

COUNTERS = """
module top (input clk, input [3:0] d, output reg [3:0] rises = 0, output reg [3:0] falls = 0,
            output reg [3:0] q = 0, output [3:0] y);
    always @(posedge clk) {rises, q} <= {rises + 4'd1, d};
    always @(negedge clk) falls <= falls + 4'd1;
    assign y = ~d;
endmodule"""
WIRES = "wire [3:0] rises, falls, q, y; top dut (clk, d, rises, falls, q, y);"


@pytest.fixture(scope="module")
def counters(tmp_path_factory):
    folder = tmp_path_factory.mktemp("counters")
    (folder / "top.v").write_text(COUNTERS)
    return export(folder, "top.v")


def on_export(exported, body):
    (exported.parent / "bench.v").write_text(f"module bench; {body} endmodule")
    return icarus_on_export(exported.parent, exported).split()


def on_both(exported, body):
    printed = on_export(exported, body)
    assert printed == icarus(exported.parent, "bench.v", "top.v").split()
    return printed


@pytest.mark.parametrize(
    ("clock", "edges"),
    [("clk = 0", "00"), ("clk = 1", "00"), ("clk; initial clk = 0", "01"), ("clk; initial clk = 1", "10")],
)
def test_time_0_has_the_edges_that_the_simulator_gives_the_netlist(counters, clock, edges):
    bench = f'reg {clock}; wire [3:0] d = 0; {WIRES} initial #1 $display("%h%h", rises, falls);'
    assert on_both(counters, bench) == [edges]


@pytest.mark.parametrize(
    ("changes", "seen"),
    [
        ("d = 5; clk = 1;", "5"),
        ("d = 5; #0 clk = 1;", "5"),
        ("d = 5; clk <= 1;", "5"),
        ("d <= 5; clk = 1;", "0"),
        ("clk = 1; #0 d = 5;", "0"),
        ("d = 5; clk = 1; #0 clk = 0;", "5"),
    ],
)
def test_an_edge_sees_what_changed_before_it(counters, changes, seen):
    bench = f'reg clk = 0; reg [3:0] d = 0; {WIRES} initial begin #1 {changes} #1 $display("%h", q); end'
    assert on_both(counters, bench) == [seen]


def test_a_blocking_assignment_that_an_edge_wakes_comes_after_it(counters):
    bench = f"reg clk = 0; reg [3:0] d = 0; {WIRES} always @(posedge clk) d = 5; initial #1 clk = 1;"
    assert on_export(counters, f'{bench} initial #2 $display("%h", q);') == ["0"]


def test_outputs_may_be_wired_straight_to_inputs(counters):
    bench = "reg clk = 0; wire [3:0] rises, falls, q, y; top dut (clk, {q[0], y[1:0], falls[0]}, rises, falls, q, y);"
    printed = on_both(counters, f'{bench} initial repeat (8) begin #1 clk = !clk; #1 $display("%h%h", q, y); end')
    assert len(set(printed)) > 2


def test_x_and_z_read_0(counters):
    assert on_export(counters, f"wire clk; wire [3:0] d = 4'bxz10; {WIRES} initial #1 $displayb(y);") == ["1101"]


def test_a_ripple_counter_may_clear_itself(tmp_path):
    (tmp_path / "top.v").write_text("""
        module top (input clk, output reg [3:0] q = 0);
            wire clear = q[3] & q[1];
            wire [3:0] clocks = {q[2:0], clk};
            genvar i;
            for (i = 0; i < 4; i = i + 1) begin : stage
                always @(negedge clocks[i] or posedge clear) if (clear) q[i] <= 0; else q[i] <= !q[i];
            end
        endmodule""")
    bench = "reg clk = 0; wire [3:0] q; top dut (clk, q);"
    bench += 'initial repeat (12) begin #1 clk = 1; #1 clk = 0; #1 $display("%h", q); end'
    assert on_both(export(tmp_path, "top.v"), bench)[:9] == list("123456789")


def test_a_design_that_oscillates_is_stopped(tmp_path):
    (tmp_path / "top.v").write_text("module top (input open, output reg q = 0); always @* if (open) q <= !q; endmodule")
    (tmp_path / "bench.v").write_text("module bench; reg open = 0; top dut (open, ); initial #1 open = 1; endmodule")
    export(tmp_path, "top.v")
    assert "'top' never settles" in icarus(tmp_path, "-L", "out", "-m", "gatec", "bench.v", "out/model.v", status=2)


def test_a_latch_keeps_what_it_saw_between_an_edge_and_the_round_that_closes_it(tmp_path):
    (tmp_path / "top.v").write_text("""
        module top (input clk, d, output reg q = 0, output reg latched = 0);
            reg open = 1;
            always @(posedge clk) {open, q} <= {1'b0, d};
            always @* if (open) latched <= d;
        endmodule""")
    bench = "reg clk = 0, d = 0; wire q, latched; top dut (clk, d, q, latched);"
    bench += "initial begin #1 clk = 1; #0 d = 1; #1 $displayb(q, latched); end"
    assert on_both(export(tmp_path, "top.v"), bench) == ["01"]
