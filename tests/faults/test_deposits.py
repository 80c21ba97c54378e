"""`--deposit` finds flip-flops by their names, though gates that hold their outputs now lie between."""

import pytest

from tests.faults.against_icarus import CELLS
from tests.faults.test_campaigns import compiled

STATEMENTS = "reg [1:0] q; always @(posedge clk) q <= {d, d}; assign y = {^q, q};"
CELLS_READ_TWICE = "wire [1:0] q; dff a(clk, d, q[0]), b(clk, d, q[1]); xor (y[2], q[0], q[1]); assign y[1:0] = q;"


@pytest.mark.parametrize(
    ("body", "deposits"),
    [(STATEMENTS, {"q": 0b101, "q[1]": 0b110}), (CELLS_READ_TWICE, {"q": 0b101, "b": 0b110, "*": 0b011})],
)
def test_a_deposit_reaches_the_flip_flops_and_switches_on_no_fault(tmp_path, body, deposits):
    text = f"module m(input clk, d, output [2:0] y); {body} endmodule"
    chip = compiled(tmp_path, text, top="m", libraries=[CELLS])
    assert {name: chip.run({"d": [[0]]}, deposit={name: 1})["y"].item() for name in deposits} == deposits
