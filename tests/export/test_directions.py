"""`gatec export` warns of a port that needs another direction, and only where that can matter."""

import pytest

from gatec.export.library import read_flat
from gatec.project import Project
from tests.export.simulators import export, icarus, icarus_on_export

CELLS = """
module pad (inout pin, input d, on, output c); bufif1 (pin, d, on); buf (c, pin); endmodule
module driver (output y, input d, on); bufif1 (y, d, on); endmodule
module tie (output high, low); pullup (high); pulldown (low); endmodule
module powered (output y, input a, VPWR, VDD_CORE); supply1 VPWR, VDD_CORE; and (y, a, VPWR, VDD_CORE); endmodule
module through (inout a, b); tran (a, b); endmodule
"""
READS = "the netlist reads the output 'p' while it may be off"
DRIVES = "the netlist drives the input 'p'"
JOINS = "the ports 'p' and 'r' are one wire"


@pytest.fixture(params=[False, True], ids=["known", "xprop"])
def warnings(request, tmp_path, caplog):
    def run(ports, body, **options):
        (tmp_path / "top.v").write_text(f"module top (input d, on, output q, {ports}); {body} endmodule {CELLS}")
        read_flat(Project(sources=(tmp_path / "top.v",), top="top", xprop=request.param, **options))
        return [message for message in caplog.messages if "export" in message]

    return run


@pytest.mark.parametrize(
    ("ports", "body", "message"),
    [
        ("output p", "assign p = on ? d : 1'bz, q = p;", READS),
        ("output p", "assign q = !p;", READS),
        ("output p", "pad u (p, d, on, q);", READS),
        ("output p", "pad u (p, d, on, q); pullup (p);", READS),
        ("output p", "driver u (p, d, on); nmos (q, p, d);", READS),
        ("output [1:0] p", "driver u (p[1], d, on); reg r; always @(posedge d) r <= p[1]; assign q = r;", READS),
        ("input p", "pad u (p, d, on, q);", DRIVES),
        ("input [1:0] p", "assign p[1] = on ? d : 1'bz;", DRIVES),
        ("input supply0 p", "assign q = p;", DRIVES),
        ("inout p, r", "tran (p, r);", JOINS),
        ("inout p, r", "through u (p, r); pad v (r, d, on, q);", JOINS),
        ("inout [1:0] p", "tran (p[0], p[1]);", "bits of 'p' are one wire"),
    ],
)
def test_a_port_that_needs_another_direction_is_named(warnings, ports, body, message):
    [said] = warnings(ports, body)
    assert message in said and ("in the testbench" if "one wire" in message else "declare it inout") in said


@pytest.mark.parametrize(
    ("ports", "body"),
    [
        ("inout p", "pad u (p, d, on, q);"),
        ("output p", "driver u (p, d, on);"),
        ("output p", "pad u (p, d, on, );"),
        ("output p", "wire t = on ? d : 1'bz; assign p = t, q = t;"),
        ("output p", "wire high; tie t (high, ); pad u (p, d, high, q);"),
        ("output p", "tie t (p, ); assign q = p & d;"),
        ("output [1:0] p", "driver u (p[1], d, on); assign p[0] = d, q = !p[0];"),
        ("output p, input VPWR", "pad u (p, d, VPWR, q);"),
        ("input p", "wire low; tie t (, low); pad u (p, d, low & on, q);"),
        ("input p", "pullup (p); assign q = p;"),
        ("input vccd1, core_vdd", "powered u (q, d, vccd1, core_vdd);"),
        ("inout VPWR, VPB", "tran (VPWR, VPB);"),
        ("inout p, r", "tran (p, r); assign p = d;"),
    ],
)
def test_nothing_is_said_where_it_cannot_matter(warnings, ports, body):
    assert warnings(ports, body) == []


def test_a_tied_input_is_no_supply_of_the_netlists(warnings):
    assert warnings("input p", "assign q = p;", ties={"p": 1}) == []


def test_the_remedies_make_the_export_agree_with_the_netlist(tmp_path):
    (tmp_path / "top.v").write_text(f"""
        module top (input d, on, output q, inout p, r); through u (p, r); pad v (r, d, on, q); endmodule {CELLS}""")
    (tmp_path / "bench.v").write_text("""
        module bench; reg d, on; wire q; wire w = on ? 1'bz : !d; top dut (d, on, q, w, w);
            initial for (int i = 0; i < 4; i++) begin {on, d} = i; #1 $displayb(q, w); end
        endmodule""")
    printed = icarus_on_export(tmp_path, export(tmp_path, "top.v", top="top"))
    assert printed.split() == icarus(tmp_path, "-s", "bench", "bench.v", "top.v").split() == ["11", "00", "00", "11"]


@pytest.mark.parametrize("xprop", [False, True])
def test_an_output_that_is_read_inside_still_has_its_keepers_value(tmp_path, xprop):
    (tmp_path / "top.v").write_text("""
        module top (input d, on, output p, q);
            bufif1 (p, d, on);
            not (q, p);
            not (weak0, weak1) (p, q);
        endmodule""")
    (tmp_path / "bench.v").write_text("""
        module bench; reg d, on; wire p, q; top dut (d, on, p, q);
            initial for (int i = 0; i < 2; i++) begin d = i; on = 1; #1 on = 0; #1 d = !d; #1 $displayb(p, q); end
        endmodule""")
    printed = icarus_on_export(tmp_path, export(tmp_path, "top.v", xprop=xprop))
    assert printed.split() == icarus(tmp_path, "bench.v", "top.v").split() == ["01", "10"]
