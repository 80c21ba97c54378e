"""Unknown values in CSV, waveforms and SAIF."""

import re
import subprocess
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec_runtime import CheckFailed, InputError
from gatec_runtime.formats import text_writer
from tests.runtime.observe.waves import FALL, PERIOD, RISE, read_saif, read_vcd, settled_times
from tests.tools import need

CELLS = Path(__file__).with_name("cells.v")
WIDTHS = {"rst": 1, "a": 4, "wide": 70}
CYCLES = 70

DESIGN = """module stage(input clk, rst, input [3:0] d, output [3:0] q, mixed);
  dff f[3:0] (.Q(q), .D(mixed), .CK(clk), .R(rst));
  nand g[3:0] (mixed, d, q);
endmodule
module top(input clk, rst, input [3:0] a, input [69:0] wide, output [3:0] y, output [69:0] same, output lost);
  wire [3:0] between, first, second;
  wire next, gated;
  stage u0(clk, rst, a, between, first), u1(clk, rst, between, y, second);
  dff never(lost, next, clk, 1'b0);
  not (next, lost);
  and (gated, clk, a[0]);
  assign same = wide;
endmodule"""

ROM = """module rom(input clk, we, input [1:0] address, input [3:0] d, output [3:0] q);
  reg [3:0] words [0:3];
  always @(posedge clk) if (we) words[address] <= d;
  assign q = words[address];
endmodule"""


def build(folder, text, **options):
    (folder / "design.v").write_text(text)
    return gatec.compile(
        folder / "design.v", output=folder / "bundle", libraries=[CELLS], targets=["cpu"], xprop=True, **options
    )


@pytest.fixture(scope="module")
def chip(tmp_path_factory):
    return build(tmp_path_factory.mktemp("top"), DESIGN)


@pytest.fixture(scope="module")
def rom(tmp_path_factory):
    return build(tmp_path_factory.mktemp("rom"), ROM)


def stimulus(datasets=1):
    """A value bit under an unknown one is 0. The reset is known, and comes in cycles 2 and 40."""
    random = np.random.default_rng(5)
    a, *doubts = random.integers(0, 16, (4, datasets, CYCLES), np.uint8)
    wide, wide_doubts = random.integers(0, [1 << 63, 64], (2, datasets, CYCLES, 2)).astype(np.uint64)
    unknown = np.bitwise_and.reduce(doubts)
    unknown[:, 5:8] = 15, 8, 4
    wide_doubts[:, ::3], wide_doubts[:, 1] = 0, (2**64 - 1, 63)
    rst = np.tile(np.isin(np.arange(CYCLES), (2, 40)).astype(np.uint8), (datasets, 1))
    return {
        "rst": rst,
        "a": a & ~unknown,
        "a.unknown": unknown,
        "wide": wide & ~wide_doubts,
        "wide.unknown": wide_doubts,
    }


def digits(arrays, name, cycle, width):
    value, unknown = (
        int.from_bytes(np.asarray(arrays[each][0, cycle], "<u8").tobytes(), "little") if each in arrays else 0
        for each in (name, f"{name}.unknown")
    )
    return "".join("x" if unknown >> bit & 1 else str(value >> bit & 1) for bit in reversed(range(width)))


def at(wave, time):
    value = wave.at(time)
    text = f"{value:b}" if isinstance(value, int) else value
    return text.rjust(wave.width, "x" if text[0] == "x" else "0")


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """Icarus Verilog's dump of the stimulus, with the times of gatec's own waveforms."""
    folder, arrays = tmp_path_factory.mktemp("icarus"), stimulus()
    lines = ["`timescale 1ps/1ps", "module bench; reg clk = 0;", *(f"reg [{w - 1}:0] {n};" for n, w in WIDTHS.items())]
    lines += ["top chip(.clk(clk), .rst(rst), .a(a), .wide(wide));", 'initial begin $dumpfile("icarus.vcd");']
    lines += ["$dumpvars(0, chip);"]
    for cycle in range(CYCLES):
        lines += [f"{name} = {width}'b{digits(arrays, name, cycle, width)};" for name, width in WIDTHS.items()]
        lines += [f"#{RISE} clk = 1; #{FALL - RISE} clk = 0; #{PERIOD - FALL};"]
    (folder / "bench.v").write_text("\n".join([*lines, "end endmodule", DESIGN]))
    subprocess.run(
        [need("iverilog"), "-s", "bench", "-DDELAY=#1", "-o", "vvp", "bench.v", CELLS], cwd=folder, check=True
    )
    subprocess.run([need("vvp"), "vvp"], cwd=folder, check=True, capture_output=True)
    return folder / "icarus.vcd"


