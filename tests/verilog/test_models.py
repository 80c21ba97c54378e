"""What vendors' and FPGA makers' simulation models do, in small cells of our own."""

import pytest

import gatec
from tests.icarus import agree
from tests.verilog.bench import evaluate, read, refusal

CELLS = """
`timescale 1ns / 1ps
`celldefine
module held (output reg q, input c, clear, preset, d);
  initial q = 0;
  always @(clear or preset) if (clear) assign q = 0; else if (preset) assign q = 1; else deassign q;
  always @(posedge c) q <= d;
endmodule
module both_edges (output reg q, input c, clear, d, e);
  initial q = 0;
  always @(posedge clear) assign q = 0;
  always @(negedge clear) deassign q;
  always @(posedge c) q <= d;
  always @(negedge c) if (e) q <= ~d;
endmodule
module shifter (output q, input c, d);
  reg [2:0] bits;
  initial begin assign bits = 3'b101; while (c !== 1'b0) #0.1; deassign bits; end
  always @(posedge c) bits <= {bits, d};
  assign q = bits[2];
endmodule
module from_wire #(parameter LEVEL = "LOW") (output reg q, input c, e, d);
  wire level = ~(LEVEL != "HIGH");
  initial #0.1 q = level;
  always @(posedge c) if (e || e === 1'bz) q <= d;
endmodule
module checked (output reg q, input c, d);
  real last; time before_; reg notifier, flag, late; integer reports; event trouble;
  initial begin flag = 0; reports = 0; q = 0; end
  always @(posedge d) flag = 0;
  always @(negedge c) flag = 0;
  always @(posedge c) begin : capture
    late = $realtime - last < 0.5; before_ = $time; last = $realtime;
    if (late) begin $display("too fast"); q <= 1'bx; -> trouble; end else q <= d ^ flag;
  end
  always @(notifier) begin disable capture; q <= 1'bx; end
  always @(trouble) begin reports = reports + 1; $display(reports); end
  specify $setup(d, posedge c, 1, notifier); endspecify
endmodule
module remembers_clock (output reg q, input c, d);
  reg last; initial begin last = 0; q = 0; end
  always @(c) begin if (c && !last) q <= d; last = c; end
endmodule
module by_copies (output reg [2:0] q, input a, d);
  reg blocking; wire #1 continuous = a; not #1 (inverse, a);
  initial begin q = 0; blocking = 0; end
  always @(a) blocking = #1 a;
  always @* if (blocking && !a) q[0] = d;
  always @* if (a && !continuous) q[1] = d;
  always @(posedge (a & inverse)) q[2] <= ~q[2];
endmodule
module two_phases (output reg q, input c, input [1:0] a, input d);
  reg words [0:3], late; reg [1:0] marked; wire other = ~marked[0];
  initial begin q = 0; late = 0; words[0] = 0; words[1] = 1; words[2] = 1; words[3] = 0; end
  always @(c) late = #1 c;
  always @(posedge c) marked = a;
  always @(posedge late) if (d) words[{marked[1], other}] = a[0]; else q = words[marked];
endmodule
module by_sample (output reg q, input a);
  wire #1 late = a; initial q = 0;
  always @(negedge a) if (late === 1'b1) q <= ~q;
endmodule
`endcelldefine
module top (input clk, input [3:0] a, output [11:0] y);
  reg d = 0; always @(negedge clk) d <= a[0];
  held h (y[0], clk, a[1] & a[2], a[3] & ~a[2], d);
  both_edges b (y[1], clk, a[1] & a[2], a[0], a[3]);
  shifter s (y[2], clk, d);
  from_wire #("HIGH") f1 (y[3], clk, a[1], d), f2 (.q(y[4]), .c(clk), .e(), .d(d));
  checked c (y[5], clk, d);
  remembers_clock r (y[6], clk, d);
  two_phases t (y[10], clk, a[3:2], d);
  by_sample m (y[11], d);
  by_copies e (y[9:7], a[1], d);
endmodule
"""
GLOBALS = """
module glbl; wire GSR; reg level; assign (strong1, weak0) GSR = level;
  initial begin level = 1; #100 level = 0; end endmodule
`celldefine
module ff #(parameter INIT = 0) (output reg q, input c, d);
  tri0 reset = glbl.GSR;
  always @(reset) if (reset) assign q = INIT; else deassign q;
  always @(posedge c) q <= d;
endmodule
`endcelldefine
"""


def test_models_agree_with_icarus(tmp_path):
    agree(tmp_path, CELLS, first={"a": 0})


