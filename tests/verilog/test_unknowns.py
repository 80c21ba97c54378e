"""With `--xprop`, what Verilog makes `x` is unknown, and what it makes 1 stays 1."""

import numpy as np
import pytest

import gatec
import gatec_runtime

CELLS = """module both(output Y, input A, B); and (Y, A, B); endmodule
module through(output Y, input A); assign Y = A; endmodule
module driver(output Y, input A, E); bufif1 (Y, A, E); endmodule
module flop(output reg Q, input D, C); always @(posedge C) Q <= D; endmodule
primitive partial(output y, input a, b, VPWR); table 0 0 1 : 0; 1 0 1 : 1; 0 1 1 : x; endtable endprimitive
primitive set_reset(output reg q, input s, r, VPWR);
  table 1 0 1 : ? : 1; 0 1 1 : ? : 0; 0 0 1 : ? : -; endtable
endprimitive
primitive clocked(output reg q, input c, s, r, notifier);
  table r 1 0 ? : ? : 1; r 0 1 ? : ? : 0; r 0 0 ? : ? : -; r 1 1 ? : ? : x;
        f ? ? ? : ? : -; ? * ? ? : ? : -; ? ? * ? : ? : -; ? ? ? * : ? : x; endtable
endprimitive
"""

WHEN_BOTH = {"x_x": "XX", "x_h": "XH", "h_x": "HX", "n_x": "NX", "h_l": "HL", "h_only": "H", "neither": ""}
LIBERTY_CELL = """cell (%s) { pin (S, R) { direction : input; } latch (I, N) { preset : S; clear : R; %s }
  pin (Q) { direction : output; function : I; } pin (QN) { direction : output; function : N; } }"""
WORDS = "x1 1f x"

