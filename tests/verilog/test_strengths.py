"""Strengths, keepers and `z`, wherever they decide a value."""

import pytest

import gatec
from gatec.verilog import Sources, read_design
from tests.icarus import agree
from tests.verilog.bench import evaluate, read, refusal

STRENGTHS = """
module pad (inout p, input a, e, pull, output seen);
  bufif1 (p, a, e); assign (weak0, weak1) p = pull; buf (seen, p);
endmodule
module wrapped (inout p, input a, e, pull, output seen); pad inner (p, a, e, pull, seen); endmodule
`celldefine
module resistor (inout p, input up); supply1 high; rnmos (p, high, up); pulldown (weak0) (p); endmodule
module fed (inout p, input on); pullup (feed); tranif1 (p, feed, on); endmodule
`endcelldefine
module top (input [3:0] a, output [10:0] y);
  supply1 high; wire pulled; rtran (pulled, high); bufif1 (pulled, a[0], a[1]); assign y[10] = pulled;
  wrapped w (y[0], a[0], a[1], a[2], y[1]);
  assign (strong0, highz1) y[2] = a[0], y[2] = a[1]; pullup (y[2]);
  or (highz0, strong1) (y[3], a[0], a[1]); pulldown (y[3]);
  resistor r (y[4], a[2]); bufif0 (y[4], a[0], a[1]);
  buf (supply0, weak1) (y[5], a[0]); buf (pull0, pull1) (y[5], a[1]);
  wire (weak0, weak1) soft_ = a[3]; bufif1 (soft_, a[0], a[1]); assign y[6] = soft_;
  xnor (weak0, weak1) (y[7], a[2], a[3]); notif1 (y[7], a[0], a[1]);
  fed f (y[8], a[2]); buf (weak0, weak1) (y[8], a[3]); bufif1 (y[8], a[0], a[1]);
  wire faint; assign (weak0, weak1) faint = a[0]; assign y[9] = faint; pulldown (y[9]);
endmodule
"""
FLOATING = """
module into_pull (input a, output y); tri1 w; assign w = a; assign y = ~w; endmodule
module from_inout (inout p, output y); assign y = p; endmodule
module choose (input s, a, b, output y); assign y = s ? a : b; endmodule
module deeper (input s, a, b, output y); choose c (s, a, b, y); endmodule
module tests (input a, output [2:0] y);
  reg by_case; always @* case (a) 1'bz: by_case = 1; default: by_case = 0; endcase
  assign y = {a === 1'bz, a !== 1'b0, by_case};
endmodule
module passes (input a, output [2:0] y); tests t (a, y); endmodule
module top (input [3:0] a, output [8:0] y);
  wire bus = a[1] ? a[0] : 1'bz;
  into_pull i (bus, y[0]);
  from_inout f (bus, y[1]); pullup (y[1]);
  deeper d (a[2], bus, a[3], y[2]); pullup (y[2]);
  passes p (bus, y[5:3]);
  wire [2:0] open; passes o (.a(), .y(open)); assign y[8:6] = open ^ a[2:0];
endmodule
"""
HOLDING = """
module nand2 (input a, b, output y); nand (y, a, b); endmodule
module keeper (inout k); not (held, k); not (weak0, weak1) (k, held); endmodule
module top (input clk, input [2:0] a, output [3:0] y);
  wire on = clk & a[1] | a[2] & ~started; reg started = 0; always @(posedge clk) started <= 1;
  bufif1 (bus, a[0], on); keeper k (bus); buf (y[0], bus);
  nand2 n1 (~(on & a[0]), other, y[1]), n2 (~(on & ~a[0]), y[1], other);
  nor (y[2], on & ~a[0], inverse); nor (inverse, on & a[0], y[2]);
  assign y[3] = on ? a[0] : y[3];
endmodule
"""
COUNTING = """
module latch (input on, d, clear, output q, inverse);
  not (nd, d); not (nc, clear); nand (set, on, d, nc); nand (reset, on, nd);
  nand (q, set, inverse); nand (inverse, reset, q, nc);
endmodule
module flip_flop (input clk, d, clear, output q, inverse);
  wire m; latch master (~clk, d, clear, m, ), slave (clk, m, clear, q, inverse);
endmodule
module top (input clk, clear, up, output [1:0] y);
  wire n0; flip_flop low (clk, up ? n0 : y[0], clear, y[0], n0), high (clk, y[1] ^ (up & y[0]), clear, y[1], );
endmodule
"""
LIBERTY = """library(l) {
  cell(TBUF) { pin(A, E) {direction: input;} pin(Z) {direction: output; function: "A"; three_state: "!E";} }
  cell(UP) { pin(Z) {direction: output; function: "1"; driver_type: pull_up;} }
  cell(DOWN) { pin(Z) {direction: output; driver_type: pull_down;} }
  cell(TIE) { pin(Z) {direction: output; function: "1"; driver_type: open_drain;} }
  cell(DRAIN) { pin(A) {direction: input;} pin(Z) {direction: output; function: "A"; driver_type: open_drain;} }
  cell(RESIST) { pin(A) {direction: input;} pin(Z) {direction: output; function: "A"; driver_type: resistive;} }
  cell(PAD) { pin(A) {direction: input; driver_type: pull_up;} pin(Z) {direction: output; function: "A";} }
  cell(SWITCHED) { pin(U) {direction: input;} pin(Z) {direction: inout; pull_up_function: "U"; three_state: "1";} }
  cell(HOLD) { pin(Z) {direction: inout; driver_type: bus_hold;} }
}"""


def test_the_strongest_driver_wins(tmp_path):
    agree(tmp_path, STRENGTHS, clocks=())


