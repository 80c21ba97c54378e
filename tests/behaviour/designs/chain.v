// A combinational path through 64 instances, which every cut must cross within the cycle.
module link (input clk, input [7:0] x, output [7:0] y);
  reg [7:0] key;
  assign y = {x[4:0], x[7:5]} + key;
  always @(posedge clk) key <= key ^ (x + 8'd29);
endmodule

module chain (input clk, input [7:0] x, output [7:0] y, halfway);
  wire [8*65-1:0] path;
  assign path[7:0] = x;
  genvar g;
  generate
    for (g = 0; g < 64; g = g + 1) begin : place
      link l (.clk(clk), .x(path[8*g+:8]), .y(path[8*g+8+:8]));
    end
  endgenerate
  assign y = path[8*64+:8];
  assign halfway = path[8*32+:8];
endmodule
