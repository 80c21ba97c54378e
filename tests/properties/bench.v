// Steps `top` through the cycles in stimulus.hex, in several copies that are a data set each, and prints its outputs.
module bench;
  parameter DATASETS = 1, CYCLES = 1, INPUT_BITS = 1, OUTPUT_BITS = 1;
  localparam SETTLE = 10000;

  reg clk = 0, awake = 0, live = 0;
  reg [INPUT_BITS-1:0] stimulus [0:CYCLES*DATASETS-1];
  reg [INPUT_BITS-1:0] in [0:DATASETS-1];
  wire [OUTPUT_BITS-1:0] out [0:DATASETS-1];
  integer cycle, dataset;

  for (genvar copy = 0; copy < DATASETS; copy = copy + 1) top chip (clk, in[copy], out[copy]);

  initial begin
    $readmemh("stimulus.hex", stimulus);
    for (cycle = 0; cycle < CYCLES; cycle = cycle + 1) begin
      for (dataset = 0; dataset < DATASETS; dataset = dataset + 1) in[dataset] = stimulus[cycle * DATASETS + dataset];
      #SETTLE awake = 1;
      #SETTLE live = 1;
      for (dataset = 0; dataset < DATASETS; dataset = dataset + 1) $display("%0d", out[dataset]);
      #SETTLE clk = 1;
      #SETTLE clk = 0;
      #SETTLE;
    end
  end
endmodule