def test_a_primitive_of_the_user_takes_a_strength(tmp_path):
    same = "primitive same (output y, input a); table 0 : 0; 1 : 1; endtable endprimitive"
    top = read(
        tmp_path, f"{same} module top (input a, e, output y); same (weak0, weak1) (y, a); pmos (y, e, e); endmodule"
    )
    assert evaluate(top, a=[1, 1, 0], e=[0, 1, 1])["y"] == [0, 1, 0]


def test_a_wire_that_keeps_itself_catches_the_data_that_comes_as_its_driver_lets_go(tmp_path):
    verilog = "module top (input a, e, output y); bufif1 (p, a, e); assign (weak0, weak1) p = p; buf (y, p); endmodule"
    agree(tmp_path, verilog, clocks=(), first={"e": 1})


def test_z_passes_through_ports_and_can_be_tested_for(tmp_path):
    agree(tmp_path, FLOATING, clocks=())


def test_flip_flops_made_of_gates_count(tmp_path):
    agree(tmp_path, COUNTING, first={"clear": 1})


def test_keepers_and_cross_coupled_gates_hold(tmp_path):
    agree(tmp_path, HOLDING, first={"a": 5})


@pytest.mark.parametrize(
    "loop", ["nand (y, a, n); not (m, y); not (n, m);", "xor (y, a, y);", "and (y, a, y);", "assign y = a ? ~y : b;"]
)
def test_a_loop_that_is_no_latch_is_refused(loop, tmp_path):
    (tmp_path / "chip.v").write_text(f"module top (input a, b, output y); {loop} endmodule")
    with pytest.raises(gatec.InputError, match=r"(?s)combinational loop.*--tie"):
        gatec.compile(tmp_path / "chip.v")


@pytest.mark.parametrize(
    ("cells", "wanted"),
    [
        ("TBUF t (a, e, y); UP p (y);", [1, 1, 0, 1]),
        ("TBUF t (a, e, y); DOWN p (y);", [0, 0, 0, 1]),
        ("TIE t (y); DOWN p (y);", [1, 1, 1, 1]),
        ("DRAIN d (a, y), f (e, y); UP p (y);", [0, 0, 0, 1]),
        ("RESIST r (~a, y); TBUF t (a, e, y);", [1, 0, 0, 1]),
        ("TBUF t (a, e, n); PAD p (n, y);", [1, 1, 0, 1]),
        ("TBUF t (1'b0, e, y); SWITCHED s (a, y);", [0, 1, 0, 0]),
    ],
)
def test_the_pulls_of_liberty_cells(cells, wanted, tmp_path):
    (tmp_path / "l.lib").write_text(LIBERTY)
    top = read(tmp_path, f"module top (input a, e, output y); {cells} endmodule", liberty=(tmp_path / "l.lib",))
    assert evaluate(top, a=[0, 1, 0, 1], e=[0, 0, 1, 1])["y"] == wanted


def test_a_liberty_bus_holder_holds(tmp_path):
    (tmp_path / "l.lib").write_text(LIBERTY)
    (tmp_path / "chip.v").write_text("module top (input a, e, output y); TBUF t (a, e, y); HOLD h (y); endmodule")
    chip = gatec.compile(tmp_path / "chip.v", liberty=[tmp_path / "l.lib"])
    assert chip.run({"a": [[1, 0, 0, 1]], "e": [[1, 0, 1, 0]]})["y"].tolist() == [[1, 1, 0, 0]]


def test_a_stimulus_wins_over_the_switched_pull_of_an_inout_only_if_it_is_given(tmp_path):
    (tmp_path / "chip.v").write_text(
        "module top (inout p, input up, output y); bufif1 (weak0, weak1) (p, 1'b1, up); buf (y, p); endmodule"
    )
    chip, up = gatec.compile(tmp_path / "chip.v"), [[1, 1, 0, 0]]
    assert chip.run({"up": up})["y"].tolist() == up
    assert chip.run({"up": up, "p": [[0, 1, 0, 1]]})["y"].tolist() == [[0, 1, 0, 1]]
    assert chip.run({"up": up, "p": [[0, 0, 1, 1]], "p.driven": [[0, 1, 0, 1]]})["y"].tolist() == [[1, 0, 0, 1]]


def test_the_top_can_tell_how_it_drives_its_pins(tmp_path):
    (tmp_path / "chip.v").write_text(
        "module top (input a, e, inout p, output open, y); bufif1 (p, a, e); pullup (p); assign y = a; endmodule"
    )
    outputs = evaluate(read_design(Sources((tmp_path / "chip.v",), drives=True)), a=[0, 0, 1], e=[0, 1, 1])
    assert outputs == {
        **{"p": [1, 0, 1], "p enable": [0, 1, 1], "p weak": [1, 0, 0]},
        **{"open": [0, 0, 0], "open enable": [0, 0, 0], "open read": [0, 0, 0], "y": [0, 0, 1]},
    }


def test_two_inputs_that_drive_one_wire_of_a_submodule_still_fight(tmp_path):
    inner = "module sub (input a, b, output y); assign y = a; assign y = b; endmodule"
    assert "two drivers" in refusal(tmp_path, f"{inner} module top (input a, b, output y); sub s (a, b, y); endmodule")


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize("choice", ["!s ? bus : a", "(s & a) ? a : bus"])
def test_z_passes_through_a_choice_whose_condition_has_gates(tmp_path, choice, fast):
    body = f"wire bus;\n bufif1 (bus, a, s);\n assign y = {choice};\n pullup (y);"
    module = read(tmp_path, f"module top(input s, a, output y);\n {body}\nendmodule", fast=fast)
    assert evaluate(module, s=[0, 0, 1, 1], a=[0, 1, 0, 1]) == {"y": [1, 1, 0, 1]}
