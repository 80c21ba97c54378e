"""Clocks, latches and resets, inside blocks and across their ports."""

import numpy as np
import pytest

import gatec
from gatec.verilog import Sources, read_design
from gatec_runtime.bundle.logic import AND
from tests.icarus import agree, instances
from tests.lowering import lower

MIX = "(q * 8'd5 + d ^ {q[2:0], q[7:3]}) + (d & q)"
UNIT = f"""
module unit (input clk, input [7:0] d, output reg [7:0] q = 0);
  always @(posedge clk) q <= {MIX};
endmodule
module gate (input clk, en, output gated);
  reg open = 0;
  always @* if (!clk) open = en;
  assign gated = clk & open;
endmodule
"""


def row(body, count=6, ports="", before=""):
    """A top in which `body` takes link[i] to link[i + 1]."""
    return f"""
    module top (input clk, input [7:0] a, input [7:0] en, output [7:0] y, output [7:0] z {ports});
      wire [7:0] link [0:{count}];
      assign link[0] = a, y = link[{count}], z = link[2];
      {before}
      genvar i;
      for (i = 0; i < {count}; i = i + 1) begin : stage
        {body}
      end
    endmodule"""


@pytest.mark.parametrize("parts", [1, 3])
def test_blocks_stay_blocks_under_clocks_gated_in_their_parent(tmp_path, parts):
    body = "wire gated; gate g (clk, en[i] | link[i + 1][0], gated); unit u (gated, link[i], link[i + 1]);"
    # Icarus needs the data held back a moment, as the gated clock comes a little after the plain one.
    plan = agree(tmp_path, UNIT.replace("q <= ", "q <= #1 ") + row(body), parts)
    assert instances(plan) == {"unit": 6}


@pytest.mark.parametrize("parts", [1, 2])
def test_instances_of_one_block_may_take_opposite_edges(tmp_path, parts):
    body = "unit u (i % 2 ? ~clk : clk, link[i], link[i + 1]);"
    # The inverted clock must not rise from x as Icarus starts.
    source = UNIT.replace("q <= ", "if ($time) q <= ") + row(body)
    source = source.replace("if ($time) ", "\n`ifdef __ICARUS__\nif ($time)\n`endif\n")
    assert instances(agree(tmp_path, source, parts)) == {"unit": 6}


@pytest.mark.parametrize("parts", [1, 2])
def test_a_divided_clock_samples_what_its_edge_changed(tmp_path, parts):
    divider = "reg [1:0] slow = 0; always @(posedge clk) slow[0] <= slow[0] ^ en[0];"
    divider += "always @(posedge slow[0]) slow[1] <= ~slow[1];"
    body = "unit u (i < 2 ? clk : i < 4 ? slow[0] : slow[1], link[i], link[i + 1]);"
    source = UNIT.replace("q <= ", "q <= #1 ") + row(body, before=divider.replace("<=", "<= #2"))
    assert instances(agree(tmp_path, source, parts, cycles=200)) == {"unit": 6}


def test_a_clock_that_ripples_through_many_instances_is_inlined(tmp_path):
    stage = f"""
    module unit (input c, input [7:0] d, output reg [7:0] q = 0, output reg next = 0);
      always @(posedge c) begin q <= {MIX}; next <= ~next; end
    endmodule"""
    body = "unit u (c[i], a, link[i + 1], c[i + 1]);"
    plan = agree(tmp_path, stage + row(body, 5, before="wire [5:0] c; assign c[0] = clk;"), cycles=100)
    assert instances(plan) == {}


@pytest.mark.parametrize("parts", [1, 2])
def test_a_reset_from_a_flip_flop_reaches_blocks_in_the_same_step(tmp_path, parts):
    unit = f"""
    module unit (input clk, rst_n, input [7:0] d, output reg [7:0] q = 3);
      always @(posedge clk or negedge rst_n) if (!rst_n) q <= 3; else q <= {MIX};
    endmodule"""
    synchroniser = "reg rst_n = 1; always @(posedge clk) rst_n <= |en[2:0];"
    plan = agree(tmp_path, unit + row("unit u (clk, rst_n, link[i], link[i + 1]);", before=synchroniser), parts)
    assert instances(plan) == {"unit": 6}


@pytest.mark.parametrize("parts", [1, 2])
def test_a_ring_of_two_phase_latches_through_blocks(tmp_path, parts):
    unit = f"""
    module unit (input clk, input [7:0] d, output reg [7:0] q = 0);
      reg [7:0] master = 0;
      always @* if (!clk) master = {MIX};
      always @* if (clk) q = master;
    endmodule"""
    plan = agree(tmp_path, unit + row("unit u (clk, i ? link[i] : link[0] ^ link[6], link[i + 1]);"), parts)
    assert instances(plan) == {"unit": 6}


def test_a_latch_loop_on_an_input_clock_is_proved_to_settle(tmp_path):
    agree(
        tmp_path,
        """
        module top (input phase, output reg [3:0] count = 0);
          reg [3:0] next = 0;
          always @* if (!phase) next = count + 1;
          always @* if (phase) count = next;
        endmodule""",
        clocks=(),
        first={"phase": 0},
    )


def test_a_multiplier_in_a_latch_loop_on_a_divided_clock_is_proved_to_settle(tmp_path):
    agree(
        tmp_path,
        """
        module top (input clk, input [15:0] a, output reg [15:0] value = 0);
          reg phase = 0;
          reg [15:0] next = 0, held = 0;
          always @(posedge clk) begin phase <= !phase; if (phase) held <= a; end
          always @* if (!phase) next = value * (value ^ held) + held;
          always @* if (phase) value = next;
        endmodule""",
    )


