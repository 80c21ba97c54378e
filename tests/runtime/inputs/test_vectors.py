"""Stimulus, expected outputs and output files."""

import json
import os
import zipfile
from pathlib import Path

import numpy as np
import pytest

from gatec_runtime import CheckFailed, InputError
from tests.runtime.chip import IMAGES, assert_same, model, stimulus


def change(file, **arrays):
    """Rewrite an .npz file with these arrays added, replaced or, for None, removed."""
    merged = {**np.load(file), **arrays}
    np.savez(file, **{name: array for name, array in merged.items() if array is not None})


def test_a_matching_run_says_so_and_reports_its_size(run):
    assert "70 of 70 exact" in run("--stimulus in.npz --expect out.npz --report r.json").out
    report = json.loads(Path("r.json").read_text())
    assert [report[key] for key in ("datasets", "cycles", "parts", "device", "matching")] == [70, 40, 1, "cpu", 70]
    assert report["compared_bits"] == 70 * 40 * (8 + 70 + 8 + 1 + 2 + 5)
    assert report["gates"] > 0 and report["seconds"] > 0 and report["peak_memory_bytes"] > 1e6
    assert report["target"] in ("avx512", "avx2", "portable") and report["devices"] == [report["device_name"]]


def test_a_mismatch_names_the_first_cycle_data_set_and_port_with_both_values(run):
    y, z = np.load("out.npz")["y"], np.load("out.npz")["z"]
    right = int(y[66, 7])
    y[66, 7] ^= 4
    y[66, 30] ^= 1
    z[3, 20, 1] ^= 32
    change("out.npz", y=y, z=z)
    lines = run("--stimulus in.npz --expect out.npz --output got.npz", status=1).out.splitlines()
    assert lines[0] == f"mismatch in cycle 7, data set 66, port y: expected {right ^ 4:#x}, got {right:#x}"
    assert lines[1].startswith("mismatch in cycle 20, data set 3, port z")
    assert lines[-1].startswith("68 of 70 exact")
    assert np.load("got.npz")["y"][66, 7] == right


def test_a_mask_chooses_the_bits_that_are_compared_and_counted(chip):
    inputs = stimulus(3, 10)
    y = model(inputs)[0]["y"]
    expect = {"y": y ^ 0x80, "y.mask": np.full((1, 10), 0x7F)}
    assert chip.run(inputs, images=IMAGES, expect=expect).report["compared_bits"] == 3 * 10 * 7
    with pytest.raises(CheckFailed, match="0 of 3 exact"):
        chip.run(inputs, images=IMAGES, expect={**expect, "y.mask": np.ones((3, 10), bool)})


@pytest.mark.parametrize(
    "form",
    [
        lambda array: array.astype(np.int64),
        lambda array: array.astype(">u8"),
        lambda array: array.astype(np.int8) if array.ndim == 2 else array,
        lambda array: np.asfortranarray(array),
        lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
        lambda array: array.tolist(),
    ],
)
def test_any_integer_type_and_layout_gives_the_same_outputs(chip, form):
    inputs = stimulus(5, 20)
    assert_same(chip.run({port: form(array) for port, array in inputs.items()}, images=IMAGES), model(inputs)[0])


def test_negative_values_are_twos_complement_and_an_axis_of_one_serves_for_all(chip):
    outputs = chip.run({"rst": 0, "d": [[1], [2]], "a": np.full((1, 6), -2, np.int8), "w": -3}, images=IMAGES)
    plain = {"rst": [[0]], "d": [[1], [2]], "a": [[14] * 6], "w": [[[2**64 - 3, 63]]]}
    assert_same(outputs, model({port: np.array(values, np.uint64) for port, values in plain.items()})[0])


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_files_are_streamed_in_and_out(run, save):
    inputs = stimulus(130, 700)
    save("big.npz", **{**inputs, "a": np.asfortranarray(inputs["a"])})
    run("--stimulus big.npz --output got.npz --save-stimulus applied")
    assert_same(np.load("got.npz"), model(inputs)[0])
    assert zipfile.ZipFile("got.npz").testzip() is None
    run("--stimulus applied --output got/")
    assert_same({file.stem: np.load(file) for file in Path("got").iterdir()}, model(inputs)[0])
    assert "130 of 130 exact" in run("--stimulus applied --expect got").out


