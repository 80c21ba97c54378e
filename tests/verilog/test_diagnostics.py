"""Bad Verilog is refused with its place and its remedy, and doubtful Verilog gets a warning."""

import random
import re
from pathlib import Path

import pytest

from gatec_runtime.errors import InputError
from tests.verilog import test_behaviour
from tests.verilog.bench import read, refusal
from tests.verilog.test_netlists import LIBERTY

HEADER = "module sub #(parameter P = 1) (input [1:0] i, output o); assign o = ^i; endmodule\n"
HEADER += "module top (input clk, input [3:0] a, output [3:0] y); reg r; genvar g; integer n;\n"


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("assign y = a +;", "3:15: syntax error at ';'"),
        ("wire w assign y = a;", "3:8: syntax error at 'assign'"),
        ("assign\u00a0y = a;", "U+00A0 NO-BREAK SPACE"),
        ("assign y = aa;", "'aa' is not declared; did you mean 'a'?"),
        ("assign y[0] = b & a[0];", "3:15: 'b' is not declared"),
        ("assign y = 4'b12;", "syntax error"),
        ("assign y = 0'b1;", "the width of a number"),
        ("assign y = a[0:3];", "reversed"),
        ("assign y = a * 1.5;", "real numbers"),
        ("assign y = $random;", "$random is not supported"),
        ("assign y = glbl.GTS;", "hierarchical reference 'glbl.GTS'"),
        ("assign y[a] = 1;", "needs a constant index"),
        ("assign y = a; not (y[2], a[0]);", "'y[2]' has two drivers"),
        ("assign a[1] = clk;", "'a[1]' has two drivers: it is an input"),
        ("always @(posedge clk) r <= a[0];\nalways @(posedge clk) r <= a[1];", "'r' has two drivers"),
        ("always @(posedge clk) y[0] <= a[0];", "'y' is a wire"),
        ("always @(posedge clk, posedge a[0]) r <= a[1];", "more than one clock"),
        ("always @(posedge clk or a) r <= 1;", "cannot mix edges and levels"),
        ("always @(clk) if (clk) r <= a[0];", "holds state, but does not wait for 'a'"),
        ("always @(posedge clk, posedge a[0]) begin r <= a[1]; if (a[0]) n <= 0; end assign y = r;", "every edge"),
        ("initial for (n = 0; n < 2000000000; n = n + 1) r = 0;", "does not end"),
        ("genvar h; for (g = 0; g < 5000; g = g + 1) for (h = 0; h < 5000; h = h + 1) ;", "limit"),
        ("always_ff @(posedge clk) r <= 1;", "'always_ff' is SystemVerilog"),
        ("wire p, q; assign p = q, q = p, y = p;", "combinational loop: 'p' <- 'q'"),
        ("always #5 r = ~r;", "must start with '@(...)'"),
        ("always @(posedge clk) begin @(a) r <= 1; end", "only at the start"),
        ("initial force y = 0;", "'force' is not supported"),
        ("initial r = a[0];", "must be a constant"),
        ('reg m [0:1]; initial $readmemh("none.hex", m);', "cannot find 'none.hex'"),
        ("tranif1 (y[0], a[0], a[1]);", "'tranif1' is not supported"),
        ("bufif1 (y[0], a[0]);", "wrong terminals"),
        ("wire w; wire w;", "declared twice"),
        ("input extra;", "not in the module's list of ports"),
        ("sub u (.i(a[1:0]), .out(y[0]));", "'sub' has no port 'out'"),
        ("sub u (a[1:0], y[0], y[1]);", "has 2 ports, but 3"),
        ("sub u (a[1:0], 1'b0);", "this is driven"),
        ("sub u [2:0] (a, y[2:0]);", "an array of 3 needs 2 or 6"),
        ("sub u (), u ();", "two instances are named 'u'"),
        ("sub #(.Q(1)) u ();", "no parameter 'Q'"),
        ("sub u (); defparam v.P = 2;", "defparam 'v.P'"),
        ("top again ();", "instantiates itself"),
        ("/* open", "comment is never closed"),
        ("`ifdef A", "has no `endif"),
        ("assign y = `WIDTH;", "`WIDTH is not defined"),
        ('`include "chip.v"', "includes itself"),
        ("`define A `A\n`A", "uses itself"),
        ("wire [99999999:0] w;", "limit"),
        ("reg m [0:1999999999];", "limit"),
        ("assign y = {999999999{a}};", "limit"),
        ("wire [9999:0] w = w * w;", "limit"),
        ("for (g = 0; g < 4; g = g) ;", "does not end"),
        ("reg [1:0] k; always @* for (k = 0; k < 4; k = k + 1) r = a[k];", "does not end"),
        ("integer k; always @* for (k = 0; k < 4; k = k - 1) r = a[k];", "does not end"),
        ("function f(input x); f = f(x); endfunction assign y = f(1);", "limit"),
        ("assign y = " + "(" * 2000 + "a" + ")" * 2000 + ";", "limit"),
        ("`define M0\n" + "".join(f"`define M{k + 1} {f'`M{k}' * 10}\n" for k in range(9)) + "`M9", "limit"),
    ],
    ids=lambda text: text[:30],
)
def test_refused(item, message, tmp_path):
    text = refusal(tmp_path, f"{HEADER}{item}\nendmodule\n", top="top")
    assert message in text
    assert re.match(r".*chip\.v:\d+:\d+: ", text)


