// Enough logic for several waves of several chunks, with values that pass between them.
module products (input clk, input [31:0] a, b, output reg [63:0] total, output [31:0] now);
  reg [31:0] held;
  wire [63:0] product = a * held;
  assign now = product[47:16] * b;
  always @(posedge clk) begin
    held  <= b ^ total[40:9];
    total <= total + product;
  end
endmodule
