"""Width, sign and precedence, held to Icarus Verilog on random expressions."""

import os
import random
import subprocess

import pytest

from tests.tools import need
from tests.verilog.bench import evaluate, read

INPUTS = {"a": "[7:0]", "b": "signed [5:0]", "c": "[0:3]", "d": "signed [10:2]", "e": "", "f": "signed [2:0]"}
WIDTHS = {"a": 8, "b": 6, "c": 4, "d": 9, "e": 1, "f": 3}
CONSTANTS = ["3", "0", "1", "4'd9", "4'sd9", "2'sb10", "7'h55", "1'b1", "8'sd5", "P", "Q", "P[2:1]", "Q[3]"]
SELECTS = ["a[3]", "a[6:2]", "c[1:2]", "d[4+:3]", "a[c[1:3]]", "d[c+:2]", "c[a[1:0]-:2]", "c[f+:2]", "a[f-:3]", "P[f]"]
BINARY = "+ - * / % & | ^ ~^ ^~ == != === !== < > <= >= && || + - *".split()  # noqa: SIM905
UNARY = ["-", "+", "~", "!", "&", "|", "^", "~&", "~|", "~^"]
VECTORS, EXPRESSIONS = 24, 200


def expression(rng, depth, leaves, sized=False):
    def inner(sized=sized, depth=depth - 1):
        return expression(rng, depth, leaves, sized)

    kind = rng.random()
    if depth == 0 or kind < 0.1:
        return rng.choice([leaf for leaf in leaves if not (sized and leaf.isdigit())])
    if kind < 0.5:
        text = f"{inner()} {rng.choice(BINARY)} {inner()}"
    elif kind < 0.62:
        text = f"({inner()}) {rng.choice(['<<', '>>', '<<<', '>>>'])} {expression(rng, 0, leaves, sized)}"
    elif kind < 0.65:
        return f"({inner(depth=0)} ** {rng.choice(['P[2:1]', 'c[0:1]' if 'c' in leaves else 'Q[3]'])})"
    elif kind < 0.75:
        return f"{rng.choice(UNARY)}({inner()})"
    elif kind < 0.85:
        text = f"{inner()} ? {inner()} : {inner()}"
    elif kind < 0.92:
        return f"{{{inner(True)}, {{2{{{inner(True)}}}}}}}"
    else:
        return f"{rng.choice(['$signed', '$unsigned'])}({inner()})"
    return text if rng.random() < 0.5 else f"({text})"


@pytest.mark.parametrize("seed", range(int(os.environ.get("GATEC_EXPRESSION_SEEDS", "1"))))
def test_random_expressions_agree_with_icarus(seed, tmp_path):
    rng = random.Random(seed)
    every_leaf = [*INPUTS, *INPUTS, *INPUTS, *CONSTANTS, *SELECTS]
    texts = [expression(rng, 3, CONSTANTS if number % 5 == 0 else every_leaf) for number in range(EXPRESSIONS)]
    ports = [f"input {kind} {name}" for name, kind in INPUTS.items()]
    ports += [f"output [{rng.choice([0, 4, 11, 39])}:0] y{number}" for number in range(EXPRESSIONS)]
    lines = [f"module top ({', '.join(ports)});", "localparam [4:0] P = 21; localparam signed [4:0] Q = -3;"]
    lines += [f"assign y{number} = {text};" for number, text in enumerate(texts)]
    vectors = {name: [rng.getrandbits(width) for _ in range(VECTORS)] for name, width in WIDTHS.items()}
    outputs = evaluate(read(tmp_path, "\n".join([*lines, "endmodule"])), **vectors)

    bench = ["module bench;", *(f"reg {kind} {name};" for name, kind in INPUTS.items())]
    bench += [f"top chip ({', '.join(f'.{name}({name})' for name in INPUTS)});", "task show; begin #1;"]
    bench += [*(f'$display("%b", chip.y{number});' for number in range(EXPRESSIONS)), "end endtask", "initial begin"]
    bench += [f"{' '.join(f'{name} = {vectors[name][row]};' for name in INPUTS)} show;" for row in range(VECTORS)]
    (tmp_path / "bench.v").write_text("\n".join([*bench, "end endmodule"]))
    subprocess.run([need("iverilog"), "-gstrict-expr-width", "bench.v", "chip.v"], cwd=tmp_path, check=True)
    shown = subprocess.run([need("vvp"), "a.out"], cwd=tmp_path, check=True, capture_output=True, text=True).stdout

    compared = 0
    for index, bits in enumerate(shown.split()):
        row, number = divmod(index, EXPRESSIONS)
        has_x = any(part in texts[number] for part in ("/", "%", "**", *SELECTS[5:]))
        if "x" not in bits and not (has_x and ("===" in texts[number] or "!==" in texts[number])):
            compared += 1
            assert outputs[f"y{number}"][row] == int(bits, 2), (texts[number], {k: v[row] for k, v in vectors.items()})
    assert compared > VECTORS * EXPRESSIONS // 2


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("8 'h F_0", 0xF0),
        ("'sd5 - 7", 0xFFFE),
        ("4'b1x0z", 0b1000),
        ('"ab"', 0x6162),
        (r'"\n\101"', 0x0A41),
        ("$clog2(1) + $clog2(9) + $bits(a)", 12),
        ("a / 8'd0", 0),
        ("a[9:6]", 0b10),
        ("{a[1:0], {0{a}}}", 1),
        ("{1'b1, 1'b1 ? 1'b1 : a[2+2:0]}", 0b100001),
        ("a[0] === 1'bx", 0),
        ("$signed(a[2:1]) ** $signed(a[7:6])", 0),
        ("$signed({2{a[0]}}) ** $signed({a[7], a[0]})", 0xFFFF),
        ("(-1) ** -2 + 2 ** -1", 1),
        ("factorial(5)", 120),
    ],
)
def test_the_value_of(text, value, tmp_path):
    verilog = f"""module top (input [7:0] a, output [15:0] y);
      function automatic integer factorial(input integer n); factorial = n <= 1 ? 1 : n * factorial(n - 1); endfunction
      assign y = {text};
    endmodule"""
    assert evaluate(read(tmp_path, verilog), a=[0b10000101]) == {"y": [value]}
