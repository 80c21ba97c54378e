import numpy as np
import pytest

import gatec_runtime
from gatec_runtime.errors import InputError
from gatec_runtime.support.values import to_int
from tests.runtime.observe.waves import PERIOD, WIDTHS, icarus_waves, stimulus

DATASETS = 70
QUIET = dict.fromkeys(WIDTHS, 0)


@pytest.fixture
def sim(bundles):
    with gatec_runtime.load(bundles()).start(datasets=DATASETS) as simulation:
        simulation.eval(QUIET)
        yield simulation


@pytest.mark.parametrize("parts", [1, 3])
def test_peek_gives_what_icarus_has_before_the_clock_rises(bundles, parts, tmp_path):
    inputs = stimulus(DATASETS, 12)
    theirs = icarus_waves(tmp_path, inputs, 65)
    with gatec_runtime.load(bundles(parts)).start(datasets=DATASETS) as sim:
        for cycle in range(12):
            sim.eval({name: values[:, cycle] for name, values in inputs.items()})
            if cycle in (0, 11):
                seen = {name: to_int(sim.peek(name)[65]) for name in theirs}
                assert seen == {name: wave.at(cycle * PERIOD) for name, wave in theirs.items()}
            sim.step()


@pytest.mark.parametrize("parts", [1, 3])
def test_poke_sets_one_register_of_one_instance(bundles, parts):
    values = np.arange(DATASETS) * 3
    with gatec_runtime.load(bundles(parts)).start(datasets=DATASETS) as sim:
        sim.poke("row[3].unit.total", values)
        assert (sim.eval(QUIET)["y"] == values ^ 0b101000).all()
        assert (sim.peek("row[3].unit.total") == values).all()
        assert not sim.peek("row[2].unit.total").any()


def test_poke_reaches_a_register_through_ports_and_inverters(sim):
    sim.poke("row[2].unit.b", 0x12)
    sim.poke("row[0].unit.inverse", 0x0F)
    assert set(sim.peek("row[1].unit.total")) == {0x12}
    assert set(sim.peek("top.row[0].unit.total")) == {0xF0}


def test_single_bits_go_by_their_declared_index(sim):
    sim.poke("row[1].unit.rising_range[0]", 1)
    sim.poke("kept", 1 << 69 | 5)
    assert set(sim.peek("row[1].unit.rising_range")) == {8}
    assert sim.peek("kept").tolist() == [[5, 32]] * DATASETS
    assert [sim.peek(f"stuck[{index}]")[0] for index in (3, 2, 1)] == [1, 0, 1]


def test_memories_are_read_and_set_whole_or_by_the_word(sim):
    contents = np.random.default_rng(1).integers(0, 256, (DATASETS, 8))
    sim.poke("row[1].unit.ram", contents)
    sim.poke("row[1].unit.ram[11]", 99)
    contents[:, 7] = 99
    assert sim.peek("row[1].unit.ram").tolist() == contents.tolist()
    assert sim.peek("row[1].unit.word").tolist() == sim.peek("row[1].unit.ram[4]").tolist() == contents[:, 0].tolist()
    assert not sim.peek("row[0].unit.ram").any()

    sim.poke("log", [1 << 69, 7])
    assert sim.peek("log").tolist() == [[[0, 32], [7, 0]]] * DATASETS
    assert sim.peek("logged").tolist() == [[0, 32]] * DATASETS
    sim.poke("log", 3)
    assert sim.peek("log[1]").tolist() == [[3, 0]] * DATASETS


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("row[0].unit.product", 1, "'row[0].unit.product[0]' is not the output of a flip-flop or a latch"),
        ("a", 1, "'a[0]' is not the output of a flip-flop"),
        ("row[0].unit.totals", 1, "there is no net or memory 'row[0].unit.totals'; did you mean 'row[0].unit.total'?"),
        ("row[0].unit.rom", 1, "did you mean 'row[0].unit.ram'?"),
        ("row[0].unit.ram[3]", 1, "the indices go from 4 to 11"),
        ("row[0].unit.ram", [1, 2], "has shape (2,); give one number, (8,) or (70, 8)"),
        ("row[0].unit.total", 256, "too wide for 8 bits"),
        ("row[0].unit.total", [1, 2], "is given 2 values for 70 data sets"),
        ("*.total", 1, "matches several nets"),
    ],
)
def test_a_poke_that_cannot_be_done_says_why(sim, path, value, message):
    with pytest.raises(InputError) as error:
        sim.poke(path, value)
    assert message in str(error.value)
