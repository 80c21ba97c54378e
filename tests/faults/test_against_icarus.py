from contextlib import closing

import pytest

from gatec_runtime.bundle import Bundle
from tests.behaviour.places import CARD, CARD_TARGETS, CPU_TARGETS, Places, on_card
from tests.faults.against_icarus import check, prepare


@pytest.mark.parametrize(
    ("place", "seed"), [*((place, n) for n, place in enumerate([*CPU_TARGETS, "sm_90"], 4)), on_card(0)]
)
def test_every_verdict_and_cycle_is_that_of_icarus(tmp_path, place, seed):
    seed = seed if seed % 4 != 3 else 8
    with closing(Places()) as places:
        places.run(place, check, *prepare(tmp_path, seed, targets=CARD_TARGETS if place == CARD else [place]))


def test_blocks_stay_blocks_in_any_parts_copies_and_batches(tmp_path):
    bundle, stimulus, right = prepare(tmp_path, 3, targets=["cpu"], parts=2)
    assert [len(block.paths) for block in Bundle(bundle).plan.blocks] == [1, 4]
    check(bundle, stimulus, right)
    check(bundle, stimulus, right, copies=2, datasets_at_once=300)
