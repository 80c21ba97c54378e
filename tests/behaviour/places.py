"""Where the suite runs: both engines on each CPU target, three GPU targets under the stand-in driver, a real card."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

import pytest

from gatec_runtime.engines.cpu import supported_targets
from gatec_runtime.engines.cuda import present_targets

CPU_TARGETS = supported_targets()
STAND_IN_TARGETS = ["sm_89", "sm_90", "sm_100"]
CARD_TARGETS = present_targets()
CARD = "card"


def on_card(*values):
    """Parameters that put a test on a real GPU."""
    absent = pytest.mark.skipif(not CARD_TARGETS, reason="no GPU is present")
    return pytest.param(CARD, *values, marks=[pytest.mark.gpu, absent])


def on_engine(engine, function, *arguments, **keywords):
    with mock.patch.dict(os.environ, GATEC_ENGINE=engine):
        return function(*arguments, **keywords)


class StandIn:
    """A process that has the stand-in for its driver. A process keeps the driver that it first loaded."""

    def __init__(self, **settings):
        from tests.fake_cuda import environment

        with mock.patch.dict(os.environ, environment(**settings), clear=True):
            self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
            self.call(os.getpid)

    def call(self, function, *arguments, **keywords):
        return self._pool.submit(function, *arguments, **keywords).result()

    def close(self):
        self._pool.shutdown()


class Places:
    def __init__(self):
        self._stand_ins = {}

    def run(self, place, check, *arguments):
        """Call `check(*arguments, **options)`, where the options are those that put a run in that place."""
        if place == CARD:
            return check(*arguments, device="cuda")
        if place not in STAND_IN_TARGETS:
            on_engine("packed", check, *arguments, device="cpu", target=place)
            return on_engine("lanes", check, *arguments, device="cpu", target=place)
        if place not in self._stand_ins:
            turn = STAND_IN_TARGETS.index(place) + int(os.environ.get("GATEC_TURN_ORDERS", 0))
            order = ("forward", "shuffle", "reverse")[turn % 3]
            self._stand_ins[place] = StandIn(target=place, order=order, races=order == "shuffle")
        return self._stand_ins[place].call(check, *arguments, device="cuda", target=place)

    def close(self):
        for stand_in in self._stand_ins.values():
            stand_in.close()