CASES = {
    "z_on_a_cell": ("x", "both u(y, one, 1'bz);"),
    "z_on_a_primitive": ("x", "not (y, 1'bz);"),
    "z_on_a_module": ("x", "inverse u(y, 1'bz);"),
    "z_on_a_flip_flop": ("x", "flop u(y, 1'bz, clk);"),
    "z_into_a_driver": ("x", "bufif1 (y, 1'bz, one);"),
    "chosen_z_on_a_cell": ("x", "both u(y, one, zero ? one : 1'bz);"),
    "chosen_z_in_logic": ("x", "assign y = ~(zero ? one : 1'bz);"),
    "chosen_z_as_a_condition": ("x", "assign y = (zero ? one : 1'bz) ? one : zero;"),
    "chosen_z_compared": ("x", "assign y = (zero ? one : 1'bz) == one;"),
    "z_into_a_memory": ("x", "reg m [0:1]; always @(posedge clk) m[zero] <= 1'bz; assign y = m[zero];"),
    "z_through_a_cell_to_a_pull": ("1", "through u(y, 1'bz); pullup (y);"),
    "open_wire_that_is_also_tested": ("x", "wire open; assign y = open === 1'bz && open;"),
    "open_wire_is_not_one": ("1", "wire open; assign y = open !== 1'b1;"),
    "floating_wire_is_not_one": ("1", "wire bus = zero ? one : 1'bz; assign y = bus !== 1'b1;"),
    "driver_in_doubt": ("x", "driver u(y, one, unknown);"),
    "driver_in_doubt_with_a_pull": ("1", "driver u(y, one, unknown); pullup (y);"),
    "one_of_two_in_doubt_with_a_pull": ("1", "driver u(y, one, unknown), v(y, zero, zero); pullup (y);"),
    "driver_in_doubt_against_a_pull": ("x", "driver u(y, zero, unknown); pullup (y);"),
    "driver_in_doubt_with_another": ("1", "driver u(y, one, unknown), v(y, one, one);"),
    "driver_in_doubt_against_another": ("x", "driver u(y, zero, unknown), v(y, one, one);"),
    "drivers_in_doubt_with_a_pull": ("1", "bufif1 (y, one, unknown), (y, one, ~unknown); pullup (y);"),
    "drivers_that_fight_over_a_pull": ("x", "bufif1 (y, one, one), (y, zero, one); pullup (y);"),
    "bit_out_of_range": ("x", "wire [2:0] v = {3{one}}; assign y = v[{one, one}];"),
    "bit_in_range": ("1", "wire [3:0] v = {4{one}}; assign y = v[{unknown, unknown}];"),
    "word_out_of_range": ("x", "wire a [0:2]; assign a[0] = one, a[1] = one, a[2] = one, y = a[{one, one}];"),
    "division_by_zero": ("x", "assign y = one / zero;"),
    "division": ("1", "assign y = one / one;"),
    "initial_bit_x": ("x", "reg [1:0] m [0:1]; initial m[0] = 2'bx1; assign y = m[zero][1];"),
    "initial_bit_not_given": ("x", "reg [1:0] m [0:1]; initial m[0][0] = 1; assign y = m[zero][1];"),
    "initial_word_x": ("x", "reg [1:0] m [0:1]; initial begin m[0] = 2'bxx; m[1] = 2'b11; end assign y = m[zero][1];"),
    "initial_bit_one": ("1", "reg [1:0] m [0:1]; initial begin m[0] = 2'bxx; m[1] = 2'b1x; end assign y = m[one][1];"),
    "file_digit_x": ("x", 'reg [7:0] m [0:2]; initial $readmemh("words.hex", m); assign y = m[zero][4];'),
    "file_digit_beside_x": ("1", 'reg [7:0] m [0:2]; initial $readmemh("words.hex", m); assign y = m[zero][0];'),
    "file_word_without_x": ("1", 'reg [7:0] m [0:2]; initial $readmemh("words.hex", m); assign y = m[one][4];'),
    "file_read_downwards": ("x", 'reg [7:0] m [0:2]; initial $readmemh("words.hex", m, 2, 0); assign y = m[zero][7];'),
    "both_active_x": ("x", "x_x u(.S(one), .R(one), .Q(y));"),
    "both_active_inverse_x": ("x", "x_x u(.S(one), .R(one), .QN(y));"),
    "both_active_x_beside_high": ("x", "x_h u(.S(one), .R(one), .Q(y));"),
    "both_active_inverse_high": ("1", "x_h u(.S(one), .R(one), .QN(y));"),
    "both_active_high": ("1", "h_x u(.S(one), .R(one), .Q(y));"),
    "both_active_inverse_x_beside_high": ("x", "h_x u(.S(one), .R(one), .QN(y));"),
    "both_active_inverse_x_beside_held": ("x", "n_x u(.S(one), .R(one), .QN(y));"),
    "both_active_inverse_low": ("0", "h_l u(.S(one), .R(one), .QN(y));"),
    "both_active_inverse_not_given": ("x", "h_only u(.S(one), .R(one), .QN(y));"),
    "both_active_not_given": ("x", "neither u(.S(one), .R(one), .Q(y));"),
    "both_may_be_active": ("x", "x_x u(.S(unknown), .R(one), .Q(y));"),
    "only_preset_active": ("1", "x_x u(.S(one), .R(zero), .Q(y));"),
    "only_clear_active": ("1", "h_x u(.S(zero), .R(one), .QN(y));"),
    "table_gives_x": ("x", "partial (y, zero, one, one);"),
    "table_has_no_row": ("x", "partial (y, one, one, one);"),
    "table_without_power": ("1", "partial (y, one, zero, unknown);"),
    "latch_table_has_no_row": ("x", "set_reset (y, one, one, one);"),
    "latch_table_without_power": ("1", "set_reset (y, one, zero, unknown);"),
    "edge_gives_x": ("x", "clocked (y, clk, one, one, zero);"),
    "edge_with_a_notifier": ("1", "reg notifier; clocked (y, clk, one, zero, notifier);"),
    "pulls_that_fight": ("x", "pullup (y); pulldown (y);"),
    "driver_over_pulls_that_fight": ("1", "driver u(y, one, one); pullup (y); pulldown (y);"),
    "driver_off_over_pulls_that_fight": ("x", "tri0 w; driver u(w, one, zero); pullup (w); assign y = w;"),
    "constant_division_by_zero": ("x", "assign y = 1 / 0;"),
    "constant_remainder_by_zero": ("x", "assign y = 1 % 0;"),
    "bit_at_x": ("x", "wire [1:0] v = {2{one}}; assign y = v[1'bx];"),
    "word_at_x": ("x", "wire a [0:1]; assign a[0] = one, a[1] = one, y = a[1'bx];"),
    "parameter_bit_at_x": ("x", "localparam [1:0] P = 3; assign y = P[1'bx];"),
    "write_at_x": ("1", "reg [1:0] v; always @* begin v = {2{one}}; v[1'bx] = zero; end assign y = v[0];"),
}


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    folder, inputs = tmp_path_factory.mktemp("unknowns"), "clk, one, zero, unknown"
    lines = ["module inverse(output y, input a); assign y = ~a; endmodule"]
    lines += [f"module m_{name}(input {inputs}, output y); {body} endmodule" for name, (_, body) in CASES.items()]
    lines += [f"module top(input {inputs}, output {', '.join(CASES)});"]
    lines += [f"m_{name} u_{name}({inputs}, {name});" for name in CASES]
    (folder / "top.v").write_text("\n".join([*lines, "endmodule"]))
    (folder / "cells.v").write_text(CELLS)
    (folder / "words.hex").write_text(WORDS)
    cells = [
        LIBERTY_CELL % (name, " ".join(f"clear_preset_var{n} : {rule};" for n, rule in enumerate(rules, 1)))
        for name, rules in WHEN_BOTH.items()
    ]
    (folder / "cells.lib").write_text(f"library (cells) {{ {' '.join(cells)} }}")
    options = {"top": "top", "clocks": ["clk"], "libraries": [folder / "cells.v"], "targets": ["cpu"], "xprop": True}
    gatec.compile(folder / "top.v", output=folder / "bundle", liberty=[folder / "cells.lib"], **options)
    ones = np.ones((1, 2), int)
    stimulus = {"one": ones, "zero": 0 * ones, "unknown": 0 * ones, "unknown.unknown": ones}
    return gatec_runtime.load(folder / "bundle").run(stimulus)


@pytest.mark.parametrize("name", CASES)
def test_value_after_a_cycle(outputs, name):
    assert ("x" if outputs[f"{name}.unknown"][0, -1] else str(outputs[name][0, -1])) == CASES[name][0]
