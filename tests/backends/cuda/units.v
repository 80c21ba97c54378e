// Eight units that take turns.
module units (input clk, input [7:0] x, output [15:0] y);
  reg [7:0] turn = 1;
  reg [127:0] totals = 0;
  always @(posedge clk) turn <= {turn[6:0], turn[7]};
  genvar g;
  generate
    for (g = 0; g < 8; g = g + 1) begin : unit
      always @(posedge clk) if (turn[g]) totals[16*g+:16] <= totals[16*g+:16] * (totals[16*g+:16] ^ x) + x + g;
    end
  endgenerate
  assign y = totals[15:0] ^ totals[127:112] ^ totals[63:48];
endmodule

// The same with instances, which a warp must not mix.
module unit (input clk, input enable, input [7:0] x, output reg [31:0] total = 1);
  always @(posedge clk) if (enable) total <= total * (total ^ x) + x;
endmodule

module instances (input clk, input [7:0] x, output [31:0] y);
  reg [7:0] turn = 1;
  always @(posedge clk) turn <= {turn[6:0], turn[7]};
  wire [255:0] totals;
  unit unit[7:0] (.clk(clk), .enable(turn), .x(x), .total(totals));
  assign y = totals[31:0] ^ totals[255:224];
endmodule

module ram (input clk, input write, input [9:0] address, input [31:0] data, output [31:0] word);
  reg [31:0] cells[0:1023];
  assign word = cells[address];
  always @(posedge clk) if (write) cells[address] <= data;
endmodule