@pytest.mark.parametrize(("suffix", "select"), [("csv", "0:5"), ("vcd", "9")])
def test_text_vectors_are_written_and_read_back(run, suffix, select):
    run(f"--stimulus in.npz --select {select} --save-stimulus in.{suffix} --output out.{suffix} --report a.json")
    run(f"--stimulus in.{suffix} --expect out.{suffix} --report b.json")
    written, read = (json.loads(Path(name).read_text()) for name in ("a.json", "b.json"))
    assert (read["matching"], read["cycles"]) == (written["datasets"], 40)


def test_waveforms_may_differ_in_length_but_not_from_their_own_stimulus(run):
    for name, cycles in (("long", 9), ("short", 5)):
        run(f"--random 1 --cycles {cycles} --save-stimulus {name}_in.vcd --output {name}_out.vcd")
    run("--stimulus long_in.vcd short_in.vcd --expect long_out.vcd short_out.vcd")
    cut = "--stimulus long_in.vcd long_in.vcd --expect long_out.vcd short_out.vcd"
    assert "long_in.vcd has 9 cycles, and short_out.vcd has 5" in run(cut, status=2).err
    run(f"{cut} --cycles 5")


def test_random_inputs_are_what_the_saved_stimulus_says(run):
    inputs = "--random 7 --reset rst --reset-cycles 3 --hold a=4'hc"
    run(f"{inputs} --datasets 70 --cycles 30 --save-stimulus s.npz --output o.npz")
    applied = dict(np.load("s.npz"))
    assert (applied["rst"] == (np.arange(30) < 3)).all() and (applied["a"] == 12).all()
    assert len(np.unique(applied["d"])) > 250
    assert_same(np.load("o.npz"), model(applied)[0])


def test_random_inputs_never_change(chip, tmp_path):
    chip.run(random=1, cycles=2, select="63:65", images=IMAGES, save_stimulus=tmp_path / "s.npz")
    assert np.load(tmp_path / "s.npz")["d"].tolist() == [[228, 224], [88, 33]]


def test_an_active_low_reset_is_0_for_four_cycles(run):
    run("--random 1 --reset rst=0 --cycles 6 --save-stimulus s.npz")
    assert np.load("s.npz")["rst"].tolist() == [[0, 0, 0, 0, 1, 1]]


def test_an_input_that_reaches_no_logic_is_ignored(run):
    change("in.npz", vdd=np.full((2, 3), 9))
    change("out.npz", vdd=np.full((2, 3), 9))
    run("--stimulus in.npz --expect out.npz")


def test_a_shorter_run_takes_the_start_of_its_files(run):
    done = run("--stimulus in.npz --expect out.npz --cycles 10 --datasets 3")
    assert "3 of 3 exact" in done.out and "first 10 of the 40 cycles" in done.err


def test_outputs_left_out_and_empty_memories_are_named_in_warnings(run):
    np.savez("some.npz", ticks=np.load("out.npz")["ticks"])
    warnings = run("--stimulus in.npz --expect some.npz", roms=False).err
    assert "not compared: 'y', 'z'" in warnings and "'s[0].u.rom'" in warnings and ".ram" not in warnings


SOME = np.zeros((70, 40), np.uint8)


