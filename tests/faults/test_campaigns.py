"""`gatec faults` on small designs whose answers can be worked out by hand."""

import csv
import json
import shlex
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import gatec
from gatec.cli import main
from gatec_runtime import InputError
from gatec_runtime.bundle import MANIFEST, OLDEST_FORMAT, seal
from gatec_runtime.faults import batch, job
from tests.faults.against_icarus import CELLS
from tests.runtime.elf_files import elf
from tests.tools import ROOT

C17 = """module c17(input [1:5] a, output y, z);
  nand g1(n1, a[1], a[3]), g2(n2, a[3], a[4]), g3(n3, a[2], n2), g4(n4, n2, a[5]), g5(y, n1, n3), g6(z, n3, n4);
endmodule"""

COUNTDOWN = """module countdown(input clk, input [1:0] a, output done, output [3:0] word, output reg spare = 0);
  reg [3:0] left = 5;
  reg [3:0] ram [4:7];
  reg [3:0] rom [0:3];
  always @(posedge clk) begin
    left <= left - 1;
    spare <= 0;
    if (left == 3) ram[4] <= 9;
  end
  assign done = left == 0, word = ram[{1'b1, a}] ^ rom[a];
endmodule"""


def compiled(folder, text, **options):
    (folder / "design.v").write_text(text)
    return gatec.compile(folder / "design.v", output=folder / "bundle", targets=["cpu"], **{"faults": True} | options)


@pytest.fixture(scope="module")
def c17_folder(tmp_path_factory):
    compiled(folder := tmp_path_factory.mktemp("c17"), C17)
    return folder / "bundle"


@pytest.fixture
def c17(c17_folder, tmp_path, monkeypatch):
    import gatec_runtime

    monkeypatch.chdir(tmp_path)
    return gatec_runtime.load(c17_folder)


@pytest.fixture(scope="module")
def countdown(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("countdown"), COUNTDOWN)


def by_fault(found, *columns):
    return {(row["site"], row["fault"]): tuple(row[column] for column in columns) for row in found}


EVERY_PATTERN = {"a": np.arange(32)[None]}


def test_c17_has_its_known_22_classes_and_all_are_detected(c17):
    report = c17.faults(EVERY_PATTERN).report
    assert [report[key] for key in ("faults", "detected", "collapsed", "collapsed_detected")] == [50, 50, 22, 22]


def test_a_site_that_never_takes_the_other_value_is_never_activated(c17):
    found = c17.faults({"a": [[0]]}, sites=["a[1]", "y"])
    assert by_fault(found, "status") == {
        **dict.fromkeys([("a[1]", "sa0"), ("a[1]", "sa1"), ("y", "sa0")], ("undetected",)),
        ("y", "sa1"): ("detected",),
    }
    assert found.report["never_activated"] == 2


def test_a_pulse_shorter_than_a_step_activates_a_fault_and_only_activated_ones_get_a_lane(tmp_path, monkeypatch):
    text = """module m(input clk, idle, output q);
      dff first(clk, 1'b1, a), second(a, 1'b1, b), third(pulse, 1'b1, q);
      not (early, b);
      and g(pulse, a, early, busy);
      not h(busy, idle);
    endmodule"""
    chip, run, lanes = compiled(tmp_path, text, top="m", clocks=["clk"], libraries=[CELLS]), batch.Batch.run, []
    monkeypatch.setattr(batch.Batch, "run", lambda self, *rest: lanes.append(len(self._faults)) or run(self, *rest))
    found = by_fault(chip.faults({"idle": [[0, 0]]}, sites=["third.CK", "g.3"]), "cycle")
    assert (found["third.CK", "sa0"], found["g.3", "sa1"]) == ((1,), (None,))
    assert lanes == [2]


def test_the_first_data_set_that_detects_a_fault_is_named(c17):
    in_a_row = by_fault(c17.faults(EVERY_PATTERN), "cycle")
    found = c17.faults({"a": np.arange(32).reshape(16, 2)})
    assert by_fault(found, "dataset", "cycle") == {fault: divmod(cycle, 2) for fault, (cycle,) in in_a_row.items()}


