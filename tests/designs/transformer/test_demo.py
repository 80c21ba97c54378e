"""gatec demo, and that its comparison can fail."""

import json
import re
import shlex
import subprocess

import numpy as np
import pytest

import gatec
from gatec.cli import main
from gatec.designs.transformer import folder as files
from gatec.designs.transformer import stages
from gatec.designs.transformer.workload import INPUTS, PATTERN, Workload
from gatec_runtime.bundle import Bundle
from tests import tools


@pytest.fixture(scope="module")
def kept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo") / "kept"
    done = tools.gatec("demo", "--keep", folder, "--report", folder / "report.json", "--device", "cpu")
    assert "64 of 64 exact" in done.stdout
    return folder


def repeat(folder, bundle=None, image=None):
    vectors = ["--stimulus", str(folder / "stimulus.npz"), "--expect", str(folder / "expected.npz")]
    return main(
        ["run", str(bundle or folder / "bundle"), *vectors, f"--image={PATTERN}={image or folder / files.IMAGE}"]
    )


def test_the_demo_runs_4_layers_of_8_experts_cut_between_layers(kept):
    report, plan = json.loads((kept / "report.json").read_text()), Bundle(kept / "bundle").plan
    assert (report["parts"], report["datasets"], report["matching"]) == (2, 64, 64)
    (stage,) = (block for block in plan.blocks if block.module == "stage")
    assert len(stage.paths) == 32
    assert "layer[3].expert[7].stage" in stage.paths
    assert plan.crossing_signals == 8 * stages.SMALL.width + 1


def test_every_data_set_has_tokens_of_its_own(kept):
    assert len(np.unique(np.load(kept / "stimulus.npz")["token"], axis=0)) == 64


def test_the_kept_files_repeat_the_run(kept):
    assert repeat(kept) == 0


def test_one_flipped_weight_bit_fails_the_comparison(kept, tmp_path):
    image = np.load(kept / files.IMAGE)
    image[21, 3] ^= np.uint64(1)
    np.save(tmp_path / "flipped.npy", image)
    assert repeat(kept, image=tmp_path / "flipped.npy") == 1


def test_one_changed_gate_fails_the_comparison(kept, tmp_path):
    netlist = (kept / files.NETLIST).read_text()
    place = netlist.index(" ^ ", 3 * len(netlist) // 4)
    (tmp_path / "changed.v").write_text(netlist[:place] + " | " + netlist[place + 3 :])
    gatec.compile([kept / "chip.v", tmp_path / "changed.v"], output=tmp_path / "bundle")
    assert repeat(kept, bundle=tmp_path / "bundle") == 1


def test_the_kept_instructions_run_icarus(tmp_path):
    workload = Workload(stages.SMALL, layers=2, experts=3)
    files.write_design(tmp_path, workload, parts=1)
    files.write_instructions(tmp_path, workload)
    (tmp_path / files.NETLIST).write_bytes(stages.RTL.read_bytes())  # which Icarus reads far sooner
    command = re.search("iverilog (.*) && vvp", (tmp_path / "README.txt").read_text())[1]
    subprocess.run([tools.need("iverilog"), *shlex.split(command)], cwd=tmp_path / "icarus", check=True)
    subprocess.run([tools.need("vvp"), "a.out"], cwd=tmp_path / "icarus", check=True)


def test_the_shipped_netlist_behaves_as_a_fresh_synthesis_of_the_rtl(kept, tmp_path):
    (tmp_path / "fresh.v").write_bytes(stages.SMALL.synthesize())
    fresh = gatec.compile([stages.FOLDER / "chip.v", tmp_path / "fresh.v"], output=tmp_path / "bundle")
    shipped = gatec.compile(stages.FOLDER / "gatec.toml", output=tmp_path / "shipped")
    image = np.random.default_rng(0).integers(0, 1 << 64, (32, 256, stages.SMALL.depth), np.uint64)
    run = {"random": 1, "reset": "rst", "cycles": 200, "images": {PATTERN: image}}
    seen, wanted = fresh.run(**run), shipped.run(**run)
    assert wanted["checksums"].any()
    assert all(np.array_equal(seen[port], wanted[port]) for port in wanted.keys() - INPUTS)


def test_cycles_stops_a_chip_of_odd_size_early(tmp_path, capsys):
    options = ["--layers", "3", "--experts", "1", "--parts", "3", "--datasets", "5", "--tokens", "100"]
    assert main(["demo", *options, "--cycles", "40", "--report", str(tmp_path / "report.json")]) == 0
    assert "5 of 5 exact" in capsys.readouterr().out
    assert json.loads((tmp_path / "report.json").read_text())["cycles"] == 40


def test_keep_never_overwrites_a_users_file(tmp_path):
    (tmp_path / "chip.v").write_text("mine")
    assert "would overwrite" in tools.gatec("demo", "--keep", tmp_path, status=2).stderr
    assert (tmp_path / "chip.v").read_text() == "mine"


@pytest.mark.parametrize("option", ["--layers=0", "--experts=65537", "--tokens=-1", "--stage=huge", "--target=z80"])
def test_bad_options_are_refused(option):
    assert option.partition("=")[2] in tools.gatec("demo", option, status=2).stderr


def test_a_netlist_that_is_not_shipped_is_made_once(monkeypatch, tmp_path):
    made = []
    monkeypatch.setattr(stages.Stage, "synthesize", lambda stage: made.append(stage) or b"module stage; endmodule")
    monkeypatch.setattr("gatec.support.toolchain.cache_folder", lambda: tmp_path)
    assert stages.FULL.netlist() == stages.FULL.netlist() == b"module stage; endmodule"
    assert made == [stages.FULL]
