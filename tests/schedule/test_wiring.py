"""Any wiring of blocks gives exact results, in any number of parts."""

import logging

import pytest

import gatec
from gatec_runtime.bundle.plan import Exchange
from tests.icarus import agree, instances

MIXER = """
module mixer (input [7:0] a, b, output [7:0] y);
  assign y = (a * 8'd11 + b ^ {a[4:0], b[7:5]}) + (a & ~b);
endmodule
module cell8 (input clk, input [7:0] d, output reg [7:0] q = 0);
  always @(posedge clk) q <= q * 8'd13 + d + (q >> 3);
endmodule
"""


@pytest.mark.parametrize("parts", [1, 4])
def test_a_combinational_tree_with_glue_between_its_instances(tmp_path, parts):
    plan = agree(
        tmp_path,
        MIXER
        + """
        module top (input clk, input [7:0] a, output [7:0] y, output [15:0] leaves);
          wire [7:0] node [1:31];
          genvar i;
          for (i = 16; i < 32; i = i + 1) begin : leaf cell8 c (clk, a + i + node[1], node[i]); end
          for (i = 1; i < 16; i = i + 1) begin : branch mixer m (~node[2 * i], node[2 * i + 1] ^ a, node[i]); end
          assign y = node[1], leaves = {node[16], node[31]};
        endmodule""",
        parts,
    )
    assert instances(plan) == {"mixer": 15, "cell8": 16}
    assert len(plan.parts) == parts
    assert sum(part.gates for part in plan.parts) == plan.gates


@pytest.mark.parametrize("parts", [1, 2])
def test_paths_that_run_both_ways_through_the_same_instances(tmp_path, parts):
    plan = agree(
        tmp_path,
        """
        module duplex (input [7:0] down, up, output [7:0] below, above);
          assign below = down * 8'd7 + 8'd3 + (down >> 2), above = (up * 8'd9 ^ down) + (up >> 1);
        endmodule
        module top (input [7:0] a, output [7:0] y);
          wire [7:0] down [0:8], up [0:8];
          assign down[0] = a, up[8] = down[8], y = up[0];
          genvar i;
          for (i = 0; i < 8; i = i + 1) begin : link duplex d (down[i], up[i + 1], down[i + 1], up[i]); end
        endmodule""",
        parts,
        clocks=(),
    )
    assert instances(plan) == {"duplex": 8}


@pytest.mark.parametrize("parts", [1, 3])
def test_blocks_inside_blocks_with_wires_passed_through(tmp_path, parts):
    plan = agree(
        tmp_path,
        MIXER
        + """
        module layer (input clk, input [7:0] d, side, output [7:0] q, passed, output zero);
          wire [7:0] left, right, mixed;
          cell8 l (clk, d, left), r (clk, side, right);
          mixer m (left, right ^ d, mixed);
          assign q = mixed + 8'd1, passed = side, zero = 0;
        endmodule
        module top (input clk, input [7:0] a, b, output [7:0] y, z, output [1:0] odd);
          wire [7:0] q [0:6], side [0:6];
          wire [5:0] zero;
          assign q[0] = a, side[0] = b, y = q[6], z = side[6], odd = {zero[3], a[0]};
          genvar i;
          for (i = 0; i < 6; i = i + 1) begin : row layer l (clk, q[i], side[i], q[i + 1], side[i + 1], zero[i]); end
        endmodule""",
        parts,
    )
    assert instances(plan) == {"layer": 6, "cell8": 12, "mixer": 6}


@pytest.mark.parametrize("parts", [2, 4])
def test_a_flat_netlist_with_a_memory_is_split_by_its_gates(tmp_path, parts):
    plan = agree(
        tmp_path,
        """
        module top (input clk, input [7:0] a, b, output reg [15:0] sum = 0, output [15:0] y);
          reg [15:0] words [0:1], last = 0;
          initial begin words[0] = 5; words[1] = 9; end
          assign y = words[a[0]] * sum + last;
          always @(posedge clk) begin sum <= sum + a * b; words[b[0]] <= y; last <= sum ^ y; end
        endmodule""",
        parts,
    )
    gates = [part.gates for part in plan.parts]
    assert len(gates) == parts
    assert max(gates) <= 1.06 * plan.gates / parts


def test_a_ring_is_cut_at_its_registers_with_one_exchange(tmp_path):
    plan = agree(
        tmp_path,
        MIXER
        + """
        module top (input clk, input [7:0] a, output [7:0] y);
          wire [7:0] q [0:15];
          genvar i;
          for (i = 0; i < 16; i = i + 1) begin : ring cell8 c (clk, i ? q[(i + 15) % 16] : q[15] ^ a, q[i]); end
          assign y = q[7];
        endmodule""",
        parts=4,
    )
    assert plan.crossing_signals == 4 * 8
    assert [sum(isinstance(step, Exchange) for step in part.steps) for part in plan.parts] == [1] * 4


def test_a_chip_too_small_to_split_gets_fewer_parts_and_a_warning(tmp_path, caplog):
    with caplog.at_level(logging.WARNING, "gatec"):
        plan = agree(tmp_path, "module top (input a, b, output y); assign y = a & b; endmodule", parts=4, clocks=())
    assert len(plan.parts) == 1
    assert "cannot be split into 4 parts" in caplog.text


def test_a_loop_through_blocks_is_printed_net_by_net(tmp_path):
    (tmp_path / "chip.v").write_text(
        MIXER
        + """
        module top (input [7:0] a, output [7:0] y);
          wire [7:0] first, second, third;
          mixer m0 (y, a, first), m1 (first, a, second), m2 (second, a, third), m3 (third, a, y);
        endmodule"""
    )
    with pytest.raises(gatec.InputError, match="combinational loop") as refusal:
        gatec.compile(tmp_path / "chip.v", top="top")
    for net in ("first[", "second[", "third[", "y["):
        assert f"chip.v:3: {net}" in str(refusal.value)


def test_a_little_glue_does_not_get_parts_of_its_own(tmp_path, caplog):
    top = """
    module wide (input clk, input [15:0] d, output reg [15:0] q = 0);
      always @(posedge clk) q <= q * d + d;
    endmodule
    module top (input clk, input [15:0] a, output [15:0] y);
      wire [15:0] between;
      wide first (clk, a ^ y, between), second (clk, between, y);
    endmodule"""
    with caplog.at_level(logging.WARNING, "gatec"):
        plan = agree(tmp_path, top, parts=4)
    assert len(plan.parts) == 2
    assert "cannot be split into 4 parts, and has 2" in caplog.text
