"""gatec synth: what its netlists keep, how options reach Yosys, and what it says of bad input."""

import gzip
import re
import subprocess
from pathlib import Path

import pytest

from gatec import synth
from gatec.cli import main
from gatec.synth import Rtl, synthesize
from gatec_runtime.errors import InputError
from tests.tools import need

MEMORIES = """
module bank(input clk, we, input [1:0] a, input [3:0] d, output [3:0] rom_q, ram_q, table_q);
  reg [3:0] rom [0:3];
  reg [3:0] ram [0:3];
  reg [3:0] known [0:3];
  initial begin known[0] = 1; known[1] = 3; known[2] = 5; known[3] = 7; end
  always @(posedge clk) if (we) ram[a] <= d;
  assign {rom_q, ram_q, table_q} = {rom[a], ram[a], known[a]};
endmodule
module gate(input a, b, output y); assign y = a & ~b; endmodule
`ifndef SRAM
`define SRAM
module sram #(parameter W = 1) (input [W-1:0] a, output reg [W-1:0] y);
  always begin #1 y = a; end
endmodule
`endif
module top(input clk, we, input [1:0] a, input [3:0] d, output [11:0] q, output [2:0] y, output [3:0] s);
  bank u(clk, we, a, d, q[3:0], q[7:4], q[11:8]);
  gate tied(a[0], 1'b0, y[0]), first(a[0], a[1], y[1]), second(a[0], a[1], y[2]);
  sram #(.W(4)) macro(.a(d), .y(s));
endmodule
"""


def shown(folder, netlist, top, width):
    """The value of the netlist's port `y` in Icarus, with its input `a` at 1."""
    bench = f'module bench; wire [{width - 1}:0] y; {top} u(.a(1\'b1), .y(y)); initial #1 $display("%h", y); endmodule'
    (folder / "bench.v").write_bytes(bench.encode() + b"\n" + netlist)
    subprocess.run([need("iverilog"), "-o", "bench.vvp", "bench.v"], cwd=folder, check=True)
    return subprocess.run([need("vvp"), "bench.vvp"], cwd=folder, capture_output=True, text=True).stdout.strip()


@pytest.fixture(scope="module")
def netlist(tmp_path_factory):
    source = tmp_path_factory.mktemp("rtl") / "top.v"
    source.write_text(MEMORIES)
    return synthesize(Rtl([source], "top", blackboxes=["sram"])).decode()


@pytest.mark.parametrize("name", ["rom", "ram", "known"])
def test_a_memory_stays_whole_under_its_path(netlist, name):
    assert re.search(rf"reg \[3:0\] \\u\.{name} +\[3:0\];", netlist)
    assert re.search(rf"= \\u\.{name} \[a\];", netlist)


def test_a_black_box_stays_an_instance_and_all_else_is_flat(netlist):
    assert re.findall(r"^module (\w+)", netlist, re.MULTILINE) == ["top"]
    assert re.search(r"sram #\(\s*\.W\((32'sd)?4\)\s*\) macro", netlist)


def test_constants_and_duplicates_are_folded_across_modules(netlist):
    assert re.findall(r"assign .* = (.*&.*);", netlist) == ["a[0] & ~(a[1])"]


