"""`--compare-nets` names the cell at which a netlist first leaves a waveform."""

import functools
import json
import re
import subprocess

import pytest

import gatec
from gatec.cli import main
from gatec_runtime import CheckFailed, Chip, InputError
from gatec_runtime.inputs import inner_nets
from tests.tools import need

LIBERTY = """library(l) {
  cell(AND) { pin(A) {direction: input;} pin(B) {direction: input;} pin(Y) {direction: output; function: "A&B";} }
  cell(OR) { pin(A) {direction: input;} pin(B) {direction: input;} pin(Y) {direction: output; function: "A|B";} }
  cell(XOR) { pin(A) {direction: input;} pin(B) {direction: input;} pin(Y) {direction: output; function: "A^B";} }
  cell(FF) { ff(S, N) {clocked_on: "C"; next_state: "D";}
    pin(C) {direction: input;} pin(D) {direction: input;} pin(Q) {direction: output; function: "S";} }
  cell(FFI) { ff(S, N) {clocked_on: "C"; next_state: "!D";}
    pin(C) {direction: input;} pin(D) {direction: input;} pin(Q) {direction: output; function: "S";} }
}"""
CELLS = """`celldefine
module AND(input A, B, output Y); wire n; nand g(n, A, B); not h(Y, n); endmodule
module OR(input A, B, output Y); wire n; nor g(n, A, B); not h(Y, n); endmodule
module XOR(input A, B, output Y); assign Y = A ^ B; endmodule
module FF(input C, D, output reg Q); always @(posedge C) Q <= D; endmodule
module FFI(input C, D, output reg Q); always @(posedge C) Q <= !D; endmodule
`endcelldefine
"""
NETLIST = r"""module stage(input clk, input [1:0] d, output [1:0] q);
  wire \n.x[0] , m, dead; wire [1:2] v;
  XOR last(.A(m), .B(d[0]), .Y(v[1]));
  XOR middle(.A(\n.x[0] ), .B(d[1]), .Y(m));
  AND \g[0].first (.A(d[0]), .B(d[1]), .Y(\n.x[0] ));
  AND spare(.A(d[0]), .B(m), .Y(dead));
  assign v[2] = d[0];
  FF low(.C(clk), .D(v[1]), .Q(q[0]));
  FF high(.C(clk), .D(v[2]), .Q(q[1]));
endmodule
module top(input clk, unused, lost, input [1:0] d, output [1:0] y);
  wire [1:0] s; wire nowhere, copy;
  XOR idle(.A(lost), .B(d[0]), .Y(nowhere));
  assign copy = unused;
  stage a(clk, d, s);
  stage b(clk, s, y);
endmodule
"""
RTL = """module stage(input clk, input [1:0] d, output reg [1:0] q);
  wire m = d[1] & !d[0];
  always @(posedge clk) q <= {d[0], m ^ d[0]};
endmodule
module top(input clk, unused, lost, input [1:0] d, output [1:0] y);
  wire [1:0] s; wire nowhere = lost ^ d[0], copy = unused;
  stage a(clk, d, s), b(clk, s, y);
endmodule
"""
BENCH = """module bench;
  reg clk = 0, unused = 1, lost = 1; reg [1:0] d = 0; wire [1:0] y;
  top dut(clk, unused, lost, d, y);
  always #5 clk = !clk;
  always @(posedge clk) d <= d + 1;
  initial begin $dumpfile("icarus.vcd"); $dumpvars; #202 $finish; end
endmodule
"""
FIRST = ("AND \\g", "OR \\g")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("differences")
    for name, text in {
        "cells.lib": LIBERTY,
        "cells.v": CELLS,
        "bench.v": BENCH,
        "rtl.v": RTL,
        "good.v": NETLIST,
    }.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture(scope="module")
def chip(folder, tmp_path_factory):
    @functools.cache
    def compiled(old="", new="", *options):
        own = tmp_path_factory.mktemp("chip")
        (own / "net.v").write_text(NETLIST.replace(old, new))
        cells = [] if str(folder / "cells.v") in options else ["--liberty", str(folder / "cells.lib")]
        words = [str(own / "net.v"), *options, *cells, "--top", "top", "--target", "cpu", "-o", str(own / "chip")]
        assert main(["compile", *words]) == 0
        return own / "chip"

    return compiled


@pytest.fixture(scope="module")
def own_dump(folder, chip):
    """The inputs count from 0."""
    stimulus = {"d": [[cycle % 4 for cycle in range(20)]], "lost": [[1] * 20]}
    Chip(chip()).run(stimulus=stimulus, trace=folder / "good.vcd")
    return folder / "good.vcd"


def icarus_dump(folder, *sources):
    need("iverilog")
    subprocess.run(["iverilog", "-o", "sim", "bench.v", *sources], cwd=folder, check=True)
    subprocess.run(["vvp", "sim"], cwd=folder, check=True, capture_output=True)
    return folder / "icarus.vcd"


