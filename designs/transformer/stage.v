// One expert: a transformer stage in exact integer arithmetic, as specified in docs/transformer.md.
//
// A token takes six steps of one cycle each. Every weight has a multiplier of its own, so the parameters set the
// size: WIDTH * (2 * KEY + WIDTH + 2 * HIDDEN + 3) + CONTEXT * (KEY + WIDTH) multipliers.
// A vector is signed bytes, with element 0 in the lowest.

module stage #(
    parameter WIDTH = 4,   // elements of a token: 4 or 16
    parameter KEY = 2,     // elements of a query or a key
    parameter HIDDEN = 2,  // units of the feed-forward block
    parameter CONTEXT = 2  // tokens in the key/value cache
) (
    input clk,
    input rst,
    input start,
    input [8*WIDTH-1:0] token,
    output done,
    output reg [8*WIDTH-1:0] result,
    output reg [15:0] score,
    output reg [31:0] digest
);
  localparam VECTOR = 8 * WIDTH;
  localparam SHIFT = 6 + $clog2(WIDTH) / 2;

  // Where each matrix starts among the weights, in vectors.
  localparam BIAS = 0;
  localparam PROJECT = BIAS + 1;
  localparam UP = PROJECT + 2 * KEY + WIDTH;
  localparam DOWN = UP + HIDDEN;
  localparam ROUTER = DOWN + HIDDEN;
  localparam DEPTH = (ROUTER + 1) / 2;

  // After reset, copy a word of two vectors each cycle from the memory to the registers beside the multipliers.
  reg [2*VECTOR-1:0] weights[0:DEPTH-1];
  reg [2*VECTOR*DEPTH-1:0] placed;
  reg [$clog2(DEPTH)-1:0] address;
  reg loading;
  wire [2*VECTOR-1:0] word = weights[address];

  always @(posedge clk)
    if (rst) begin
      address <= 0;
      loading <= 1;
    end else if (address == DEPTH - 1) loading <= 0;
    else address <= address + 1;

  genvar g;
  for (g = 0; g < DEPTH; g = g + 1) begin : place
    always @(posedge clk) if (loading && address == g) placed[2*VECTOR*g+:2*VECTOR] <= word;
  end

  // Bit n is 1 while a token is in step n; `start` is step 0.
  reg [6:1] step;
  always @(posedge clk) step <= rst ? 6'b0 : {step[5:1], start};
  assign done = step[6];

  // Step 0: LayerNorm.
  wire [VECTOR-1:0] normal_next;
  wire [31:0] squares;
  reg [VECTOR-1:0] normal;
  layer_norm #(WIDTH) norm (.x(token), .bias(placed[VECTOR*BIAS+:VECTOR]), .y(normal_next), .squares(squares));
  always @(posedge clk) if (start) normal <= normal_next;

  // Step 1: the query, the key and the value. The newest entry of the cache is its lowest.
  wire [8*KEY-1:0] query_next, key;
  wire [VECTOR-1:0] value;
  wire [31:0] project_parity;
  reg [8*KEY-1:0] query;
  reg [8*KEY*CONTEXT-1:0] keys;
  reg [VECTOR*CONTEXT-1:0] values;
  reg [CONTEXT-1:0] filled;
  linear #(2 * KEY + WIDTH, WIDTH, SHIFT) project (
      .matrix(placed[VECTOR*UP-1:VECTOR*PROJECT]), .x(normal), .residual({8 * (2 * KEY + WIDTH) {1'b0}}),
      .y({value, key, query_next}), .parity(project_parity)
  );
  always @(posedge clk) if (step[1]) query <= query_next;
  always @(posedge clk)
    if (rst) {keys, values, filled} <= 0;
    else if (step[1]) begin
      keys   <= {keys, key};
      values <= {values, value};
      filled <= {filled, 1'b1};
    end

  // Step 2: how much to attend to each token of the cache.
  wire [20*CONTEXT-1:0] affinities;
  wire [8*CONTEXT-1:0] shares_next;
  wire [31:0] affinity_parity;
  reg [8*CONTEXT-1:0] shares;
  product #(CONTEXT, KEY) compare (.matrix(keys), .x(query), .sums(affinities), .parity(affinity_parity));
  softmax #(CONTEXT, SHIFT) share (.x(affinities), .filled(filled), .y(shares_next));
  always @(posedge clk) if (step[2]) shares <= shares_next;

  // Step 3: mix the values in those shares.
  wire [VECTOR*CONTEXT-1:0] values_by_element;
  wire [VECTOR-1:0] attended_next;
  wire [31:0] mix_parity;
  reg [VECTOR-1:0] attended;
  for (g = 0; g < WIDTH * CONTEXT; g = g + 1) begin : transpose
    assign values_by_element[8*g+:8] = values[VECTOR*(g%CONTEXT)+8*(g/CONTEXT)+:8];
  end
  linear #(WIDTH, CONTEXT, 7) mix (
      .matrix(values_by_element), .x(shares), .residual(normal), .y(attended_next), .parity(mix_parity)
  );
  always @(posedge clk) if (step[3]) attended <= attended_next;

  // Step 4: the first half of the feed-forward block.
  wire [8*HIDDEN-1:0] lifted, hidden_next;
  wire [31:0] up_parity;
  reg [8*HIDDEN-1:0] hidden;
  linear #(HIDDEN, WIDTH, SHIFT) up (
      .matrix(placed[VECTOR*DOWN-1:VECTOR*UP]), .x(attended), .residual({8 * HIDDEN{1'b0}}),
      .y(lifted), .parity(up_parity)
  );
  gelu activation[HIDDEN-1:0] (.x(lifted), .y(hidden_next));
  always @(posedge clk) if (step[4]) hidden <= hidden_next;

  // Step 5: its second half, and this expert's bid to the router.
  wire [VECTOR-1:0] result_next;
  wire [19:0] bid;
  wire [31:0] down_parity, bid_parity;
  linear #(WIDTH, HIDDEN, SHIFT) down (
      .matrix(placed[VECTOR*ROUTER-1:VECTOR*DOWN]), .x(hidden), .residual(attended),
      .y(result_next), .parity(down_parity)
  );
  product #(1, WIDTH) route (.matrix(placed[VECTOR*ROUTER+:VECTOR]), .x(attended), .sums(bid), .parity(bid_parity));
  always @(posedge clk) if (step[5]) {result, score} <= {result_next, bid[$clog2(WIDTH)+:16]};

  // The digest takes every sum before rounding, so that a fault in a multiplier's lowest bits shows too.
  reg [31:0] result_parity;
  integer i;
  always @* begin
    result_parity = 0;
    for (i = 0; i < WIDTH / 4; i = i + 1) result_parity = result_parity ^ result_next[32*i+:32];
  end

  always @(posedge clk)
    if (start) digest <= squares;
    else if (step[1]) digest <= digest ^ project_parity;
    else if (step[2]) digest <= digest ^ affinity_parity;
    else if (step[3]) digest <= digest ^ mix_parity;
    else if (step[4]) digest <= digest ^ up_parity;
    else if (step[5]) digest <= digest ^ down_parity ^ bid_parity ^ result_parity;
endmodule

// The dot product of two vectors of at most 16 elements.
module dot #(parameter LENGTH = 4) (
    input [8*LENGTH-1:0] a,
    input [8*LENGTH-1:0] b,
    output signed [19:0] sum
);
  reg signed [15+$clog2(LENGTH):0] total;
  integer i;
  always @* begin
    total = 0;
    for (i = 0; i < LENGTH; i = i + 1) total = total + $signed(a[8*i+:8]) * $signed(b[8*i+:8]);
  end
  assign sum = total;
endmodule

// A matrix, row by row, times a vector. `parity` is the XOR of the sums.
module product #(parameter ROWS = 4, parameter COLUMNS = 4) (
    input [8*COLUMNS*ROWS-1:0] matrix,
    input [8*COLUMNS-1:0] x,
    output [20*ROWS-1:0] sums,
    output signed [31:0] parity
);
  dot #(COLUMNS) row[ROWS-1:0] (.a(matrix), .b(x), .sum(sums));

  reg signed [19:0] folded;
  integer i;
  always @* begin
    folded = 0;
    for (i = 0; i < ROWS; i = i + 1) folded = folded ^ sums[20*i+:20];
  end
  assign parity = folded;
endmodule

// y = clamp(residual + (matrix * x >> SHIFT))
module linear #(parameter ROWS = 4, parameter COLUMNS = 4, parameter SHIFT = 7) (
    input [8*COLUMNS*ROWS-1:0] matrix,
    input [8*COLUMNS-1:0] x,
    input [8*ROWS-1:0] residual,
    output [8*ROWS-1:0] y,
    output [31:0] parity
);
  wire [20*ROWS-1:0] sums;
  product #(ROWS, COLUMNS) multiply (.matrix(matrix), .x(x), .sums(sums), .parity(parity));
  rescale #(SHIFT) row[ROWS-1:0] (.sum(sums), .offset(residual), .y(y));