def test_options_and_odd_paths_reach_yosys_as_data(tmp_path, monkeypatch):
    folder = tmp_path / 'a b; !touch x #"[1]*é'
    (folder / "inc: d").mkdir(parents=True)
    (folder / "inc: d" / "far.vh").write_text("`define FAR 8'h11")
    (folder / "near.vh").write_text("`define NEAR 8'h22")
    (folder / "beside.hex").write_text("00 33")
    (tmp_path / "here.hex").write_text("00 44")
    (tmp_path / "absolute.hex").write_text("00 55")
    (folder / "plain.v").write_text(f"""
        `include "far.vh"
        module roms(input a, output [23:0] logic);
          reg [7:0] beside [0:1], here [0:1], absolute [0:1];
          initial begin
            $readmemh("beside.hex", beside); $readmemh("here.hex", here);
            $readmemh("{tmp_path}/absolute.hex", absolute);
          end
          assign logic = {{beside[a], here[a], absolute[a]}};
        endmodule""")
    (folder / '-s; "top".sv').write_text("""
        `include "near.vh"
        module top #(parameter N = 0, parameter S = "") (input logic a, output logic [79:0] y);
          logic [23:0] words;
          roms u(a, words);
          always_comb y = {`FAR, `NEAR, words, `SUM, 8'(`FLAG), 8'(N < 0), 16'(S)};
        endmodule""")
    (tmp_path / "options.f").write_text("+define+FLAG -G N=-3")
    monkeypatch.chdir(tmp_path)
    files = [str(folder / "plain.v"), str(folder / '-s; "top".sv')]
    options = ["-f", "options.f", "-I", str(folder / "inc: d"), "-D", "SUM=8'h60 + 8'h6", "-G", 'S="; "']
    assert main(["synth", *files, *options, "--top", "top", "-o", "out.v.gz"]) == 0
    netlist = gzip.decompress((tmp_path / "out.v.gz").read_bytes())
    assert shown(tmp_path, netlist, "top", 80) == "11223344556601013b20"


def test_the_same_rtl_gives_the_same_netlist_in_any_folder(tmp_path, netlist):
    (tmp_path / "moved.v").write_text(MEMORIES)
    assert synthesize(Rtl([tmp_path / "moved.v"], "top", blackboxes=["sram"])).decode() == netlist


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("module top;\nassign = ;\nendmodule", {}, r"bad\.v:2: syntax error"),
        ("module other; endmodule", {}, "define no module 'top'"),
        ("module top; endmodule", {}, "'top' is empty"),
        ("module top(output y); missing u(y); endmodule", {}, "'missing', used in 'top', is not defined"),
        ("module top(output y); endmodule", {"blackboxes": ["sram"]}, "--blackbox sram: no such module"),
        ("module top(output y); endmodule", {"parameters": {"N": "1"}}, "-G N: module 'top' has no such parameter"),
        ("", {"parameters": {"N": "1); evil x("}}, "must be a number"),
        ("", {"defines": {"A": "1\n`define B"}}, "must be one line"),
        ("", {"blackboxes": ["a; shell"]}, "not a plain Verilog identifier"),
        (None, {}, "cannot read 'bad.v': no such file"),
    ],
)
def test_bad_input_is_named(tmp_path, monkeypatch, text, options, message):
    monkeypatch.chdir(tmp_path)
    if text is not None:
        Path("bad.v").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        synthesize(Rtl([Path("bad.v")], "top", **options))
    assert ".link" not in str(raised.value)


def test_a_warning_from_yosys_is_passed_on_with_its_details(tmp_path, caplog):
    (tmp_path / "two.v").write_text("module top(input a, b, output y); assign y = ~a; assign y = a & b; endmodule")
    synthesize(Rtl([tmp_path / "two.v"], "top"))
    assert re.search(rf"conflicting drivers.*\n.*{tmp_path}/two.v:1", caplog.text)


def test_a_failure_leaves_the_old_netlist_and_the_source_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("bad.v").write_text("module")
    Path("out.v").write_text("old")
    assert main(["synth", "bad.v", "--top", "top", "-o", "out.v"]) == 2
    assert main(["synth", "out.v", "--top", "top", "-o", "./out.v"]) == 2
    assert Path("out.v").read_text() == "old"


@pytest.mark.parametrize(("version", "sandboxed"), [("0.23", True), ("0.71+5", False), ("1.0", False)])
def test_a_yosys_on_the_path_is_taken_only_if_it_is_new_enough(tmp_path, monkeypatch, version, sandboxed):
    (tmp_path / "yosys").write_text(f"#!/bin/sh\necho 'Yosys {version} (git sha1 0)'")
    (tmp_path / "yosys").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert synth.find_yosys.__wrapped__().sandboxed == sandboxed
