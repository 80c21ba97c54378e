"""The one behavioural suite: every back end must give what the independent models give."""

import itertools

import pytest

from tests.behaviour import checks
from tests.behaviour.bundles import PARTS
from tests.behaviour.models import DESIGNS
from tests.behaviour.places import CPU_TARGETS, STAND_IN_TARGETS, on_card

DATASET_COUNTS = (1, 63, 64, 65, 1000)
ONE_BLOCK = {"counter": (4,), "wide": (2,), "products": (3,)}
"""The designs without instances, and the one split that each is tried in."""


def combinations():
    """In one part, every design meets every place and every count of data sets.

    Processes are slow to start, so in more parts each design meets one CPU target, one GPU target and one count
    for each number of parts, and those rotate.
    """
    for number, name in enumerate(DESIGNS):
        for place in CPU_TARGETS + STAND_IN_TARGETS:
            yield place, name, 1, DATASET_COUNTS
        yield on_card(name, 1, DATASET_COUNTS)
        for parts in ONE_BLOCK.get(name, PARTS[1:]):
            turn = number + parts
            counts = (DATASET_COUNTS[turn % len(DATASET_COUNTS)],)
            for places in (CPU_TARGETS, STAND_IN_TARGETS):
                yield places[turn % len(places)], name, parts, counts
            yield on_card(name, parts, counts)


def in_every_place(*parts):
    """One CPU target and one GPU target each, and the card."""
    pairs = zip(itertools.cycle(CPU_TARGETS), itertools.cycle(STAND_IN_TARGETS[1:]), parts)
    cases = [case for cpu, gpu, count in pairs for case in ((cpu, count), (gpu, count), on_card(count))]
    return pytest.mark.parametrize(("place", "parts"), cases)


def label(value):
    return "+".join(map(str, value)) if isinstance(value, tuple) else None


@pytest.mark.parametrize(("place", "name", "parts", "dataset_counts"), list(combinations()), ids=label)
def test_outputs_equal_the_model(check, place, name, parts, dataset_counts):
    check(place, checks.outputs_equal_the_model, name, parts, dataset_counts, 7)


@in_every_place(1)
def test_a_run_of_many_batches_equals_the_model(check, place, parts):
    check(place, checks.outputs_equal_the_model, "counter", parts, (65,), 2500)


@in_every_place(1, 2)
def test_random_inputs_made_on_the_device_are_those_saved(check, place, parts):
    check(place, checks.random_inputs_are_those_saved, "wide", parts)


@in_every_place(1, 2)
def test_each_data_sets_first_unmasked_mismatch_is_named(check, place, parts):
    check(place, checks.first_mismatches_are_named, "wide", parts)


@in_every_place(1, 2)
def test_trying_a_cycle_leaves_state_and_memories_as_they_were(check, place, parts):
    check(place, checks.trying_a_cycle_changes_nothing, "memories", parts)


@in_every_place(1)
def test_a_memory_is_dumped_as_it_was_loaded(check, place, parts):
    check(place, checks.a_memory_is_dumped_as_it_was_loaded, "memories", parts)
