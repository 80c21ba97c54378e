// Something of everything that a waveform must get right, in cells that repeat and feed each other.
module filter (input clk, input [7:0] x, output [7:0] y);
  reg [7:0] older = 0;
  wire [7:0] product = x * older;
  always @(posedge clk) older <= x + 8'd3;
  assign y = product ^ x;
endmodule

module tile (input clk, input gated, input clear, input [7:0] a, input [7:0] b, output [7:0] sum, output [7:0] through);
  reg [7:0] total = 0, falling = 0, slow = 0;
  reg [0:3] rising_range = 0;
  reg [3:0] open_low = 0, open_high = 0;
  reg half = 0;
  reg [7:0] ram [4:11];
  integer i;
  initial for (i = 4; i < 12; i = i + 1) ram[i] = 0;

  wire [7:0] mixed;
  wire [7:0] product = a * total;
  wire [7:0] word = ram[4'd4 + total[2:0]];
  wire [7:0] chained = ram[4'd4 + word[2:0]];
  wire [7:0] inverse = ~total;
  filter smooth (.clk(clk), .x(b), .y(mixed));

  always @(posedge clk) total <= product + mixed + chained + 8'd37;
  always @(posedge clk) if (b[0]) ram[4'd4 + a[2:0]] <= a ^ total;
  always @(negedge clk) falling <= total;
  always @(posedge gated or posedge clear) if (clear) slow <= 0; else slow <= slow + a;
  always @(posedge clk) half <= ~half;
  always @(posedge half) rising_range <= total[3:0];
  always @* if (!clk) open_low <= b[7:4];
  always @* if (clk) open_high <= open_low;

  assign sum = total;
  assign through = a + (falling ^ slow ^ {open_high, rising_range});
endmodule

module top (input clk, input enable, input [2:0] clear, input [7:0] a, input [69:0] wide, input spare, output [7:0] y);
  reg passing = 0;
  always @* if (!clk) passing <= enable;
  wire gated = clk & passing;

  reg [69:0] kept = 0;
  reg [69:0] log [0:1];
  initial begin log[0] = 0; log[1] = 0; end
  always @(posedge clk) begin
    kept <= wide;
    log[a[0]] <= kept;
  end
  wire [69:0] logged = log[a[1]];

  wire [7:0] \odd/name[3] = a ^ logged[69:62];
  wire TX = a[0] & enable;
  wire [5:-2] stuck = {a[1:0], 3'b101, a[2], a[3] & ~a[3], spare};

  wire [39:0] sums, throughs;
  assign sums[7:0] = kept[7:0];
  assign throughs[7:0] = \odd/name[3] ;
  genvar k;
  generate
    for (k = 0; k < 4; k = k + 1) begin : row
      tile unit (.clk(clk), .gated(gated), .clear(&clear), .a(throughs[8*k +: 8]), .b(sums[8*k +: 8]),
                 .sum(sums[8*k+8 +: 8]), .through(throughs[8*k+8 +: 8]));
    end
  endgenerate
  assign y = sums[39:32] ^ throughs[39:32] ^ stuck;
endmodule