def compare(bundle, dump, *options, patterns=("*",)):
    report, words = bundle.parent / "report.json", [f"--compare-nets={pattern}" for pattern in patterns]
    status = main(
        ["run", *map(str, [bundle, "--stimulus", dump, "--expect", dump, "--report", report, *options]), *words]
    )
    results = json.loads(report.read_text())["results"]
    assert status == any(result["status"] != "pass" for result in results)
    return results


def difference(cycle, net, driver, line):
    return {"cycle": cycle, "net": net, "driver": driver, "source": f"net.v:{line}"}


def test_a_netlist_agrees_with_its_own_waveform(chip, own_dump, capsys):
    assert compare(chip(), own_dump, patterns=["a.m", "b.d*"])[0]["status"] == "pass"
    assert "compared 3 nets with the waveform\n" in capsys.readouterr().out


@pytest.mark.parametrize("options", [(), ("--xprop",), ("--parts", "2")])
def test_the_changed_cell_is_named_and_not_those_that_it_feeds(chip, own_dump, capsys, options):
    (result,) = compare(chip(*FIRST, *options), own_dump, "--init", "zero")
    assert result["first_difference"] == difference(1, "a.n.x[0]", "a.g[0].first", 5)
    summary = capsys.readouterr().out
    assert "first difference in cycle 1, data set 0, net a.n.x[0]: expected 0, got 1" in summary
    assert "driven by a.g[0].first (net.v:5)\n  its inputs in cycle 1: d[0] = 1, d[1] = 0\n" in summary


def test_nets_that_are_not_compared_are_looked_through(chip, own_dump):
    (result,) = compare(chip(*FIRST), own_dump, patterns=["a.v", "a.n.*"])
    assert result["first_difference"]["net"] == "a.n.x[0]"


def test_an_output_is_the_first_difference_if_no_chosen_net_is(chip, own_dump):
    (result,) = compare(chip(*FIRST), own_dump, patterns=["nowhere"])
    assert result["first_difference"] == difference(result["mismatch"]["cycle"], "y[0]", "b.low", 8)


def test_an_inner_net_alone_fails_each_data_set(chip, own_dump, capsys):
    bundle = chip("AND spare", "OR spare")
    results = compare(bundle, own_dump, "--datasets", 70, "--compare-from", 2, patterns=["a.*"])
    assert [result["first_difference"] for result in results] == [difference(2, "a.dead", "a.spare", 6)] * 70
    assert not any("mismatch" in result for result in results)
    assert "0 of 70 exact" in capsys.readouterr().out
    with pytest.raises(CheckFailed):
        Chip(bundle).run(stimulus=own_dump, expect=own_dump, compare_nets="*")


def test_a_flip_flop_is_named_with_its_inputs_in_the_cycle_before(chip, own_dump, capsys):
    (result,) = compare(chip("FF high", "FFI high"), own_dump, patterns=["b.*"])
    assert result["first_difference"] == difference(1, "y[1]", "b.high", 9)
    assert "its inputs in cycle 0: clk = 0, s[0] = 0\n" in capsys.readouterr().out


def test_an_unknown_differs_from_a_known_value(chip, own_dump, capsys):
    (result,) = compare(chip(*FIRST, "--xprop"), own_dump, patterns=["a.q"])
    assert result["first_difference"]["cycle"] == 0
    assert "expected 0, got x" in capsys.readouterr().out


def test_an_unknown_inner_net_is_followed_to_its_source(chip, own_dump, capsys, tmp_path):
    bundle, junit = chip("AND spare(.A(d[0])", "wire open; AND spare(.A(open)", "--xprop"), tmp_path / "j.xml"
    (result,) = compare(bundle, own_dump, "--init", "zero", "--junit", junit, patterns=["a.dead"])
    assert "mismatch" not in result and result["first_difference"] == difference(2, "a.dead", "a.spare", 6)
    assert result["unknown_sources"] == ["a.open"] and "began at 'a.open'" in junit.read_text()
    assert "a.dead is unknown in cycle 2, from 1 source" in capsys.readouterr().out


@pytest.mark.parametrize(("pattern", "meant"), [("bench.dut.*", "*"), ("dut.a.m", "a.m")])
def test_a_pattern_that_starts_in_the_testbench_is_put_right(folder, chip, pattern, meant):
    dump = icarus_dump(folder, "rtl.v")
    with pytest.raises(InputError) as caught:
        Chip(chip()).run(stimulus=dump, expect=dump, compare_nets=pattern)
    assert str(caught.value).endswith(f"so try '{meant}'")


@pytest.mark.parametrize(
    ("zeros", "time"), [("", "25 ps"), ("0" * 14, "2500 s"), ("0" * 9 + "001", "25000000000001 ps")]
)
def test_a_time_in_a_dump_is_written_in_full(folder, chip, tmp_path, zeros, time):
    text = re.sub(r"(?m)^#[1-9]\d*", rf"\g<0>{zeros}", icarus_dump(folder, "rtl.v").read_text())
    (dump := tmp_path / "long.vcd").write_text(text.replace("1s", "1ps"))
    with pytest.raises(CheckFailed, match=f"cycle 2 ends at {time}"):
        Chip(chip("FF high", "FFI high")).run(stimulus=dump, expect=dump, compare_from=2)