def test_only_observed_outputs_count(c17):
    found = by_fault(c17.faults(EVERY_PATTERN, observe="y"), "status")
    assert {site for (site, _), (status,) in found.items() if status == "undetected"} == {
        *("a[5]", "z"),
        *(f"{gate}.{pin}" for gate in ("g4", "g6") for pin in range(3)),
    }


def test_shards_of_a_sample_add_up_to_it(c17):
    whole = c17.faults({"a": [[3, 28]]}, sample=20, seed=5)
    shards = [c17.faults({"a": [[3, 28]]}, sample=20, seed=5, shard=f"{k}/3") for k in (1, 2, 3)]
    assert sorted(str(row) for shard in shards for row in shard) == sorted(map(str, whole))
    assert sum(shard.report["collapsed"] for shard in shards) == whole.report["collapsed"]
    low, high = whole.report["interval"]
    assert len(whole) == 20 and low < whole.report["coverage"] < high
    assert list(c17.faults({"a": [[3, 28]]}, sample=20, seed=6)) != list(whole)


def test_the_command_writes_its_files_and_its_replay_shows_the_fault(c17, c17_folder, capsys):
    np.savez("in.npz", a=[[0, 31, 5]])
    files = ["--results", "all.csv", "--report", "report.json", "--svg", "coverage.svg"]
    assert main(["faults", str(c17_folder), "--stimulus", "in.npz", *files]) == 0
    printed, report = capsys.readouterr().out, json.loads(Path("report.json").read_text())
    rows = list(csv.DictReader(Path("all.csv").read_text().splitlines()))
    assert f"{report['detected']} of 50 stuck-at faults detected" in printed and report["seconds"] > 0
    assert sum(row["status"] == "detected" for row in rows) == report["detected"] and len(rows) == 50
    assert ElementTree.parse("coverage.svg").find("{*}polyline") is not None

    assert main(["faults", str(c17_folder), "--stimulus", "in.npz", "--list", "all.csv", "--results", "again.csv"]) == 0
    assert Path("again.csv").read_text() == Path("all.csv").read_text()
    assert main(shlex.split(next(line for line in printed.splitlines() if "--trace" in line))[1:]) == 0
    assert "1 stuck-at fault" in capsys.readouterr().out and "selector" not in Path("fault.vcd").read_text()


def test_every_fault_that_is_named_is_tried(c17_folder, capsys):
    assert main(["faults", str(c17_folder), "--hold=a=0", "--cycles=1", "--fault=y=sa0", "--fault=y=sa1"]) == 0
    assert "1 of 2 stuck-at faults detected" in capsys.readouterr().out


def test_a_trace_is_of_the_data_set_that_detects_the_fault(c17, c17_folder, capsys):
    np.savez("in.npz", a=[[0, 0], [0, 31]])
    assert main(["faults", str(c17_folder), "--stimulus=in.npz", "--fault=y=sa0", "--trace=w.vcd"]) == 0
    assert "w.vcd shows data set 1, which detects the fault in cycle 1" in capsys.readouterr().out
    assert "b11111 " in Path("w.vcd").read_text()


@pytest.mark.parametrize(("window", "warns"), [("2:9", True), ("2:4", False), ("2:", False)])
def test_a_window_that_is_cut_short_is_warned_of(countdown, caplog, window, warns):
    assert len(countdown.faults(hold={"a": 0}, cycles=4, model="flip", window=window, sites="spare")) == 2
    assert ("the flips end with cycle 3" in caplog.text) == warns


def test_a_replayed_flip_is_in_the_waveform(countdown, tmp_path):
    countdown.faults(hold={"a": 0}, cycles=4, fault="left[3]=flip@2", trace=tmp_path / "w.vcd", trace_nets="left")
    assert "b1011 " in (tmp_path / "w.vcd").read_text()


