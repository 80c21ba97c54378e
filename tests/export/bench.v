// Two chips, and a relay on a clock that one of them puts out.
`timescale 1ns / 1ps
module bench;
    reg clk = 0, other = 0, reset_n = 1, enable = 0, select = 0, own_half = 0;
    reg [3:0] d = 1;
    reg [129:0] wide = 130'h2_0123_4567_89ab_cdef_0f1e_2d3c_4b5a_6978;
    reg [15:0] dice = 7;
    reg [7:0] at_clk_out = 0, at_gated = 0, at_own_half = 0;
    reg [3:0] at_half = 0;
    wire [7:0] count, crossed, second_count, relayed, through;
    wire [3:0] fallen, slow;
    wire signed [4:0] sum;
    wire [129:0] wide_q;
    wire [1:0] pad;
    wire clk_out, gated, half, floating, unused, named;
    wire power = 1, ground = 0;
    assign pad[1] = enable ? 1'bz : dice[3];
    pullup (pad[0]), (floating);

    chip first (clk, other, reset_n, enable, d, wide, count, fallen, crossed, sum, clk_out, gated, half, slow, wide_q,
                pad, floating, unused, select, named, power, ground);
    // verilator lint_off PINMISSING
    chip second (.clk(gated), .other(1'b0), .reset_n(1'b1), .enable(1'b1), .d(through[3:0]), .wide(130'd0),
                 .\a.b[0] (1'b0), .count(second_count));
    relay relay (.clk(clk_out), .d(count), .q(relayed), .through(through));

    always #5 clk = !clk;
    always #15 other = !other;
    always @(posedge clk) begin
        dice <= dice * 25173 + 13849;
        {enable, d} <= dice[15:11];
        wide <= {wide[128:0], dice[9]};
        own_half <= !own_half;
        $display("%0d edge %h %h %h %h %0d", $time, count, fallen, crossed, second_count, sum);
    end
    always @(posedge clk_out) at_clk_out <= count;
    always @(posedge gated) at_gated <= wide_q[7:0];
    always @(posedge half) at_half <= slow;
    always @(posedge own_half) at_own_half <= count;

    initial begin
        repeat (60) begin
            @(negedge clk) #1 select = dice[7];
            reset_n = dice[6:4] != 0;
            #1 reset_n = 1;
            #1 $display("%0d %h %h %h %0d %h %h %h", $time, count, fallen, crossed, first.sum, slow, wide_q, through);
            $display("    %b %b %b %h %h %h %h", pad, floating, named, at_clk_out, at_gated, at_half, at_own_half);
            $display("    %h %b %b %b", first.stages.stage[0].held[4:1], first.stages.\odd.name ,
                     first.is_open, first.d[0]);
        end
        $finish;
    end
endmodule
