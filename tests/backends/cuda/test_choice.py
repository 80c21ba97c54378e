"""Which device a run takes, and which contexts it opens."""

import json
from collections import Counter
from dataclasses import replace

import pytest

from gatec_runtime.bundle import Bundle
from gatec_runtime.engines.cuda import Device
from gatec_runtime.engines.host import survey
from gatec_runtime.options import Options
from gatec_runtime.workers.placement import place
from tests.behaviour.bundles import compile_design
from tests.fake_cuda import environment
from tests.tools import gatec

RUN = ["--random", 1, "--cycles", 2, "--datasets", 64]


@pytest.mark.parametrize("exclusive", [False, True])
def test_each_part_opens_one_context_once(ring, tmp_path, exclusive):
    """Cards that take one process are also tried first, since another job may have them."""
    driver = environment(log=tmp_path / "calls", exclusive=exclusive)
    gatec("run", ring, *RUN, "--device", "cuda", env=driver)
    assert Counter((tmp_path / "calls").read_text().split())["cuDevicePrimaryCtxRetain"] == (4 if exclusive else 2)


@pytest.mark.parametrize(("datasets", "device"), [(64, "cpu"), (1 << 20, "cuda")])
def test_auto_leaves_a_narrow_run_to_the_cpu_and_says_why(tmp_path, datasets, device):
    bundle, report = compile_design(tmp_path, "counter", 1, ["cpu", "sm_90"]), tmp_path / "report.json"
    options = ["--random", 1, "--cycles", 1, "--datasets", datasets, "--report", report]
    done = gatec("run", bundle, *options, env=environment(log=tmp_path / "calls", devices=1))
    assert json.loads(report.read_text())["device"] == device
    assert ("too narrow for a GPU" in done.stderr) == (device == "cpu")
    assert (tmp_path / "calls").read_text().count("cuDevicePrimaryCtxRetain") == (device == "cuda")


def test_parts_cannot_share_an_exclusive_card(ring):
    done = gatec("run", ring, *RUN, "--device", "cuda", env=environment(cards="2", exclusive=True), status=3)
    assert "exclusive-process mode, and only 1 can be had" in done.stderr


def test_a_card_that_another_job_holds_is_passed_over(ring):
    gatec("run", ring, *RUN, "--device", "cuda", env=environment(exclusive=True, fail="cuDevicePrimaryCtxRetain:2:46"))


@pytest.mark.parametrize(
    ("seen", "taken"), [(["a", "b"], "ab"), (["ab", "ab"], "ab"), (["ab", "ba"], "ab"), (["a", "a"], "aa")]
)
def test_ranks_tell_cards_apart_whatever_their_numbers(ring, caplog, seen, taken):
    machine = survey(with_gpus=False)
    hosts = [
        replace(machine, gpus=tuple(Device(n, "card", "sm_90", 1 << 30, uuid, False) for n, uuid in enumerate(cards)))
        for cards in seen
    ]
    seats = place(Bundle(ring), hosts, Options(device="cuda"))
    assert "".join(seat.gpu.uuid for seat in seats) == taken
    assert len({seat.device_key for seat in seats}) == len(set(taken))
