"""A large design's faults are shared out among variants of its bundle, which must change no result."""

import random

import pytest

import gatec
from gatec_runtime.bundle import Bundle
from gatec_runtime.faults.models import StuckAt
from tests.faults.against_icarus import CELLS, check, prepare, small_regions

CLOCK_GATE = """`celldefine
module low_latch(input G, D, output reg Q);
  always @* if (!G) Q = D;
endmodule
module flop(input CK, D, output reg Q);
  always @(posedge CK) Q <= D;
endmodule
`endcelldefine
"""


def gated(extra=""):
    """Four flip-flops behind a clock gate and one before it, with no initial values, and a table."""
    rng, nets = random.Random(1), ["a[0]", "a[1]", "word[0]", "word[1]", "free", *(f"q[{n}]" for n in range(4))]
    gates = ""
    for n in range(24):
        gates += f"{rng.choice(['xor', 'xor', 'nand', 'nor'])} g{n}(n{n}, {', '.join(rng.sample(nets, 2))});\n"
        nets.append(f"n{n}")
    return f"""{CLOCK_GATE}module top(input clk, input [1:0] a, output [3:0] q);
      reg [1:0] rom [0:3];
      wire [1:0] word = rom[a];
      wire free, on, ck;
      {gates}
      flop f(clk, n19, free);
      low_latch l(clk, n18, on);
      and gate(ck, clk, on);
      flop r0(ck, n20, q[0]), r1(ck, n21, q[1]), r2(ck, n22, q[2]), r3(ck, n23, q[3]);
      {extra}
    endmodule"""


def compiled(folder, text, **options):
    folder.mkdir(exist_ok=True)
    (folder / "top.v").write_text(text)
    (folder / "rom.hex").write_text("2 0 3 1")
    sources = {"top": "top", "clocks": ["clk"], "libraries": [CELLS], "output": folder / "bundle"}
    return gatec.compile(folder / "top.v", faults=True, targets=["cpu"], **sources, **options)


def variant_count(folder):
    return StuckAt(Bundle(folder / "bundle")).table.variant_count


@pytest.fixture(scope="module")
def both(tmp_path_factory):
    folder = tmp_path_factory.mktemp("gated")
    with small_regions():
        shared = compiled(folder / "shared", gated())
    test = {"random": 1, "cycles": 12, "init": "one", "images": {"rom": folder / "shared" / "rom.hex"}}
    return folder, compiled(folder / "whole", gated()), shared, test


def test_only_the_variant_with_the_clock_gates_faults_has_late_edges(both):
    folder = both[0]
    count, bundle = variant_count(folder / "shared"), Bundle(folder / "shared" / "bundle")
    times = [bundle.variant(number).probes.settled[-1] for number in range(count)]
    assert count > 2 and variant_count(folder / "whole") == 1
    assert max(times[:-1]) < times[-1] == Bundle(folder / "whole" / "bundle").probes.settled[-1]


@pytest.mark.parametrize("options", [{"datasets": 1}, {"datasets": 6, "copies": 2}, {"sites": "gate.*", "datasets": 2}])
def test_variants_give_the_rows_of_one_whole(both, options):
    _, whole, shared, test = both
    right = whole.faults(**test, **options)
    assert shared.faults(**test, **options) == right
    assert len({row["cycle"] for row in right}) > 1


def test_every_variant_starts_in_the_good_machines_random_state(both):
    _, _, shared, test = both
    rows = shared.faults(**test | {"init": "random:3", "cycles": 1, "datasets": 20})
    detected = {row["site"] for row in rows if row["status"] == "detected"}
    assert detected == {name.format(bit) for name in ("q[{}]", "r{}.Q") for bit in range(4)}


def test_a_replay_shows_a_fault_of_the_last_variant(both, tmp_path):
    _, whole, shared, test = both

    def waveform(chip, fault):
        chip.faults(**test, fault=fault, trace=tmp_path / "fault.vcd", trace_nets="q")
        return (tmp_path / "fault.vcd").read_text().partition("$enddefinitions")[2]

    assert waveform(shared, "l.G=sa0") == waveform(whole, "l.G=sa0") != waveform(whole, "gate.0=sa0")


@pytest.mark.parametrize(("extra", "parts"), [("", 2), ("nor s(x, a[0], y), r(y, a[1], x);", 1)])
def test_parts_and_loops_of_gates_take_one_variant(tmp_path, extra, parts):
    with small_regions():
        compiled(tmp_path, gated(extra), parts=parts)
    assert variant_count(tmp_path) == 1


def chain(enable):
    """Five blocks, each with a clock gate that also clocks the next, and one gate that has no sites."""
    gates = "".join(f"xor g{n}(n[{n + 1}], n[{n}], {('d', 'p', 'q')[n % 3]});" for n in range(70))
    links = "".join(f"link u{n}(c[{n}], a[{n % 2}], c[{n + 1}], q[{n}]);" for n in range(5))
    return f"""{CLOCK_GATE}module link(input ck, d, output gated, q);
      wire [70:0] n;
      assign n[0] = d & p;
      {gates}
      low_latch l(ck, {enable}, on);
      and gate(gated, ck, on);
      flop f(gated, n[70], q), e(ck, n[68], p);
    endmodule
    module top(input clk, input [1:0] a, output [4:0] q); wire [5:0] c; assign c[0] = clk; {links} endmodule"""


@pytest.mark.parametrize(("enable", "variants", "blocks"), [("d", 5, 2), ("p", 1, 1)])
def test_variants_that_would_have_other_blocks_give_way_to_one(tmp_path, caplog, enable, variants, blocks):
    """With `p`, a stuck clock gate lets edges ripple down the chain, so its variant alone must inline the links."""
    with small_regions():
        shared = compiled(tmp_path, chain(enable))
    assert (variant_count(tmp_path), len(Bundle(tmp_path / "bundle").plan.blocks)) == (variants, blocks)
    assert caplog.text.count("no stuck-at sites") == 1
    test = {"random": 1, "cycles": 12, "datasets": 3, "init": "one"}
    right = compiled(tmp_path / "whole", chain(enable)).faults(**test)
    assert shared.faults(**test) == right and 0 < right.report["detected"] < len(right)


def test_an_input_that_reaches_no_logic_needs_no_values(tmp_path):
    with small_regions():
        chip = compiled(tmp_path, gated().replace("input clk,", "input clk, spare,"))
    rows = chip.faults({"a": [[1, 2, 0, 3]]}, init="one", sites=["spare", "q[0]"])
    assert [row["cycle"] for row in rows[:3]] == [None, None, 0] and chip.run({"a": [[1]]}, init="one")["q"] == 15


def test_variants_of_a_design_with_blocks_agree_with_icarus(tmp_path):
    bundle, stimulus, right = prepare(tmp_path, 3, in_variants=True, targets=["cpu"])
    assert variant_count(tmp_path) == 5 and len(Bundle(bundle).plan.blocks) == 2
    check(bundle, stimulus, right)
