// Blocks in a pipeline, each on a clock that the parent gates with a latch and an AND.
module accumulator (input clk, input [15:0] x, output reg [15:0] total);
  always @(posedge clk) total <= total + (x ^ {total[0], total[15:1]});
endmodule

module gated (input clk, input [15:0] enable, x, output [15:0] last, third);
  wire [16*17-1:0] totals;
  assign totals[15:0] = 16'h1234;
  genvar g;
  generate
    for (g = 0; g < 16; g = g + 1) begin : place
      reg open;
      always @* if (!clk) open = enable[g];
      accumulator a (.clk(clk & open), .x(totals[16*g+:16] ^ x), .total(totals[16*g+16+:16]));
    end
  endgenerate
  assign last = totals[16*16+:16];
  assign third = totals[16*3+:16];
endmodule
