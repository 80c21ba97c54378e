// A made-up cell library, as simulation models.
module AND2 (input A, B, output Y); and (Y, A, B); endmodule
module OR2 (input A, B, output Y); or (Y, A, B); endmodule
module XOR2 (input A, B, output Y); xor (Y, A, B); endmodule
module INV (input A, output Y); not (Y, A); endmodule
module MUX2 (input A, B, S, output Y); assign Y = S ? B : A; endmodule
module DFF (input C, D, output reg Q); always @(posedge C) Q <= D; endmodule
module DFFR (input C, D, R, output reg Q); always @(posedge C or posedge R) if (R) Q <= 0; else Q <= D; endmodule
