"""Each row of the case study, cut down to the small stage and a few experts."""

import pytest

from benchmarks.case_study import rows
from benchmarks.case_study.chips import Shelf
from gatec_runtime.engines.cpu import supported_targets
from tests.tools import need


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return rows.Study(Shelf(tmp_path_factory.mktemp("chips"))).cut_down()


def test_the_big_chip_is_exact_with_whole_layers_in_each_part(study):
    figures = rows.big(study)
    assert figures["matching"] == 64
    assert sorted(figures["layers_of_each_part"]) == [[0], [1], [2], [3]]
    assert figures["crossing_signals"] == 3 * 33


def test_optimisation_leaves_fewer_operations(study):
    figures = rows.compiling(study)
    assert figures["chip"]["gates"] > 8 * figures["stage"]["gates"]
    most = 0.37 if supported_targets()[0] == "avx512" else 0.82  # 0.359 of three inputs, and 0.800 of two
    assert 0 < figures["stage"]["operations"] < most * figures["stage"]["gates"]


def test_parts_and_copies_give_identical_outputs(study):
    figures = rows.scaling(study)
    assert figures["identical_outputs"]
    assert [figures[run]["matching"] for run in ("whole", "two_parts", "four_parts", "four_copies")] == [64] * 3 + [256]
    assert figures["two_parts_against_one"]["matching"] == 64


def test_a_long_run_is_exact_in_flat_memory(study):
    figures = rows.long(study)
    assert figures["all_cycles"]["matching"] == 64
    assert figures["all_cycles"]["peak_bytes"] < figures["first_1000_cycles"]["peak_bytes"] + 50e6


def test_eight_parts_compile_for_a_gpu_too_and_are_exact(study):
    figures = rows.double(study)
    assert "sm_89" in figures["targets"]
    assert (figures["run"]["parts"], figures["run"]["matching"]) == (8, 64)


def test_every_unconnected_copy_is_exact(study):
    figures = rows.copies(study)["run"]
    assert (figures["parts"], figures["matching"]) == (1, 64)


def test_the_checksum_catches_inverted_gates_and_a_weight_that_the_router_hides(study):
    figures = rows.faults(study)
    assert figures["caught_by_the_checksum"] >= 85
    assert figures["wrong_ports_without_a_fault"] == []
    assert figures["wrong_ports_with_a_flipped_weight_in_an_expert_never_picked"] == ["checksums"]


def test_the_estimates_say_that_each_part_fits_an_l40s(study):
    figures = rows.card(study)
    assert figures["card"]["each_part_fits"]
    assert figures["stage"]["global_bytes_per_gate"] <= 3


def test_two_stages_are_exact_under_the_stand_in_driver(study):
    need("c++")
    assert rows.stand_in(study)["matching"] == 64
