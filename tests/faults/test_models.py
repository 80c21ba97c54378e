"""Faults around a C model give the rows that they give around the gates that it stands for."""

import pytest

import gatec

MODEL = """#include "gatec_model.h"
static const struct gatec_port ports[] = {{"a", GATEC_INPUT, 2}, {"y", GATEC_OUTPUT, 2, "a"}, {0}};
static const char *evaluate(const struct gatec_instance *it) {
    it->ports[1].words[0] = it->ports[0].words[0] & it->dataset;
    return NULL;
}
const struct gatec_model gatec_model = {GATEC_MODEL_VERSION, ports, 0, evaluate};
"""

CHIP = """module masked(input [1:0] a, output [1:0] y);
  reg [1:0] number [0:0];
  assign y = a & number[0];
endmodule
module top(input clk, input [1:0] a, output reg q = 0, output z);
  wire [1:0] b, y;
  not n0(b[0], a[0]), n1(b[1], q);
  masked m(b, y);
  xor x(z, y[0], y[1]);
  always @(posedge clk) q <= a[1];
endmodule"""

TEST = {"random": 1, "cycles": 6, "images": {"m.number": [[[0], [1], [2], [3]]]}}


def compiled(folder, text=CHIP, **options):
    (folder / "top.v").write_text(text)
    (folder / "masked.c").write_text(MODEL)
    options |= {"top": "top", "faults": True, "targets": ["cpu"]}
    models = {"masked": folder / "masked.c"}
    return gatec.compile(folder / "top.v", **options), gatec.compile(folder / "top.v", models=models, **options)


@pytest.mark.parametrize("options", [{}, {"copies": 2, "select": "1:4"}, {"model": "flip", "window": "2:4"}], ids=str)
def test_a_model_is_told_the_data_set_that_a_lane_repeats(tmp_path, options):
    gates, modelled = compiled(tmp_path)
    options = TEST | options | ({"sites": "q"} if "model" in options else {})
    right = gates.faults(**options)
    assert modelled.faults(**options) == right
    assert len({(row["dataset"], row["cycle"]) for row in right}) > 1


def test_a_campaign_takes_the_clocks_of_a_run(tmp_path):
    gates, modelled = compiled(tmp_path, no_clock=True)
    right = gates.faults(**TEST, clock={"clk": 10})
    assert modelled.faults(**TEST, clock={"clk": 10}) == right and right.report["detected"]


def test_an_error_of_the_design_itself_is_not_blamed_on_faults(tmp_path):
    with pytest.raises(gatec.InputError, match=r"^an output of the model"):
        compiled(tmp_path, CHIP.replace("posedge clk) q <= a[1]", "negedge clk) q <= z"))
