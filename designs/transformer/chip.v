// A mixture-of-experts transformer: LAYERS pipelined layers of EXPERTS stages. See docs/transformer.md.
// `stage` comes from stage.v, or from its netlist.

module chip #(
    parameter LAYERS = 4,
    parameter EXPERTS = 8,  // at most 65,536
    parameter WIDTH = 4     // that of the stage
) (
    input clk,
    input rst,
    input start,
    input [8*WIDTH-1:0] token,
    output done,
    output [8*WIDTH-1:0] result,
    output [16*LAYERS-1:0] choices,
    output [32*LAYERS-1:0] checksums
);
  localparam VECTOR = 8 * WIDTH;

  // Entry n enters layer n.
  wire [LAYERS:0] starts;
  wire [VECTOR*(LAYERS+1)-1:0] tokens;
  assign starts[0] = start;
  assign tokens[VECTOR-1:0] = token;
  assign done = starts[LAYERS];
  assign result = tokens[VECTOR*LAYERS+:VECTOR];

  expert_layer #(.EXPERTS(EXPERTS), .VECTOR(VECTOR)) layer[LAYERS-1:0] (
      .clk(clk), .rst(rst), .start(starts[LAYERS-1:0]), .token(tokens[VECTOR*LAYERS-1:0]),
      .done(starts[LAYERS:1]), .result(tokens[VECTOR*(LAYERS+1)-1:VECTOR]), .choice(choices), .checksum(checksums)
  );
endmodule

// Every expert runs every token. A tree of routers picks the best bid and adds up the digests.
module expert_layer #(
    parameter EXPERTS = 8,
    parameter VECTOR = 32
) (
    input clk,
    input rst,
    input start,
    input [VECTOR-1:0] token,
    output reg done = 0,
    output reg [VECTOR-1:0] result = 0,
    output reg [15:0] choice = 0,
    output reg [31:0] checksum = 0
);
  // A bid is {done, result, score, expert's number, digest}. Bid n is the better of bids 2n + 1 and 2n + 2.
  localparam BID = 1 + VECTOR + 16 + 16 + 32;
  wire [BID*(2*EXPERTS-1)-1:0] bids;

  genvar n;
  generate
    for (n = 0; n < EXPERTS; n = n + 1) begin : expert
      localparam LEAF = BID * (EXPERTS - 1 + n);
      assign bids[LEAF+32+:16] = n;
      stage stage (
          .clk(clk), .rst(rst), .start(start), .token(token), .done(bids[LEAF+BID-1]),
          .result(bids[LEAF+64+:VECTOR]), .score(bids[LEAF+48+:16]), .digest(bids[LEAF+:32])
      );
    end
    for (n = 0; n < EXPERTS - 1; n = n + 1) begin : node
      router #(.VECTOR(VECTOR)) router (
          .left(bids[BID*(2*n+1)+:BID]), .right(bids[BID*(2*n+2)+:BID]), .best(bids[BID*n+:BID])
      );
    end
  endgenerate

  always @(posedge clk)
    if (rst) begin
      done <= 0;
      result <= 0;
      choice <= 0;
      checksum <= 0;
    end else begin
      done <= bids[BID-1];
      if (bids[BID-1]) begin
        result <= bids[64+:VECTOR];
        choice <= bids[32+:16];
        checksum <= bids[0+:32];
      end
    end
endmodule

// The higher score wins, and of two equal scores the lower expert's.
module router #(
    parameter VECTOR = 32
) (
    input  [VECTOR+64:0] left,
    input  [VECTOR+64:0] right,
    output [VECTOR+64:0] best
);
  wire [31:0] left_rank = {~left[63], left[62:48], ~left[47:32]};
  wire [31:0] right_rank = {~right[63], right[62:48], ~right[47:32]};

  assign best[VECTOR+64] = left[VECTOR+64] & right[VECTOR+64];
  assign best[VECTOR+63:32] = left_rank > right_rank ? left[VECTOR+63:32] : right[VECTOR+63:32];
  assign best[31:0] = left[31:0] + right[31:0];
endmodule
