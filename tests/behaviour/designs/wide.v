// Ports on both sides of each size of value, and outputs that are constants, inputs and repeats.
module wide (
    input clk,
    input [199:0] a,
    input [64:0] b,
    input [63:0] c,
    input [32:0] d,
    input [8:0] e,
    output reg [199:0] total,
    output [64:0] mixed,
    output [63:0] through,
    output [32:0] inverted,
    output [16:0] odd
);
  always @(posedge clk) total <= {total[198:0], total[199]} + a;
  assign mixed = b ^ total[164:100];
  assign through = c;
  assign inverted = ~d;
  assign odd = {2'b10, e[5:0], e};
endmodule
