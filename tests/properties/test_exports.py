import pytest

from tests.properties.exports import STEPS, Case, check


@pytest.mark.parametrize("seed", range(12))
def test_a_random_testbench_sees_the_same_from_the_export_as_from_the_netlist(tmp_path, seed):
    printed = check(tmp_path, seed)
    assert len({line.split()[-1] for line in printed}) > STEPS / 2


def test_a_seed_always_gives_the_same_case():
    assert Case(5).netlist() == Case(5).netlist() != Case(6).netlist()
