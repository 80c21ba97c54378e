"""Wires with several drivers, ports, hierarchy, gate counts, and netlists of awkward sizes."""

import itertools

import pytest

from tests.verilog.bench import evaluate, flat, read

LIBERTY = """library (l) {
  cell (ANDN) { pin (A) { direction : input; } pin (B) { direction : input; }
                pin (Y) { direction : output; function : "A & !B"; } }
  cell (MACRO) { pin (A) { direction : input; } pin (Y) { direction : output; } }
}"""


def every(**widths):
    rows = list(itertools.product(*(range(1 << width) for width in widths.values())))
    return dict(zip(widths, map(list, zip(*rows, strict=True)), strict=True))


def test_a_bus_takes_its_enabled_driver_or_else_its_pull_through_any_hierarchy(tmp_path):
    module = read(
        tmp_path,
        """module pad (inout io, input d, en, output seen); assign io = en ? d : 1'bz, seen = io; endmodule
        module wrap (inout io, input d, en, output seen); pad p (io, d, en, seen); endmodule
        module open (output o, input d, en); wire t; bufif1 (t, d, en); assign o = t; endmodule
        module pull (output o); tri1 o; endmodule
        module spare (output o); not (n, 0); endmodule
        module top (input [1:0] d, s, output bus, seen);
          wrap a (bus, d[0], s == 1, seen); open b (bus, d[1], s == 2); pull c (bus); spare e (bus);
        endmodule""",
    )
    inputs = every(d=2, s=2)
    wanted = [{1: d & 1, 2: d >> 1}.get(s, 1) for d, s in zip(inputs["d"], inputs["s"], strict=True)]
    assert evaluate(module, **inputs) == {"bus": wanted, "seen": wanted}
    assert len(module.instances) == 4


def test_wired_nets_combine_only_the_drivers_that_are_on(tmp_path):
    module = read(
        tmp_path,
        """module top (input a, b, en, output wand all, output wor any);
          assign all = a, all = en ? b : 1'bz, any = a, any = b;
        endmodule""",
    )
    outputs = evaluate(module, **every(a=1, b=1, en=1))
    assert outputs == {"all": [0, 0, 0, 0, 1, 0, 1, 1], "any": [0, 0, 1, 1, 1, 1, 1, 1]}


def test_a_top_level_inout_reads_the_stimulus_while_nothing_drives_it(tmp_path):
    module = read(
        tmp_path,
        """module power (inout VDD); endmodule
        module top (inout io, high, VDD, input en, output y);
          bufif1 (io, 1'b0, en); not (y, io); pullup (high); power p (VDD);
        endmodule""",
    )
    sides = [(port.name, port.direction, port.default) for port in module.ports if port.name in ("io", "VDD")]
    assert sides == [("io", "input", 0), ("io", "output", None), ("VDD", "input", 0)]
    assert evaluate(module, io=[1, 1, 0], en=[0, 1, 0]) == {"io": [1, 0, 0], "high": [1, 1, 1], "y": [0, 1, 1]}


def test_an_open_input_takes_the_pull_inside_its_module(tmp_path):
    module = read(
        tmp_path,
        """module m (ena, o); input ena; output o; tri1 ena; assign o = ena; endmodule
        module top (input a, output [2:0] y); m u0 (a, y[0]), u1 (1'b0, y[1]), u2 (.o(y[2])); endmodule""",
    )
    assert evaluate(module, a=[0, 1]) == {"y": [4, 5]}


def test_each_set_of_parameters_is_built_once(tmp_path):
    module = read(
        tmp_path,
        """module m #(parameter K = 1) (output [3:0] y); assign y = K; endmodule
        module top #(parameter N = 0) (output [19:0] y);
          m a (y[3:0]); m #(1) b (y[7:4]); m #(.K(N)) c (y[11:8]); m d [1:0] (y[19:12]);
          defparam d[1].K = 4 + 1;
        endmodule""",
        parameters={"N": "2 + 3"},
    )
    assert len({instance.module for instance in module.instances}) == 2
    assert evaluate(module) == {"y": [0x51511]}


