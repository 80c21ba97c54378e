import subprocess

import pytest

from gatec_runtime.bundle.plan import Plan, Port, Sensitivity
from gatec_runtime.errors import InputError
from gatec_runtime.formats import spool, text
from gatec_runtime.formats.vcd import header as vcd_header
from gatec_runtime.inputs.vectors import read_vectors
from gatec_runtime.options import Options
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


@pytest.fixture(params=[1 << 20, 7], ids=["whole", "in pieces"])
def piece(request, monkeypatch):
    """Pieces of a few bytes end inside every kind of item, and their arrays go through the temporary file."""
    monkeypatch.setattr(text, "_PIECE", request.param)
    monkeypatch.setattr(spool, "_IN_MEMORY", request.param)


def read(paths, widths, others=None, expected=False, clocks=("clk",), scope=None, top="top"):
    """A port is its width, or else its fields after the name."""
    sides = [
        tuple(Port(name, **port) if isinstance(port, dict) else Port(name, port) for name, port in side.items())
        for side in (widths, others or {})
    ]
    plan = Plan(top, tuple(clocks), *(sides[::-1] if expected else sides), (), (), (), 0)
    replay = read_vectors(plan, Options(**{"expect" if expected else "stimulus": paths}, vcd_scope=scope))[2]
    return {name: array.tolist() for name, array in (replay.outputs() if expected else replay.inputs()).items()}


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


def test_fst_from_icarus_under_any_name_and_one_that_is_cut_short(tmp_path):
    need("fst2vcd")
    (tmp_path / "all.v").write_text(DESIGN + BENCH.replace("DRIVE", "posedge clk) value <="))
    subprocess.run([need("iverilog"), "-g2012", "-o", "run", "all.v"], cwd=tmp_path, check=True)
    for option in ("-fst-space", "-fst"):
        subprocess.run([need("vvp"), "run", option], cwd=tmp_path, check=True, capture_output=True)
        assert_is_the_adders_run(tmp_path / "run.vcd")
    (tmp_path / "cut.fst").write_bytes((tmp_path / "run.vcd").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"cut\.fst: the FST file is damaged or cut short"):
        read([tmp_path / "cut.fst"], INPUTS)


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
def vcd(tmp_path, piece):
    def write(header, body, name="run.vcd"):
        (tmp_path / name).write_text(f"$date today $end\n{header}$enddefinitions $end\n{body}")
        return tmp_path / name

    return write


def test_x_and_z_are_not_compared_and_extend_to_the_left(vcd):
    path = vcd(scope("t", CLOCK, var(4, "y", "y[3:0]")), cycles("", "b1x y", "bz1 y", "b1 y"))
    assert read([path], {"y": 4}, expected=True) == {"y": [[0, 2, 1, 1]], "y.mask": [[0, 14, 1, 15]]}


def test_codes_may_look_like_values_times_and_keywords(vcd):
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


@pytest.mark.parametrize(
    ("end", "mask"), [("#5 1!\n", [[1, 0]]), ("#5 1! 1y\n", None), ("#5 1!\n#6\n", None), ("#5 1! 1y\nb1", [[1, 0]])]
)
def test_a_last_instant_that_may_not_have_settled_is_not_compared(vcd, end, mask):
    path = vcd(scope("t", CLOCK, var(1, "y", "y")), f"#0 0! 0y\n{end}")
    clock = {"clk": {"width": 1, "sensitivity": Sensitivity(1, 0, 0, 0, 1)}}
    assert read([path], {"y": 1}, clock, expected=True, clocks=[]).get("y.mask") == mask


def test_a_pulse_that_no_edge_sees_gets_a_warning(vcd, caplog):
    header = scope("t", CLOCK, var(1, "r", "rst_n"), var(1, "a", "a"))
    ports = {"rst_n": {"width": 1, "sensitivity": Sensitivity(0, 0, 0, active_low=1, timed=0)}, "a": 1}
    read([vcd(header, cycles("0r 0a #1 1r 1a", "0a", "1a #22 0a"))], ports)
    harmless, serious = caplog.messages
    assert "'a' pulses between two clock edges in cycle 2" in harmless and "--no-clock" not in harmless
    assert "'rst_n' pulses between two clock edges in cycle 0; compile with --no-clock" in serious


