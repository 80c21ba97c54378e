// Forty registered nodes in a ring: more than a warp of instances, and a cycle that every cut must cross twice.
module node (input clk, input [7:0] left, input [7:0] seed, output reg [7:0] value);
  always @(posedge clk) value <= ({left[6:0], left[7]} + seed) ^ (value >> 1);
endmodule

module ring (input clk, input [7:0] seed, output [7:0] first, middle);
  localparam NODES = 40;
  wire [8*NODES-1:0] values;
  genvar g;
  generate
    for (g = 0; g < NODES; g = g + 1) begin : place
      wire [7:0] number = g;
      node n (.clk(clk), .left(values[8*((g+NODES-1)%NODES)+:8]), .seed(seed ^ number), .value(values[8*g+:8]));
    end
  endgenerate
  assign first = values[7:0];
  assign middle = values[8*21+:8];
endmodule