def test_the_pulse_on_a_global_reset_gives_the_initial_values(tmp_path):
    top = read(
        tmp_path, GLOBALS + "module top (input c, d, output a, b); ff #(1) f (a, c, d); ff g (b, c, d); endmodule"
    )
    initial = dict(zip(top.storage.output.tolist(), top.storage.initial.tolist(), strict=True))
    assert [initial[net] for net in top.outputs.tolist()] == [1, 0]


def test_a_global_net_cannot_be_driven(tmp_path):
    assert "not driven" in refusal(tmp_path, GLOBALS + "module top (input a); assign glbl.GSR = a; endmodule")


@pytest.mark.parametrize("fast", [True, False])
def test_a_default_serves_only_an_input_that_is_left_out(fast, tmp_path):
    cell = "module cell_ (output y, input a, input b = 1'b1); assign y = a & b; endmodule"
    uses = "cell_ p (.y(y[0]), .a(a)); cell_ q (y[1], a); cell_ r (.y(y[2]), .a(a), .b(1'b0)); cell_ s (y[3], a, );"
    top = read(tmp_path, f"{cell} module top (input a, output [3:0] y); {uses} endmodule", fast)
    assert evaluate(top, a=[0, 1])["y"] == [0, 0b1011]


def test_a_delay_that_finds_no_edge_adds_no_state(tmp_path):
    top = read(tmp_path, "module top (input a, b, output y); not #1 (n, a); assign y = a & b | n & ~b; endmodule")
    assert not len(top.storage.output)


@pytest.mark.parametrize(
    "item",
    [
        "real t; always @(posedge c) begin t = $realtime; if (t > 5) q <= d; end",
        "time t; reg r; always @(posedge c) begin q <= r; r <= t[0]; t = $time; end",
        "event e; always @(posedge c) -> e; always @(e) q = d;",
    ],
)
def test_the_time_may_not_reach_an_output(item, tmp_path):
    assert "cannot decide any value" in refusal(tmp_path, f"module top (input c, d, output reg q); {item} endmodule")


@pytest.mark.parametrize(
    ("constant", "wanted"),
    [("12.5e6 / 2.5e6", 5), ("2.5", 3), ("-2.5", 253), ("7 / 2 * R", 5), ("$rtoi(R * 3)", 4), ("R > 1 ? 9 : 8", 9)],
)
def test_real_constants(constant, wanted, tmp_path):
    inner = f"module sub #(parameter real R = 0) (output [7:0] y); localparam integer N = {constant}; assign y = N;"
    top = read(tmp_path, f"{inner} endmodule module top (output [7:0] y); sub #(1.5) s (y); endmodule")
    assert evaluate(top)["y"] == [wanted]


def test_an_undriven_wire_in_a_cell_is_named_but_an_idle_notifier_is_not(tmp_path, caplog):
    cell = "module ff (output reg q, input c, d); wire late; reg notifier; always @(posedge late) q <= d ^ notifier;"
    read(
        tmp_path,
        f"`celldefine {cell} endmodule `endcelldefine module top (input c, d, output q); ff f (q, c, d); endmodule",
    )
    assert "nothing drives 'late' in the cell 'ff'" in caplog.text


def test_a_switch_between_a_pad_and_an_analog_bus_is_off_and_says_so(tmp_path, caplog):
    cell = (
        "`celldefine module pad (inout p, bus, input a, on); buf (p, a); tranif1 (p, bus, on); endmodule `endcelldefine"
    )
    top = read(tmp_path, f"{cell} module top (input a, output y); pad p (y, , a, 1'b0); endmodule")
    assert evaluate(top, a=[0, 1])["y"] == [0, 1]
    assert "always off" in caplog.text


def test_memory_files_fill_falling_addresses_and_memories_in_instances(tmp_path):
    (tmp_path / "words.hex").write_text("1 2 @1 3 4")
    (tmp_path / "chip.v").write_text(
        """module rom (input [2:0] a, output [3:0] y); reg [3:0] m [0:7]; integer i;
          initial for (i = 0; i < 8; i = i + 1) m[i] = 9; assign y = m[a]; endmodule
        module middle (input [2:0] a, output [3:0] y); rom r (a, y); endmodule
        module top (input [2:0] a, output [3:0] y, z); middle u (a, y), v (a, z);
          initial begin $readmemh("words.hex", u.r.m, 6, 0); v.r.m[2] = 7; end endmodule"""
    )
    outputs = gatec.compile(tmp_path / "chip.v").run({"a": [list(range(8))]})
    assert outputs["y"].tolist() == [[4, 3, 9, 9, 9, 2, 1, 9]]
    assert outputs["z"].tolist() == [[9, 9, 7, 9, 9, 9, 9, 9]]
