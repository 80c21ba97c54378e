// A ring of registers. Each stage mixes its own bits, so that it is a block and the cuts lie between the stages.
module stage #(parameter WIDTH = 3500) (input clk, input seed, input [WIDTH-1:0] d, output reg [WIDTH-1:0] q);
  wire [WIDTH-1:0] near = {q[WIDTH-2:0], seed};
  wire [WIDTH-1:0] far = {q[WIDTH/7-1:0], q[WIDTH-1:WIDTH/7]};
  wire [WIDTH-1:0] farther = {q[WIDTH/3-1:0], q[WIDTH-1:WIDTH/3]};
  always @(posedge clk) q <= d ^ near ^ (far & farther);
endmodule

// With JOINED = 0 each stage feeds itself: the same logic, and nothing crosses.
module ring #(parameter STAGES = 4, WIDTH = 3500, JOINED = 1) (input clk, input seed, output last);
  wire [STAGES*WIDTH-1:0] q;
  genvar i;
  generate
    for (i = 0; i < STAGES; i = i + 1) begin : at
      stage #(WIDTH) s (clk, seed, q[(i + JOINED) % STAGES * WIDTH +: WIDTH], q[i * WIDTH +: WIDTH]);
    end
  endgenerate
  assign last = q[0];
endmodule