def test_clocks_that_the_run_drives(chip, own_dump):
    (result,) = compare(chip(*FIRST, "--no-clock"), own_dump, "--clock", "clk=10")
    assert result["first_difference"] == difference(1, "a.n.x[0]", "a.g[0].first", 5)


def test_a_dump_of_verilog_cells_from_icarus(folder, chip):
    dump, cells = icarus_dump(folder, "good.v", "cells.v"), str(folder / "cells.v")
    assert compare(chip(), dump)[0]["status"] == "pass"
    assert compare(chip("", "", "--no-clock"), dump)[0]["status"] == "pass"
    assert compare(chip(*FIRST, cells), dump)[0]["first_difference"] == difference(1, "a.n.x[0]", "a.g[0].first", 5)


def test_a_dump_of_the_rtl_holds_only_some_nets(folder, chip, capsys):
    dump = icarus_dump(folder, "rtl.v")
    assert compare(chip(), dump)[0]["status"] == "pass"
    assert "which lacks 6 more that match" in capsys.readouterr().out
    assert compare(chip(*FIRST), dump)[0]["first_difference"] == difference(1, "a.m", "a.middle", 4)
    with pytest.raises(InputError, match=r"'\*.dead' matches 2 nets .* holds none of them"):
        Chip(chip()).run(stimulus=dump, expect=dump, compare_nets=["s", "*.dead"])


def test_what_would_compare_nothing_is_refused(chip, own_dump):
    run = functools.partial(Chip(chip()).run, stimulus=own_dump)
    with pytest.raises(InputError, match="'nothing' matches no net"):
        run(expect=own_dump, compare_nets="nothing")
    with pytest.raises(InputError, match="needs a waveform"):
        run(expect={"y": [[0] * 20]}, compare_nets="*")
    with pytest.raises(InputError, match="needs --expect"):
        run(compare_nets="*")


def test_the_cause_is_followed_from_block_to_block(folder, tmp_path):
    ladder = "".join(f"XOR x{i}(.A(n[{i}]), .B(d[0]), .Y(n[{i + 1}]));" for i in range(60))
    stages = "".join(f"wire [1:0] s{i + 1}; stage u{i}(s{i} ^ d[0], s{i + 1});" for i in range(8))
    chips = []
    for cell in ("AND", "OR"):
        (tmp_path / "net.v").write_text(
            f"module stage(input [1:0] d, output [1:0] q); wire [60:0] n; assign n[0] = 1, q[0] = d[0]; {ladder}\n"
            f"{cell} z(.A(n[60]), .B(d[1]), .Y(q[1])); endmodule\n"
            f"module top(input [1:0] d, output [1:0] y); wire [1:0] s0 = d; {stages} assign y = s8; endmodule"
        )
        words = [tmp_path / "net.v", "--liberty", folder / "cells.lib", "--top", "top", "--target", "cpu", "--xprop"]
        chips.append(tmp_path / cell)
        assert main(["compile", *map(str, words), "-o", str(chips[-1])]) == 0
    Chip(chips[0]).run(stimulus={"d": [[2, 0, 2]]}, trace=tmp_path / "good.vcd")
    (result,) = compare(chips[1], tmp_path / "good.vcd", patterns=["s*"])
    assert result["first_difference"] == difference(1, "s1[1]", "u0.z", 2)


def test_a_waveform_for_each_data_set_read_in_small_pieces(folder, chip, own_dump, monkeypatch):
    monkeypatch.setattr(inner_nets, "_BLOCK_BYTES", 64)
    late = folder / "late.vcd"
    Chip(chip()).run(stimulus={"d": [[0] * 13 + [1] * 7], "lost": 0}, trace=late, trace_nets=["*d", "y", "lost", "b.m"])
    with pytest.raises(CheckFailed) as failed:
        Chip(chip("AND spare", "OR spare")).run(stimulus=[own_dump, late], expect=[own_dump, late], compare_nets="*")
    assert [result["first_difference"]["cycle"] for result in failed.value.outputs.report["results"]] == [1, 13]


def test_a_vectors_bit_that_synthesis_left_without_a_driver_is_not_compared(tmp_path):
    chips = []
    for name, body in (("rtl", "assign w = {a, !a};"), ("gates", "not (w[0], a);")):
        (tmp_path / f"{name}.v").write_text(
            f"module m(input a, output y); wire [1:0] w; {body} assign y = w[0]; endmodule"
        )
        chips.append(gatec.compile(tmp_path / f"{name}.v", targets=["cpu"]))
    chips[0].run({"a": [[0, 1, 1]]}, trace=(dump := tmp_path / "rtl.vcd"))
    assert chips[1].run(dump, expect=dump, compare_nets="w").report["passed"] == 1
