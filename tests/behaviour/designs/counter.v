// A counter that can be reset, loaded and held.
module counter (
    input clk, rst, load, enable,
    input [11:0] value,
    output reg [11:0] count,
    output wraps
);
  initial count = 12'hffd;
  assign wraps = enable && count == 12'hfff;
  always @(posedge clk)
    if (rst) count <= 0;
    else if (load) count <= value;
    else if (enable) count <= count + 1;
endmodule
