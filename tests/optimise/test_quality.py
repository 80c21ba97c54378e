"""What logic that is not a multiplier costs. tests/backends/cpu/test_emit.py pins the multipliers."""

import pytest

import gatec
from gatec.inspect.facts import cpu_costs
from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cpu import supported_targets
from tests.tools import ROOT

SOURCES = {
    "processor": ROOT / "designs" / "processor" / "gatec.toml",
    "control": ROOT / "tests" / "optimise" / "control.v",
}
PER_GATE = {
    "processor": {
        "avx512": {"operations": 0.565, "instructions": 0.968},
        "avx2": {"operations": 1.198, "instructions": 1.504},
    },
    "control": {
        "avx512": {"operations": 0.616, "instructions": 1.233},
        "avx2": {"operations": 1.121, "instructions": 1.768},
    },
}


@pytest.mark.skipif("avx2" not in supported_targets(), reason="needs an x86-64 machine")
@pytest.mark.parametrize("design", SOURCES)
def test_counts_per_gate_are_within_three_in_a_hundred_of_their_pins(tmp_path, design):
    """A gain fails too, so that the pins stay close."""
    gatec.compile(SOURCES[design], targets=list(PER_GATE[design]), output=tmp_path / "bundle")
    bundle = Bundle(tmp_path / "bundle")
    for target, pins in PER_GATE[design].items():
        (counts,) = cpu_costs(bundle)[target].values()
        assert {name: counts[name] / bundle.plan.gates for name in pins} == pytest.approx(pins, rel=0.03), target