@pytest.mark.parametrize("suffix", ["csv", "vcd", "fst"])
def test_partly_unknown_values_come_back_bit_for_bit(chip, tmp_path, suffix, caplog, monkeypatch):
    monkeypatch.setattr(text_writer, "_CYCLES_AT_ONCE", 16)
    if suffix == "fst":
        need("vcd2fst")
    given = stimulus(3 if suffix == "csv" else 1)
    saved, output = tmp_path / f"in.{suffix}", tmp_path / f"out.{suffix}"
    wanted = chip.run(given, save_stimulus=saved, output=output)
    again = chip.run(saved, expect=output)
    np.testing.assert_equal(dict(again), dict(wanted))
    np.testing.assert_equal(again["same.unknown"], given["wide.unknown"])
    assert b"unknown" not in saved.read_bytes() + output.read_bytes()
    unknown = sum(int(np.bitwise_count(array).sum()) for name, array in wanted.items() if name.endswith(".unknown"))
    assert again.report["compared_bits"] == 75 * given["a"].size - unknown
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_csv_has_x_for_a_whole_value_and_binary_digits_for_a_part(chip, tmp_path):
    (tmp_path / "in.csv").write_text("rst,a,wide\n0,x,x\n1,0b1x,0xx5\n0,z,7\n")
    chip.run(tmp_path / "in.csv", output=tmp_path / "out.csv", save_stimulus=tmp_path / "saved.csv")
    part = f"0b{'xxxx0101':0>70}"
    assert (tmp_path / "out.csv").read_text() == f"y,same,lost\nx,x,x\n0,{part},x\n0,0x7,x\n"
    assert (tmp_path / "saved.csv").read_text() == f"rst,a,wide\n0,x,x\n1,0b001x,{part}\n0,x,0x7\n"


def test_only_an_x_in_the_expected_file_lets_an_unknown_pass(chip, tmp_path):
    both = tmp_path / "both.csv"
    both.write_text("rst,a,wide,same\n0,0,0b1x,0b1x\n0,0,0bx0,0\n")
    with pytest.raises(CheckFailed) as caught:
        chip.run(both, expect=both)
    (result,) = caught.value.outputs.report["results"]
    assert (result["mismatch"]["cycle"], result["unknown_sources"]) == (1, ["wide[1]"])


def test_a_file_that_serves_twice_warns_once_and_a_dash_is_told_of_x(chip, tmp_path, caplog):
    (both := tmp_path / "both.csv").write_text("rst,a,wide,same,note\n0,0,1,1,first\n")
    chip.run(both, expect=both)
    assert caplog.text.count("the column 'note' is not a port") == 1
    both.write_text("rst,a,wide,same\n0,0,1,-\n")
    with pytest.raises(InputError, match="or x for an output"):
        chip.run(both, expect=both)


def test_a_held_input_loses_the_unknowns_of_the_stimulus(chip):
    assert not chip.run(stimulus(), hold={"wide": 3})["same.unknown"].any()


def test_a_dump_of_another_simulator_replays_with_its_unknowns(chip, reference, caplog):
    np.testing.assert_equal(dict(chip.run(reference, expect=reference)), dict(chip.run(stimulus())))
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_a_dump_replays_edge_by_edge_and_under_a_made_clock(chip, reference, tmp_path):
    free = build(tmp_path, DESIGN, no_clock=True)
    assert free.run(reference, expect=reference)["y.unknown"].any()
    made = free.run(reference, clock={"clk": 10}, save_stimulus=tmp_path / "saved.csv", saif=tmp_path / "top.saif")
    np.testing.assert_equal(dict(made), dict(chip.run(stimulus())))
    assert (tmp_path / "saved.csv").read_text().startswith("rst,a,wide\n")
    header, nets = read_saif(tmp_path / "top.saif")
    assert (nets["lost"]["TX"], nets["clk"]["TX"]) == (int(*header["DURATION"]), 0)


def test_a_clock_that_becomes_unknown_in_a_dump_is_named(chip, reference, tmp_path, caplog):
    text = reference.read_text()
    code = re.search(r"\$var wire 1 (\S+) clk", text)[1]
    (tmp_path / "odd.vcd").write_text(text.replace("#53000\n", f"#51000\nx{code}\n#52000\n0{code}\n#53000\n"))
    chip.run(tmp_path / "odd.vcd")
    assert "'clk' becomes unknown in cycle 5" in caplog.text


