import pytest

from tests.properties.against_icarus import check, parts_for
from tests.properties.netlists import random_netlist


@pytest.mark.parametrize("first", range(0, 32, 8))
def test_random_netlists_agree_with_icarus_in_any_number_of_parts(tmp_path, first):
    plans = [check(tmp_path, seed, parts_for(seed)) for seed in range(first, first + 8)]
    assert any(len(plan.blocks) > 1 and len(plan.parts) > 1 for plan in plans)


def test_a_seed_always_gives_the_same_netlist():
    assert random_netlist(5) == random_netlist(5) != random_netlist(6)