@pytest.mark.parametrize(
    ("file", "arrays", "message"),
    [
        ("in.npz", {"d": None}, "no values in in.npz for 1 input: 'd'"),
        ("in.npz", {"rstt": SOME}, "'rstt' is not an input of 'pipeline'; did you mean 'rst'?"),
        ("in.npz", {"clk": SOME}, "'clk' is a clock"),
        ("in.npz", {"y": SOME}, "'y' is not an input of 'pipeline' but an output"),
        (
            "in.npz",
            {"a": SOME + np.eye(70, 40, 5, np.uint8) * 16},
            "'a', data set 0, cycle 5: the value 16 (0x10) is too",
        ),
        ("in.npz", {"a": np.full((1, 1), -9)}, "too wide for 4 bits"),
        ("in.npz", {"w": np.full((1, 1, 2), 64)}, "too wide for 70 bits"),
        ("in.npz", {"w": SOME}, "takes (datasets, cycles, 2)"),
        ("in.npz", {"d": SOME[0]}, "has shape (40,)"),
        ("in.npz", {"d": SOME[:0]}, "is empty"),
        ("in.npz", {"d": SOME * 1.0}, "has type float64"),
        ("in.npz", {"d": SOME.astype(object)}, "has type object"),
        ("in.npz", {"d": SOME[:, :39]}, "lengths disagree"),
        ("out.npz", {"y": SOME[:69]}, "lengths disagree"),
        ("out.npz", {"code": SOME + 4}, "too wide for 2 bits"),
        ("out.npz", {"tick": SOME}, "did you mean 'ticks'?"),
        ("out.npz", {"y": None, "y.mask": SOME}, "masks nothing"),
    ],
)
def test_bad_vectors_are_refused_with_the_file_and_the_cause(run, file, arrays, message):
    change(file, **arrays)
    error = run("--stimulus in.npz --expect out.npz --output got.npz", status=2).err
    assert message in error and file in error
    assert not os.path.exists("got.npz")


@pytest.mark.parametrize("arrays", [{}, {"y": SOME, "y.mask": SOME}, {"code": SOME, "code.mask": SOME + 4}])
def test_a_comparison_of_no_bits_is_refused(run, arrays):
    np.savez("none.npz", **arrays)
    assert "no bits" in run("--stimulus in.npz --expect none.npz", status=2).err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--stimulus in.npz --cycles 41", "--cycles asks for 41 cycles"),
        ("--stimulus in.npz --datasets 0", "--datasets must be"),
        ("--stimulus in.npz --select 60:71", "reaches past"),
        ("--stimulus in.npz --select 5:5", "--select takes A:B"),
        ("--stimulus missing.npz", "cannot read missing.npz"),
        ("--stimulus roms.npy", "is one array"),
        ("--random 1", "--cycles"),
        ("--random 1 --cycles 1 --hold a=16", "too wide"),
        ("--random 1 --cycles 1 --hold a=zz", "not a number"),
        ("--random 1 --cycles 1 --hold rst=1 --reset rst", "twice"),
        ("--random 1 --cycles 1 --reset RST", "did you mean 'rst'?"),
        ("--random 1 --cycles 1 --init random", "random:SEED"),
        ("--random 1 --cycles 1 --pass code=0", "--pass needs --until"),
        ("--random 1 --cycles 1 --resume", "--resume needs --checkpoint"),
        ("--stimulus in.npz --output nowhere/o.npz", "cannot write nowhere/o.npz"),
        ("--stimulus in.npz --output o.txt", "name an .npz"),
        ("--stimulus in.npz --output .", "holds other files"),
        ("--stimulus in.npz --output in.npz", "would overwrite"),
        ("--stimulus in.npz --report r --junit r", "would overwrite"),
    ],
)
def test_bad_options_are_refused(run, line, message):
    assert message in run(line, status=2).err
    assert sorted(os.listdir()) == ["in.npz", "out.npz", "roms.npy"]


def test_a_run_never_writes_into_its_bundle(chip, bundle):
    with pytest.raises(InputError, match="lies in the bundle"):
        chip.run(random=1, cycles=1, output=bundle() / "out.npz")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_damaged_file_is_refused_or_gives_the_right_result(chip, tmp_path, save):
    inputs = stimulus(70, 64)
    save(tmp_path / "in.npz", **inputs)
    whole = np.frombuffer((tmp_path / "in.npz").read_bytes(), np.uint8)
    random = np.random.default_rng(2)
    places = [*random.integers(0, len(whole), 30), *random.integers(-300, 200, 120)]
    right = model(inputs)[0]
    refused = 0
    for trial, place in enumerate(places):
        data = whole.copy()
        data[place] ^= 1 << trial % 8
        (tmp_path / "bad.npz").write_bytes(data[:place] if trial % 10 == 0 else data)
        try:
            assert_same(chip.run(tmp_path / "bad.npz", images=IMAGES), right)
        except InputError:
            refused += 1
    assert refused > len(places) // 2
