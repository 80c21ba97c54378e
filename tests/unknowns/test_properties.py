from contextlib import closing

import pytest

from tests.behaviour.places import CARD, CARD_TARGETS, CPU_TARGETS, Places, on_card
from tests.unknowns.properties import check, prepare


@pytest.mark.parametrize(
    ("place", "seed"), [*((each, n) for n, each in enumerate([*CPU_TARGETS, "sm_90"])), on_card(0)]
)
def test_known_bits_are_sound_and_no_fewer_than_in_icarus(tmp_path, place, seed):
    targets = CARD_TARGETS if place == CARD else [place]
    with closing(Places()) as places:
        known, varying = places.run(place, check, *prepare(tmp_path, seed, 8, targets=targets, parts=1 + seed % 2))
    assert known > 0.3 and varying > 0.02
