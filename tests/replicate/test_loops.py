"""Loops of plain gates are refused wherever they close, and what only looks like one leaves blocks as blocks."""

import pytest

from gatec_runtime.errors import InputError
from tests.icarus import instances
from tests.lowering import lower
from tests.verilog.bench import read

UNIT = """
module unit (input [7:0] a, input [1:0] i, output [1:0] o, output [7:0] y);
  assign o = i ^ a[1:0], y = a * a * a * ~a;
endmodule
module pass (input i, output o); assign o = i; endmodule
"""


def plan(folder, body):
    top = f"module top (input [7:0] a, output [15:0] y, output z); wire [1:0] p, q, m; {body} endmodule"
    return lower(read(folder, UNIT + top, top="top")).plan


@pytest.mark.parametrize(
    "body",
    [
        "unit u (a, p, q, y[7:0]), v (a, q, p, y[15:8]);",
        "and mask [1:0] (m, p, 1'b0); unit u (a, m, q, y[7:0]), v (a, q, p, y[15:8]); assign z = q[0];",
        "unit u (a, {p[0], p[1]}, q, y[7:0]), v (a, q, p, y[15:8]);",
        "pass u (p[0], q[0]), v (q[0], p[0]); assign y = p[0];",
    ],
    ids=["unread", "masked", "twice round", "plain connections"],
)
def test_a_loop_through_ports_is_refused_net_by_net(body, tmp_path):
    with pytest.raises(InputError, match=r"(?s)combinational loop.*\b[pqm]\[\d\]"):
        plan(tmp_path, body)


@pytest.mark.parametrize(
    "body",
    [
        "unit u (a, a[1:0], q, y[7:0]), v (a, ~q, p, y[15:8]); assign z = ^p;",
        "unit u (a, {p[0], a[2]}, q, y[7:0]), v (y[7:0], q, p, y[15:8]); assign z = p[1];",
        "unit u (a, {p[0], a[2]}, q, y[7:0]), v (a, q, p, y[15:8]), w (a, {a[3], p[1]}, {unused, z}, );",
    ],
    ids=["chain", "spiral", "spiral that seems to close"],
)
def test_a_path_that_comes_back_on_another_bit_is_no_loop(body, tmp_path):
    assert list(instances(plan(tmp_path, body))) == ["unit"]