def test_a_stopped_campaign_is_resumed(c17, monkeypatch):
    options = {"random": 1, "cycles": 3, "datasets": 4, "datasets_at_once": 6}
    unbroken, run, batches = list(c17.faults(**options)), batch.Batch.run, []

    def counted(*arguments):
        batches.append(1)
        if len(batches) == 3:
            raise KeyboardInterrupt
        return run(*arguments)

    monkeypatch.setattr(batch.Batch, "run", counted)
    with pytest.raises(KeyboardInterrupt):
        c17.faults(**options, checkpoint="saved")
    assert np.count_nonzero(np.load("saved/faults.npz")["table"]["dataset"] >= 0) > 0
    assert list(c17.faults(**options, checkpoint="saved", resume=True)) == unbroken
    done = len(batches)
    assert list(c17.faults(**options, checkpoint="saved", resume=True)) == unbroken and len(batches) == done
    with pytest.raises(InputError, match="other inputs"):
        c17.faults(**options | {"random": 2}, checkpoint="saved", resume=True)


def test_flips_of_variables_and_memories_show_when_they_are_read(countdown):
    stimulus = {"a": [[1, 1, 1, 1, 0, 2]]}
    found = by_fault(countdown.faults(stimulus, model="flip", window="1:5"), "cycle")
    assert len(found) == 4 * (5 + 16 + 16)
    assert found["spare", "flip@3"] == (3,)
    assert found["ram[4][2]", "flip@2"] == (None,)  # written over at the end of that cycle
    assert found["ram[4][2]", "flip@3"] == (4,)
    assert (found["ram[6][0]", "flip@1"], found["ram[7][0]", "flip@1"]) == ((5,), (None,))
    assert (found["rom[1][3]", "flip@3"], found["rom[1][3]", "flip@4"]) == ((3,), (None,))


def test_a_run_that_ends_early_or_never_is_detected_by_that_alone(countdown):
    options = {"hold": {"a": 1}, "until": "done", "cycles": 50, "observe": "spare"}
    found = countdown.faults(model="flip", window="1:2", sites="left*", **options)
    assert by_fault(found, "cycle") == {
        ("left[0]", "flip@1"): (5,),
        ("left[1]", "flip@1"): (5,),
        ("left[2]", "flip@1"): (1,),
        ("left[3]", "flip@1"): (5,),
    }
    assert found.report["never_ended"] == 3


def test_a_program_that_writes_another_word_to_tohost_detects_a_fault(tmp_path):
    text = """module m(input clk, output idle);
      reg [7:0] ram [0:1];
      wire [7:0] word = ram[0];
      buf go(write, word[0]), code(failed, word[1]);
      always @(posedge clk) if (write) ram[1] <= {failed, 1'b1};
      assign idle = 0;
    endmodule"""
    for word in (1, 3):
        (tmp_path / f"{word}.elf").write_bytes(elf({0: bytes([word, 0])}, [("tohost", 1, 1)]))
    (tmp_path / "programs.txt").write_text(f"{tmp_path}/1.elf\n{tmp_path}/3.elf\n")
    options = {"images": {"ram": f"@{tmp_path}/programs.txt"}, "tohost": "ram", "cycles": 9, "sites": "*.0"}
    found = compiled(tmp_path, text).faults(**options)
    assert by_fault(found, "dataset", "cycle") == {
        ("go.0", "sa0"): (0, 1),
        ("go.0", "sa1"): (None, None),
        ("code.0", "sa0"): (1, 1),
        ("code.0", "sa1"): (0, 1),
    }
    assert found.report["never_ended"] == 1


def test_packing_lanes_away_changes_no_result(countdown, monkeypatch):
    options = {"random": 3, "cycles": 200, "model": "flip", "window": "0:40", "init": "random:1"}
    monkeypatch.setattr(batch, "_RUN_FOR_EACH_PACKING", 1e9)
    whole = list(countdown.faults(**options))
    monkeypatch.setattr(batch, "_RUN_FOR_EACH_PACKING", 0)
    monkeypatch.setattr(batch, "_TILE", 16)
    monkeypatch.setattr(job, "_FLIP_LANES_A_THREAD", 200)
    assert list(countdown.faults(**options)) == whole
    assert {row["status"] for row in whole} == {"detected", "undetected"}


