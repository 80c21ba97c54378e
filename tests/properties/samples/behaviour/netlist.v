`timescale 1ns/1ps
`define WIDTH 4
`define PICK(s, a, b) ((s) ? (a) : (b))

(* keep *) module stage #(parameter W = 2, parameter [W-1:0] START = 1) (
  input clk, rst_n, input signed [W-1:0] d, output reg [W-1:0] q = START
);
  localparam TOP = W - 1;
  function [TOP:0] reversed(input [TOP:0] value);
    integer i;
    for (i = 0; i < W; i = i + 1) reversed[i] = value[TOP - i];
  endfunction
  always @(posedge clk or negedge rst_n)
    if (!rst_n) q <= #1 {W{1'b0}};
    else casez (d[1:0])
      2'b1?: q <= reversed(d) + (q << d[0]);
      2'b01: q[TOP -: 2] <= d >>> 1;
      default: q <= q * d;
    endcase
  specify
    (clk => q) = (1.0, 2.0);
    $setuphold(posedge clk, d, 0, 0);
  endspecify
endmodule

module top (input clk, rst_n, input [`WIDTH-1:0] a, output [`WIDTH-1:0] y, output \bus[0] , output reg held);
  wire [`WIDTH-1:0] link [0:3];
  reg [7:0] words [4:11];
  wand both;
  assign link[0] = `PICK(a[0], a, ~a);
  genvar i;
  generate for (i = 0; i < 3; i = i + 1) begin : chain
    if (i % 2) stage #(.W(`WIDTH), .START(i)) odd (clk, rst_n, link[i], link[i + 1]);
    else stage #(`WIDTH) even (.clk(clk), .rst_n(rst_n), .d(link[i]), .q(link[i + 1]));
  end endgenerate
`ifndef NO_START
  initial words[5] = 8'hA_5;
`endif
  always @(negedge clk) if (^a) words[a][3:0] <= link[2];
  always @* if (clk) held = both;
  assign y = link[3] ^ words[link[1]][5:2];
  assign both = a[1], both = a[2];
  bufif1 #(1, 2) driver (\bus[0] , held, a[3]);
  pullup (\bus[0] );
endmodule
