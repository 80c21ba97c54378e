import subprocess

import pytest

from gatec_runtime.errors import InputError
from gatec_runtime.formats import vcd_syntax
from gatec_runtime.formats.vcd_vectors import read_vcd
from tests.tools import need

INPUTS, OUTPUTS = {"a": 8, "odd[0]": 1}, {"total": 8, "wide": 72}

# The inner module has the design's port names, but other values.
DESIGN = r"""
module inner (input clk, input [7:0] a, input \odd[0] , output reg [7:0] total = 0, output [71:0] wide);
  always @(posedge clk) total <= total + ~a;
  assign wide = {~a, 63'd0, \odd[0] };
endmodule
module adder (input clk, input [7:0] a, input \odd[0] , output [7:0] total, output [71:0] wide);
  inner inner (clk, ~a, \odd[0] , total, wide);
endmodule
"""
BENCH = """
module bench;
  reg clk = 0;
  reg [7:0] value = 3;
  for (genvar i = 0; i < 1; i = i + 1) begin : lane
    adder dut (clk, value, value[0], , );
  end
  always #5 clk = ~clk;
  always @(DRIVE value + 3;
  initial begin $dumpfile("run.vcd"); $dumpvars(0, lane[0].dut); $dumpvars(1, bench); #42 $finish; end
endmodule
"""
HARNESS = """
#include "Vadder.h"
#include "verilated_vcd_c.h"
int main() {
  Verilated::traceEverOn(true);
  Vadder adder;
  VerilatedVcdC vcd;
  adder.trace(&vcd, 9);
  vcd.open("run.vcd");
  for (int half = 0; half < 8; half++) {
    adder.clk = half % 2;
    adder.a = 3 * (half / 2 + 1);
    adder.odd__05b0__05d = adder.a & 1;
    adder.eval();
    vcd.dump(5 * half);
  }
  vcd.close();
}
"""


def read(paths, widths, others=None, expected=False, clocks=("clk",), **options):
    arrays = read_vcd(paths, widths, clocks, expected, others or {}, **options)
    return {name: array.tolist() for name, array in arrays.items()}


def assert_is_the_adders_run(path):
    assert read([path], INPUTS, OUTPUTS, top="adder") == {"a": [[3, 6, 9, 12]], "odd[0]": [[1, 0, 1, 0]]}
    wide = [[1, 3], [0, 6], [1, 9], [0, 12]]
    assert read([path], OUTPUTS, INPUTS, expected=True) == {"total": [[0, 3, 9, 18]], "wide": [wide]}


@pytest.mark.parametrize(
    "drive", ["negedge clk) if ($time) value =", "posedge clk) value <=", "posedge clk) #1 value ="]
)
def test_a_waveform_from_icarus(tmp_path, drive):
    (tmp_path / "all.v").write_text(DESIGN + BENCH.replace("DRIVE", drive))
    subprocess.run([need("iverilog"), "-g2012", "-o", "run", "all.v"], cwd=tmp_path, check=True)
    subprocess.run([need("vvp"), "run"], cwd=tmp_path, check=True, capture_output=True)
    assert_is_the_adders_run(tmp_path / "run.vcd")


def test_a_waveform_from_verilator(tmp_path):
    (tmp_path / "adder.v").write_text(DESIGN)
    (tmp_path / "main.cpp").write_text(HARNESS)
    unoptimised = "OPT_FAST=-O0 OPT_GLOBAL=-O0 CXX=c++ LINK=c++ AR=ar"
    options = ["--cc", "--exe", "--build", "--trace", "-MAKEFLAGS", unoptimised]
    subprocess.run([need("verilator"), *options, "adder.v", "main.cpp"], cwd=tmp_path, check=True)
    subprocess.run(["obj_dir/Vadder"], cwd=tmp_path, check=True)
    assert_is_the_adders_run(tmp_path / "run.vcd")


def scope(name, *contents):
    return f"$scope module {name} $end\n{''.join(contents)}$upscope $end\n"


def var(width, code, name):
    return f"$var wire {width} {code} {name} $end\n"


CLOCK = var(1, "!", "clk")


def cycles(*changes):
    return "".join(f"#{10 * n}\n0!\n{change}\n#{10 * n + 5}\n1!\n" for n, change in enumerate(changes))


@pytest.fixture
def vcd(tmp_path):
    def write(header, body, name="run.vcd"):
        (tmp_path / name).write_text(f"$date today $end\n{header}$enddefinitions $end\n{body}")
        return tmp_path / name

    return write


def test_x_and_z_are_not_compared_and_extend_to_the_left(vcd):
    path = vcd(scope("t", CLOCK, var(4, "y", "y[3:0]")), cycles("", "b1x y", "bz1 y", "b1 y"))
    assert read([path], {"y": 4}, expected=True) == {"y": [[0, 2, 1, 1]], "y.mask": [[0, 14, 1, 15]]}


