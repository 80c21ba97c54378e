// Control logic with no arithmetic to speak of: a round-robin arbiter, a tag lookup and a packet parser with a CRC.
module control (
    input clk, rst,
    input [15:0] request,
    input [11:0] tag,
    input fill, valid,
    input [7:0] octet,
    output reg [15:0] grant,
    output reg [15:0] hits,
    output reg [2:0] state,
    output reg [15:0] crc
);
  reg [15:0] after, winner, next_after, next_crc;
  reg [16*12-1:0] tags;
  reg found;
  wire [15:0] late = request & after, asking = late != 0 ? late : request;
  integer i, j;

  always @* begin
    found = 0;
    next_crc = crc;
    for (i = 0; i < 16; i = i + 1) begin
      next_after[i] = found;
      winner[i] = asking[i] && !found;
      found = found || asking[i];
      hits[i] = tags[12*i+:12] == tag;
    end
    for (i = 0; i < 8; i = i + 1) next_crc = next_crc << 1 ^ (next_crc[15] ^ octet[i] ? 16'h1021 : 16'h0);
  end

  always @(posedge clk) begin
    grant <= winner;
    if (found) after <= next_after;
    for (j = 0; j < 16; j = j + 1) if (fill && grant[j] && hits == 0) tags[12*j+:12] <= tag;
    if (valid)
      case (state)
        0: if (octet == 8'h55) state <= 1;
        1: {state, crc} <= {octet == 8'hd5 ? 3'd2 : octet == 8'h55 ? 3'd1 : 3'd0, 16'hffff};
        2: if (octet == 8'h7d) state <= 3; else if (octet == 8'h7e) state <= 4; else crc <= next_crc;
        3: {state, crc} <= {3'd2, next_crc};
        4: state <= crc == 16'h1d0f ? 3'd0 : 3'd5;
        default: if (octet == 8'h7e) state <= 0;
      endcase
    if (rst) {grant, after, state} <= 0;
  end
endmodule
