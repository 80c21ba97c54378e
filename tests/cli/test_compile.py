"""`gatec compile` and `gatec inspect`: the folder they write, and the options they take."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec.cli import main
from gatec_runtime.bundle import Bundle
from tests import tools

COUNTER = """
`ifndef STEP
`define STEP 1
`endif
module counter #(parameter WIDTH = 4) (input clk, en, output reg [WIDTH-1:0] count);
  always @(posedge clk) if (en) count <= count + `STEP;
endmodule
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("counter.v").write_text(COUNTER)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def counts(chip):
    return chip.run({"en": np.ones((1, 4), int)})["count"][0].tolist()


def test_two_folders_and_two_caches_give_the_same_bytes(tmp_path):
    for seed, name in enumerate(("one", "deep/er")):
        (tmp_path / name).mkdir(parents=True)
        (tmp_path / name / "counter.v").write_text(COUNTER)
        environment = (
            os.environ | {"PYTHONHASHSEED": str(seed)} | ({"GATEC_CACHE": str(tmp_path / "c")} if seed else {})
        )
        options = ["--parts", 2, "--target", "cpu", "--target", "portable", "--target", "sm_89"]
        tools.gatec("compile", tmp_path / name / "counter.v", *options, "-o", "out", cwd=name, env=environment)
    assert contents("one/out") == contents("deep/er/out")


def test_check_passes_and_then_names_what_a_changed_gate_made_stale(capsys):
    assert main(["compile", "counter.v", "--parts", "2", "--target", "portable", "-o", "out"]) == 0
    before = contents("out")
    assert main(["compile", "counter.v", "-o", "out", "--check"]) == 0
    Path("counter.v").write_text(COUNTER.replace("if (en)", "if (!en)"))
    assert main(["compile", "counter.v", "-o", "out", "--check"]) == 1
    assert "netlist.tables differs" in capsys.readouterr().out
    assert contents("out") == before


def test_check_sees_a_file_that_was_edited_or_lost(capsys):
    main(["compile", "counter.v", "-o", "out"])
    Path("out/run").write_text("")
    Path("out/plan.tables").unlink()
    assert main(["compile", "counter.v", "-o", "out", "--check"]) == 1
    assert "plan.tables is missing\n  run differs" in capsys.readouterr().out


def test_an_interrupted_compile_leaves_the_old_bundle_whole(monkeypatch):
    gatec.compile("counter.v", output="out")
    before, written = contents("out"), []

    def write_a_few(path, data):
        if len(written) == 5:
            raise KeyboardInterrupt
        written.append(path.write_text("new"))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(
            Path, "write_bytes", lambda p, d, real=Path.write_bytes: (write_a_few if ".out." in str(p) else real)(p, d)
        )
        gatec.compile("counter.v", output="out", defines={"STEP": 2})
    assert contents("out") == before
    assert sorted(os.listdir()) == ["counter.v", "out"]


@pytest.mark.parametrize("name", ["notes.txt", "manifest.json"])
def test_a_folder_that_is_not_a_bundle_is_never_replaced(capsys, name):
    Path("out").mkdir()
    Path("out", name).write_text('{"format": 1}')
    assert main(["compile", "counter.v", "-o", "out"]) == 2
    assert "out is not a bundle" in capsys.readouterr().err
    assert os.listdir("out") == [name]


def test_recompiling_runs_the_new_code_and_keeps_the_users_files():
    assert counts(gatec.compile("counter.v", output="out", targets=["cpu", "portable"])) == [0, 1, 2, 3]
    Path("out/results").mkdir()
    Path("out/results/run.json").write_text("{}")
    assert counts(gatec.compile("counter.v", output="out", defines={"STEP": 2})) == [0, 2, 4, 6]
    assert set(map(str, contents("out"))) == {*Bundle("out").manifest["files"], "manifest.json", "results/run.json"}


def test_a_project_file_gives_paths_from_its_folder_and_the_command_line_wins(capsys):
    Path("sub").mkdir()
    Path("sub/gatec.toml").write_text(
        'sources = ["../counter.v"]\nclocks = ["clk"]\nparts = 2\ntargets = ["portable"]\n'
        "[parameters]\nWIDTH = 6\n[defines]\nSTEP = 3\n"
    )
    assert counts(gatec.compile("sub/gatec.toml")) == [0, 3, 6, 9]
    assert main(["compile", "sub/gatec.toml", "-G", "WIDTH=9", "--parts", "1", "-o", "out"]) == 0
    capsys.readouterr()
    assert main(["inspect", "out", "--json"]) == 0
    facts = json.loads(capsys.readouterr().out)
    assert (facts["outputs"], facts["targets"]) == ([{"name": "count", "width": 9}], ["portable"])
    assert [part["gates"] for part in facts["parts"]] == [facts["gates"]]
    assert (facts["crossing_signals"], facts["memories"]) == (0, [])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('source = ["counter.v"]', "unknown key 'source'; did you mean 'sources'?"),
        ('sources = ["counter.v"]\nparts = "two"', "'parts' must be an integer"),
        ('sources = ["counter.v"]\nparts = 0', "must be from 1 to"),
        ('sources = ["counter.v"]\nformat = 2', "format 2 is not one that this gatec reads"),
        ('sources = ["counter.v"]\ntargets = ["avx"]', "did you mean 'avx2'?"),
        ("sources = [", "not TOML"),
        ("", "no sources"),
    ],
)
def test_a_bad_project_file_is_explained(capsys, text, message):
    Path("gatec.toml").write_text(text)
    assert main(["compile", "gatec.toml", "-o", "out"]) == 2
    assert message in capsys.readouterr().err


@pytest.mark.parametrize("command", ["demo", "synth", "compile", "run", "inspect", "doctor"])
def test_every_help_has_an_example(capsys, command):
    with pytest.raises(SystemExit) as stop:
        main([command, "--help"])
    assert stop.value.code == 0
    assert f"  gatec {command}" in capsys.readouterr().out


def test_the_bundle_may_come_after_the_options_of_a_run(capsys):
    gatec.compile("counter.v", output="out")
    np.savez("in.npz", en=np.ones((1, 4), int))
    assert main(["run", "--output", "seen.npz", "--stimulus", "in.npz", "out"]) == 0
    assert np.load("seen.npz")["count"].tolist() == [[0, 1, 2, 3]]
    assert main(["run", "--stimulus", "in.npz"]) == 2
    assert "no bundle given" in capsys.readouterr().err


def test_the_recipe_for_ci_regenerates_gpu_kernels_and_fails_when_they_are_stale(capsys):
    page = (tools.ROOT / "docs" / "compile.md").read_text()
    recipe = page.split("## Regenerating kernels in CI")[1].split("```")[1]
    make, check = (line.split()[1:] for line in recipe.splitlines()[1:])
    Path("gatec.toml").write_text('sources = ["counter.v"]')
    assert (main(make), main(check)) == (0, 0)
    Path("counter.v").write_text(COUNTER.replace("count +", "count -"))
    assert main(check) == 1
    assert ".sm_89.cubin differs" in capsys.readouterr().out
