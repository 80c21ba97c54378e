import logging

import pytest

from gatec import InputError
from gatec.verilog import Sources, read_design
from tests.lowering import lower

HEADER = "module top (input clk, other, d, input [1:0] wide, output reg p, q); reg open;"


def clocks_of(tmp_path, body, named=()):
    (tmp_path / "chip.v").write_text(f"{HEADER} {body} endmodule")
    return lower(read_design(Sources((tmp_path / "chip.v",))), named).plan.clocks


@pytest.mark.parametrize(
    "body",
    [
        "always @(posedge clk) p <= d; always @(negedge clk) q <= p;",
        "always @(posedge clk) p <= ~p; always @(posedge p) q <= d;",
        "always @* if (!clk) open = other; wire gated = clk & open; always @(posedge gated) q <= d;",
    ],
)
def test_the_lone_clock_is_found_and_announced(tmp_path, caplog, body):
    with caplog.at_level(logging.INFO, "gatec"):
        assert clocks_of(tmp_path, body) == ("clk",)
    assert "taking 'clk' as the clock" in caplog.text


def test_two_clocks_are_not_guessed_at(tmp_path, caplog):
    assert clocks_of(tmp_path, "always @(posedge clk) p <= d; always @(posedge other) q <= p;") == ()
    assert "--clock (flip-flops are clocked by clk, other)" in caplog.text


@pytest.mark.parametrize(("name", "message"), [("clkk", "did you mean 'clk'"), ("wide", "is 2 bits wide")])
def test_a_wrong_clock_is_refused(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        clocks_of(tmp_path, "always @(posedge clk) p <= d;", [name])
