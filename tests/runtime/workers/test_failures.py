"""Parts that die or hang, a launcher that dies, a disk that fills, and the terminal."""

import contextlib
import os
import pty
import re
import resource
import signal
import subprocess
import sys
import termios

import pytest

from gatec_runtime.support import progress
from gatec_runtime.workers import processes
from tests.runtime.processes import checkpoints, is_gone, parts_of, started, wait_for
from tests.tools import gatec

# The first checkpoint shows that the cycles have begun.
ENDLESS = "--random 1 --cycles 1000000000 --report r.json --checkpoint saved --checkpoint-every 2000"


@pytest.mark.parametrize(
    ("number", "cause"), [(signal.SIGKILL, "killed by SIGKILL"), (signal.SIGSEGV, "SIGSEGV"), (signal.SIGSTOP, "hangs")]
)
def test_a_part_that_dies_or_hangs_ends_the_run_and_is_named(run, bundle, number, cause):
    timeout = "--hang-timeout 2" if number == signal.SIGSTOP else ""
    with started(bundle(3), f"{ENDLESS} {timeout}") as launcher:
        wait_for(checkpoints)
        parts = parts_of(launcher)
        os.kill(parts[1], number)
        _, error = launcher.communicate(timeout=60)
        assert launcher.returncode == 3 and all(map(is_gone, parts))
    cycle = re.search(rf"error: part 1, in cycle (\d+): .*{cause}", error)
    assert cycle and int(cycle[1]) >= 2000, error
    assert not os.path.exists("r.json")


def test_the_parts_go_when_the_launcher_is_killed(run, bundle):
    before = set(os.listdir())
    with started(bundle(3), ENDLESS) as launcher:
        wait_for(checkpoints)
        parts = parts_of(launcher)
        os.kill(parts[0], signal.SIGSTOP)
        launcher.kill()
        wait_for(lambda: all(map(is_gone, parts)))
    assert len(parts) == 3 and set(os.listdir()) == before | {"saved"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_its_status_and_no_result(run, bundle, number):
    with started(bundle(2), "--random 1 --cycles 1000000000 --report r.json") as launcher:
        wait_for(lambda: len(parts_of(launcher)) == 2)
        parts = parts_of(launcher)
        os.killpg(launcher.pid, number)
        _, error = launcher.communicate(timeout=60)
        assert launcher.returncode == 128 + number and all(map(is_gone, parts))
    assert "Traceback" not in error and not os.path.exists("r.json")


def test_a_signal_while_a_part_is_starting_still_ends_that_part(run, monkeypatch):
    spawn, spawned = processes._spawn, []

    def spawn_and_signal(*arguments):
        spawned.append(spawn(*arguments))
        signal.raise_signal(signal.SIGTERM)
        return spawned[-1]

    monkeypatch.setattr(processes, "_spawn", spawn_and_signal)
    run("--stimulus in.npz", status=128 + signal.SIGTERM, parts=2)
    assert [part.returncode for part in spawned] == [-signal.SIGKILL]


@pytest.mark.parametrize("result", ["--output out.npz", "--output out.csv", "--checkpoint saved --checkpoint-every 1"])
def test_a_full_disk_is_a_clear_error_and_keeps_the_old_file(run, bundle, result):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    before = {name: os.stat(name).st_mtime_ns for name in os.listdir()}
    line = f"--random 1 --datasets 8000 --cycles 10 {result}"
    assert "cannot write" in gatec("run", bundle(), *line.split(), status=3, preexec_fn=limit_files).stderr
    assert {name: os.stat(name).st_mtime_ns for name in os.listdir() if name != "saved"} == before
    assert not checkpoints()


@pytest.mark.parametrize("result", ["--output out.npz", "--trace waves.vcd", "--saif power.saif"])
def test_a_limit_below_the_size_of_the_libraries_is_blamed_on_the_result(run, bundle, result):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1024, 1024))

    line = f"--random 1 --cycles 100 {result}"
    error = gatec("run", bundle(), *line.split(), status=3, preexec_fn=limit_files).stderr
    assert f"cannot write {result.split()[1]}" in error


def test_a_run_needs_no_standard_output(run, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", None)
        run("--stimulus in.npz --expect out.npz")


def test_a_result_can_go_to_standard_output(run, bundle):
    line = ["--random", "1", "--cycles", "2", "--report", "/dev/stdout"]
    assert '"cycles": 2' in subprocess.check_output([bundle() / "run", *line], text=True)


@pytest.mark.parametrize("has_tqdm", [True, False])
def test_progress_shows_on_a_terminal(run, monkeypatch, has_tqdm):
    monkeypatch.setattr(progress, "_DELAY", 0)
    assert run("--stimulus in.npz").err == ""
    if not has_tqdm:
        monkeypatch.setitem(sys.modules, "tqdm", None)
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    with open(terminal, "w") as stream, contextlib.redirect_stderr(stream):
        run("--stimulus in.npz")
    assert re.search(r"40 (\[.*<|cycles, .* left)", os.read(screen, 4096).decode())
    os.close(screen)
