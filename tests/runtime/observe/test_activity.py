from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pytest

import gatec
import gatec_runtime
from gatec_runtime.errors import InputError
from tests import tools
from tests.runtime.observe.waves import PERIOD, read_saif, read_vcd, stimulus

INPUTS = stimulus(3, 12)


def count(waves, end, totals):
    """Add a waveform's times and changes to those of each bit, under its name in a SAIF file."""
    for name, wave in waves.items():
        left, right = wave.bounds or (0, 0)
        for bit in range(wave.width):
            index = right + bit if left >= right else right - bit
            key = (f"{name}[{index}]" if wave.bounds else name).replace("/", "$2f").replace("-", "$2d")
            levels = [(time, value >> bit & 1) for time, value in [*wave.changes, (end, wave.changes[-1][1])]]
            for (start, level), (stop, next_level) in pairwise(levels):
                totals[key].update({f"T{level}": stop - start, "TC": level != next_level})


@pytest.mark.parametrize(("parts", "options"), [(3, {}), (1, {"datasets_at_once": 2, "period": 4})])
def test_counts_equal_those_in_the_waveforms_of_all_data_sets(bundles, parts, options, tmp_path):
    totals, duration = defaultdict(Counter), 0
    one_part = gatec_runtime.load(bundles())
    for dataset in range(3):
        one_part.run(INPUTS, select=dataset, trace=tmp_path / "out.vcd", **options)
        waves, end = read_vcd(tmp_path / "out.vcd")
        count(waves, end, totals)
        duration += end
    gatec_runtime.load(bundles(parts)).run(INPUTS, saif=tmp_path / "out.saif", **options)
    header, nets = read_saif(tmp_path / "out.saif")
    assert (header["top"], header["TIMESCALE"], header["DURATION"]) == ("top", ["1", "ps"], [str(duration)])
    assert {name: +Counter(counts) for name, counts in nets.items()} == {
        name: +counts for name, counts in totals.items()
    }


def test_data_sets_count_only_while_they_run(tmp_path):
    (tmp_path / "timer.v").write_text("""
        module top (input clk, input [7:0] limit, output done);
          reg [7:0] count = 0;
          always @(posedge clk) count <= count + 8'd1;
          assign done = count == limit;
        endmodule""")
    chip = gatec.compile(tmp_path / "timer.v", clocks=["clk"], output=tmp_path / "bundle")
    limits = np.arange(130)[::-1] % 11
    files = {"saif": tmp_path / "out.saif", "trace": tmp_path / "out.vcd"}
    chip.run({"limit": limits[:, None]}, cycles=20, until="done", saif_nets="c*", **files)
    header, nets = read_saif(files["saif"])
    cycles = int((limits + 1).sum())
    assert header["DURATION"] == [str(cycles * PERIOD)]
    assert nets.keys() == {"clk", *(f"count[{bit}]" for bit in range(8))}
    assert nets["clk"] == {"T0": cycles * PERIOD // 2, "T1": cycles * PERIOD // 2, "TX": 0, "TC": 2 * cycles, "IG": 0}
    assert (nets["count[0]"]["TC"], nets["count[1]"]["TC"]) == (cycles, ((limits + 1) // 2).sum())
    assert read_vcd(files["trace"])[1] == (limits[0] + 1) * PERIOD


def test_the_summary_lists_the_nets_that_never_moved(bundles, tmp_path):
    options = ["--random", 1, "--datasets", 70, "--cycles", 20, "--hold", "spare=1", "--saif", tmp_path / "out.saif"]
    lines = tools.gatec("run", bundles(), *options).stdout.splitlines()
    bits = len(read_saif(tmp_path / "out.saif")[1])
    assert any(line.startswith(f"toggle coverage: {bits - 6:,} of {bits:,} bits") for line in lines)
    assert {line.split()[-1] for line in lines if "never moved" in line} == {"spare", "stuck[3:1]", "stuck[-1:-2]"}


def test_the_output_pins_of_library_cells_are_counted_for_power_analysis(tmp_path):
    (tmp_path / "cells.lib").write_text("""library (cells) {
        cell (NAND2) { pin (A) { direction: input; } pin (B) { direction: input; }
                       pin (Y) { direction: output; function: "!(A & B)"; } }
        cell (DFF) { ff (IQ, IQN) { clocked_on: "CK"; next_state: "D"; }
                     pin (CK) { direction: input; } pin (D) { direction: input; }
                     pin (Q) { direction: output; function: "IQ"; } pin (QN) { direction: output; function: "IQN"; } }
        }""")
    (tmp_path / "mapped.v").write_text(r"""
        module toggler (input clk, input a, output q);
          wire d;
          NAND2 g1 (.A(a), .B(q), .Y(d));
          DFF \state_reg[0] (.CK(clk), .D(d), .Q(q), .QN());
        endmodule
        module top (input clk, input a, output [1:0] y);
          toggler u0 (clk, a, y[0]);
          toggler u1 (clk, y[0], y[1]);
        endmodule""")
    chip = gatec.compile(tmp_path / "mapped.v", clocks=["clk"], liberty=[tmp_path / "cells.lib"], output=tmp_path / "b")
    chip.run(random=1, cycles=30, saif=tmp_path / "out.saif", trace=tmp_path / "out.vcd")
    _, nets = read_saif(tmp_path / "out.saif")
    for unit in ("u0", "u1"):
        assert nets[f"{unit}.g1.Y"] == nets[f"{unit}.d"]
        assert nets[f"{unit}.state_reg[0].Q"] == nets[f"{unit}.q"]
        assert nets[f"{unit}.q"]["TC"] > 0
    assert "u0.g1.Y" not in read_vcd(tmp_path / "out.vcd")[0]
    with chip.start() as sim:
        sim.poke("u1.state_reg[0].Q", 1)
        assert sim.eval({"a": 0})["y"].tolist() == [2]


def test_too_many_nets_are_refused_with_the_remedy(bundles, monkeypatch, tmp_path):
    monkeypatch.setattr("gatec_runtime.observe.selection.MOST_BITS", 100)
    with pytest.raises(InputError, match="choose fewer with --saif-nets PATTERN"):
        gatec_runtime.load(bundles()).run(INPUTS, saif=tmp_path / "out.saif")
