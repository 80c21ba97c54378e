"""Modules that differ only in their names become one block, and no others do."""

import numpy as np
import pytest

import gatec
from gatec.netlist.merge import merge_copies
from gatec.verilog import Sources, read_design
from gatec_runtime.bundle import Bundle

COPY = """
module adder_{n}(input [15:0] a, b, output [15:0] y); assign y = a + b; endmodule
module unit_{n}(input clk, input [15:0] d, output reg [15:0] q = 1);
  reg [15:0] rom [0:1];
  initial rom[1] = 5;
  wire [15:0] sum;
  adder_{n} add(q, d ^ rom[q[0]], sum);
  always @(posedge clk) q <= sum;
endmodule
"""


def netlist(folder, copies, old="", new=""):
    """Only the last copy has the change."""
    texts = [COPY.format(n=n) for n in range(copies)]
    texts[-1] = texts[-1].replace(old, new)
    units = " ".join(f"unit_{n} u{n}(clk, d + 16'd{n}, q[{16 * n} +: 16]);" for n in range(copies))
    top = f"module top(input clk, input [15:0] d, output [{16 * copies - 1}:0] q); {units} endmodule"
    (folder / "chip.v").write_text("".join([*texts, top]))
    return folder / "chip.v"


def modules_of(file):
    return {instance.module.name for instance in merge_copies(read_design(Sources((file,)))).instances}


def test_copies_become_one_at_every_depth(tmp_path):
    assert modules_of(netlist(tmp_path, 3)) == {"unit_0"}


@pytest.mark.parametrize(
    ("old", "new"),
    [("a + b", "a - b"), ("q = 1", "q = 0"), ("= 5", "= 6"), ("rom", "ram"), ("sum", "next"), (" add(", " plus(")],
)
def test_a_module_with_other_logic_or_other_names_inside_stays_apart(tmp_path, old, new):
    assert modules_of(netlist(tmp_path, 3, old, new)) == {"unit_0", "unit_2"}


def test_the_copies_are_one_block_and_each_keeps_its_paths_and_its_state(tmp_path):
    chip = gatec.compile(netlist(tmp_path, 8), output=tmp_path / "out")
    assert [len(probe.scope_paths) for probe in Bundle(tmp_path / "out").probes.blocks][:2] == [1, 8]
    with chip.start(images={"u3.rom": np.array([0, 64])}) as sim:
        sim.step({"d": 16})
        assert [int(sim.peek(f"u{n}.q")[0]) for n in (0, 3, 7)] == [1 + (16 ^ 5), 1 + (19 ^ 64), 1 + (23 ^ 5)]
