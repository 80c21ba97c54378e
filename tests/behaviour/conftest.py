from contextlib import closing
from functools import cache

import pytest

from tests.behaviour.bundles import PREPARED, bundle_in, compile_design
from tests.behaviour.places import CARD, CARD_TARGETS, Places


@pytest.fixture(scope="session")
def check(tmp_path_factory):
    """`check(place, function, design, parts, ...)` calls a function of checks.py there, with that design's bundle."""

    @cache
    def bundle(name, parts, targets):
        if PREPARED.exists():
            return bundle_in(PREPARED, name, parts)
        return compile_design(tmp_path_factory.mktemp("bundle"), name, parts, targets)

    with closing(Places()) as places:

        def check(place, function, name, parts, *arguments):
            targets = CARD_TARGETS if place == CARD else [place]
            places.run(place, function, bundle(name, parts, tuple(targets)), name, *arguments)

        yield check
