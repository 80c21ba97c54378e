// Two registers. A parity bit guards `guarded`, and raises `alarm` when it no longer fits. Nothing guards `bare`.
module register(input clk, input load, input [7:0] d, output [7:0] guarded, output reg [3:0] bare, output alarm);
  reg [7:0] value;
  reg parity;
  always @(posedge clk) if (load) begin
    value <= d;
    parity <= ^d;
    bare <= d[3:0];
  end
  assign guarded = value;
  assign alarm = parity != ^value;
endmodule
