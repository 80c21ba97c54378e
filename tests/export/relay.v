module relay (input clk, input [7:0] d, output reg [7:0] q = 0, output [7:0] through);
    always @(posedge clk) q <= d;
    assign through = d ^ q;
endmodule
