// Blocks with a rising edge, a latch, a falling edge, an asynchronous reset and a clock made by a flip-flop.
module phases (input clk, rst_n, input [7:0] x, output reg [7:0] fallen, output [7:0] mixed);
  reg [7:0] risen, latched, slow;
  reg half;
  always @(posedge clk or negedge rst_n)
    if (!rst_n) risen <= 8'h5a;
    else risen <= risen + x;
  always @* if (clk) latched = risen + slow;
  always @(negedge clk) fallen <= fallen + risen;
  always @(posedge clk) half <= ~half;
  always @(posedge half) slow <= slow + fallen;
  assign mixed = latched ^ slow ^ risen;
endmodule

module clocking (input clk, input [7:0] rst_n, x, output [63:0] fallen, mixed);
  phases unit[7:0] (.clk(clk), .rst_n(rst_n), .x({fallen[55:0], x}), .fallen(fallen), .mixed(mixed));
endmodule