endmodule

// y = clamp(offset + (sum >> SHIFT))
module rescale #(parameter SHIFT = 7) (
    input signed [19:0] sum,
    input signed [7:0] offset,
    output [7:0] y
);
  wire signed [20-SHIFT:0] wide = $signed(sum[19:SHIFT]) + offset;
  assign y = wide > 127 ? 8'h7f : wide < -128 ? 8'h80 : wide[7:0];
endmodule

// floor(2 ** PLACES * numerator / denominator), for a numerator below the denominator.
module fraction #(parameter BITS = 8, parameter PLACES = 8) (
    input [BITS-1:0] numerator,
    input [BITS-1:0] denominator,
    output reg [PLACES-1:0] quotient
);
  reg [BITS-1:0] remainder;
  reg [BITS+1:0] trial;
  integer i;
  always @* begin
    remainder = numerator;
    for (i = PLACES - 1; i >= 0; i = i - 1) begin
      trial = {remainder, 1'b0} - denominator;
      quotient[i] = !trial[BITS+1];
      remainder = quotient[i] ? trial : remainder << 1;
    end
  end
endmodule

// floor(sqrt(x)), a digit at a time.
module square_root (
    input [15:0] x,
    output reg [7:0] root
);
  reg [9:0] remainder;
  reg [10:0] trial;
  integer i;
  always @* begin
    root = 0;
    remainder = 0;
    for (i = 7; i >= 0; i = i - 1) begin
      remainder = {remainder, x[2*i+:2]};
      trial = remainder - {root, 2'b01};
      root = {root, !trial[10]};
      if (root[0]) remainder = trial;
    end
  end
endmodule

// Moves the mean to 0 and the standard deviation to 32, then adds the bias.
module layer_norm #(parameter WIDTH = 4) (
    input [8*WIDTH-1:0] x,
    input [8*WIDTH-1:0] bias,
    output [8*WIDTH-1:0] y,
    output [31:0] squares
);
  localparam LOG = $clog2(WIDTH);

  reg signed [7+LOG:0] total;
  reg [14+LOG:0] energy;
  wire [16*WIDTH-1:0] each_square;
  wire [20*WIDTH-1:0] scaled;
  integer i, j;
  always @* begin
    total = 0;
    for (i = 0; i < WIDTH; i = i + 1) total = total + $signed(x[8*i+:8]);
  end
  always @* begin
    energy = 0;
    for (j = 0; j < WIDTH; j = j + 1) energy = energy + each_square[16*j+:16];
  end
  assign squares = energy;

  wire [7:0] deviation;
  wire [8:0] gain;
  square_root root (.x(energy[LOG+:15] + 16'd32), .root(deviation));
  fraction #(8, 9) reciprocal (.numerator(8'd4), .denominator(deviation), .quotient(gain));
  centre element[WIDTH-1:0] (.x(x), .mean(total[LOG+:8]), .gain(gain), .square(each_square), .scaled(scaled));
  rescale #(6) add_bias[WIDTH-1:0] (.sum(scaled), .offset(bias), .y(y));
endmodule

// The two multipliers that LayerNorm has for each element.
module centre (
    input signed [7:0] x,
    input signed [7:0] mean,
    input [8:0] gain,
    output [15:0] square,
    output signed [19:0] scaled
);
  wire signed [8:0] distance = x - mean;
  wire signed [17:0] narrow = distance * $signed({1'b0, gain});
  assign square = distance * distance;
  assign scaled = narrow;
endmodule

// Shares of 128 that halve for every 8 << SHIFT below the greatest input. Entries that are not filled get none.
module softmax #(parameter LENGTH = 2, parameter SHIFT = 7) (
    input [20*LENGTH-1:0] x,
    input [LENGTH-1:0] filled,
    output [8*LENGTH-1:0] y
);
  localparam TOTAL = 8 + $clog2(LENGTH);
  localparam [63:0] EIGHTHS = {8'd139, 8'd152, 8'd165, 8'd180, 8'd197, 8'd214, 8'd234, 8'd255};

  reg signed [19-SHIFT:0] greatest;
  reg [19-SHIFT:0] gap;
  reg [TOTAL*LENGTH-1:0] powers;
  reg [TOTAL-1:0] total;
  integer i;
  always @* begin
    greatest = x[19:SHIFT];
    for (i = 1; i < LENGTH; i = i + 1)
      if (filled[i] && $signed(x[20*i+SHIFT+:20-SHIFT]) > greatest) greatest = x[20*i+SHIFT+:20-SHIFT];
    total = 1;
    for (i = 0; i < LENGTH; i = i + 1) begin
      gap = greatest - x[20*i+SHIFT+:20-SHIFT];
      powers[TOTAL*i+:TOTAL] = filled[i] && gap < 64 ? EIGHTHS[8*gap[2:0]+:8] >> gap[5:3] : 8'd0;
      total = total + powers[TOTAL*i+:TOTAL];
    end
  end

  genvar g;
  for (g = 0; g < LENGTH; g = g + 1) begin : entry
    fraction #(TOTAL, 7) divide (.numerator(powers[TOTAL*g+:TOTAL]), .denominator(total), .quotient(y[8*g+:7]));
    assign y[8*g+7] = 0;
  end
endmodule

// x * Phi(x / 32), rounded: it lies up to 5 below max(x, 0), by an amount that depends only on |x|.
module gelu (
    input signed [7:0] x,
    output [7:0] y
);
  wire [7:0] size = x < 0 ? -x : x;
  wire [2:0] dip = size < 2 ? 0 : size < 4 ? 1 : size < 6 ? 2 : size < 9 ? 3 : size < 14 ? 4 : size < 38 ? 5 :
                   size < 46 ? 4 : size < 54 ? 3 : size < 64 ? 2 : size < 80 ? 1 : 0;
  assign y = (x < 0 ? 8'd0 : x) - dip;
endmodule
