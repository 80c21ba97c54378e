// Yosys's cells for Icarus, with the delays that order events as gatec's contract does. State starts at 0. Levels act
// once the bench is awake, when no net is x any more, and edges once it is live, after the first inputs have settled.

module \$_MUX_ (input A, B, S, output Y);
  assign Y = S ? B : A;
endmodule

module \$_DFFE_PP_ (input D, C, E, output reg Q = 0);
  always @(posedge C) if (bench.live && E) Q <= #10 D;
endmodule

module \$_DFF_P_ (input D, C, output reg Q = 0);
  always @(posedge C) if (bench.live) Q <= #10 D;
endmodule

module \$_DFF_N_ (input D, C, output reg Q = 0);
  always @(negedge C) if (bench.live) Q <= #10 D;
endmodule

module reset_flip_flop #(parameter VALUE = 0) (input D, C, R, output reg Q = 0);
  always @(posedge C) if (bench.live && !R) Q <= #10 D;
  always @(R or bench.awake) if (bench.awake && R) Q <= #10 VALUE;
endmodule

module \$_DFF_PP0_ (input D, C, R, output Q);
  reset_flip_flop #(0) state (D, C, R, Q);
endmodule

module \$_DFF_PP1_ (input D, C, R, output Q);
  reset_flip_flop #(1) state (D, C, R, Q);
endmodule

module \$_DLATCH_P_ (input E, D, output reg Q = 0);
  always @(E or D or bench.awake) if (bench.awake && E) Q <= #10 D;
endmodule

module \$_DLATCH_N_ (input E, D, output Q);
  \$_DLATCH_P_ state (~E, D, Q);
endmodule