@pytest.mark.parametrize("fast", [True, False])
@pytest.mark.parametrize(
    ("item", "gates"),
    [
        ("assign y[0] = ~(a[0] & ~a[1]);", 1),
        ("assign y[0] = a[0] ? 1'h1 : 1'h0;", 1),
        ("assign y[1] = a[0]; assign y[3:2] = {a[2], 1'b0}; tran (y[0], a[3]);", 0),
        ("assign y = a ^ 4'h3;", 4),
        ("assign y[0] = &a;", 3),
        ("and (y[0], a[0], a[1], a[2], a[3], c);", 1),
        ("always @(posedge c, negedge a[0]) if (!a[0]) r[0] <= 1'h1; else if (!a[1]) r[0] <= a[2];", 1),
        ("always @(posedge c) if (!a[0]) r <= 0; else if (a[1]) r <= a;", 4),
        ("always @* if (!c) r[0] = a[0];", 1),
        ("always @(posedge c) if (a[0]) m[a] <= a; assign y = m[a];", 0),
    ],
)
def test_gates_are_counted_as_written(item, gates, fast, tmp_path):
    verilog = f"module top (input c, input [3:0] a, output [3:0] y); reg [3:0] r, m [0:15]; {item} endmodule"
    assert read(tmp_path, verilog, fast).gate_count == gates


def test_liberty_gives_the_function_and_verilog_the_order_of_pins_or_a_missing_body(tmp_path):
    (tmp_path / "l.lib").write_text(LIBERTY)
    module = read(
        tmp_path,
        """module ANDN (Y, B, A); output Y; input A, B; endmodule
        module MACRO (input A, output Y); not (n, A); buf (Y, n); endmodule
        module top (input a, b, output y, z); ANDN g (y, b, a); MACRO m (.A(a), .Y(z), .VDD(b)); endmodule""",
        liberty=(tmp_path / "l.lib",),
    )
    assert evaluate(module, **every(a=1, b=1)) == {"y": [0, 0, 1, 0], "z": [1, 1, 0, 0]}
    assert flat(module).gate_count == 2


@pytest.mark.parametrize("fast", [True, False])
def test_escaped_names_may_hold_anything(fast, tmp_path):
    module = read(
        tmp_path,
        r"""module \m;1 (input \i[0] , output \o) ); not (\o) , \i[0] ); endmodule
        module top (a, \a[0] , \wire ); input [1:0] a; input \a[0] ; output [1:0] \wire ;
          wire \//x , \(*y ;
          xor \g;( (\//x , a[0], \a[0] );
          \m;1  \u.0 (.\i[0] (\//x ), .\o) (\implicit[1] ));
          assign \wire [0] = \implicit[1] & \a [1], \wire [1] = \//x ;
        endmodule""",
        fast,
    )
    assert evaluate(module, a=[0, 1, 2, 3], **{"a[0]": [0, 0, 0, 1]}) == {"wire": [0, 2, 1, 1]}


@pytest.mark.parametrize("steps", [4095, 4096, 4097, 5000])
def test_a_long_loop_that_ends_is_not_taken_for_an_endless_one(steps, tmp_path):
    verilog = f"""module top (output reg [15:0] y); integer i;
      initial begin y = 0; for (i = {steps}; i > 0; i = i - 1) y = y + 1; end
    endmodule"""
    assert evaluate(read(tmp_path, verilog)) == {"y": [steps]}


def test_gates_know_their_file_and_line(tmp_path):
    (tmp_path / "part.vh").write_text("\n\nnot (n, a);\n")
    module = read(tmp_path, 'module top (input a, output y);\n/*\n*/ `include "part.vh"\nassign y = ~n;\nendmodule')
    places = {(module.files[file], line) for file, line in zip(module.gates.file, module.gates.line, strict=True)}
    assert places == {(str(tmp_path / "part.vh"), 3), (str(tmp_path / "chip.v"), 4)}


def test_long_chains_lists_and_port_lists_need_no_recursion(tmp_path):
    count = 11_000
    names = [f"a{index}" for index in range(count)]
    lines = [f"module top ({', '.join(names)}, all, parity, chosen, far);", f"input {', '.join(names)};"]
    lines += [f"output [{count - 1}:0] all; output parity, chosen, far;", f"assign all = {{{', '.join(names)}}};"]
    lines += [f"assign parity = {' ^ '.join(names)};", f"assign chosen = {' ? a0 : '.join(names)};"]
    lines += ["assign w0 = a0;", *(f"assign w{index + 1} = w{index};" for index in range(count))]
    module = read(tmp_path, "\n".join([*lines, f"assign far = w{count};", "endmodule"]))
    outputs = evaluate(module, **{name: [int(name == "a0")] for name in names})
    assert outputs == {"all": [1 << count - 1], "parity": [1], "chosen": [1], "far": [1]}
