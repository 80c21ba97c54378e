"""The transformer chip, against its C model, in every place."""

import json

import pytest

from tests.behaviour.places import CARD, CPU_TARGETS, STAND_IN_TARGETS, on_card
from tests.tools import gatec

CASES = [
    *((CPU_TARGETS[n % len(CPU_TARGETS)], *size) for n, size in enumerate([(1, 1000), (2, 1), (3, 63), (4, 65)])),
    *((target, *size) for target, size in zip(STAND_IN_TARGETS, [(1, 65), (2, 64), (4, 1)], strict=True)),
    *(on_card(parts, 64) for parts in (1, 2, 4)),
]


@pytest.mark.parametrize(("place", "parts", "datasets"), CASES)
def test_the_demo_is_exact(tmp_path, place, parts, datasets):
    from tests.fake_cuda import environment

    where = ["--device", "cpu", "--target", place] if place in CPU_TARGETS else ["--device", "cuda"]
    size = ["--layers", 4, "--experts", 2, "--tokens", 2, "--parts", parts, "--datasets", datasets]
    driver = environment(target=place) if place in STAND_IN_TARGETS else None
    done = gatec("demo", *where, *size, "--report", tmp_path / "report.json", env=driver)
    report = json.loads((tmp_path / "report.json").read_text())
    assert f"{datasets} of {datasets} exact" in done.stdout
    assert (report["parts"], report["device"]) == (parts, where[1])
    assert place == CARD or report["target"] == place