def test_an_error_shows_its_line_and_the_other_place_involved(tmp_path):
    text = refusal(tmp_path, "module top (input a, output y);\n  not (y, a); // one\n  assign y = a;\nendmodule")
    assert text.replace(f"{tmp_path}/", "").splitlines() == [
        "chip.v:3:3: 'y' has two drivers; remove one, or make them tri-state, or declare the net as 'wand' or 'wor'",
        "      assign y = a;",
        "      ^",
        "chip.v:2:3: note: the other driver",
        "      not (y, a); // one",
        "      ^",
    ]


def test_all_unknown_cells_are_listed_at_once(tmp_path):
    text = refusal(
        tmp_path, f"{HEADER}INVX1 a1 (.A(a[0])), a2 (.A(a[1]));\nsob s (a[1:0], y[0]);\nendmodule", top="top"
    )
    assert "'INVX1' (2 instances)" in text
    assert "chip.v:4: unknown module or cell 'sob'; did you mean 'sub'?" in text
    assert "--liberty" in text


def test_a_cell_without_a_function_is_an_error_only_if_its_output_is_used(tmp_path):
    (tmp_path / "l.lib").write_text(LIBERTY)
    verilog = "module top (input a, output y); MACRO m (.A(a), .Y(n)); assign y = %s; endmodule"
    assert read(tmp_path, verilog % "a", liberty=(tmp_path / "l.lib",)).name == "top"
    assert "output 'Y' of 'MACRO' is used" in refusal(tmp_path, verilog % "n", liberty=(tmp_path / "l.lib",))


def test_the_top_must_be_clear(tmp_path):
    two = "module a (input x); endmodule module b (input x); endmodule module glbl; endmodule"
    assert "could be the top: 'a', 'b'; choose one with --top" in refusal(tmp_path, two)
    assert "no module 'bb'" in refusal(tmp_path, two, top="bb")
    assert "no parameter 'N'" in refusal(tmp_path, two, top="a", parameters={"N": 1})
    assert "-G N=1 +" in refusal(tmp_path, two, top="a", parameters={"N": "1 +"})


@pytest.mark.parametrize(
    ("item", "message"),
    [
        ("wire [1:0] w; assign y = {a[1:0], w};", "2 undriven nets read as 0: 'w[0]' in top, 'w[1]' in top"),
        ("assign y = 4'bx;", "1 x constant reads as 0"),
        ("sub u (a, y[0]);", "the port 'i' of 'sub' has 2 bits, but its connection has 4"),
        ("assign y[0] = a[4];", "out of range"),
        ("always @(a) r = a[0] & clk;", "'clk' is missing from this list of events"),
        ("always @(a) r = 1'bx;", "assigns only x"),
    ],
)
def test_warned(item, message, tmp_path, caplog):
    read(tmp_path, f"{HEADER}{item}\nendmodule\n", top="top")
    assert message in caplog.text


def mutate(rng, text):
    pieces = re.findall(r"\w+|\s+|.", text)
    for _ in range(rng.choice([1, 1, 2])):
        at, other = rng.randrange(len(pieces)), rng.choice(pieces)
        same_kind = rng.choice([piece for piece in pieces if piece[:1].isalpha() == pieces[at][:1].isalpha()])
        pieces[at] = rng.choice(["", other, same_kind, same_kind, same_kind, f"{pieces[at]} {other}", "0", "-1"])
    return "".join(pieces[: rng.randrange(len(pieces))] if rng.random() < 0.05 else pieces)


def samples():
    written = [value for name, value in vars(test_behaviour).items() if name.isupper()]
    return [*written, *(path.read_text() for path in sorted(Path(__file__).parent.glob("cases/*/netlist.v")))]


def test_mutated_sources_give_a_result_or_a_clean_error(tmp_path):
    rng, texts, refused = random.Random(0), samples(), 0
    for _ in range(300):
        try:
            read(tmp_path, mutate(rng, rng.choice(texts)), top="top")
        except InputError:
            refused += 1
    assert 100 < refused < 300