def test_the_alarm_of_the_protected_register_catches_its_flips():
    chip = gatec.compile(ROOT / "designs" / "protected" / "gatec.toml")
    found = chip.faults(random=1, cycles=30, model="flip", window="5:25", alarm="alarm")
    classes = {(row["site"].partition("[")[0], row["class"]) for row in found}
    assert classes == {("value", "DD"), ("parity", "SD"), ("bare", "DU")}
    assert all(row["alarm_cycle"] == int(row["fault"][5:]) for row in found if row["class"] != "DU")
    assert found.report["classes"] == {"DD": 160, "DU": 80, "SD": 20, "SU": 0}


def test_a_netlist_of_statements_has_a_primitive_for_each(tmp_path):
    text = "module m(input clk, a, b, output reg q); wire n = a & ~b; always @(posedge clk) q <= n; endmodule"
    found = by_fault(compiled(tmp_path, text).faults({"a": [[1, 0, 0]], "b": [[0, 0, 0]]}), "cycle")
    assert {site for site, _ in found} == {"a", "b", "q", "n.0", "n.1", "n.2", "q.0", "q.1", "q.2"}
    assert (found["q.2", "sa1"], found["n.0", "sa1"], found["b", "sa0"]) == ((1,), (2,), (None,))


def test_a_tri_state_pin_that_is_stuck_drives_its_bus(tmp_path):
    text = "module m(input a, e, output y); bufif1 t(y, a, e); pulldown (y); endmodule"
    found = by_fault(compiled(tmp_path, text).faults({"a": [[1, 1]], "e": [[0, 1]]}), "cycle")
    assert [found[site, f"sa{value}"] for site in ("t.0", "t.2") for value in (0, 1)] == [(1,), (0,), (1,), (0,)]


def test_a_plain_run_of_the_bundle_is_that_of_the_good_machine(countdown, tmp_path):
    plain = compiled(tmp_path, COUNTDOWN, faults=False)
    options = {"random": 1, "cycles": 20, "datasets": 70, "init": "one"}
    countdown.run(expect=plain.run(**options), **options)
    with pytest.raises(InputError, match="without --faults"):
        plain.faults(random=1, cycles=1)


def test_a_bundle_of_the_last_release_must_be_compiled_again(tmp_path, capsys):
    compiled(tmp_path, C17, faults=False)
    manifest = json.loads((file := tmp_path / "bundle" / MANIFEST).read_text()) | {"format": OLDEST_FORMAT}
    file.write_text(json.dumps(manifest | {"identity": seal(manifest)}))
    assert main(["faults", str(file.parent)]) == 2
    assert "without --faults; compile it again" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"sites": "g1"}, None, r"did you mean 'g1\.\*'"),
        ({"observe": "yy"}, None, "matches no output"),
        ({"model": "flip"}, None, "needs --window"),
        ({"window": "0:1"}, None, "needs --model flip"),
        ({"shard": "4/3"}, None, "K/N"),
        ({"expect": "out.npz"}, None, "no option 'expect'"),
        ({"trace": "w.vcd"}, None, "shows one fault"),
        ({}, "site,fault\ng9.0,sa0\n", "list.csv:2: there is no stuck-at site 'g9.0'"),
        ({}, "g1.0;sa2\n", "list.csv:1: expected a site and then sa0"),
        ({}, "g1.0,sa0\ny,flip@0\n", "list.csv:2: this is a flip fault"),
        ({}, "site,fault\n", "lists no faults"),
        ({"results": "list.csv"}, "y,sa0\n", "would overwrite"),
    ],
)
def test_bad_input_is_named(c17, options, rows, message):
    if rows:
        Path("list.csv").write_text(rows)
    with pytest.raises(InputError, match=message):
        c17.faults(random=1, cycles=2, list=rows and "list.csv", **options)
