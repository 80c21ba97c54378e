// A little of everything whose order within a time step a testbench can see.
module chip (clk, other, reset_n, enable, d, wide, count, fallen, crossed, sum, clk_out, gated, half, slow, wide_q,
             pad, floating, unused, \a.b[0] , \reg , VPWR, VGND);
    input clk, other, reset_n, enable;
    input [0:3] d;
    input [131:2] wide;
    output reg [7:0] count = 0;
    output reg [3:0] fallen = 0;
    output [7:0] crossed;
    output signed [4:0] sum;
    output clk_out, gated;
    output reg half = 0;
    output reg [3:0] slow = 0;
    output reg [129:0] wide_q = 0;
    inout [1:2] pad;
    output floating, unused;
    input \a.b[0] ;
    output \reg ;
    inout VPWR, VGND;

    always @(posedge clk or negedge reset_n) if (!reset_n) count <= 0; else count <= count + {4'd0, d};
    always @(negedge clk) fallen <= count[3:0] ^ d;
    always @(posedge clk) half <= !half;
    always @(posedge half) slow <= slow + 4'd3;
    always @(posedge gated) wide_q <= {wide_q[128:0], pad[1]} ^ wide;
    stages stages (other, count, crossed);

    reg is_open = 0;
    always @(negedge clk) is_open <= enable;
    assign gated = clk & is_open, clk_out = clk;
    assign sum = {1'b0, d} - {1'b0, count[3:0]};
    assign pad[1] = enable ? count[0] : 1'bz;
    bufif0 (pad[2], count[1], enable), (floating, count[2], \a.b[0] );
    assign \reg = \a.b[0] & VPWR & !VGND & pad[2];
endmodule

module stages (input clk, input [7:0] d, output [7:0] q);
    genvar i;
    for (i = 0; i < 2; i = i + 1) begin : stage
        reg [8:1] held = 0;
    end
    always @(posedge clk) {stage[1].held, stage[0].held} <= {stage[0].held, d};
    wire \odd.name = ^q;
    assign q = stage[1].held;
endmodule