def test_codes_may_look_like_values_times_and_keywords(vcd, monkeypatch):
    monkeypatch.setattr(vcd_syntax, "_PIECE_BYTES", 7)
    header = scope("t", CLOCK, var(2, "b", "a"), var(2, "#1", "b"), var(2, "$", "c"), "$var real 64 r x $end\n")
    path = vcd(header, cycles("$dumpvars b1 b b10 #1 r1.5 r b11 $ $end", "$comment b0 b $end b0 $"))
    assert read([path], dict.fromkeys("abc", 2)) == {"a": [[1, 1]], "b": [[2, 2]], "c": [[3, 0]]}


def test_a_scope_may_open_twice_and_a_port_may_come_in_pieces(vcd):
    header = scope("t", CLOCK, var(3, "h", "a [65:63]")) + scope("t", var(62, "m", "a [62:1]"), var(1, "l", "a [0]"))
    assert read([vcd(header, cycles("b111 h b10 m 1l"))], {"a": 66}) == {"a": [[[2**63 + 5, 3]]]}


def test_files_are_data_sets_and_a_short_one_is_not_compared_after_its_end(vcd):
    header = scope("t", CLOCK, var(1, "a", "a"))
    paths = [vcd(header, cycles("0a", "1a"), "long.vcd"), vcd(header, cycles("1a"), "short.vcd")]
    assert read(paths, {"a": 1}) == {"a": [[0, 1], [1, 1]]}
    assert read(paths, {"a": 1}, expected=True)["a.mask"] == [[1, 1], [1, 0]]


def test_without_a_clock_each_change_of_the_inputs_is_a_cycle(vcd):
    path = vcd(scope("t", var(1, "a", "a"), var(1, "y", "y")), "#0 xa xy #1 0a #2 1y #5 1a #6 0y #8 1a\n")
    assert read([path], {"a": 1}, {"y": 1}, clocks=[]) == {"a": [[0, 1]]}
    assert read([path], {"y": 1}, {"a": 1}, expected=True, clocks=[]) == {"y": [[1, 0]]}


def test_a_pulse_that_no_edge_sees_gets_a_warning(vcd, caplog):
    header = scope("t", CLOCK, var(1, "r", "rst_n"), var(1, "a", "a"))
    read([vcd(header, cycles("0r 0a #1 1r 1a", "0a", "1a #22 0a"))], {"rst_n": 1, "a": 1})
    assert [record.args[1:] for record in caplog.records] == [("rst_n", 0), ("a", 2)]


def test_half_a_last_line_is_dropped(vcd, caplog):
    assert read([vcd(scope("t", CLOCK, var(2, "a", "a")), cycles("b11 a") + "b1")], {"a": 2}) == {"a": [[3]]}
    assert "ends in the middle of a line" in caplog.text


def test_two_instances_that_differ_need_a_choice(vcd):
    header = scope("t", scope("u[0]", CLOCK, var(1, "a", "a")), scope("u[1]", CLOCK, var(1, "b", "a")))
    path = vcd(header, cycles("0a 1b"))
    with pytest.raises(InputError, match=r"could be any of t.u\[0\], t.u\[1\]; choose one with --vcd-scope"):
        read([path], {"a": 1})
    assert read([path], {"a": 1}, scope="u[1]") == {"a": [[1]]}


def test_a_root_named_like_the_top_is_the_design(vcd):
    path = vcd(scope("chip", CLOCK, var(1, "a", "a"), scope("core", CLOCK, var(1, "b", "a"))), cycles("0a 1b"))
    assert read([path], {"a": 1}, top="chip") == {"a": [[0]]}


@pytest.mark.parametrize(
    ("variables", "body", "message"),
    [
        (var(1, "a", "other"), "", "no scope has signals named like the design's ports"),
        (var("two", "a", "a"), "", "run.vcd:3: expected '.var KIND WIDTH"),
        (var(2, "a", "a"), "", "has no clock 'clk'"),
        (CLOCK + var(3, "a", "a"), "", "t.a has 3 bits, but the port has 2"),
        (CLOCK + var(2, "a", "a"), "#0\n0!\n", "never rises"),
        (CLOCK + var(2, "a", "a"), cycles("b111 a"), "run.vcd:9: 'b111 a' is not a value of 2 bits"),
        (CLOCK + var(2, "a", "a"), cycles("b12 a"), "not a binary value"),
        (CLOCK + var(2, "a", "a"), cycles("", "#3"), "'#3' is earlier"),
        (CLOCK + var(2, "a", "a"), cycles("?"), "is not a change of value"),
        (CLOCK + var(2, "a", "a"), cycles("$dumpoff $end", "$dumpon $end"), "cycles are missing"),
    ],
    ids=range(10),
)
def test_a_waveform_that_cannot_be_sampled_is_refused(vcd, variables, body, message):
    with pytest.raises(InputError, match=message):
        read([vcd(scope("t", variables), body)], {"a": 2})