def test_a_reset_that_an_edge_sees_gets_no_warning(vcd, caplog):
    port = {"width": 2, "sensitivity": Sensitivity(0, 0, active_high=2, active_low=0, timed=0)}
    read([vcd(scope("t", CLOCK, var(2, "a", "a")), cycles("b0 a #1 b10 a", "b1 a #12 b0 a"))], {"a": port})
    assert not caplog.messages


@pytest.mark.parametrize(("ascending", "value"), [(False, 0b0011), (True, 0b1100)])
@pytest.mark.parametrize("index", [" [{}]", "({})"])
def test_bits_that_are_dumped_one_by_one_go_by_the_ports_own_direction(vcd, ascending, value, index):
    bits = [var(1, code, "a" + index.format(number)) for number, code in enumerate("pqrs")]
    path = vcd(scope("t", CLOCK, *bits), cycles("1p 1q 0r 0s"))
    assert read([path], {"a": {"width": 4, "ascending": ascending}}) == {"a": [[value]]}


@pytest.mark.parametrize(
    ("name", "bits"), [("a [2:1]", {1: 0, 2: 1}), ("a[0:1]", {0: 1, 1: 0}), ("A", {0: 0, 1: 1}), ("a(4 to 5)", {4: 1})]
)
def test_a_port_that_is_one_bit_of_a_bus_takes_that_bit(vcd, name, bits):
    path = vcd(scope("t", CLOCK, var(2, "a", name)), cycles("b10 a"))
    assert read([path], {f"a[{index}]": 1 for index in bits}) == {f"a[{i}]": [[bit]] for i, bit in bits.items()}


def test_letter_case_counts_only_where_it_tells_names_apart(vcd):
    names = ["data[1:0]", "ab", "cd", "Cd"]
    path = vcd(
        scope("t", CLOCK, *(var(2, code, name) for code, name in zip("pqrs", names, strict=True))), cycles("b1 p")
    )
    assert read([path], {"Data": 2}, {"AB": 2, "aB": 2, "CD": 2}, clocks=["CLK"], scope="T") == {"Data": [[1]]}
    assert read([path], {"Data": 2, "AB": 2, "aB": 2, "CD": 2}, expected=True).keys() == {"Data"}


def test_times_may_have_a_decimal_point(vcd):
    body = "#0.0 0! 0a\n#0.5 1a\n#0.50 1!\n#1 0!\n#1.25e0 1!\n"
    assert read([vcd(scope("t", CLOCK, var(1, "a", "a")), body)], {"a": 1}) == {"a": [[0, 1]]}


def test_an_extended_dump_gives_the_values_of_either_side(vcd):
    header = "$scope module t.u $end $var port 1 <0 clk $end $var port [0:3] <1 y $end $upscope $end\n"
    body = "#0\n$dumpports\npD 6 0 <0\npHLTU 0600 6006 <1\n$end\n#5\npU 0 6 <0\n$vcdclose #9 $end\n"
    assert read([vcd(header, body, "run.evcd")], {"y": 4}, expected=True) == {"y": [[9]], "y.mask": [[13]]}


def test_a_clock_that_is_listed_low_and_then_high_at_time_0_has_risen(vcd):
    header, rest = scope("t", CLOCK, var(1, "a", "a")), "\n#5 0! 0a\n#10 1!\n"
    assert read([vcd(header, "$dumpvars 0! xa $end #0 1! 1a" + rest)], {"a": 1}) == {"a": [[1, 0]]}
    assert read([vcd(header, "$dumpvars 1! 1a $end" + rest)], {"a": 1}) == {"a": [[0]]}


def test_the_design_is_found_among_more_scopes_than_are_kept(vcd, monkeypatch):
    monkeypatch.setattr(vcd_header, "_MOST_SCOPES", 2)
    cells = [scope(f"cell{number}", CLOCK) for number in range(5)]
    path = vcd(scope("t", *cells, scope("dut", CLOCK, var(1, "a", "a"), *cells)), cycles("1a"))
    assert read([path], {"a": 1}) == read([path], {"a": 1}, scope="dut") == {"a": [[1]]}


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
