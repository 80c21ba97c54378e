"""What the machine code of the fixed benchmark costs, for one word of lanes and one cycle."""

import re
import subprocess
from importlib import metadata
from unittest import mock

import pytest

import gatec
from gatec.backends.cuda import emitter
from gatec.inspect.gpu_estimates import costs
from gatec_runtime.bundle import Bundle
from tests.tools import ROOT, need

INSTRUCTION = re.compile(r"^\s+/\*[0-9a-f]{4,}\*/\s+(?:@!?U?P\w+\s+)?([A-Z][A-Z0-9_]*)", re.MULTILINE)
GLOBAL_OR_LOCAL = {"LDG", "STG", "LDL", "STL", "LD", "ST", "ATOMG", "ATOM", "RED", "REDG"}


def nvdisasm():
    try:
        files = metadata.files("nvidia-cuda-nvdisasm")
    except metadata.PackageNotFoundError:
        return need("nvdisasm")
    return next(file.locate() for file in files if file.name == "nvdisasm")


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mac8") / "bundle"
    with mock.patch.object(emitter, "_MOST_RESIDENT", 0):  # which would take as long again
        gatec.compile(ROOT / "benchmarks" / "mac8_netlist.v.gz", clocks=["clk"], targets=["sm_90"], output=folder)
    return Bundle(folder)


@pytest.fixture(scope="module")
def opcodes(bundle):
    """Of each cubin that holds chunks. They have no loops, so each instruction runs at most once."""
    listings = (
        subprocess.run([nvdisasm(), "-c", "-ndf", cubin], capture_output=True, text=True, check=True).stdout
        for cubin in bundle.folder.glob("mac8*.sm_90.cubin")
    )
    return [opcode for listing in listings for opcode in INSTRUCTION.findall(listing)]


@pytest.fixture(scope="module")
def report(bundle):
    return costs(bundle, 64)["sm_90"]


def test_instructions(opcodes):
    assert 25_000 < opcodes.count("LOP3") < len(opcodes) <= 50_000


def test_global_and_local_accesses(bundle, opcodes):
    state_bits = sum(len(block.initial) for block in bundle.plan.blocks)
    assert 2 * state_bits < sum(opcode in GLOBAL_OR_LOCAL for opcode in opcodes) <= 14_500


def test_eight_warps_fit_an_sm(report, opcodes):
    assert 8 * 32 * report["registers"] <= 65_536
    assert report["warps_per_sm"] >= 8
    assert not {"LDS", "STS"} & set(opcodes)


def test_the_cost_report_agrees_with_the_disassembly(bundle, report, opcodes):
    accesses = sum(opcode in GLOBAL_OR_LOCAL for opcode in opcodes)
    assert report["instructions_per_gate"] == pytest.approx(len(opcodes) / bundle.plan.gates, rel=0.01)
    assert report["global_bytes_per_gate"] == pytest.approx(8 * accesses / bundle.plan.gates, rel=0.02)


def test_the_eight_dot_products_run_side_by_side(report):
    assert report["blocks"][0]["parallelism"] >= 3
