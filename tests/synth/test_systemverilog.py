"""SystemVerilog through slang, in `synth` and straight into `compile`."""

import logging
import re
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec import InputError
from gatec.pipeline import read
from gatec.support import toolchain
from gatec.synth import Rtl, synthesize, yosys
from gatec.verilog import Sources

CHIP = """
package p;
  `include "step.svh"
  typedef struct packed { logic we; logic [2:0] a; logic [7:0] d; } request_t;
endpackage
interface link; logic [7:0] d; modport sink(input d); endinterface
module worker import p::*; #(parameter int GAIN = 1) (input logic clk, input request_t r, output logic [7:0] q);
  logic [7:0] ram [3:0], log [4], total = 3, next;
  always_comb next = total + ram[r.a] * 8'(GAIN) + STEP;
  always_ff @(posedge clk) begin
    if (r.we) ram[r.a] <= r.d;
    log[r.a[1:0]] <= next;
    total <= next;
  end
  assign q = total;
endmodule
module flag(input logic clk, link.sink l, output logic seen);
  always_ff @(posedge clk) if (l.d == 9) seen <= 1;
endmodule
module top #(parameter N = 2) (input logic clk, input p::request_t r, output logic [N:0][7:0] q, output logic a);
  for (genvar i = 0; i < N; i++) begin : slot
    worker w(.clk, .r, .q(q[i]));
  end
  worker #(2) twice(.clk, .r, .q(q[N]));
  link l();
  assign l.d = r.d;
  flag f(.clk, .l, .seen(a));
endmodule
"""
PACKAGE = "package p; endpackage\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("top.sv").write_text(CHIP)
    Path("step.svh").write_text("localparam logic [7:0] STEP = 1;")


def test_copies_are_mapped_once_and_ports_keep_their_order(caplog, monkeypatch):
    monkeypatch.setattr(yosys, "_FIRST_NOTE", 0)
    with caplog.at_level(logging.INFO, "gatec"):
        netlist = synthesize(Rtl([Path("top.sv")], "top", {"N": "24"})).decode()
    assert sorted(re.findall(r"(?m)^module ([\w$]+)", netlist)) == ["flag", "top", "worker", "worker$2"]
    assert len(re.findall(r"(?m)^  worker \\slot", netlist)) == 24
    assert "module top(clk, r, q, a);" in netlist
    assert "Yosys is starting after 0:00" in caplog.text


def test_memories_wires_and_state_mean_what_they_do_in_the_source():
    with gatec.compile("top.sv").start(images={"slot[1].w.ram": np.array([10, 20, 30, 40])}) as sim:
        assert sim.step({"r": 1 << 8 | 9})["a"] == 0  # a flag with no reset is not taken to be set from the start
        assert (sim.peek("slot[0].w.total"), sim.peek("slot[1].w.total"), sim.peek("f.seen")) == (4, 24, 1)
        sim.step({"r": 1 << 11 | 5 << 8 | 77})  # past the end, and so not word 1
        assert sim.eval({"r": 1 << 8})["q"] == 5 << 16 | 25 << 8 | 5
        assert sim.peek("slot[1].w.next") == 46


def test_the_netlist_is_cached_until_an_included_file_changes(caplog, monkeypatch, tmp_path):
    monkeypatch.setattr(toolchain, "cache_folder", lambda: tmp_path)
    counts = []
    for step in (1, 1, 2):
        Path("step.svh").write_text(f"localparam logic [7:0] STEP = {step};")
        with caplog.at_level(logging.INFO, "gatec"):
            top = read(Sources((Path("top.sv"),), modelled=frozenset({"worker"})))
        counts.append(caplog.text.count("synthesizing"))
    assert counts == [1, 1, 2]
    assert sorted(instance.module.name for instance in top.instances) == ["flag", "worker", "worker", "worker"]


def test_a_tied_wire_is_held_for_all_its_readers():
    chip = gatec.compile("top.sv", ties={"slot[0].w.next": 7})
    assert chip.run({"r": [[0, 0]]})["q"].tolist() == [[0x030303, 0x040407]]


