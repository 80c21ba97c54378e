"""A module that has a C model, and chips around it."""

from pathlib import Path

import numpy as np

import gatec

UNIT = """
module unit (input clk, enable, input [7:0] a, b, output reg [7:0] held, output [7:0] mixed, output [71:0] wide);
    reg [7:0] offsets [0:3];
    reg [7:0] log [0:3];
    assign mixed = a + b + offsets[held[1:0]];
    assign wide = {~b, 56'd0, log[b[1:0]]};
    always @(posedge clk) if (enable) begin
        log[a[1:0]] <= held;
        held <= held + a;
    end
endmodule
"""

# Paths run through several models and the gates between them, and back into a model through its state.
CHAIN = """
module link (input clk, enable, input [7:0] a, b, output [7:0] y, output [71:0] wide);
    wire [7:0] held, mixed;
    reg [7:0] last;
    unit unit (.clk(clk), .enable(enable), .a(a ^ held), .b(b), .held(held), .mixed(mixed), .wide(wide));
    always @(posedge clk) last <= mixed * 3;
    assign y = mixed ^ last;
endmodule

module top (input clk, enable, input [7:0] a, b, output [7:0] y, z, output [71:0] wide);
    wire [7:0] first, second, third, held;
    link one (clk, enable, a, b, first, );
    link two (clk, 1'b1, first, 8'd5, second, );
    link three (clk, second[0], second, first, third, wide);
    unit four (.clk(clk), .enable(enable), .a(third), .b(held), .held(held), .mixed(y), .wide());
    assign z = held + second;
endmodule
"""

MODEL = Path(__file__).with_name("unit.c")
IMAGES = {"*.offsets": np.arange(16, dtype=np.uint8).reshape(4, 4) * 13}


def build(folder, verilog=CHAIN, model=MODEL, **options):
    folder.mkdir(exist_ok=True)
    (folder / "chip.v").write_text(UNIT + verilog)
    options = {"models": {"unit": model} if model else None, "targets": ["cpu"], "clocks": ["clk"], **options}
    return gatec.compile(folder / "chip.v", top="top", output=folder / "bundle", **options)


def changed_model(folder, old="", new="", **macros):
    assert old in MODEL.read_text()
    text = "".join(f"#define {name} {value}\n" for name, value in macros.items()) + MODEL.read_text().replace(old, new)
    (folder / "changed.c").write_text(text)
    return folder / "changed.c"
