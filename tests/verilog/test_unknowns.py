"""With `--xprop`, what Verilog makes `x` is unknown, and what it makes 1 stays 1."""

import numpy as np
import pytest

import gatec
import gatec_runtime

CELLS = """module both(output Y, input A, B); and (Y, A, B); endmodule
module through(output Y, input A); assign Y = A; endmodule
module driver(output Y, input A, E); bufif1 (Y, A, E); endmodule
module flop(output reg Q, input D, C); always @(posedge C) Q <= D; endmodule
"""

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
    options = {"top": "top", "clocks": ["clk"], "libraries": [folder / "cells.v"], "targets": ["cpu"], "xprop": True}
    gatec.compile(folder / "top.v", output=folder / "bundle", **options)
    ones = np.ones((1, 2), int)
    stimulus = {"one": ones, "zero": 0 * ones, "unknown": 0 * ones, "unknown.unknown": ones}
    return gatec_runtime.load(folder / "bundle").run(stimulus)


@pytest.mark.parametrize("name", CASES)
def test_value_after_a_cycle(outputs, name):
    assert ("x" if outputs[f"{name}.unknown"][0, -1] else str(outputs[name][0, -1])) == CASES[name][0]
