// The program memory. Like a memory macro, it is not mapped to cells.
module rom (
    input  [7:0]  address,
    output [23:0] data
);
    reg [23:0] words [0:255];
    assign data = words[address];
endmodule
