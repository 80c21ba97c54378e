"""What a user of --xprop is told, on small designs whose answers can be worked out by hand."""

import functools
import shlex
from pathlib import Path

import numpy as np
import pytest

import gatec
from gatec.cli import main
from gatec_runtime import CheckFailed, InputError
from gatec_runtime.observe import origins
from gatec_runtime.workers import placement
from tests.models import chips
from tests.runtime.elf_files import elf

CELLS = Path(__file__).with_name("cells.v")

PIPE = """module stage(input clk, rst, input [7:0] d, output reg [7:0] q);
  reg [7:0] seen;
  always @(posedge clk) begin seen <= rst ? 0 : seen ^ d * d; q <= rst ? 0 : d + seen * 3; end
endmodule
module pipe(input clk, rst, en, input [7:0] d, output [7:0] y, output t, masked, twice, done, output [1:0] code);
  reg [1:0] mode;
  reg late, spare, toggle, later;
  reg [3:0] count;
  wire [7:0] s [0:6];
  assign s[0] = d ^ {7'd0, late}, y = s[6];
  genvar i;
  for (i = 0; i < 6; i = i + 1) begin : g stage u(clk, rst, s[i], s[i + 1]); end
  dff lost(t, toggle_next, clk, 1'b0);
  not (toggle_next, t);
  always @(posedge clk) begin
    late <= mode[1] & en;
    if (count == 15) mode <= 0;
    count <= rst ? 0 : count + 1;
    spare <= !spare;
    later <= t;
  end
  assign masked = spare & en & !en, twice = later, done = count == 9, code = {1'b0, spare};
endmodule"""

RAM = """module ram(input clk, we, input [2:0] wa, ra, input [3:0] d, output [3:0] q, r);
  reg [3:0] words [0:5];
  reg [3:0] rom [0:3];
  always @(posedge clk) if (we) words[wa] <= d;
  assign q = words[ra], r = rom[ra[1:0]];
endmodule"""

WIRES = """module wires(input a, b, e, f, s, output bus, open, constant, picked, agreed);
  wire nowhere;
  bufif1 (bus, a, e), (bus, b, f);
  assign open = nowhere & a, constant = a ? 1'bx : b;
  mux m(picked, s, a, b);
  by_gates g(agreed, s, a, b);
endmodule"""
BY_GATES = "module by_gates(output Y, input S, A, B); assign Y = S & A | ~S & B; endmodule"


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    @functools.cache
    def make(text, parts=1, xprop=True):
        folder = tmp_path_factory.mktemp("design")
        (folder / "design.v").write_text(text)
        (folder / "more.v").write_text(BY_GATES)
        options = {"libraries": [CELLS, folder / "more.v"], "targets": ["cpu"], "parts": parts, "xprop": xprop}
        return gatec.compile(folder / "design.v", output=folder / "bundle", **options)

    return make


def failure(chip, inputs=None, **options):
    with pytest.raises(CheckFailed) as caught:
        chip.run(inputs, **options)
    return caught.value.outputs.report, str(caught.value)


RUN = {"reset": "rst", "reset_cycles": 1, "hold": {"d": 0, "en": 1}, "cycles": 12}
LAST = np.arange(12)[None] == 11


@pytest.mark.parametrize("parts", [1, 2])
def test_an_unknown_is_followed_through_blocks_and_cycles_to_the_bit_that_has_no_reset(compiled, parts, monkeypatch):
    if parts == 2:
        monkeypatch.setattr(origins, "_VALUE_BYTES", 1)  # a window for each cycle
    options = RUN | {"deposit": {"late": 0, "count": 0}}
    report, summary = failure(compiled(PIPE, parts), expect={"y": 0, "y.mask": LAST}, **options)
    (result,) = report["results"]
    assert result["unknown_sources"] == ["mode[1]"]
    assert (result["mismatch"]["port"], result["mismatch"]["cycle"], result["mismatch"]["seen"]) == ("y", 11, "x")
    way = [line.split()[1] for line in summary.splitlines() if line.startswith("   ") and line.split()[0].isdigit()]
    assert way[:2] == ["mode[1]", "late"] and way[-1].startswith(("y[", "g[5].u.q["))
    assert report["fills"]["varies"] and 0 < report["fills"]["failed"] < report["fills"]["tried"]
    assert {"mode[0]", "mode[1]", "spare", "lost"} <= set(report["unknown_after_reset"])
    assert not any(name.startswith(("g[", "count")) for name in report["unknown_after_reset"])


