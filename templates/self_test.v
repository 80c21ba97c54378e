// What `gatec doctor` runs on each device: repeated blocks with state, arithmetic and a memory.
module cell_of_sums (input clk, input [2:0] address, input [7:0] x, output [7:0] y);
  reg [7:0] sums[0:7];
  reg [7:0] last;
  assign y = sums[address] ^ last;
  always @(posedge clk) begin
    sums[address] <= sums[address] + x;
    last <= x;
  end
endmodule

module self_test (input clk, input [2:0] address, input [63:0] x, output [63:0] y);
  cell_of_sums unit[7:0] (.clk(clk), .address(address), .x(x), .y(y));
endmodule
