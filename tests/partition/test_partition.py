import numpy as np
import pytest

from gatec.partition.split import Hypergraph, split
from tests.partition.graphs import Builder, chain, crossing, grid, imbalance, layers, pipeline


@pytest.mark.parametrize(
    ("count", "experts", "parts", "control"), [(16, 1024, 4, 0), (16, 256, 8, 40), (4, 8, 2, 2), (6, 4, 3, 0)]
)
def test_layers_stay_whole_and_in_order(count, experts, parts, control):
    graph, expert = layers(count, experts, control=control)
    part = split(graph, parts)
    assert (part[expert] == np.arange(count)[:, None] // (count // parts)).all()
    assert len(crossing(graph, part)) == 16 * (parts - 1) + control
    assert graph.registered[crossing(graph, part)].all()


@pytest.mark.parametrize(("count", "experts", "parts"), [(1, 1024, 4), (2, 128, 4), (16, 64, 3), (4, 8, 8)])
def test_a_layer_is_split_between_its_experts_when_it_must_be(count, experts, parts):
    graph, _ = layers(count, experts)
    part = split(graph, parts)
    assert part.max() == parts - 1
    assert imbalance(graph, part) <= 0.05
    assert len(crossing(graph, part)) <= 24 * 16 * parts


@pytest.mark.parametrize(
    ("size", "east", "south", "both_ways"),
    [(128, 9, 32, False), (64, 24, 24, False), (32, 33, 33, True), (8, 8, 9, True)],
)
def test_an_array_is_cut_about_as_well_as_by_strips_or_quadrants(size, east, south, both_ways):
    graph, _ = grid(size, east, south, both_ways)
    part = split(graph, 4)
    best = size * min(3 * east, 3 * south, east + south) * (1 + both_ways)
    assert imbalance(graph, part) <= 0.05
    assert len(crossing(graph, part)) <= 1.15 * best


@pytest.mark.parametrize("parts", [2, 3, 4, 8])
def test_a_chain_is_cut_into_equal_runs_numbered_along_it(parts):
    graph, node = chain([5] * 480)
    assert (split(graph, parts)[node] == np.arange(480) // (480 // parts)).all()


@pytest.mark.parametrize("parts", [2, 3, 4])
def test_a_ring_is_cut_once_for_each_part(parts):
    graph, node = chain([5] * 60, ring=True)
    part = split(graph, parts)
    assert imbalance(graph, part) == 0
    assert np.count_nonzero(part[node] != np.roll(part[node], 1)) == parts


def test_unconnected_copies_are_shared_out_whole():
    chip = Builder()
    copies = chip.nodes(3600, np.tile([900, 30, 0], 1200)).reshape(1200, 3)
    chip.connect(copies[:, 0], copies[:, 1:], 4)
    graph, _ = chip.build()
    part = split(graph, 8)
    assert imbalance(graph, part) == 0
    assert len(crossing(graph, part)) == 0


def test_flat_logic_is_cut_at_its_registers():
    graph, gate = pipeline(stages=8, gates=5000)
    part = split(graph, 4)
    assert (part[gate[:, :-64]] == np.arange(8)[:, None] // 2).all()
    assert len(crossing(graph, part)) <= 3 * 64


def test_a_wide_registered_bus_is_preferred_to_a_narrow_combinational_one():
    chip = Builder()
    first, between, last = chip.nodes(3, [100, 1, 100])
    chip.connect(first, between, 4, registered=False)
    chip.connect(between, last, 32)
    graph, number = chip.build()
    assert split(graph, 2)[number].tolist() == [0, 0, 1]


def test_a_signal_counts_once_however_many_read_it():
    chip = Builder()
    first, between = chip.nodes(2, [100, 0])
    readers = chip.nodes(20, 5)
    chip.connect(first, between, 3)
    chip.connect(between, readers, 2)
    graph, _ = chip.build()
    assert len(crossing(graph, split(graph, 2))) == 2


def test_balance_comes_before_the_cut():
    graph, _ = chain([40, 40, 10, 10])
    assert imbalance(graph, split(graph, 2)) == 0


@pytest.mark.parametrize(("weights", "made"), [([7, 0, 0], 1), ([0, 0], 1), ([1, 0, 1], 2), ([1000, 1, 1, 1, 1], 4)])
def test_there_are_as_many_parts_as_can_be_given_weight(weights, made):
    graph, _ = chain(weights)
    assert set(split(graph, 4).tolist()) == set(range(made))


def test_any_graph_gets_parts_with_weight_and_the_same_ones_each_time():
    random = np.random.default_rng(3)
    for _ in range(60):
        nodes, signals, parts = random.integers(1, 40), random.integers(1, 60), int(random.integers(2, 9))
        pins = random.integers(0, 100)
        graph = Hypergraph(
            random.choice([0.0, 1.0, 3.0, 1e6], nodes),
            random.integers(0, nodes, signals, np.int32),
            random.random(signals) < 0.5,
            random.integers(0, signals, pins, np.int32),
            random.integers(0, nodes, pins, np.int32),
        )
        part = split(graph, parts)
        assert part.dtype == np.int32
        assert np.count_nonzero(np.bincount(part, graph.weight)) == min(parts, np.count_nonzero(graph.weight))
        assert np.array_equal(part, split(graph, parts))