def test_a_cell_is_named_by_its_instance_and_state_that_is_written_over_is_no_source(compiled):
    report, _ = failure(compiled(PIPE), expect={"twice": 0, "twice.mask": LAST}, **RUN)
    assert report["results"][0]["unknown_sources"] == ["lost"]
    outputs = compiled(PIPE).run(deposit={"lost": 1}, **RUN)
    assert outputs["t"][0, :3].tolist() == [1, 0, 1] and not outputs["t.unknown"].any()


def test_the_printed_fill_fails_and_a_harmless_unknown_is_said_not_to_vary(compiled, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    np.savez("t.npz", t=np.zeros((3, 12), int), **{"t.mask": LAST})
    folder = compiled(PIPE)._bundle.folder
    assert main(["run", str(folder), "--random", "1", "--reset", "rst", "--expect", "t.npz", "--select", "2"]) == 1
    lines = capsys.readouterr().out.splitlines()
    assert main(shlex.split(lines[lines.index("to see one that fails:") + 1])[1:]) == 1
    assert "expected 0x0, got 0x1" in capsys.readouterr().out

    en = {"en": [[0] * 12], "en.unknown": 1, "d": 0}
    report, summary = failure(compiled(PIPE), en, expect={"masked": 0}, reset="rst", deposit={"spare": 1})
    assert report["results"][0]["unknown_sources"] == ["en"] and "stays unknown" in summary


def test_an_output_that_no_fill_changes_is_said_not_to_vary(compiled):
    text = """module m(input clk, a, output y);
      reg q; always @(posedge clk) q <= q ^ a; wire n = !q; or (y, q, n); endmodule"""
    report, summary = failure(compiled(text), {"a": [[0]]}, expect={"y": 1})
    assert not report["fills"]["varies"] and "did not vary in 256" in summary and "--deposit" in summary


GAPS = """module m(input clk, we, input [1:0] a, output [3:0] q, r); reg [3:0] ram [0:3], rom [0:3];
  initial begin ram[0] = 4'b10x0; rom[0] = 4'b10x0; end
  always @(posedge clk) if (we) ram[a] <= 0; assign q = ram[a], r = rom[a]; endmodule"""


def test_the_x_bits_of_an_initial_word_are_filled_in(compiled):
    report, _ = failure(compiled(GAPS), {"we": 0, "a": [[0]]}, expect={"q": 8})
    assert report["fills"]["varies"] and 0 < report["fills"]["failed"] < 256
    assert compiled(GAPS).run({"we": 0, "a": [[0]]}, init="one")["q"].tolist() == [[0b1010]]


@pytest.mark.parametrize(("port", "row", "value"), [("r", 0, 8), ("r", 1, 0), ("q", 1, 0)])
def test_an_unknown_that_no_fill_reaches_is_not_called_harmless(compiled, port, row, value, tmp_path):
    (tmp_path / "ram.hex").write_text("@1 x")
    options = {"expect": {port: value}, "images": {"ram": tmp_path / "ram.hex"}}
    report, summary = failure(compiled(GAPS), {"we": 0, "a": [[row]]}, **options)
    assert report["fills"]["still_unknown"] == 256 and "harmless" not in summary


def test_no_more_fills_are_tried_than_fit_in_memory(compiled, monkeypatch):
    monkeypatch.setattr(placement, "_memory_needed", lambda bundle, seat, setup: (setup.datasets > 100) << 60)
    report, _ = failure(compiled(GAPS), {"we": 0, "a": [[0]]}, expect={"q": 8})
    assert report["fills"]["varies"] and report["fills"]["tried"] == 65


def test_an_end_that_only_comes_sooner_or_later_is_not_called_wrong(compiled):
    text = """module m(input clk, output done, y); reg q; reg [1:0] n = 0; wire p = !q; or (y, q, p);
      always @(posedge clk) begin q <= q; n <= n + 1; end assign done = n == 3 | n == 1 & q; endmodule"""
    _, summary = failure(compiled(text), until="done", pass_={"y": 1}, cycles=8)
    assert "the cycle in which it ends varies" in summary and "wrong" not in summary


@pytest.mark.parametrize(("bits", "sources"), [(2, ["z", "count[0]", "count[1]"]), (8, ["z"])])
def test_state_that_a_synchronous_reset_clears_does_not_crowd_out_the_state_that_has_none(compiled, bits, sources):
    text = f"""module m(input clk, rst, output reg z); reg [{bits - 1}:0] count;
      always @(posedge clk) begin count <= rst ? 0 : count + 1; z <= z ^ (&count); end endmodule"""
    report, _ = failure(compiled(text), reset="rst", cycles=12, expect={"z": 0, "z.mask": LAST})
    assert report["results"][0]["unknown_sources"] == sources


def test_a_buffer_is_not_taken_for_the_flip_flop_that_it_reads(tmp_path):
    (tmp_path / "cells.lib").write_text("""library(l) {
      cell(BUF) { pin(A) {direction: input;} pin(Y) {direction: output; function: "A";} }
      cell(FF) { ff(S, N) {clocked_on: "C"; next_state: "!S";}
        pin(C) {direction: input;} pin(Q) {direction: output; function: "S";} } }""")
    (tmp_path / "m.v").write_text("""module m(input clk, output y);
      BUF first(.A(q), .Y(p)); FF state(.C(clk), .Q(q)); BUF after(.A(p), .Y(y)); endmodule""")
    chip = gatec.compile(tmp_path / "m.v", liberty=[tmp_path / "cells.lib"], targets=["cpu"], xprop=True)
    assert failure(chip, cycles=2, expect={"y": 0})[0]["results"][0]["unknown_sources"] == ["state"]
    with pytest.raises(InputError, match="matches no flip-flop"):
        chip.start(deposit={"after": 1})


def test_an_unknown_ending_or_verdict_never_passes(compiled):
    chip = compiled(PIPE)
    report, summary = failure(chip, until="done", pass_={"code": 0}, **RUN)
    assert report["results"][0]["unknown_sources"] == ["spare"] and "code is x in the bits 0x1" in summary
    assert chip.run(until="done", pass_={"code": 0}, deposit={"spare": 0}, **RUN).report["passed"] == 1
    report, _ = failure(chip, until="done", hold={"rst": 0, "d": 0, "en": 0}, cycles=40)
    assert report["timed_out"] == 1 and report["results"][0]["unknown_sources"] == [f"count[{n}]" for n in range(4)]


def test_expected_bits_that_are_unknown_are_not_compared(compiled):
    for xprop in (True, False):
        chip = compiled(WIRES, xprop=xprop)
        inputs = {"a": [[1, 0]], "b": 1, "e": 0, "f": 0, "s": 0}
        assert chip.run(inputs, expect={"constant": 1, "constant.unknown": [[1, 0]]}).report["compared_bits"] == 1


def test_an_unknown_input_asks_for_xprop(compiled):
    with pytest.raises(InputError, match="compiled with --xprop"):
        compiled(WIRES, xprop=False).run({"a": [[1]], "a.unknown": 1})


@pytest.mark.parametrize(("init", "level"), [(None, "x"), ("one", "0")])
def test_the_warning_of_an_empty_table_says_what_it_reads(compiled, init, level, caplog):
    outputs = compiled(RAM).run(random=1, cycles=1, init=init)
    assert ("x" if outputs["r.unknown"].item() else str(outputs["r"].item())) == level
    assert f"which read {level} " in caplog.text


def test_floating_fighting_undriven_and_x_are_unknown_and_named(compiled):
    inputs = {"a": [[1, 1, 1, 0]], "b": [[1, 0, 1, 1]], "e": [[0, 1, 1, 1]], "f": [[0, 1, 1, 0]], "s": 0}
    outputs = compiled(WIRES).run(inputs)
    assert [outputs[f"{port}.unknown"][0].tolist() for port in ("bus", "open", "constant")] == [
        [1, 1, 0, 0],
        [1, 1, 1, 0],
        [1, 1, 1, 0],
    ]
    for port, source in (("bus", "bus"), ("open", "nowhere"), ("constant", "constant")):
        assert failure(compiled(WIRES), inputs, expect={port: 0})[0]["results"][0]["unknown_sources"] == [source]


FIGHT = {"a": [[1]], "b": 0, "e": 1, "f": 1, "s": 0}


@pytest.mark.parametrize("init", ["zero", "one", "random:1"])
def test_init_gives_no_value_to_what_is_not_state(compiled, init):
    outputs = compiled(WIRES).run(FIGHT, init=init)
    assert [outputs[f"{port}.unknown"].item() for port in ("bus", "open", "constant")] == [1, 1, 1]
    outputs = compiled(WIRES).run(FIGHT, init=init, random_x=1, datasets=64)
    for port in ("bus", "open", "constant"):
        assert set(outputs[port].ravel()) == {0, 1} and not outputs[f"{port}.unknown"].any()


MIXED = """module m(input clk, output y, z); wire nowhere; reg held, q;
  always @(posedge clk) begin held <= held; q <= !q; end assign y = nowhere ^ held, z = q ^ (nowhere & !nowhere);
endmodule"""


def test_a_deposit_reaches_an_undriven_net_only_by_its_name(compiled):
    assert compiled(MIXED).run(cycles=1, deposit={"*": 0})["y.unknown"].item() == 1
    for options in ({"deposit": {"*": 1, "nowhere": 0}}, {"deposit": {"nowhere": 0}, "init": "one"}):
        assert compiled(MIXED).run(cycles=1, **options)["y"].item() == 1
    with pytest.raises(InputError, match="compiled with --xprop"):
        compiled(MIXED, xprop=False).run(cycles=1, random_x=1)


@pytest.mark.parametrize("init", [None, "one", "random:5"])
def test_fills_vary_only_what_the_run_left_unknown(compiled, init, tmp_path, capsys):
    np.savez(tmp_path / "y.npz", y=[[0]])
    options = {"init": init, "datasets": 70, "select": 67, "cycles": 1}
    _, summary = failure(compiled(MIXED), expect=tmp_path / "y.npz", **options)
    lines = summary.splitlines()
    assert main(shlex.split(lines[lines.index("to see one that fails:") + 1])[1:]) == 1
    assert "expected 0x0, got 0x1" in capsys.readouterr().out
    fills = failure(compiled(MIXED), expect={"z": 0}, **options)[0]["fills"]
    assert fills["varies"] == (init is None)


def test_a_cell_is_unknown_only_if_its_unknown_inputs_could_change_it(compiled):
    outputs = compiled(WIRES).run({"a": [[0, 1, 1]], "b": [[0, 1, 0]], "e": 0, "f": 0, "s": 0, "s.unknown": 1})
    for port in ("picked", "agreed"):
        assert (outputs[port][0].tolist(), outputs[f"{port}.unknown"][0].tolist()) == ([0, 1, 0], [0, 0, 1])


def test_a_write_to_an_unknown_address_spoils_only_the_words_that_it_may_hit(compiled):
    with compiled(RAM).start() as sim:
        for row in range(5):
            sim.poke(f"words[{row}]", row)
        assert sim.peek("words.unknown")[0].tolist() == [0, 0, 0, 0, 0, 15]
        sim.step({"we": 1, "wa": 2, "wa.unknown": 1, "d": 9})
        sim.step({"wa": 3, "wa.unknown": 0})
        sim.step({"we.unknown": 1, "wa": 1, "d": 3})
        assert sim.peek("words.unknown")[0].tolist() == [0, 2, 15, 0, 0, 15]
        assert sim.peek("words")[0].tolist() == [0, 1, 0, 9, 4, 0]
        sim.poke("words[2]", 7)
        read = [sim.eval({"we": 0, "we.unknown": 0, "ra": row}) for row in range(8)]
        assert [(each["q"][0], each["q.unknown"][0]) for each in read[:6]] == [
            (0, 0),
            (1, 2),
            (7, 0),
            (9, 0),
            (4, 0),
            (0, 15),
        ]
        assert sim.eval({"ra": 0, "ra.unknown": 1})["q.unknown"][0] == 15 == read[0]["r.unknown"][0]


def test_an_unknown_word_is_followed_to_what_wrote_it(compiled):
    inputs = {"we": [[1, 1, 0, 0]], "wa": [[1, 2, 0, 0]], "d": 0, "d.unknown": [[4, 0, 0, 0]]}
    for row, source in ((1, "d[2]"), (3, "words")):
        report, _ = failure(compiled(RAM), inputs | {"ra": row}, expect={"q": 0, "q.mask": [[0, 0, 0, 15]]})
        assert report["results"][0]["unknown_sources"] == [source]


def test_tohost_is_followed_from_the_cycle_that_spoilt_it(compiled, tmp_path):
    text = """module m(input clk, go, output [31:0] q); reg [31:0] ram [0:3]; reg lost, late;
      always @(posedge clk) begin lost <= !lost; late <= !late; end
      always @(posedge clk) if (go & lost | late & q[0]) ram[1] <= 1; assign q = ram[1]; endmodule"""
    (tmp_path / "p").write_bytes(elf({0: bytes(16)}, [("tohost", 4, 4)]))
    options = {"images": {"ram": tmp_path / "p"}, "tohost": "ram"}
    report, summary = failure(compiled(text), {"go": np.arange(40)[None] == 13}, **options)
    assert report["results"][0]["unknown_sources"] == ["lost"] and "tohost is unknown in cycle 14," in summary


def test_state_is_poked_and_peeked_with_its_unknown_bits(compiled):
    with compiled(PIPE).start() as sim:
        assert (sim.peek("mode")[0], sim.peek("mode.unknown")[0]) == (0, 3)
        sim.poke("mode[1]", 1)
        assert (sim.peek("mode")[0], sim.peek("mode.unknown")[0]) == (2, 1)
        sim.poke("mode.unknown", 2)
        assert (sim.peek("mode")[0], sim.peek("mode.unknown")[0]) == (0, 2)


def test_unknowns_survive_a_checkpoint(compiled, tmp_path):
    options = {"random": 1, "reset": "rst", "cycles": 9, "checkpoint": tmp_path, "checkpoint_every": 4, "resume": True}
    first, second = (compiled(PIPE).run(**options) for _ in range(2))
    assert first["t.unknown"].all() and all(np.array_equal(first[port], second[port]) for port in first)


@pytest.mark.parametrize("xprop", [False, True])
def test_deposits_come_after_init_and_before_images(compiled, xprop, tmp_path):
    (tmp_path / "first.hex").write_text("1")
    options = {"deposit": {"*": 0, "words": 6}, "images": {"words": tmp_path / "first.hex"}, "init": "one"}
    outputs = compiled(RAM, xprop=xprop).run({"we": 0, "wa": 0, "d": 0, "ra": [[0, 1]]}, **options)
    assert outputs["q"][0].tolist() == [1, 6] and not outputs.get("q.unknown", np.zeros(1)).any()
    with compiled(PIPE, xprop=xprop).start(deposit={"g[*].u.q": 0x5A, "mode[1]": 1}) as sim:
        assert (sim.peek("g[3].u.q")[0], sim.peek("mode")[0]) == (0x5A, 2)


@pytest.mark.parametrize(
    ("deposit", "message"),
    [({"mod": 0}, "did you mean 'mode"), ({"toggle_next": 0}, "matches no flip-flop"), ({"mode": 4}, "too wide")],
)
def test_a_bad_deposit_is_named(compiled, deposit, message):
    with pytest.raises(InputError, match=message):
        compiled(PIPE).start(deposit=deposit)


def test_a_c_model_is_refused_by_name(tmp_path):
    with pytest.raises(InputError, match="C model of 'unit'"):
        chips.build(tmp_path, xprop=True)


def test_the_runs_that_explain_a_failure_leave_its_files_alone(compiled, tmp_path):
    def files(folder):
        folder.mkdir()
        return {"output": folder / "out.csv", "trace": folder / "nets.vcd", "dump": {"ram": folder / "ram.hex"}}

    inputs = {"we": [[0, 1, 0]], "a": [[0, 1, 2], [1, 3, 3]]}
    compiled(GAPS).run(inputs, **files(tmp_path / "plain"))
    assert failure(compiled(GAPS), inputs, expect={"q": 8}, **files(tmp_path / "explained"))[0]["fills"]["varies"]
    for name in ("out.csv", "nets.vcd", "ram.hex"):
        assert (tmp_path / "plain" / name).read_bytes() == (tmp_path / "explained" / name).read_bytes()
