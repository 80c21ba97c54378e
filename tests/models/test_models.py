import json
import re
import shutil

import numpy as np
import pytest

from gatec import InputError, RunError, cli
from gatec_runtime.bundle import Bundle
from tests.fake_cuda import environment
from tests.models.chips import IMAGES, MODEL, build, changed_model
from tests.tools import ROOT, gatec

RUN = {"random": 1, "cycles": 24, "datasets": 70, "images": IMAGES}
AROUND = "module top (input clk, e, input [7:0] a, output [7:0] y); wire [7:0] held, mixed; {} endmodule"
PLAIN = AROUND.format("unit u (clk, e, a, a, held, y, );")


@pytest.fixture(scope="module")
def gates(tmp_path_factory):
    return build(tmp_path_factory.mktemp("gates"), model=None)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("modelled")


@pytest.fixture(scope="module")
def modelled(folder):
    return build(folder, parts=3, targets=["cpu", "sm_90"])


def assert_same(outputs, wanted):
    assert set(outputs) == set(wanted)
    for port in wanted:
        np.testing.assert_array_equal(outputs[port], wanted[port], port)


def command(folder, *more):
    np.save(folder / "offsets.npy", IMAGES["*.offsets"])
    image = f"--image=*.offsets={folder}/offsets.npy"
    return ["run", f"{folder}/bundle", "--random=1", "--cycles=24", "--datasets=70", image, *map(str, more)]


def test_models_give_the_outputs_of_the_gates_that_they_replace(gates, modelled, tmp_path):
    wanted = gates.run(**RUN)
    assert len(np.unique(wanted["y"])) > 200
    assert_same(modelled.run(**RUN), wanted)
    assert_same(modelled.run(**RUN, copies=2), wanted)
    assert_same(build(tmp_path).run(**RUN), wanted)


def test_each_data_set_has_its_own_image_and_starts_its_memories_as_asked(gates, modelled):
    images = {"*.offsets": np.random.default_rng(0).integers(0, 256, (4, 70, 4))}
    assert_same(modelled.run(**RUN | {"images": images}), gates.run(**RUN | {"images": images}))
    with modelled.start(datasets=2, images=IMAGES, init="one") as sim:
        assert (sim.peek("four.log") == 255).all()


def test_models_run_beside_a_gpu(gates, modelled, folder, tmp_path):
    gatec(*command(folder, "--device=cuda", "--output", tmp_path / "out.npz"), env=environment())
    assert_same(np.load(tmp_path / "out.npz"), gates.run(**RUN))


def test_eval_leaves_a_model_as_it_was_and_peek_sees_its_ports(gates, modelled):
    with gates.start(datasets=3, images=IMAGES) as wanted, modelled.start(datasets=3, images=IMAGES) as sim:
        for cycle in range(5):
            inputs = {"enable": 1, "a": np.array([1, 50, 200]) + cycle, "b": 3 * cycle}
            assert_same(sim.eval(inputs), wanted.eval(inputs))
            assert_same(sim.step(inputs), wanted.step(inputs))
            for path in ("three.unit.mixed", "three.unit.log", "two.y", "four.a"):
                np.testing.assert_array_equal(sim.peek(path), wanted.peek(path), path)


def test_a_checkpoint_holds_the_state_of_a_model(gates, tmp_path, monkeypatch):
    build(tmp_path, model=changed_model(tmp_path, FAULT='static int n; if (getenv("STOP") && ++n > 4000) abort()'))
    run = command(tmp_path, "--output", tmp_path / "out.npz", "--checkpoint", tmp_path / "saved", "--resume")
    monkeypatch.setenv("STOP", "1")
    assert re.search(r"part 0.* cycle .*SIGABRT", gatec(*run, "--checkpoint-every=5", status=3).stderr)
    assert "cycle 10" in gatec(*run).stderr
    assert_same(np.load(tmp_path / "out.npz"), gates.run(**RUN))


def test_a_model_with_no_clock_needs_only_the_ports_of_its_module(tmp_path):
    (tmp_path / "square.c").write_text("""
        #include "gatec_model.h"
        static const struct gatec_port ports[] = {{"x", GATEC_INPUT}, {"y", GATEC_OUTPUT, 0, "x"}, {0}};
        static const char *evaluate(const struct gatec_instance *it) {
            *it->ports[1].words = *it->ports[0].words * *it->ports[0].words + it->ports[0].width + it->dataset;
            return NULL;
        }
        const struct gatec_model gatec_model = {GATEC_MODEL_VERSION, ports, .evaluate = evaluate};
    """)
    verilog = """
        module square #(parameter W = 1) (input [W-1:0] x, output [2*W-1:0] y); endmodule
        module top (input [3:0] x, output [15:0] y);
            wire [7:0] between;
            square #(4) first (x, between);
            square #(8) second (between, y);
        endmodule
    """
    chip = build(tmp_path, verilog, models={"square": tmp_path / "square.c"}, clocks=[])
    x, dataset = np.arange(16)[None].repeat(3, axis=0), np.arange(3)[:, None]
    assert (chip.run({"x": x})["y"] == (x * x + 4 + dataset) ** 2 + 8 + dataset).all()


