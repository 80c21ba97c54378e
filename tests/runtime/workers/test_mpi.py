"""One rank for each part. The gforker launcher is used because it listens on no network."""

import os
import subprocess
import sys

import numpy as np
import pytest

from tests.fake_cuda import environment
from tests.runtime.chip import assert_same
from tests.tools import need

FILES = "--stimulus in.npz --expect out.npz --image *.rom=roms.npy --mpi"
OWN_CARD = 'FAKE_CUDA_CARDS=$PMI_RANK exec "$@"'  # as with Slurm's --gpus-per-task=1


def mpiexec(*groups, status=0, env=os.environ, under=()):
    """Each group is a number of ranks, their bundle and their options."""
    command = [need("mpiexec.gforker")]
    for ranks, folder, line in groups:
        command += ["-n", str(ranks), *under, sys.executable, "-m", "gatec", "run", folder, *line.split(), ":"]
    done = subprocess.run(command[:-1], env={**env, "UCX_TLS": "self,sm"}, capture_output=True, text=True, timeout=120)
    assert done.returncode == status and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


@pytest.mark.parametrize(("parts", "copies", "device"), [(4, 1, "cpu"), (2, 2, "cpu"), (4, 1, "cuda")])
def test_ranks_give_the_outputs_of_one_process(run, bundle, parts, copies, device):
    folder = bundle(parts, ("cpu", "sm_90") if device == "cuda" else ("cpu",))
    line = f"{FILES} --copies {copies} --device {device} --output got.npz --checkpoint saved --checkpoint-every 16"
    done = mpiexec((4, folder, line), env=environment(exclusive=True) if device == "cuda" else os.environ)
    assert done.stdout.count("70 of 70 exact") == 1 and "share" not in done.stderr
    assert_same(np.load("got.npz"), dict(np.load("out.npz")))


def test_ranks_that_each_see_one_card_as_device_0_do_not_take_them_for_one(run, bundle):
    folder, line = bundle(4, ("cpu", "sm_90")), f"{FILES} --device cuda"
    done = mpiexec((4, folder, line), env=environment(exclusive=True), under=["sh", "-c", OWN_CARD, "sh"])
    assert "70 of 70 exact" in done.stdout and "share" not in done.stderr


def test_ranks_with_different_bundles_refuse_to_start(run, bundle):
    assert "different bundles" in mpiexec((1, bundle(2), FILES), (1, bundle(3), FILES), status=2).stderr


def test_the_wrong_number_of_ranks_is_refused(run, bundle):
    assert "mpiexec -n 3" in mpiexec((2, bundle(3), FILES), status=2).stderr


def test_bad_input_ends_every_rank_with_one_message(run, bundle):
    assert mpiexec((2, bundle(2), f"{FILES} --cycles 99"), status=2).stderr.count("lengths disagree") == 1
