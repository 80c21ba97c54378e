// Structural cells, on which Icarus Verilog knows as much as their tables do.
primitive flop(q, d, ck, r);
  output q; reg q; input d, ck, r;
  table
    // d ck   r  : q : next
       0 (01) 0  : ? : 0;
       1 (01) 0  : ? : 1;
       0 (0x) 0  : 0 : 0;
       1 (0x) 0  : 1 : 1;
       0 (x1) 0  : 0 : 0;
       1 (x1) 0  : 1 : 1;
       ? (?0) 0  : ? : -;
       ? (1x) 0  : ? : -;
       * ?    0  : ? : -;
       ? ?    1  : ? : 0;
       ? ?  (?0) : ? : -;
       ? ?  (0x) : 0 : 0;
  endtable
endprimitive
primitive hold(q, d, en);
  output q; reg q; input d, en;
  table
    0 1 : ? : 0;
    1 1 : ? : 1;
    ? 0 : ? : -;
    0 x : 0 : 0;
    1 x : 1 : 1;
  endtable
endprimitive
primitive pick(y, s, a, b);
  output y; input s, a, b;
  table
    1 0 ? : 0;
    1 1 ? : 1;
    0 ? 0 : 0;
    0 ? 1 : 1;
    ? 0 0 : 0;
    ? 1 1 : 1;
  endtable
endprimitive
`ifndef DELAY
`define DELAY
`endif
module dff(output Q, input D, CK, R);
  flop `DELAY (Q, D, CK, R);
endmodule
module latch(output Q, input D, EN);
  hold `DELAY (Q, D, EN);
endmodule
module mux(output Y, input S, A, B);
  pick (Y, S, A, B);
endmodule
module gate_clock(output GCK, input CK, EN);
  not (low, CK);
  hold (held, EN, low);
  and (GCK, CK, held);
endmodule
