"""The prover's short cuts give the same answers as a truth table, and spare the SAT solver."""

import random

import pytest

from gatec.unroll import prover
from gatec.unroll.builder import Builder
from gatec_runtime.bundle.logic import INPUT
from tests.lowering import lower
from tests.verilog.bench import read

INPUTS = 14
ONES = (1 << (1 << INPUTS)) - 1


@pytest.mark.parametrize("samples", [1, 1024])
def test_a_literal_is_possible_just_if_some_input_makes_it_one(samples, monkeypatch):
    monkeypatch.setattr(prover, "_SAMPLES", samples)
    chance, builder = random.Random(1), Builder()
    tables = {builder.leaf(INPUT, place): ONES // ((1 << (1 << place)) + 1) for place in range(INPUTS)}

    def pick():
        literal = chance.choice(list(tables)[-chance.choice([12, 200]) :])
        return (literal ^ 1, tables[literal] ^ ONES) if chance.random() < 0.3 else (literal, tables[literal])

    judge, answers = prover.Prover(builder), []
    for _ in range(600):
        (x, first), (y, second) = pick(), pick()
        literal, table = (
            (builder.and_(x, y), first & second) if chance.random() < 0.7 else (builder.xor(x, y), first ^ second)
        )
        assert judge.possible(literal, pick()[0]) == bool(table)
        answers += [bool(table)] * (literal > 1)
        if table not in (0, ONES):
            tables[literal] = table
    assert answers.count(False) > 10


@pytest.mark.parametrize("phase", ["clk", "a[0]"])
def test_two_phase_latches_need_no_sat_solver(phase, tmp_path, monkeypatch):
    monkeypatch.delattr(prover.Prover, "_is_refuted")
    top = read(
        tmp_path,
        f"""module top (input clk, input [7:0] a, output reg [7:0] slave);
          reg [7:0] master;
          wire [7:0] kept = a[1] ? master : slave * a + 8'd77 ^ slave >> 1;
          always @* if (!{phase}) master = kept;
          always @* if ({phase}) slave = master;
        endmodule""",
    )
    assert lower(top, ["clk"]).kernels
