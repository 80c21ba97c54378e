"""Small awkward netlists, with outputs that Icarus Verilog gave."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec.verilog import Sources, read_design
from tests.verilog.bench import flat

CASES = sorted(Path(__file__).with_name("cases").iterdir())


def sources_of(folder):
    case = json.loads((folder / "case.json").read_text())
    files, liberty = (tuple(folder / name for name in case[key]) for key in ("netlist", "liberty"))
    return Sources(files, case["top"], liberty=liberty), case["clocks"]


@pytest.mark.parametrize("fast", [True, False], ids=["scanner", "grammar"])
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_both_routes_give_the_expected_outputs(folder, fast, tmp_path, monkeypatch):
    monkeypatch.setattr("gatec.pipeline.read_design", partial(read_design, fast=fast))
    sources, clocks = sources_of(folder)
    chip = gatec.compile(sources.files, top=sources.top, liberty=sources.liberty, clocks=clocks, output=tmp_path / "b")
    outputs, expected = chip.run(dict(np.load(folder / "stimulus.npz"))), np.load(folder / "expected.npz")
    for port in (name for name in expected if not name.endswith(".mask")):
        wrong = (outputs[port].astype(np.uint64) ^ expected[port]) & expected.get(f"{port}.mask", ~np.uint64(0))
        assert not wrong.any(), port


@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_both_routes_find_the_same_gates_state_and_names(folder):
    def summary(fast):
        module = flat(read_design(sources_of(folder)[0], fast=fast))
        names = module.names
        paths = sorted((*names.scopes[scope], name) for scope, name in zip(names.scope, names.name, strict=True))
        memories = [(memory.path, len(memory.writes), memory.initial_words.tolist()) for memory in module.memories]
        return module.gate_count, sorted(module.storage.initial.tolist()), paths, memories

    assert summary(True) == summary(False)