@pytest.mark.parametrize("parts", [1, 2])
def test_a_divided_clock_samples_a_latch_before_opening_it(tmp_path, parts):
    body = """
      reg [7:0] word = 0;
      always @* if (slow) word <= (i ? link[i] : 8'd1) ^ held;
      unit u (slow, word, link[i + 1]);"""
    divider = "reg slow = 0; reg [7:0] held = 0; always @(posedge clk) begin slow <= !slow; if (!slow) held <= a; end"
    assert instances(agree(tmp_path, UNIT + row(body, before=divider), parts)) == {"unit": 6}


def test_a_counter_that_clears_itself_settles(tmp_path):
    agree(
        tmp_path,
        """
        module top (input clk, en, output reg [3:0] count = 0);
          wire full = count == 10;
          always @(posedge clk or posedge full) if (full) count <= 0; else count <= count + en;
        endmodule""",
    )


def test_a_ripple_counter_that_clears_itself_takes_no_edge_from_the_clearing(tmp_path):
    chip = compiled(
        tmp_path,
        """
        module top (input clk, output reg [3:0] count);
          wire ten = count[3] & count[1];
          wire [3:0] clocks = {~count[2:0], clk};
          genvar i;
          for (i = 0; i < 4; i = i + 1)
            always @(posedge clocks[i] or posedge ten) if (ten) count[i] <= 0; else count[i] <= ~count[i];
        endmodule""",
        clocks=["clk"],
    )
    assert chip.run({}, cycles=25, datasets=1)["count"].tolist() == [[cycle % 10 for cycle in range(25)]]


def test_a_register_file_of_latches_behind_two_clock_gates_stays_a_block(tmp_path):
    unit = """
    module file (input clk, input [7:0] d, output [7:0] y);
      reg [7:0] written = 0;
      wire [31:0] words;
      gate main (clk, d[6] | y[0], busy);
      always @(posedge busy) written <= #2 y + d;
      genvar i;
      for (i = 0; i < 4; i = i + 1) begin : row
        reg [7:0] word = 0;
        gate own (busy, (d[3:2] ^ y[1:0]) == i, open);
        always @* if (open) word <= #1 written;
        assign words[8 * i +: 8] = word;
      end
      assign y = words[8 * d[1:0] +: 8] + words[8 * d[5:4] +: 8];
    endmodule"""
    body = "reg [7:0] d = 0; always @(posedge clk) d <= #4 link[i] ^ a; file u (clk, d, link[i + 1]);"
    assert instances(agree(tmp_path, UNIT + unit + row(body, 3))) == {"file": 3}


def test_a_falling_edge_reads_what_the_rising_edge_wrote(tmp_path):
    agree(
        tmp_path,
        """
        module top (input clk, we, input [1:0] wa, ra, input [7:0] d, output reg [7:0] q = 0);
          reg [7:0] words [0:3];
          initial begin words[0] = 1; words[1] = 2; words[2] = 3; words[3] = 4; end
          reg started = 0;
          always @(posedge clk) begin started <= 1; if (we) words[wa] <= d; end
          always @(negedge clk) if (started) q <= words[ra];
        endmodule""",
    )


def compiled(tmp_path, verilog, **options):
    (tmp_path / "chip.v").write_text(verilog)
    return gatec.compile(tmp_path / "chip.v", top="top", **options)


def test_an_input_clock_makes_no_edge_in_the_first_cycle(tmp_path):
    chip = compiled(
        tmp_path,
        """
        module top (input clk, tck, output reg [3:0] edges);
          always @(posedge tck) edges <= edges + 1;
        endmodule""",
        clocks=["clk"],
    )
    assert chip.run({"tck": np.array([[1, 1, 0, 1, 0, 0, 1]])})["edges"].tolist() == [[0, 0, 0, 1, 1, 1, 2]]


def test_a_loop_that_can_oscillate_is_refused_by_name(tmp_path):
    source = "module top (input clk, open, output reg ring); always @* if (open) ring = ~ring; endmodule"
    with pytest.raises(gatec.InputError, match=r"(?s)may never settle.*ring"):
        compiled(tmp_path, source, clocks=["clk"])


def operations(tmp_path, verilog):
    (tmp_path / "chip.v").write_text(verilog)
    kernels = lower(read_design(Sources((tmp_path / "chip.v",), top="top")), ["clk"]).kernels
    return sum(int((kernel.logic.kind >= AND).sum()) for kernel in kernels)


def test_a_clock_gate_costs_what_an_enable_does(tmp_path):
    header = "module top (input clk, en, input [7:0] d, output reg [7:0] q);"
    enabled = operations(tmp_path, f"{header} always @(posedge clk) if (en) q <= {MIX}; endmodule")
    gated = f"{header} wire g; gate icg (clk, en, g); always @(posedge g) q <= {MIX}; endmodule"
    assert operations(tmp_path, UNIT + gated) == enabled


def test_flip_flops_on_the_plain_clock_cost_nothing(tmp_path):
    logic = operations(
        tmp_path, f"module top (input clk, input [7:0] d, q, output [7:0] y); assign y = {MIX}; endmodule"
    )
    assert operations(tmp_path, UNIT.replace("module unit", "module top")) == logic
