"""Runs that are saved, stopped, damaged and taken up again."""

import os
import random
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from tests.fake_cuda import environment
from tests.runtime.processes import checkpoints, is_gone, parts_of, started, wait_for
from tests.tools import gatec

KILLS = int(os.environ.get("GATEC_KILLS", "4"))
RUN = "--random 1 --init random:2 --datasets 70 --output o.npz --dump *.ram=d.npy"
SAVING = "--checkpoint saved --resume --checkpoint-every"


def take_results():
    """The bytes of the result files, which are removed."""
    results = [Path(name).read_bytes() for name in ("o.npz", "d.npy")]
    os.remove("o.npz")
    os.remove("d.npy")
    return results


@pytest.mark.parametrize(("before", "after"), [("", "--copies 2"), ("--datasets-at-once 30", ""), ("--copies 3", "")])
@pytest.mark.parametrize("ending", ["", "--until done"])
def test_a_resumed_run_ends_as_an_unbroken_one(run, before, after, ending):
    line, status = f"{RUN} --cycles 25 {ending}", 1 if ending else 0
    unbroken = run(line, status).out.splitlines()[:-2], take_results()
    run(f"{line} {SAVING} 11 {before}", status)
    assert take_results() == unbroken[1] and len(checkpoints()) == 2
    checkpoints()[-1].unlink()
    resumed = run(f"{line} {SAVING} 11 {after}", status)
    assert "resuming at cycle" in resumed.err
    assert (resumed.out.splitlines()[:-2], take_results()) == unbroken


def test_a_mismatch_before_the_checkpoint_is_remembered(run):
    y = np.load("out.npz")["y"]
    y[4, 3] ^= 1
    np.savez("y.npz", y=y)
    for _ in range(2):
        done = run(f"--stimulus in.npz --expect y.npz {SAVING} 16", status=1)
        assert "mismatch in cycle 3, data set 4" in done.out
    assert "resuming at cycle 32" in done.err


@pytest.mark.parametrize(
    ("file", "place", "cycle"),
    [("newest", 5, 20), ("newest", -500, 20), ("results.log", -1, 20), ("results.log", 99, 0)],
)
def test_a_damaged_checkpoint_gives_way_to_the_one_before(run, file, place, cycle):
    line = f"{RUN} --cycles 35 {SAVING} 10"
    run(line)
    unbroken = take_results()
    path = checkpoints()[-1] if file == "newest" else Path("saved", file)
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)
    notes = run(line).err
    assert "is damaged" in notes and (f"resuming at cycle {cycle}" in notes if cycle else "resuming" not in notes)
    assert take_results() == unbroken
    assert "resuming at cycle 30" in run(line).err


def test_a_checkpoint_is_tied_to_its_bundle_and_inputs(run):
    line = f"--stimulus in.npz {SAVING} 16"
    run(line)
    assert "another bundle" in run(line, status=2, parts=2).err
    assert "no --output" in run(f"{line} --output o.npz", status=2).err
    roms = np.load("roms.npy")
    roms[5, 5] ^= 1
    np.save("roms.npy", roms)
    assert "other inputs" in run(line, status=2).err
    assert "other inputs" in run(f"{line} --dry-run", status=2).err


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_a_checkpoint_and_no_other_run_shares_the_folder(run, bundle, number):
    line = f"--random 1 --cycles 1000000000 {SAVING} 5000"
    with started(bundle(2), line) as launcher:
        wait_for(checkpoints)
        assert "another run is using" in run(line, status=2, parts=2, roms=False).err
        os.killpg(launcher.pid, number)
        _, notes = launcher.communicate(timeout=60)
    assert launcher.returncode == 128 + number and "saved a checkpoint at cycle" in notes


@pytest.mark.parametrize(("first", "second"), [("cpu", "cuda"), ("cuda", "cpu")])
def test_a_checkpoint_moves_between_the_cpu_and_a_gpu(run, bundle, first, second):
    line = ["run", bundle(4, ("cpu", "sm_90")), *f"{RUN} --cycles 15 --image *.rom=roms.npy {SAVING} 8".split()]
    gatec(*line, "--device", first, env=environment())
    unbroken = take_results()
    assert "resuming at cycle 8" in gatec(*line, "--device", second, env=environment()).stderr
    assert take_results() == unbroken


@pytest.mark.parametrize("seed", range(KILLS))
def test_a_run_killed_at_any_moment_resumes_to_the_same_outputs(run, bundle, seed):
    """Set GATEC_KILLS=50 for more. Checkpoints are so frequent that most kills fall in one."""
    choices = random.Random(seed)
    line = f"{RUN} --cycles 3000 --image *.rom=roms.npy"
    run(line, roms=False)
    unbroken = take_results()
    with started(bundle(2), f"{line} {SAVING} 7") as launcher:
        wait_for(lambda: len(parts_of(launcher)) == 2)
        parts = parts_of(launcher)
        if wanted := choices.randrange(60):
            wait_for(lambda: any(int(path.stem[-6:]) >= wanted for path in checkpoints()))
        time.sleep(choices.random() / 50)
        os.kill(parts[seed // 2 % 2] if seed % 2 else launcher.pid, signal.SIGKILL)
        assert launcher.wait(60) in (3, -signal.SIGKILL)
        wait_for(lambda: all(map(is_gone, parts)))
    assert not os.path.exists("o.npz")
    assert "damaged" not in run(f"{line} {SAVING} 1000", parts=2, roms=False).err
    assert take_results() == unbroken
