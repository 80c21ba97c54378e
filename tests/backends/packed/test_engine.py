"""The packed engine: when it is chosen, the work that it does, and stepping it. tests/behaviour has the rest."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

import gatec
import gatec_runtime
from gatec_runtime.bundle import Bundle, packed_program
from gatec_runtime.engines import host
from gatec_runtime.engines.cpu import CpuEngine, fastest_engine, supported_targets
from gatec_runtime.engines.engine import Burst, Random, Setup, Watch
from gatec_runtime.engines.packed import choice, trial
from gatec_runtime.engines.packed.engine import PackedEngine, words_at
from gatec_runtime.engines.packed.trial import TrialEngine
from tests.behaviour.checks import assert_same_ports
from tests.behaviour.places import on_engine

TARGETS = supported_targets()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("banks") / "bundle"
    gatec.compile(Path(__file__).with_name("banks.v"), clocks=["clk"], targets=TARGETS, output=folder)
    return folder


def work(engine, cycles, **inputs):
    """The groups run or swept and the windows changed in each of these cycles."""
    given = {"rst": 0, "choice": 0, "d": 0} | inputs
    values = [np.full((1, 1), given[name], kind) for name, kind in zip(given, ("u1", "u1", "u2"), strict=True)]
    before = engine.counts()
    engine.run(Burst(0, cycles, dict(enumerate([*values, np.zeros((1, 1, 2), np.uint64)]))))
    after = engine.counts()
    groups = after.groups_run + after.groups_swept - before.groups_run - before.groups_swept
    return groups // cycles, (after.windows_changed - before.windows_changed) // cycles


@pytest.mark.parametrize("target", TARGETS)
def test_only_what_changes_is_run_and_less_once_the_activity_is_known(folder, target):
    with closing(PackedEngine(Bundle(folder), Setup(target, 0, 1))) as engine:
        work(engine, 3, rst=1)
        assert work(engine, 1, rst=1) == (0, 0)
        blind = work(engine, 500, choice=5)
        assert engine.counts().packings == 1
        work(engine, 10_000, choice=5)
        assert engine.counts().packings == 2
        informed = work(engine, 500, choice=5)
    assert informed[0] < blind[0]
    assert informed[0] <= 9
    assert informed[1] <= 35


@pytest.mark.parametrize("target", TARGETS)
def test_packing_again_in_mid_run_changes_no_output(folder, target):
    options = {"random": 3, "reset": "rst", "datasets": 70, "select": "63:65", "cycles": 8000, "target": target}
    chip = gatec_runtime.load(folder)
    assert_same_ports(on_engine("packed", chip.run, **options), on_engine("lanes", chip.run, **options))


@pytest.fixture(scope="module")
def churn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("churn") / "bundle"
    gatec.compile(Path(__file__).with_name("churn.v"), clocks=["clk"], targets=TARGETS, output=folder)
    return folder


@pytest.mark.parametrize("target", [target for target in TARGETS if target != "portable"])
def test_a_chip_sweeps_while_it_is_busy_and_no_longer(churn, target):
    with closing(PackedEngine(Bundle(churn), Setup(target, 0, 1))) as engine:

        def run(cycles, on):
            before = engine.counts()
            engine.run(Burst(0, cycles, {0: np.full((1, 1), on, "u1"), 1: Random(1) if on else np.zeros((1, 1), "u4")}))
            return engine.counts().groups_swept - before.groups_swept, engine.counts().groups_run - before.groups_run

        for _ in range(2):
            swept, followed = run(2000, on=1)
            assert swept > 10 * followed > 0
            run(4200, on=0)
            assert run(1000, on=0) == (0, 0)


@pytest.mark.parametrize("target", TARGETS)
def test_going_in_and_out_of_sweeps_changes_no_output(churn, target):
    on = np.repeat([1, 0, 1, 0, 1], [6000, 4500, 300, 40, 9000])
    inputs = {"on": on[None], "d": np.random.default_rng(1).integers(1 << 32, size=(1, len(on))) * on}
    chip = gatec_runtime.load(churn)
    right = on_engine("lanes", chip.run, inputs, target=target)
    assert_same_ports(on_engine("packed", chip.run, inputs, target=target), right)
    assert len(np.unique(right["word"])) > 1000


@pytest.mark.parametrize("target", TARGETS)
def test_pokes_and_evaluations_between_sweeps(churn, target):
    def steps():
        with gatec_runtime.load(churn).start(random=1, hold={"on": 1}, target=target) as sim:
            for cycle in range(200):
                if cycle % 7 == 0:
                    sim.poke("r", cycle << 1000 | cycle)
                    sim.poke("ram", cycle)
                yield from (sim.eval({"d": cycle}), sim.step())

    for packed, lanes in zip(
        *(on_engine(engine, lambda: list(steps())) for engine in ("packed", "lanes")), strict=True
    ):
        assert_same_ports(packed, lanes)


def test_many_data_sets_stay_in_the_lanes_and_a_wrong_engine_is_refused(folder):
    with closing(fastest_engine(Bundle(folder), Setup(TARGETS[0], 0, 64))) as engine:
        assert isinstance(engine, CpuEngine)
    with pytest.raises(gatec_runtime.InputError, match="GATEC_ENGINE is packed or lanes, not 'fast'"):
        on_engine("fast", gatec_runtime.load(folder).start)


def test_one_data_set_of_shallow_logic_is_packed(tmp_path):
    source = tmp_path / "mix.v"
    source.write_text(
        "module mix(input clk, input [1023:0] a, output reg [1023:0] q);\n"
        "always @(posedge clk) q <= (q << 1 & a | q >> 1 & ~a) ^ (a << 3 & a >> 2 | q << 7); endmodule"
    )
    gatec.compile(source, clocks=["clk"], targets=TARGETS[:1], output=tmp_path / "bundle")
    with closing(fastest_engine(Bundle(tmp_path / "bundle"), Setup(TARGETS[0], 0, 1))) as engine:
        assert isinstance(engine, CpuEngine if TARGETS[0] == "portable" else TrialEngine)


def test_a_busy_run_moves_to_the_lanes_with_its_state_and_memories(folder, monkeypatch):
    options = {"random": 3, "reset": "rst", "datasets": 2, "cycles": 5000}
    chip, moves, move = gatec_runtime.load(folder), [], TrialEngine._move_to_lanes
    monkeypatch.setattr(choice, "may_be_faster", lambda *_: True)
    monkeypatch.setattr(TrialEngine, "_move_to_lanes", lambda self: moves.append(move(self)))
    assert_same_ports(chip.run(**options), on_engine("packed", chip.run, **options))
    assert len(moves) == 1


@pytest.mark.parametrize(("clear_win", "moves"), [(1e9, 1), (0, 0)])
def test_a_race_with_the_lanes_moves_the_run_if_they_win_and_changes_no_output(folder, monkeypatch, clear_win, moves):
    bursts = [
        Burst(n * 1024, 1024, {0: np.zeros((1, 1), "u1")} | {port: Random(port) for port in (1, 2, 3)})
        for n in range(3)
    ]
    monkeypatch.setattr(trial, "_FIRST_RACE_SECONDS", 0)
    monkeypatch.setattr(trial, "_CLEAR_WIN", clear_win)
    setup, words = Setup(TARGETS[0], 0, 1), []
    with closing(TrialEngine(Bundle(folder), setup)) as raced, closing(CpuEngine(Bundle(folder), setup)) as lanes:
        monkeypatch.setattr(choice, "time_of", lambda *_: raced._lane_time * 1024 / 2)
        for engine in (raced, lanes):
            words.append(np.zeros((3, 1, 1024), "u2"))
            for burst, word in zip(bursts, words[-1], strict=True):
                engine.run(replace(burst, outputs={1: word}))
        assert isinstance(raced.current, CpuEngine) == moves and raced._next_race > 0
    assert words[1].any() and np.array_equal(*words)


@pytest.mark.parametrize(("packed_seconds", "moves"), [((1, 9), False), ((9, 9), True)])
def test_one_slow_burst_loses_no_race_and_the_lanes_record_in_it_too(folder, monkeypatch, packed_seconds, moves):
    clock = mock.Mock()
    clock.thread_time.side_effect = [0, packed_seconds[0], 0, packed_seconds[1], 0, 1]
    clock.process_time.side_effect = [0, 1]
    monkeypatch.setattr(trial, "time", clock)
    monkeypatch.setattr(trial, "_FIRST_RACE_SECONDS", 10)
    inputs = {port: Random(port) for port in range(4)}
    with (
        closing(TrialEngine(Bundle(folder), Setup(TARGETS[0], 0, 1))) as engine,
        mock.patch.object(CpuEngine, "run", autospec=True, side_effect=CpuEngine.run) as in_lanes,
    ):
        monkeypatch.setattr(choice, "time_of", lambda *_: engine._lane_time * 1024 / 2)
        engine.watch_state(Watch(slots=np.zeros((1, 3), np.int64), memories=(), datasets=range(1)))
        for number in range(3):
            engine.run(Burst(number * 1024, 1024, inputs, record=True))
        assert isinstance(engine.current, CpuEngine) == moves
    assert [call.args[1].record for call in in_lanes.call_args_list] == [True] * (2 + moves)


def test_a_busy_run_stays_packed_if_the_lanes_would_not_fit_in_memory(folder, monkeypatch):
    monkeypatch.setattr(choice, "time_of", lambda *_: 1e12)
    with closing(TrialEngine(Bundle(folder), Setup(TARGETS[0], 0, 1))) as engine:
        work(engine.current, 100)
        burst = Burst(100, 1, {port: Random(port) for port in range(4)})
        with mock.patch.object(host, "free_memory", lambda: 4096):
            engine.run(burst)
        assert isinstance(engine.current, PackedEngine)
        work(engine.current, 100)
        engine.run(burst)
        assert isinstance(engine.current, CpuEngine)


def session(folder):
    seen = []
    with gatec_runtime.load(folder).start(80, select="77:78", random=2, reset="rst", hold={"choice": 3}) as sim:
        seen += [sim.step() for _ in range(8)]
        seen.append({name: sim.peek(name) for name in ("d", "wide", "bank[3].r", "ram")})
        sim.poke("bank[3].r", 0xBEEF)
        sim.poke("ram", 7)
        with pytest.raises(gatec_runtime.InputError, match="too wide for 16 bits"):
            sim.step({"choice": 9, "d": 1 << 16})
        seen += [sim.eval({"d": np.uint8(33), "wide": -2}), sim.step({"d": seen[7]["chosen"]})]
        seen += [
            sim.step({"rst": True, "wide": 1 << 69}),
            sim.step({"choice": [4]}),
            sim.eval({"wide": seen[0]["echo"]}),
        ]
        assert sim.cycle == 11
    with pytest.raises(gatec_runtime.InputError, match="closed"):
        sim.step()
    return seen


def test_native_steps_give_what_bursts_of_one_cycle_give(folder):
    for native, general in zip(on_engine("packed", session, folder), on_engine("lanes", session, folder), strict=True):
        assert_same_ports(native, general)


def test_an_image_opens_as_independent_chips_with_its_state_and_memories(folder):
    with gatec_runtime.load(folder).start(images={"ram": np.arange(100, 112)}) as sim:
        sim.poke("bank[0].r", 8)
        image = np.frombuffer(sim._image(), np.uint8)
    library = Bundle(folder).functions(packed_program.ENGINE)
    assert not library.open(image, len(image) - 8)
    assert not library.open(image[8:], len(image) - 8)
    first, second = chips = [library.open(image, len(image)) for _ in range(2)]
    words_at(library.inputs(first), 5)[2] = 3 << 5
    assert [library.step(first, 1), library.step(first, 0), library.step(first, 0)] == [1, 1, 0]
    library.step(second, 0)
    assert [words_at(library.outputs(chip), 2).tolist() for chip in chips] == [[8 + 1 + 41, 103], [8, 100]]
    for chip in chips:
        library.close(chip)
