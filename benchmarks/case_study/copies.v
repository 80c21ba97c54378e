// Copies of one layer of stages that share only the clock and the control inputs.

module copies #(
    parameter COPIES = 1200,
    parameter LAYERS = 1,
    parameter EXPERTS = 13,
    parameter WIDTH = 16
) (
    input clk,
    input rst,
    input start,
    input [8*WIDTH*COPIES-1:0] token,
    output [COPIES-1:0] done,
    output [8*WIDTH*COPIES-1:0] result,
    output [16*LAYERS*COPIES-1:0] choices,
    output [32*LAYERS*COPIES-1:0] checksums
);
  chip #(.LAYERS(LAYERS), .EXPERTS(EXPERTS), .WIDTH(WIDTH)) copy[COPIES-1:0] (
      .clk(clk), .rst(rst), .start(start), .token(token),
      .done(done), .result(result), .choices(choices), .checksums(checksums)
  );
endmodule
