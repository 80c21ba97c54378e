// Sixteen registers with logic of their own, of which `choice` lets one move, and a memory.
module banks (input clk, rst, input [3:0] choice, input [15:0] d, input [69:0] wide,
              output [15:0] chosen, word, output [69:0] echo, output odd);
  wire [255:0] all;
  genvar i;
  for (i = 0; i < 16; i = i + 1) begin : bank
    reg [15:0] r;
    always @(posedge clk) if (rst) r <= i; else if (choice == i) r <= r + {r[2:0], r[15:3]} + 16'd41;
    assign all[16*i+:16] = r;
  end
  reg [15:0] ram[0:11];
  always @(posedge clk) if (d[0]) ram[d[4:1]] <= chosen ^ d;
  assign chosen = all[16*choice+:16], word = ram[d[8:5]], echo = ~wide, odd = ^d;
endmodule