def test_a_trace_has_the_unknowns_that_icarus_has(chip, reference, tmp_path):
    chip.run(stimulus(), trace=tmp_path / "top.vcd")
    (ours, _), (theirs, _) = read_vcd(tmp_path / "top.vcd"), read_vcd(reference, outer_scopes=2)
    assert ours.keys() == {name for name in theirs if not re.search(r"(f\[\d\]|never)\.", name)}
    for name, wave in ours.items():
        times = settled_times(range(CYCLES))
        assert [at(wave, time) for time in times] == [at(theirs[name], time + 100) for time in times], name


def test_saif_times_and_toggles_are_those_of_the_waveforms(chip, tmp_path):
    given, times, wanted = stimulus(2), [*settled_times(range(CYCLES)), CYCLES * PERIOD], {}
    for dataset in range(2):
        chip.run(given, select=f"{dataset}:{dataset + 1}", trace=tmp_path / "top.vcd")
        for name, wave in read_vcd(tmp_path / "top.vcd")[0].items():
            for bit, levels in enumerate(reversed(list(zip(*(at(wave, time) for time in times[:-1]), strict=True)))):
                counts = wanted.setdefault(f"{name}[{bit}]" if wave.bounds else name, {"IG": 0})
                for key, level in (("T0", "0"), ("T1", "1"), ("TX", "x")):
                    spans = (
                        end - start for (start, end), own in zip(pairwise(times), levels, strict=True) if own == level
                    )
                    counts[key] = counts.get(key, 0) + sum(spans)
                counts["TC"] = counts.get("TC", 0) + sum({*pair} == {"0", "1"} for pair in pairwise(levels))
    chip.run(given, saif=tmp_path / "top.saif")
    _, nets = read_saif(tmp_path / "top.saif")
    assert {name: counts for name, counts in nets.items() if not name.endswith(".Q")} == wanted
    assert all(wanted["y[0]"][key] for key in ("T0", "T1", "TX", "TC"))


def test_a_word_that_was_never_written_is_x_and_the_compilers_own_names_never_show(rom, tmp_path):
    given = {"we": [[1, 0, 0]], "address": [[1, 1, 2]], "d": [[9]]}
    rom.run(given, trace=tmp_path / "rom.vcd", trace_nets="*", saif=tmp_path / "rom.saif")
    waves, _ = read_vcd(tmp_path / "rom.vcd")
    assert [at(waves["q"], time) for time in (0, RISE, PERIOD, 2 * PERIOD)] == ["xxxx", "1001", "1001", "xxxx"]
    assert waves.keys() == {"clk", "we", "address", "d", "q"}
    assert {name.partition("[")[0] for name in read_saif(tmp_path / "rom.saif")[1]} == waves.keys()
    with pytest.raises(InputError, match="matches no net") as caught:
        rom.run(given, trace=tmp_path / "rom.vcd", trace_nets="*bounds")
    assert str(caught.value).count("bounds") == 1
    with rom.start(datasets=1) as simulation, pytest.raises(InputError, match="the nets are 'words', 'clk'"):
        simulation.peek("nothing")


def test_x_in_a_netlists_initial_words_is_unknown_and_an_idle_input_needs_no_values(tmp_path):
    (tmp_path / "words.hex").write_text("@4 1x 23")
    text = """module rom(input [2:0] address, input idle, output [7:0] q);
      reg [7:0] words [0:7];
      initial begin
        words[0] = 8'hx5;
        words[1] = 'hx;
        words[2] = 8'hxx;
        words[2] = 8'h07;
        words[3][1:0] = 2'bx1;
        $readmemh("words.hex", words);
      end
      assign q = words[address];
    endmodule"""
    outputs = build(tmp_path, text).run({"address": np.arange(7)[None]})
    assert outputs["q"].tolist() == [[5, 0, 7, 1, 0x10, 0x23, 0]]
    assert outputs["q.unknown"].tolist() == [[0xF0, 0xFF, 0, 0xFE, 0x0F, 0, 0xFF]]


def test_an_images_x_digits_are_unknown_until_they_are_written(rom, tmp_path):
    (tmp_path / "a.memb").write_text("1x01 x1 @2 xxxx @2 0110")
    (tmp_path / "b.hex").write_text("1 2 3 4")
    (tmp_path / "list").write_text("a.memb\nb.hex\n")
    given = {"we": [[0, 0, 0, 0, 1, 0]], "address": [[0, 1, 2, 3, 0, 0]], "d": [[7]]}
    outputs = rom.run(given, images={"words": f"@{tmp_path / 'list'}"})
    assert outputs["q"].tolist() == [[9, 1, 6, 0, 9, 7], [1, 2, 3, 4, 1, 7]]
    assert outputs["q.unknown"].tolist() == [[4, 14, 0, 15, 4, 0], [0] * 6]
