"""One layer of the transformer chip as a C model, and as RTL in Verilator."""

import subprocess
import sys

import numpy as np
import pytest

import gatec
from gatec.designs.transformer.stages import SMALL
from gatec.designs.transformer.workload import PATTERN, Workload
from gatec_runtime.bundle import Bundle
from tests import tools
from tests.fake_cuda import environment

EXAMPLES = tools.ROOT / "designs/mixed"
WORKLOAD = Workload(SMALL, layers=3, experts=2, datasets=5, tokens=4)


def build(folder, **options):
    size = {"LAYERS": WORKLOAD.layers, "EXPERTS": WORKLOAD.experts}
    return gatec.compile(EXAMPLES / "gatec.toml", parameters=size, parts=3, output=folder / "bundle", **options)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    """The inputs, and what the chip of gates alone makes of them."""
    folder = tmp_path_factory.mktemp("gates")
    WORKLOAD.write_vectors(folder / "stimulus", folder / "predicted")
    np.save(folder / "weights.npy", WORKLOAD.image)
    chip = build(folder, targets=["cpu"])
    outputs = chip.run(folder / "stimulus", expect=folder / "predicted", images={PATTERN: WORKLOAD.image})
    np.savez(folder / "gates.npz", **outputs)
    return [f"--stimulus={folder}/stimulus", f"--expect={folder}/gates.npz", f"--image={PATTERN}={folder}/weights.npy"]


def c_source(folder):
    return EXAMPLES / "layer.c"


def verilated(folder):
    tools.need("verilator")
    options = [f"EXPERTS={WORKLOAD.experts}", f"PYTHON={sys.executable}", "OPT_FAST=-O0", "OPT_GLOBAL=-O0"]
    subprocess.run([tools.need("make"), "-sf", EXAMPLES / "verilator.mk", *options], cwd=folder, check=True)
    return folder / "obj_dir/layer_rtl.so"


@pytest.mark.parametrize("model", [c_source, verilated])
def test_a_layer_that_is_not_gates_leaves_every_output_as_it_was(model, files, tmp_path):
    build(tmp_path, models={"modelled_layer": model(tmp_path)}, targets=["cpu", "sm_90"])
    first, modelled, last = (part.gates for part in Bundle(tmp_path / "bundle").plan.parts)
    assert first == last > modelled == 0
    assert "5 of 5 exact" in tools.gatec("run", tmp_path / "bundle", *files, "--device=cpu").stdout
    assert "5 of 5 exact" in tools.gatec("run", tmp_path / "bundle", *files, "--device=cuda", env=environment()).stdout
