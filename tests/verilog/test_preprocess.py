"""Directives, encodings, and lists of files."""

import gzip

import pytest

from gatec.cli.arguments import expand
from gatec.verilog import Sources, read_design
from gatec_runtime.errors import InputError
from tests.verilog.bench import evaluate, read, refusal


def test_macros_conditions_and_includes(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "h.vh").write_text('`ifndef H\n`define H\n`include "h.vh"\n`define W 8 // bits\n`endif')
    verilog = """`timescale 1ns/1ps
    `include "h.vh"
    `define SUM(a, b) (a) + \\
       (b) /* a, b */
    module top (output [`W-1:0] y, z);
    `ifdef NO
      `ifdef W `UNDEFINED `else // `endif
      `endif
    `elsif GIVEN
      assign y = `SUM(`SUM(1, {1'b1, 1'b0}),
                      `W'd16) + `GIVEN;
    `else
      nonsense
    `endif
    `undef GIVEN
    `ifndef GIVEN (* note = "*) `W" *) assign z = "`"; `endif
    endmodule"""
    module = read(tmp_path, verilog, defines={"GIVEN": "100"}, includes=(tmp_path / "headers",))
    assert evaluate(module) == {"y": [119], "z": [ord("`")]}


def test_default_nettype_none_forbids_implicit_nets(tmp_path):
    verilog = "module top (input a); not (n, a); endmodule"
    assert "'n' is not declared" in refusal(tmp_path, f"`default_nettype none\n{verilog}")
    assert read(tmp_path, f"`default_nettype none\n`resetall\n{verilog}").gate_count == 1


def test_compressed_text_with_a_mark_old_line_ends_and_latin_1(tmp_path):
    text = b"\xef\xbb\xbf// \xa9 1999\r\nmodule top (input a, output y);\r\nnot (y, a);\r\nendmodule"
    (tmp_path / "chip.v.gz").write_bytes(gzip.compress(text))
    assert read_design(Sources((tmp_path / "chip.v.gz",))).gates.line.tolist() == [3]


def test_reading_leaves_nothing_in_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read(tmp_path, "module top (input a, output y); assign y = a + 1; endmodule")
    assert [path.name for path in tmp_path.iterdir()] == ["chip.v"]


def test_lists_nest_and_expand_variables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LIB", "/lib")
    (tmp_path / "ip").mkdir()
    (tmp_path / "all.f").write_text('// sources\ntop.v /* two\nlines */ -F ip/ip.f # more\n+define+A=1+B "a b.v"')
    (tmp_path / "ip" / "ip.f").write_text("core.v +incdir+inc -v $LIB/a.v $(LIB)/b.v ${LIB}/c.v --top core -D C")
    assert expand(["-f", "all.f", "-o", "out"]) == [
        *("top.v", "ip/core.v", "-Iip/inc", "-v", "/lib/a.v", "/lib/b.v", "/lib/c.v", "--top", "core", "-D", "C"),
        *("-DA=1", "-DB", "a b.v", "-o", "out"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [("-F a.f", "includes itself"), ("\n$NOT_SET/a.v", "a.f:2: the environment variable NOT_SET"), ("-F b.f", "b.f")],
)
def test_bad_lists_are_refused(text, message, tmp_path):
    (tmp_path / "a.f").write_text(text)
    with pytest.raises(InputError, match=message):
        expand(["-F", str(tmp_path / "a.f")])
