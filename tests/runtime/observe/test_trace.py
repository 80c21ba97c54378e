import logging

import numpy as np
import pytest

import gatec
import gatec_runtime
from gatec_runtime.bundle import Bundle
from gatec_runtime.errors import InputError
from gatec_runtime.observe import trace
from tests import fake_cuda, tools
from tests.runtime.observe.waves import PERIOD, icarus_waves, read_vcd, settled_times, stimulus

CYCLES, DATASET = 40, 67
INPUTS = stimulus(70, CYCLES)


@pytest.fixture(scope="module")
def icarus(tmp_path_factory):
    return icarus_waves(tmp_path_factory.mktemp("icarus"), INPUTS, DATASET)


def traced(bundle, folder, **options):
    gatec_runtime.load(bundle).run(INPUTS, trace=folder / "out.vcd", select=f"{DATASET}:", **options)
    return read_vcd(folder / "out.vcd")


def assert_equal_at_every_step(ours, theirs, cycles):
    times = settled_times(cycles)
    for name, wave in ours.items():
        assert (wave.width, wave.bounds) == (theirs[name].width, theirs[name].bounds), name
        assert [wave.at(time) for time in times] == [theirs[name].at(time) for time in times], name


@pytest.mark.parametrize("parts", [1, 3])
def test_every_net_equals_icarus_at_every_step(bundles, icarus, parts, tmp_path):
    plan = Bundle(bundles(parts)).plan
    assert len(plan.parts) == parts and len(plan.blocks) > 1
    waves, end = traced(bundles(parts), tmp_path)
    assert waves.keys() == icarus.keys()
    assert end == CYCLES * PERIOD
    assert_equal_at_every_step(waves, icarus, range(CYCLES))
    assert [name for name, wave in waves.items() if len(wave.changes) < 3] == ["spare"]


def test_a_gpu_gives_the_same_waveform(bundles, icarus, tmp_path):
    tools.need("c++")
    np.savez(tmp_path / "in.npz", **INPUTS)
    options = ["--stimulus", tmp_path / "in.npz", "--select", f"{DATASET}:", "--trace", tmp_path / "out.vcd"]
    tools.gatec("run", bundles(2, "sm_90"), "--device", "cuda", *options, env=fake_cuda.environment())
    waves, _ = read_vcd(tmp_path / "out.vcd")
    assert waves.keys() == icarus.keys()
    assert_equal_at_every_step(waves, icarus, range(CYCLES))


@pytest.mark.parametrize(
    ("patterns", "names"),
    [
        ("row[2].unit.chained", {"row[2].unit.chained"}),
        ("top.row[3].unit.smooth.p*", {"row[3].unit.smooth.product"}),
        ("*[1]*.product", {"row[1].unit.product", "row[1].unit.smooth.product"}),
        (["*.half", "row[0].*half", "odd/*"], {*(f"row[{k}].unit.half" for k in range(4)), "odd/name[3]"}),
    ],
)
def test_patterns_and_a_window_narrow_it_and_the_clock_stays(bundles, icarus, patterns, names, tmp_path):
    waves, end = traced(bundles(), tmp_path, trace_nets=patterns, trace_cycles="17:25")
    assert waves.keys() == {"clk", *names}
    assert (waves["clk"].changes[0][0], end) == (17 * PERIOD, 25 * PERIOD)
    assert_equal_at_every_step(waves, icarus, range(17, 25))


@pytest.mark.parametrize(
    ("pattern", "suggestion"),
    [
        ("row[2].unit.totl", "row[2].unit.total"),
        ("row[2].unit", "row[2].unit.*"),
        ("older", "*.older"),
        ("kpet", "kept"),
    ],
)
def test_a_pattern_that_matches_nothing_gets_the_nearest(bundles, pattern, suggestion, tmp_path):
    with pytest.raises(InputError) as error:
        traced(bundles(), tmp_path, trace_nets=pattern)
    assert str(error.value) == f"--trace-nets: '{pattern}' matches no net; did you mean '{suggestion}'?"
    assert not list(tmp_path.iterdir())


def test_a_huge_chip_shows_its_ports_by_default(bundles, monkeypatch, caplog, tmp_path):
    monkeypatch.setattr(trace, "MOST_BITS_BY_DEFAULT", 100)
    with caplog.at_level(logging.WARNING, "gatec"):
        waves, _ = traced(bundles(), tmp_path)
    assert waves.keys() == {"clk", "y", *INPUTS}
    assert "only its ports are traced" in caplog.text and "--trace-nets 'row[0].unit" in caplog.text


def test_a_waveform_replays_as_stimulus_and_expected_outputs(bundles, tmp_path):
    traced(bundles(), tmp_path, period=2.5)
    assert read_vcd(tmp_path / "out.vcd")[1] == CYCLES * 2500
    replayed = gatec_runtime.load(bundles()).run(tmp_path / "out.vcd", expect=tmp_path / "out.vcd")
    assert replayed.report["compared_bits"] == 8 * CYCLES


def test_the_cost_follows_the_nets_asked_for_and_not_the_chip(monkeypatch, tmp_path):
    """The last stage's input comes after the edge from a product that needs no evaluating."""
    (tmp_path / "chain.v").write_text("""
        module stage (input clk, input [7:0] a, output reg [7:0] y);
          always @(posedge clk) y <= a * y + a + 8'd1;
        endmodule
        module top (input clk, input [7:0] a, output [7:0] y);
          wire [7:0] link [0:500];
          assign link[0] = a, y = link[500];
          genvar k;
          generate for (k = 0; k < 500; k = k + 1) begin : at stage s (clk, link[k], link[k + 1]); end endgenerate
        endmodule""")
    chip = gatec.compile(tmp_path / "chain.v", top="top", clocks=["clk"], output=tmp_path / "bundle")
    monkeypatch.setattr("gatec_runtime.observe.cone.MOST_NODES", 40)
    outputs = chip.run(random=1, cycles=6, trace=tmp_path / "out.vcd", trace_nets="at[499].s.*")
    wave = read_vcd(tmp_path / "out.vcd")[0]["at[499].s.y"]
    assert [wave.at(cycle * PERIOD) for cycle in range(6)] == outputs["y"][0].tolist()
    with pytest.raises(InputError, match="choose fewer nets"):
        chip.run(random=1, cycles=6, trace=tmp_path / "out.vcd")
