// The cells of the random netlists. In Icarus, a clock that is stuck at 1 would rise at time 0, from x.
`ifndef STARTED
`define STARTED 1
`endif
module dff(input CK, D, output reg Q = 0);
  always @(posedge CK) if (`STARTED) Q <= D;
endmodule
module dffn(input CK, D, output Q, QN);
  reg held = 1;
  always @(negedge CK) if (`STARTED) held <= D;
  assign Q = held, QN = !held;
endmodule
module dffr(input CK, D, R, output reg Q = 0);
  always @(posedge CK or posedge R) if (R) Q <= 0; else if (`STARTED) Q <= D;
endmodule
module aoi(input A, B, C, output Y);
  assign Y = !(A & B | C);
endmodule
module mux(input S, A, B, output Y);
  assign Y = S ? A : B;
endmodule
module tie(output Y);
  assign Y = 1;
endmodule
