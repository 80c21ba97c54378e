// Steps `top` through the cycles in stimulus.hex, and prints its outputs.
module bench;
  parameter CYCLES = 1, INPUT_BITS = 1, OUTPUT_BITS = 1;
  localparam SETTLE = 10000;

  reg clk = 0, awake = 0, live = 0;
  reg [INPUT_BITS-1:0] stimulus [0:CYCLES-1];
  reg [INPUT_BITS-1:0] in;
  wire [OUTPUT_BITS-1:0] out;
  integer cycle;

  top chip (clk, in, out);

  initial begin
    $readmemh("stimulus.hex", stimulus);
    for (cycle = 0; cycle < CYCLES; cycle = cycle + 1) begin
      in = stimulus[cycle];
      #SETTLE awake = 1;
      #SETTLE live = 1;
      $display("%0d", out);
      #SETTLE clk = 1;
      #SETTLE clk = 0;
      #SETTLE;
    end
  end
endmodule
