// Memories of 256 bytes in words of several widths, which all take the same write of a byte.
module bytes #(parameter BYTES = 1) (input clk, input we, input [7:0] a, input [7:0] d, output [7:0] q);
  reg [8 * BYTES - 1:0] ram [0:256 / BYTES - 1];
  wire [8 * BYTES - 1:0] word = ram[a / BYTES];
  always @(posedge clk) if (we) ram[a / BYTES] <= word & ~(255 << 8 * (a % BYTES)) | d << 8 * (a % BYTES);
  assign q = word >> 8 * (a % BYTES);
endmodule

module memories(input clk, input we, input stop, input [7:0] a, input [7:0] d, output [31:0] q, output [7:0] ticks,
                output done, output [11:0] t);
  reg [7:0] count = 0;
  reg [11:0] rom [0:3];
  always @(posedge clk) count <= count + 8'd1;
  bytes #(1) w8(clk, we, a, d, q[7:0]);
  bytes #(4) w32(clk, we, a, d, q[15:8]);
  bytes #(8) w64(clk, we, a, d, q[23:16]);
  bytes #(16) w128(clk, we, a, d, q[31:24]);
  assign ticks = count, done = stop, t = rom[a[1:0]];
endmodule
