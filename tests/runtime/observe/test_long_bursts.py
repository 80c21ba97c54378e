"""Observing from the engines' records gives what observing one cycle at a time does."""

from pathlib import Path

import pytest

import gatec_runtime
from gatec_runtime.workers import worker
from gatec_runtime.workers.loaded import LoadedChip
from tests.runtime.chip import IMAGES

RUN = {"random": 4, "reset": "rst", "images": IMAGES, "init": "random:1", "cycles": 200}


def observed(chip, **options):
    chip.run(**RUN, **options, trace="t.vcd", saif="t.saif")
    return Path("t.vcd").read_text(), Path("t.saif").read_text()


@pytest.mark.parametrize(
    ("parts", "options"),
    [
        (1, {"datasets": 1}),
        (1, {"select": "61:66", "trace_cycles": "70:150"}),
        (1, {"datasets": 600, "threads": 2, "until": "done", "trace_nets": "s[3].*"}),
        (2, {"datasets": 150, "copies": 2, "datasets_at_once": 130, "until": "done"}),
    ],
)
def test_files_do_not_depend_on_the_length_of_bursts(bundle, tmp_path, monkeypatch, parts, options):
    monkeypatch.chdir(tmp_path)
    in_long_bursts = observed(gatec_runtime.load(bundle(parts)), **options)
    monkeypatch.setattr(worker, "Recording", type(None))
    assert in_long_bursts == observed(gatec_runtime.load(bundle()), **options | {"copies": 1})


def test_observed_cycles_run_in_few_bursts(chip, tmp_path, monkeypatch):
    bursts, run = [], LoadedChip.run
    monkeypatch.setattr(LoadedChip, "run", lambda *given, **named: bursts.append(given[1]) or run(*given, **named))
    monkeypatch.setattr("gatec_runtime.run.loop._BURST_SECONDS", 1e9)
    chip.run(**RUN | {"cycles": 4000}, trace=tmp_path / "t.vcd", saif=tmp_path / "t.saif")
    assert len(bursts) <= 4


def test_power_pins_are_left_out_of_toggle_coverage(run):
    summary = run("--random 1 --hold rst=0 --cycles 300 --saif t.saif").out
    assert "never moved: rst" in summary and "vdd" not in summary and "(vdd " in Path("t.saif").read_text()
