"""Modules that only declare their ports, and other things that must not quietly read as 0."""

import pytest

from tests.verilog.bench import evaluate, flat, read, refusal

STUB = "(* blackbox *) module box (input a, output y); parameter P = 1; endmodule\n"
BODY = "module box (input a, output y); assign y = ~a; endmodule\n"
TOP = "module top (input a, output y); box u (.a(a), .y(y)); endmodule\n"


def test_using_the_output_of_a_stub_is_refused_with_the_remedies(tmp_path):
    message = refusal(tmp_path, STUB + TOP)
    assert all(part in message for part in ("chip.v:2", "'box'", "no body", "--liberty", "-v", "--model"))


def test_a_stub_whose_outputs_are_not_read_is_harmless(tmp_path, caplog):
    top = read(tmp_path, STUB + "module top (input a, output y); box u (a, unused); assign y = a; endmodule")
    assert evaluate(top, a=[0, 1]) == {"y": [0, 1]}
    assert not caplog.text


@pytest.mark.parametrize(("source", "library"), [(STUB + BODY, ""), (BODY + STUB, ""), (STUB, BODY), ("", STUB + BODY)])
def test_a_stub_gives_way_to_a_body(source, library, tmp_path):
    (tmp_path / "cells.v").write_text(library)
    top = read(tmp_path, source + TOP, libraries=(tmp_path / "cells.v",) if library else ())
    assert evaluate(top, a=[0, 1]) == {"y": [1, 0]}


def test_defparams_in_a_module_of_their_own_are_not_dropped(tmp_path):
    assert "'settings'" in refusal(tmp_path, "module settings; defparam top.u.P = 2; endmodule\n" + BODY + TOP)


def test_a_power_pin_that_reaches_logic_is_warned_of(tmp_path, caplog):
    read(tmp_path, "module top (inout VPWR, VGND, VPB, input a, output y); assign y = a & VPWR | VGND; endmodule")
    assert [record.getMessage().split()[-1] for record in caplog.records] == ["VPWR=1"]


def test_an_sram_model_that_fills_itself_with_x_stays_a_memory(tmp_path):
    source = """
    module top (input clk, input [3:0] a, output reg [3:0] y);
      reg [3:0] words [0:15];
      integer n;
      always @(posedge clk)
        if (^a === 1'bx) for (n = 0; n < 16; n = n + 1) words[n] <= 'x;
        else begin words[a] <= ~a; y <= words[a]; end
    endmodule"""
    (memory,) = flat(read(tmp_path, source)).memories
    assert len(memory.writes) == 1
