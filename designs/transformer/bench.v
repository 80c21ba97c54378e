// Runs one data set on an event-driven simulator, and compares every cycle with the C model.
// weights.hex has every expert's memory in turn. A line of vectors.hex is one cycle: the inputs, then the outputs.

module bench;
  parameter LAYERS = 4, EXPERTS = 8, WIDTH = 4, DEPTH = 7;

  reg clk = 0, rst, start, expected_done;
  reg [8*WIDTH-1:0] token, expected_result;
  reg [16*LAYERS-1:0] expected_choices;
  reg [32*LAYERS-1:0] expected_checksums;
  wire done;
  wire [8*WIDTH-1:0] result;
  wire [16*LAYERS-1:0] choices;
  wire [32*LAYERS-1:0] checksums;
  chip #(.LAYERS(LAYERS), .EXPERTS(EXPERTS), .WIDTH(WIDTH)) chip (
      .clk(clk), .rst(rst), .start(start), .token(token),
      .done(done), .result(result), .choices(choices), .checksums(checksums)
  );

  reg [16*WIDTH-1:0] image[0:LAYERS*EXPERTS*DEPTH-1];
  initial $readmemh("weights.hex", image);

  genvar l, e;
  for (l = 0; l < LAYERS; l = l + 1) begin : each_layer
    for (e = 0; e < EXPERTS; e = e + 1) begin : each_expert
      integer row;
      initial #1
        for (row = 0; row < DEPTH; row = row + 1)
          chip.layer[l].expert[e].stage.weights[row] = image[(l*EXPERTS+e)*DEPTH+row];
    end
  end

  integer file, cycle = 0;
  initial begin
    file = $fopen("vectors.hex", "r");
    while ($fscanf(file, "%h %h %h %h %h %h %h", rst, start, token,
                   expected_done, expected_result, expected_choices, expected_checksums) == 7) begin
      #10;
      if ({done, result, choices, checksums} !== {expected_done, expected_result, expected_choices, expected_checksums})
        $fatal(1, "cycle %0d differs from the model: %h %h %h %h", cycle, done, result, choices, checksums);
      clk = 1;
      #10 clk = 0;
      cycle = cycle + 1;
    end
    $display("%0d cycles exact", cycle);
    $finish;
  end
endmodule
