"""Yosys's word-level cells need no definition."""

import subprocess

import numpy as np
import pytest

import gatec
from tests.tools import need
from tests.verilog.bench import evaluate, read

RTL = """
module top (input clk, rst, input [7:0] a, b, output [9:0] sum, output reg [7:0] picked, q, r, s, t, output [3:0] z);
  assign sum = $signed(a[3:0]) * $signed(b[4:0]) + $signed(a) - $signed(b) + 10'sd3;
  assign z = {a < b, $signed(a) >= $signed(b), a == b || !a[2:0], ^a & ~|b[1:0]};
  always @* case (a[2:0])
    0: picked = b >> a[5:3];
    1: picked = $signed(b) >>> a[5:3];
    2: picked = b[a[4:3] +: 4];
    3: begin picked = b; picked[a[5:3]] = 1; end
    4: picked = a * b + b[0] + a[7];
    default: picked = -b << a[7];
  endcase
  always @(posedge clk or posedge rst) if (rst) q <= 5; else if (a[7]) q <= q + b;
  always @(posedge clk) if (!a[6]) r <= 8'h81; else if (b[0]) r <= r ^ a;
  always @(negedge clk) s <= q | r;
  always @* if (!clk) t = a & ~s;
endmodule
"""


@pytest.mark.parametrize(("script", "cell"), [("opt", "$pmux"), ("opt; wreduce; alumacc; opt", "$macc")])
def test_a_netlist_of_word_level_cells_behaves_as_its_rtl(script, cell, tmp_path):
    (tmp_path / "rtl.v").write_text(RTL)
    commands = f"read_verilog rtl.v; proc; {script}; write_verilog -noexpr cells.v"
    subprocess.run([need("yosys"), "-q", "-p", commands], cwd=tmp_path, check=True)
    assert cell in (tmp_path / "cells.v").read_text()
    a, b = np.random.default_rng(1).integers(0, 256, (2, 64, 20))
    wanted, found = (
        gatec.compile(tmp_path / name, clocks=["clk"]).run({"a": a, "b": b, "rst": a < 9})
        for name in ("rtl.v", "cells.v")
    )
    for name, values in wanted.items():
        assert found[name].tolist() == values.tolist(), name


def test_tables_and_sums_of_products(tmp_path):
    top = read(
        tmp_path,
        r"""module top (input [2:0] a, output table_, cover, output [3:0] sum);
          \$lut #(.WIDTH(32'd3), .LUT(8'he8)) majority (.A(a), .Y(table_));
          \$sop #(.WIDTH(3), .DEPTH(2), .TABLE(12'b001010_100001)) products (.A(a), .Y(cover));
          \$macc_v2 #(.NPRODUCTS(1), .NADDENDS(1), .A_WIDTHS(16'd3), .B_WIDTHS(16'd2), .C_WIDTHS(16'd2), .Y_WIDTH(4),
            .C_SIGNED(1'b1), .ADDEND_NEGATED(1'b1)) adder (.A(a), .B(2'd3), .C(a[1:0]), .Y(sum));
        endmodule""",
    )
    assert evaluate(top, a=range(8)) == {
        "table_": [0, 0, 0, 1, 0, 1, 1, 1],
        "cover": [0, 0, 0, 1, 1, 0, 1, 1],
        "sum": [0, 2, 8, 10, 12, 14, 4, 6],
    }


def test_an_initial_value_in_an_attribute_is_warned_of(tmp_path, caplog):
    cell = r"\$_DFF_P_ bit (.C(clk), .D(d), .Q(q));"
    read(tmp_path, f"module top (input clk, d, output q);\n(* init = 1'h1 *) wire q; {cell} endmodule")
    assert "chip.v:2: attributes are ignored" in caplog.text
