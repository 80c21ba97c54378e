"""What runs cost under the stand-in, with races looked for and with the CPU's results."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import gatec as compiler
from gatec_runtime.engines.cuda.ways import BY_LANE, RESIDENT, SKIP_IDLE
from tests.fake_cuda import environment
from tests.tools import ROOT, gatec

UNITS = Path(__file__).with_name("units.v")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(top, source=UNITS):
    return compiler.compile(source, top=top, clocks=["clk"], targets=["cpu", "sm_90"], output=top)


def counted(*arguments, races=True, **variables):
    file = Path("counts.jsonl")
    file.unlink(missing_ok=True)
    gatec("run", *arguments, "--device", "cuda", env=environment(races=races, counts=file) | variables)
    return sum(map(Counter, map(json.loads, file.read_text().splitlines())), Counter())


def test_units_that_work_one_cycle_in_eight_cost_less_than_half():
    build("units").run(random=1, datasets=70, cycles=64, device="cpu", output="y.npz")
    run = ["units", "--random", 1, "--datasets", 70, "--cycles", 64, "--expect", "y.npz"]
    for resident in "01":
        skipping, busy = (counted(*run, **{RESIDENT: resident, SKIP_IDLE: skip}) for skip in "10")
        assert 0 < skipping["instructions"] < 0.5 * busy["instructions"]
        assert 0 < skipping["global_bytes"] < busy["global_bytes"]


def test_so_do_instances_that_fill_a_warp_each():
    build("instances")
    run = ["instances", "--random", 1, "--datasets", 1024, "--cycles", 32]
    skipping, busy = (counted(*run, **{SKIP_IDLE: skip}) for skip in "10")
    assert 0 < skipping["instructions"] < 0.5 * busy["instructions"]


def test_lanes_with_addresses_of_their_own_reach_a_memory_side_by_side():
    build("ram").run(random=1, datasets=64, cycles=40, device="cpu", output="words.npz")
    run = ["ram", "--random", 1, "--datasets", 64, "--cycles", 40, "--expect", "words.npz"]
    by_word, as_chosen = counted(*run, **{BY_LANE: "0", RESIDENT: "0"}), counted(*run)
    assert 0 < as_chosen["longest_thread"] < 0.15 * by_word["longest_thread"]


def test_what_crosses_for_toggle_counts_does_not_grow_with_the_cycles():
    build("units")
    run = ["units", "--random", 1, "--datasets", 64, "--saif", "units.saif", "--saif-nets", "totals", "--cycles"]
    short, long = (counted(*run, cycles)["copied_bytes"] for cycles in (10, 110))
    assert long - short < 1000  # the state alone is 1,088 bytes a cycle


def programs_ending_after(instructions):
    programs = np.random.default_rng(0).integers(1 << 32, size=(1, len(instructions), 256), dtype=np.uint32)
    programs[0, :, 0] = instructions
    np.save("programs.npy", programs)
    build("core", ROOT / "benchmarks" / "gpu" / "core.v")
    return programs, ["core", "--image", "ram=programs.npy", "--reset", "rst", "--until", "done", "--cycles", 256]


def test_toggles_are_counted_on_the_device_as_on_the_host():
    _, run = programs_ending_after(5 + np.arange(70) % 20)
    run += ["--cycles", 32, "--datasets-at-once", 64]
    gatec("run", *run, "--saif", "host.saif", "--device", "cpu")
    counted(*run, "--saif", "device.saif")
    assert Path("device.saif").read_text() == Path("host.saif").read_text()


def test_a_core_runs_to_its_ends_without_the_host():
    programs, run = programs_ending_after(100 + np.arange(4096) % 150)
    counts = counted(*run, "--report", "report.json", races=False)
    ends = [result["cycle"] for result in json.loads(Path("report.json").read_text())["results"]]
    assert ends == (programs[0, :, 0] + 4).tolist()
    assert 0 < counts["launches"] < 0.1 * 256
    assert 0 < counts["waits"] < 0.1 * 256
    assert programs.nbytes < counts["copied_bytes"] < 2 * programs.nbytes + 1_000_000
