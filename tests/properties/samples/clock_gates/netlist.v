module top (input clk, input [5:0] a, inout pad, output [3:0] y);
  supply1 power;
  GATE gate (.CK(clk), .E(a[0]), .T(1'b0), .G(gated), .VDD(power));
  SHIFT shift (.CK(gated), .D(a[1]), .Q0(y[0]), .Q1(y[1]));
  SCAN scan (.CK(clk), .D(y[1]), .SI(a[2]), .SE(a[3]), .S(a[4]), .R(a[5]), .Q(y[2]));
  PAD pads [1:0] (.A(y[2:1]), .EN(a[1:0]), .P(pad), .Y());
  assign y[3] = pad;
endmodule