def test_the_model_in_the_manual_stands_in_for_a_library_cell(tmp_path, caplog):
    source = re.search(r"```c\n(.*?)```", (ROOT / "docs/scaling.md").read_text(), re.DOTALL)[1]
    (tmp_path / "counter.c").write_text(source)
    (tmp_path / "cells.v").write_text(re.search("module .*;", source)[0] + " endmodule")
    verilog = "module top (input clk, input [7:0] a, output [7:0] y, z); counter c (clk, a, y, z); endmodule"
    chip = build(tmp_path, verilog, models={"counter": tmp_path / "counter.c"}, libraries=[tmp_path / "cells.v"])
    assert not caplog.messages
    outputs = chip.run({"a": np.array([[1, 2, 200, 100]])}, trace=tmp_path / "run.vcd", trace_nets=["c.next"])
    assert (outputs["y"].tolist(), outputs["z"].tolist()) == ([[0, 1, 3, 203]], [[1, 3, 203, 47]])
    traced = re.findall("^b([01]+) ", (tmp_path / "run.vcd").read_text(), re.MULTILINE)
    assert [int(value, 2) for value in traced] == [1, 3, 203, 47]


def test_a_bundle_is_the_same_in_any_folder_and_stale_when_its_model_changes(tmp_path, capsys):
    for name in ("here", "there"):
        (tmp_path / name).mkdir()
        build(tmp_path / name, PLAIN, shutil.copy(MODEL, tmp_path / name))
    assert Bundle(tmp_path / "here/bundle").identity == Bundle(tmp_path / "there/bundle").identity
    project = tmp_path / "here/gatec.toml"
    project.write_text('sources = ["chip.v"]\nclocks = ["clk"]\nmodels = {unit = "unit.c"}')
    check = ["compile", str(project), "-o", f"{tmp_path}/there/bundle", "--check"]
    assert cli.main(check) == 0
    assert cli.main([*check, f"--model=unit={changed_model(tmp_path, '+= PORT(A)', '-= PORT(A)')}"]) == 1
    assert "models/0.so" in capsys.readouterr().out
    assert cli.main(["inspect", f"{tmp_path}/here/bundle", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["models"] == [{"module": "unit", "instances": 1, "state_bytes": 1}]


@pytest.mark.parametrize(
    ("macros", "message"),
    [
        ({"FOLLOWS": '"a"'}, "'u' failed in cycle 0 of data set 0: its output 'mixed' changed within the cycle"),
        ({"FAULT": 'if (instance->dataset == 1 && *total == 6) return "too big"'}, "cycle 2 of data set 1: too big"),
    ],
)
def test_a_model_that_fails_or_breaks_its_declaration_stops_the_run(tmp_path, macros, message):
    chip = build(tmp_path, PLAIN, changed_model(tmp_path, **macros))
    with pytest.raises(RunError, match=message):
        chip.run(hold={"a": 3, "e": 1}, datasets=2, cycles=5)


def test_the_earliest_failure_is_reported_though_another_part_has_run_ahead(tmp_path):
    counting = AROUND.format("unit ahead (clk, e, a, a, held, , ); unit slow (clk, held[7] | e, a, held, y, , );")
    slow = "instance->path[0] == 's'"
    fault = f'int usleep(unsigned); if ({slow}) usleep(3000); if (*total == ({slow} ? 100 : 110)) return "stop"'
    chip = build(tmp_path, counting, changed_model(tmp_path, FAULT=fault), parts=2)
    with pytest.raises(RunError, match="'slow' failed in cycle 100"):
        chip.run(hold={"a": 1, "e": 1}, datasets=1, cycles=300)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("return NULL;", "return nothing;", r"does not compile:(?s:.*)changed.c:\d+"),
        ("gatec_model = ", "other = ", "does not define 'const struct gatec_model gatec_model'"),
        ("{GATEC_MODEL_VERSION,", "{2,", "a model of version 2, and this gatec takes version 1"),
        ('"held"', '"hold"', "has no port 'hold'.*'held'"),
        ('{"enable", GATEC_INPUT, 1},', "", "must list the port 'enable' once"),
        ('"a", GATEC_INPUT, 8', '"a", GATEC_INPUT, 9', "the width of 'a' is 8 in the module and 9 in the model"),
        ('"held", GATEC_OUTPUT', '"held", GATEC_INPUT', "give it the role GATEC_OUTPUT"),
        ('72, "b"', '72, "clk"', "'wide' cannot follow 'clk'"),
        ("evaluate, tick}", "evaluate}", "both a GATEC_CLOCK port and a 'tick', or neither"),
    ],
)
def test_a_model_that_does_not_fit_is_refused(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, PLAIN, changed_model(tmp_path, old, new))


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("unit u (clk & e, e, a, a, held, y, );", "the port 'clk' of the model at 'u' is not wired straight"),
        ("unit u (clk, e, y + 1, a, held, y, );", "a model cannot be run with a combinational path .* at 'u'"),
        ("unit u (clk, e, a, a, held, , ); reg r; always @(negedge clk) r <= held[0]; assign y = r;", "falling edge"),
        ("unit u (clk, e, a, a, held, , ); reg r; always @(posedge held[0]) r <= !r; assign y = r;", "reaches a clock"),
        ("assign y = a;", "has no instance of a module 'unit'"),
    ],
)
def test_wiring_that_a_model_cannot_serve_is_refused(tmp_path, body, message):
    with pytest.raises(InputError, match=message):
        build(tmp_path, AROUND.format(body))