def test_a_model_serves_a_module_with_any_parameters():
    Path("top.sv").write_text(
        PACKAGE
        + """
        module next #(W = 1) (input logic [W-1:0] a, output logic [W-1:0] y); endmodule
        module top(input logic [7:0] a, output logic [7:0] y, output logic [3:0] z);
          next #(8) wide(a, y); next #(4) narrow(a[3:0], z);
        endmodule"""
    )
    Path("next.c").write_text("""#include "gatec_model.h"
        static const struct gatec_port ports[] = {{"a", GATEC_INPUT}, {"y", GATEC_OUTPUT, 0, "a"}, {0}};
        static const char *next(const struct gatec_instance *it) {
            *it->ports[1].words = *it->ports[0].words + 1;
            return 0;
        }
        const struct gatec_model gatec_model = {.version = GATEC_MODEL_VERSION, .ports = ports, .evaluate = next};""")
    seen = gatec.compile("top.sv", models={"next": "next.c"}).run({"a": [[0x23]]})
    assert (seen["y"].item(), seen["z"].item()) == (0x24, 4)


def test_cells_come_from_liberty_verilog_and_folders():
    Path("cells.lib").write_text(
        'library(l) { cell(INV) { pin(A) { direction: input; } pin(Y) { direction: output; function: "!A"; } } }'
    )
    Path("cells.v").write_text("""
        primitive both(y, a, b); output y; input a, b; table 1 1 : 1; 0 ? : 0; ? 0 : 0; endtable endprimitive
        module AND(logic, a, b); parameter T = 0.5; output logic; input a, b; both #T (logic, a, b); endmodule""")
    Path("ip").mkdir()
    Path("ip/sign.v").write_text("module sign #(parameter N = 0, real T = 1) (output y); assign y = N < 0; endmodule")
    Path("ip/same.sv").write_text("module same(input logic a, output logic y); INV u(.A(~a), .Y(y)); endmodule")
    Path("old.v").write_text("module old(input bit, output y); assign y = bit; endmodule")
    text = """module top(y, pad, a); input logic [1:0] a; output logic [4:0] y; inout wire pad;
        INV i(.A(a[0]), .Y(y[0])); AND g(y[1], a[0], a[1]); sign #(-1) s(y[2]); same m(a[1], y[3]);
        assign pad = 'z; old o(pad, y[4]); endmodule"""
    Path("top.sv").write_bytes((PACKAGE + text).encode("utf-16"))
    libraries = {"liberty": ["cells.lib"], "libraries": ["cells.v"], "library_folders": ["ip"]}
    chip = gatec.compile(["top.sv", "old.v"], **libraries)
    assert chip.run({"a": [[0, 1, 2, 3]], "pad": [[0, 0, 0, 1]]})["y"].tolist() == [[5, 4, 13, 30]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (
            "module top(output y);\nassign y = nope;\nassign = ;\nendmodule",
            {},
            r"^ip/bad\.sv:3: .*nope.*\nip/bad\.sv:4: [^\n]*$",
        ),
        ("module top(output y); gone u(y); endmodule", {}, r"^ip/bad\.sv:2: unknown module 'gone'\nAdd the missing"),
        ("module a(output y); endmodule module b(output y); endmodule", {}, "could be the top: 'a', 'b'"),
        ("module top(output y); endmodule", {"top": "tip"}, "no module 'tip'"),
        ("module top #(WIDTH = 1) (output y); endmodule", {"parameters": {"WIDHT": 2}}, "did you mean 'WIDTH'"),
        ("module top(output y); s u(y); endmodule module s(output logic y); endmodule", {}, "has no body"),
        (
            'module top(input a, output y); logic m [2]; initial $readmemh("no", m); assign y = m[a]; endmodule',
            {},
            "no'",
        ),
    ],
)
def test_bad_input_is_named(text, options, message):
    Path("ip").mkdir()
    Path("ip/bad.sv").write_text(PACKAGE + text)
    with pytest.raises(InputError, match=message):
        read(Sources((Path("ip/bad.sv"),), **options))
