import pytest

from tests.properties.exports import STEPS, Case, check, check_unknowns


@pytest.mark.parametrize("seed", range(12))
def test_a_random_testbench_sees_the_same_from_the_export_as_from_the_netlist(tmp_path, seed):
    printed = check(tmp_path, seed)
    assert len({line.split()[-1] for line in printed}) > STEPS / 2


@pytest.mark.parametrize("seed", range(6))
def test_a_known_bit_is_the_netlists_however_its_state_starts(tmp_path, seed):
    assert len(set(check_unknowns(tmp_path, seed))) > STEPS / 2


def test_a_seed_always_gives_the_same_case():
    assert Case(5).netlist() == Case(5).netlist() != Case(6).netlist()
