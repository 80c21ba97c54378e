// While `on`, nearly every net changes in each cycle. There are more nets than two pages of a sweep hold.
module churn (input clk, on, input [31:0] d, output [39:0] word, output odd);
  reg [1499:0] r;
  reg [39:0] ram[0:11];
  wire [1499:0] s = {r[700:0], r[1499:701]} ^ (r >> 3 & ~r << 11 | r >> 500 & r << 1) ^ {47{d}};
  assign word = ram[s[3:0]], odd = ^s[99:0];
  always @(posedge clk) if (on) begin
    r <= s ^ (s >> 901 & ~s << 2) ^ word;
    if (s[9]) ram[r[7:4]] <= s[1039:1000];
  end
endmodule
