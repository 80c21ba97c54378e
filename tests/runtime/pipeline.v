// A chain of stages with a table and a memory each. chip.py holds its model.
module stage(input clk, input rst, input [7:0] d, input [3:0] a, output reg [7:0] q);
  reg [7:0] rom [0:15];
  reg [7:0] ram [0:15];
  always @(posedge clk) begin
    ram[a] <= d;
    q <= rst ? 8'd0 : (q + d) ^ rom[a] ^ ram[a];
  end
endmodule

module pipeline(
  input clk, input rst, input vdd, input [7:0] d, input [3:0] a, input [69:0] w,
  output [7:0] y, output [69:0] z, output [7:0] first, output done, output [1:0] code, output [4:0] ticks
);
  localparam STAGES = 12;
  wire [8 * STAGES + 7:0] link;
  reg [4:0] count = 5;
  genvar i;
  generate for (i = 0; i < STAGES; i = i + 1) begin : s
    stage u(clk, rst, link[8 * i +: 8], a, link[8 * i + 8 +: 8]);
  end endgenerate
  always @(posedge clk) count <= count + 5'd1;
  assign link[7:0] = d;
  assign y = link[8 * STAGES +: 8];
  assign z = ~w;
  assign first = link[15:8];
  assign done = &y[3:0];
  assign code = y[5:4];
  assign ticks = count;
endmodule
