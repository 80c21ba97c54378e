// A SIZE x SIZE array of tensor cores. Each adds the product of two 4 x 4 matrices of bytes to its own 4 x 4 sums in
// every cycle, so the array multiplies a matrix of 4 * SIZE rows by one of 4 * SIZE columns.
//
// The 4 x 4 pieces of the left matrix travel east, and enter row r of cores r cycles late; those of the right matrix
// travel south alike. While `drain` is high the sums move south, one core a cycle, and zeros follow them in.
// Element (i, j) of a piece is its field 4 * i + j.
module tensor_cores #(parameter SIZE = 16) (
    input                 clk,
    input                 drain,
    input  [128*SIZE-1:0] west,
    input  [128*SIZE-1:0] north,
    output [384*SIZE-1:0] south
);
    wire [127:0] a   [0:SIZE-1][0:SIZE];
    wire [127:0] b   [0:SIZE][0:SIZE-1];
    wire [383:0] sum [0:SIZE][0:SIZE-1];

    genvar r, c;
    generate
        for (r = 0; r < SIZE; r = r + 1) begin : rim
            assign a[r][0] = west[128*r +: 128];
            assign b[0][r] = north[128*r +: 128];
            assign sum[0][r] = 0;
            assign south[384*r +: 384] = sum[SIZE][r];
        end
        for (r = 0; r < SIZE; r = r + 1) begin : row
            for (c = 0; c < SIZE; c = c + 1) begin : column
                tensor_core core (
                    .clk(clk), .drain(drain),
                    .a(a[r][c]), .a_next(a[r][c+1]), .b(b[r][c]), .b_next(b[r+1][c]),
                    .sum_above(sum[r][c]), .sum(sum[r+1][c])
                );
            end
        end
    endgenerate
endmodule

module tensor_core (
    input              clk,
    input              drain,
    input      [127:0] a,
    input      [127:0] b,
    input      [383:0] sum_above,
    output reg [127:0] a_next,
    output reg [127:0] b_next,
    output     [383:0] sum
);
    always @(posedge clk) begin
        a_next <= a;
        b_next <= b;
    end

    genvar i, j;
    generate
        for (i = 0; i < 4; i = i + 1) begin : row
            for (j = 0; j < 4; j = j + 1) begin : column
                dot_product dot (
                    .clk(clk), .drain(drain),
                    .x(a[32*i +: 32]), .y({b[96+8*j +: 8], b[64+8*j +: 8], b[32+8*j +: 8], b[8*j +: 8]}),
                    .sum_above(sum_above[24*(4*i+j) +: 24]), .sum(sum[24*(4*i+j) +: 24])
                );
            end
        end
    endgenerate
endmodule

module dot_product (
    input                    clk,
    input                    drain,
    input             [31:0] x,
    input             [31:0] y,
    input  signed     [23:0] sum_above,
    output reg signed [23:0] sum
);
    wire signed [15:0] p0 = $signed(x[7:0]) * $signed(y[7:0]);
    wire signed [15:0] p1 = $signed(x[15:8]) * $signed(y[15:8]);
    wire signed [15:0] p2 = $signed(x[23:16]) * $signed(y[23:16]);
    wire signed [15:0] p3 = $signed(x[31:24]) * $signed(y[31:24]);
    wire signed [17:0] total = (p0 + p1) + (p2 + p3);

    always @(posedge clk) sum <= drain ? sum_above : sum + total;
endmodule
