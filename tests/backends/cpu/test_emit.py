import numpy as np
import pytest

import gatec
from gatec.backends import emit
from gatec.inspect.facts import cpu_costs
from gatec.optimise.mapping import optimise
from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cpu import CpuEngine, supported_targets
from gatec_runtime.engines.engine import Burst, Setup
from tests.backends.cpu.chips import side_by_side, write_bundle
from tests.optimise.circuits import Circuit, multiply_accumulate
from tests.tools import ROOT

UPPER_BOUNDS = {
    "avx512": {"instructions": 0.28, "operations": 0.22, "loads": 0.10, "stores": 0.012},
    "avx2": {"instructions": 0.50, "operations": 0.40, "loads": 0.18, "stores": 0.065},
}
MAC8_UPPER_BOUNDS = {
    "avx512": {"instructions": 0.62, "operations": 0.35, "loads": 0.20, "stores": 0.085},
    "avx2": {"instructions": 1.01, "operations": 0.83, "loads": 0.35, "stores": 0.112},
}


@pytest.mark.skipif("avx2" not in supported_targets(), reason="needs an x86-64 machine")
@pytest.mark.parametrize("target", UPPER_BOUNDS)
def test_counts_per_gate_stay_within_their_bounds(tmp_path, target):
    kernel = multiply_accumulate()
    gates = len(kernel.logic.kind) - kernel.input_count - 1
    counts = cpu_costs(write_bundle(tmp_path, [kernel], side_by_side([kernel]), [target]))[target][kernel.name]
    assert {name: count / gates for name, count in counts.items() if count > gates * UPPER_BOUNDS[target][name]} == {}


@pytest.mark.skipif("avx2" not in supported_targets(), reason="needs an x86-64 machine")
@pytest.mark.parametrize("target", MAC8_UPPER_BOUNDS)
def test_the_benchmark_netlist_keeps_its_counts_per_gate(tmp_path, target):
    netlist = ROOT / "benchmarks" / "mac8_netlist.v.gz"
    gatec.compile(netlist, clocks=["clk"], targets=[target], output=tmp_path / "bundle")
    bundle = Bundle(tmp_path / "bundle")
    (counts,) = cpu_costs(bundle)[target].values()
    per_gate = {name: count / bundle.plan.gates for name, count in counts.items()}
    assert {name: share for name, share in per_gate.items() if not 0 < share <= MAC8_UPPER_BOUNDS[target][name]} == {}


def test_the_same_kernel_gives_the_same_bytes():
    first, second = ([optimise(multiply_accumulate(1, 3))] for _ in range(2))
    assert emit(first, supported_targets()) == emit(second, supported_targets())


@pytest.mark.parametrize("target", supported_targets())
def test_a_ring_of_more_slots_than_registers_turns_in_place(tmp_path, target):
    circuit = Circuit(1, 100)
    kernels = [circuit.kernel([circuit.state[0]], {slot: circuit.state[(slot + 40) % 100] for slot in range(100)})]
    engine = CpuEngine(write_bundle(tmp_path, kernels, side_by_side(kernels), [target]), Setup(target, 0, 64))
    state = np.arange(100, dtype=np.uint64).reshape(1, 100, 1)
    engine.write_state(0, 0, state)
    engine.run(Burst(0, 3, {0: np.zeros((1, 1), np.uint8)}))
    assert (engine.read_state(0, 0, 1) == (state + 120) % 100).all()
