// The transformer chip, with a module name of its own for one layer: --model replaces every instance of a module.
// Without that option, this is the same chip of gates.
module mixed_chip #(
    parameter LAYERS = 4,
    parameter EXPERTS = 8,
    parameter MODELLED = 1
) (
    input clk,
    input rst,
    input start,
    input [31:0] token,
    output done,
    output [31:0] result,
    output [16*LAYERS-1:0] choices,
    output [32*LAYERS-1:0] checksums
);
  wire [LAYERS:0] starts;
  wire [32*LAYERS+31:0] tokens;
  assign {starts[0], tokens[31:0]} = {start, token};
  assign {done, result} = {starts[LAYERS], tokens[32*LAYERS+:32]};

  genvar n;
  generate
    for (n = 0; n < LAYERS; n = n + 1) begin : layer
      if (n == MODELLED) begin : model
        modelled_layer #(EXPERTS) unit (
            clk, rst, starts[n], tokens[32*n+:32], starts[n+1], tokens[32*n+32+:32], choices[16*n+:16], checksums[32*n+:32]
        );
      end else begin : gates
        expert_layer #(EXPERTS) unit (
            clk, rst, starts[n], tokens[32*n+:32], starts[n+1], tokens[32*n+32+:32], choices[16*n+:16], checksums[32*n+:32]
        );
      end
    end
  endgenerate
endmodule

module modelled_layer #(parameter EXPERTS = 8) (
    input clk,
    input rst,
    input start,
    input [31:0] token,
    output done,
    output [31:0] result,
    output [15:0] choice,
    output [31:0] checksum
);
  expert_layer #(EXPERTS) original (clk, rst, start, token, done, result, choice, checksum);
endmodule
