"""What must hold on every device. Each function takes a bundle, its design's name, and the options of a place."""

import tempfile
from pathlib import Path

import numpy as np
from numpy.testing import assert_array_equal

import gatec_runtime
from tests.behaviour.models import DESIGNS
from tests.behaviour.vectors import expected_outputs, make_case, to_integers


def assert_same_ports(seen, expected):
    assert seen.keys() == expected.keys()
    for port in expected:
        assert_array_equal(seen[port], expected[port], f"port {port}", strict=True)


def outputs_equal_the_model(bundle, name, dataset_counts, cycles, **place):
    for datasets in dataset_counts:
        case = make_case(name, datasets, cycles)
        outputs = gatec_runtime.load(bundle).run(case.stimulus, images=case.images, **place)
        assert outputs.report["device"] == place["device"]
        assert_same_ports(outputs, case.expected)


def random_inputs_are_those_saved(bundle, name, **place):
    """The host makes the saved ones, and the device those that it runs. The first data set is in mid-word."""
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "stimulus.npz")
        size = {"datasets": 200, "select": "45:190", "cycles": 5}
        outputs = gatec_runtime.load(bundle).run(random=7, save_stimulus=saved, **size, **place)
        with np.load(saved) as arrays:
            inputs = {port: to_integers(arrays[port], width) for port, width in DESIGNS[name].inputs.items()}
    assert all(len(np.unique(values)) > 100 for values in inputs.values())
    assert_same_ports(outputs, expected_outputs(name, inputs, {}))


def first_mismatches_are_named(bundle, name, **place):
    case = make_case(name, 70, 40)
    expected = {port: values.copy() for port, values in case.expected.items()}
    expected["total"][69, 3, 3] ^= 1 << 7
    expected["odd"][69, 4] ^= 1
    expected["inverted"][32, 39] ^= 1 << 32
    expected["odd"][5, 0] ^= 2
    expected["odd.mask"] = np.array([[0x1FFFD]])
    try:
        gatec_runtime.load(bundle).run(case.stimulus, expect=expected, **place)
    except gatec_runtime.CheckFailed as failure:
        results = failure.outputs.report["results"]
    else:
        raise AssertionError("no mismatch was found")
    wrong = {result["dataset"]: result["mismatch"] for result in results if "mismatch" in result}
    assert {dataset: (each["cycle"], each["port"], int(each["seen"], 16)) for dataset, each in wrong.items()} == {
        32: (39, "inverted", case.expected["inverted"][32, 39]),
        69: (3, "total", to_integers(case.expected["total"], 200)[69, 3]),
    }


def trying_a_cycle_changes_nothing(bundle, name, **place):
    case, other = make_case(name, 65, 5), make_case(name, 65, 6)
    with gatec_runtime.load(bundle).start(65, images=case.images, **place) as simulation:
        for cycle in range(5):
            simulation.eval({port: values[:, cycle] for port, values in other.stimulus.items()})
            seen = simulation.step({port: values[:, cycle] for port, values in case.stimulus.items()})
            assert_same_ports(seen, {port: values[:, cycle] for port, values in case.expected.items()})


def a_memory_is_dumped_as_it_was_loaded(bundle, name, **place):
    case = make_case(name, 65, 2)
    with tempfile.TemporaryDirectory() as folder:
        dump = Path(folder, "ram.npy")
        stimulus = case.stimulus | {"enable": np.zeros((1, 1), int)}
        gatec_runtime.load(bundle).run(stimulus, images=case.images, dump={"*.ram": dump}, **place)
        assert_array_equal(np.load(dump), case.images["*.ram"])
