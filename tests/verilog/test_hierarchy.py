"""Which module is the top, where modules are found, names that cross modules, and tied nets."""

import pytest

from tests.icarus import agree
from tests.verilog.bench import evaluate, flat, read, refusal

INNER = "module inner (input p, output r); assign r = p; endmodule\n"
MACRO = "`celldefine\nmodule macro (input a, output y); inner i (~a, y); endmodule\n`endcelldefine\n"
PATHS = """
module add #(parameter K = 0) (input [3:0] a, output [3:0] y);
  wire [3:0] half = a >> 1; assign y = add.half + K; endmodule
module pair (input [3:0] a, output [3:0] y); wire [3:0] m; add #(1) first (a, m); add second (m, y); endmodule
module peek (output [3:0] y); assign y = top.a ^ top.p.m; endmodule
module holder (output [3:0] y); peek inner (y); endmodule
module top (input [3:0] a, output [11:0] y, output [3:0] z, w, v, x);
  holder h (x);
  genvar n;
  for (n = 0; n < 3; n = n + 1) begin : lane
    add u (a + n[3:0], y[4 * n +: 4]);
    defparam lane[n].u.K = n + 1;
  end
  pair p (.a(a), .y(z));
  defparam p.second.K = 5;
  assign w = p.first.half ^ p.m ^ p.second.K, v = top.lane[1].u.half;
endmodule
"""
TIED = """
module inner (input a, output [1:0] y); wire b = a; assign y = {a, b}; endmodule
module pll (input reference, output locked); endmodule
module top (input a, output [1:0] p, q, output same, ready);
  inner u (a, p), v (a, q); assign same = a; pll clocks (a, ready);
endmodule
"""


def test_a_module_that_a_cell_uses_is_not_the_top(tmp_path):
    assert read(tmp_path, MACRO + INNER).name == "macro"
    assert read(tmp_path, f"{MACRO}{INNER} module chip (input a, output y); assign y = a; endmodule").name == "chip"


def test_a_spare_module_is_not_preferred_to_a_testbench(tmp_path):
    verilog = f"{INNER} module spare (input a); endmodule module bench; inner i (); endmodule"
    assert "could be the top: 'spare', 'bench'" in refusal(tmp_path, verilog)


def test_library_folders_are_searched_in_order_for_what_is_missing(tmp_path):
    files = {
        "one/twice.vh": "module twice (input a, output y); once p (a, m), q (m, y); endmodule",
        "one/once.v": "module once (input a, output y); not (y, a); endmodule",
        "two/once.v": "never read",
        "two/unused.v": "never read",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    verilog, folders = "module top (input a, output y); twice t (a, y); endmodule", (tmp_path / "one", tmp_path / "two")
    assert evaluate(read(tmp_path, verilog, library_folders=folders, library_suffixes=(".vh",)), a=[0, 1])["y"] == [
        0,
        1,
    ]
    assert "unknown module or cell 'twice'" in refusal(tmp_path, verilog, library_folders=folders)
    assert "-y" in refusal(tmp_path, verilog, library_folders=(tmp_path / "none",))


def test_hierarchical_names_reach_into_instances(tmp_path):
    agree(tmp_path, PATHS, clocks=())


@pytest.mark.parametrize(
    ("ties", "p", "q"),
    [
        ({"u.b": 1}, [1, 3], [0, 3]),
        ({"top.v.a": "1"}, [0, 3], [3, 3]),
        ({"*.b": "0x0"}, [0, 2], [0, 2]),
        ({"p[1]": 0, "v.y": "2'b01"}, [0, 1], [1, 1]),
    ],
)
def test_a_tie_holds_its_nets_and_not_those_that_drive_them(ties, p, q, tmp_path):
    top = read(tmp_path, TIED, ties=ties | {"ready": 1})
    assert evaluate(top, a=[0, 1]) == {"p": p, "q": q, "same": [0, 1], "ready": [1, 1]}


def test_a_tie_on_every_instance_keeps_them_one_module(tmp_path):
    top = read(tmp_path, TIED, ties={"*.b": 0, "clocks.locked": 1})
    assert len({instance.module for instance in top.instances if instance.module.name == "inner"}) == 1


def test_a_tie_takes_the_place_of_what_cannot_be_simulated(tmp_path):
    verilog = (
        "module top (output y); reg free; initial begin free = 0; forever #5 free = ~free; end buf (y, free); endmodule"
    )
    assert "'forever' is not supported" in refusal(tmp_path, verilog)
    top = read(tmp_path, verilog, ties={"free": 1})
    assert evaluate(top)["y"] == [1]
    assert not len(flat(top).storage.output)


@pytest.mark.parametrize(
    ("ties", "message"),
    [
        ({"b": 0}, "did you mean '*.b'"),
        ({"p[2]": 0}, "matches no net"),
        ({"p": 4}, "2 bits"),
        ({"p": "x"}, "not a number"),
    ],
)
def test_a_bad_tie_is_refused(ties, message, tmp_path):
    assert message in refusal(tmp_path, TIED, ties=ties | {"ready": 1})
