// A 16-bit processor with four registers, which runs one instruction a cycle from a ROM.
//
// An instruction is {operation[3:0], d[1:0], s[1:0], value[15:0]}. Programs check their own results: `done` rises at
// a STOP or at a CHECK that fails, and `passed` tells which it was.
module processor (
    input             clk,
    input             rst,
    input             stall,
    output reg [7:0]  pc,
    output     [15:0] result,
    output            done,
    output reg        passed
);
    localparam SET = 1, ADD = 2, SUB = 3, XOR = 4, JUMP_UNLESS_ZERO = 5, CHECK = 6, STOP = 7;

    wire [23:0] instruction;
    wire [3:0]  operation = instruction[23:20];
    wire [15:0] value = instruction[15:0];
    wire [15:0] left, right, sum;

    reg stopped;
    assign done = stopped && !rst;

    wire running = !rst && !stall && !stopped;
    wire writes = operation == SET || operation == ADD || operation == SUB || operation == XOR;
    assign result = operation == SET ? value : operation == XOR ? left ^ right : writes ? sum : left;

    rom rom (.address(pc), .data(instruction));
    register_file registers (
        .clk(clk), .d(instruction[19:18]), .s(instruction[17:16]), .left(left), .right(right),
        .write(running && writes), .written(result)
    );
    adder adder (.a(left), .b(right), .subtract(operation == SUB), .sum(sum));

    always @(posedge clk)
        if (rst) {pc, stopped, passed} <= 0;
        else if (running) begin
            if (operation == STOP) {stopped, passed} <= 2'b11;
            else if (operation == CHECK && left != value) stopped <= 1;
            else pc <= operation == JUMP_UNLESS_ZERO && left != 0 ? value[7:0] : pc + 8'd1;
        end
endmodule

module register_file (
    input         clk,
    input  [1:0]  d,
    input  [1:0]  s,
    input         write,
    input  [15:0] written,
    output [15:0] left,
    output [15:0] right
);
    reg [15:0] r0, r1, r2, r3;

    assign left = d[1] ? (d[0] ? r3 : r2) : (d[0] ? r1 : r0);
    assign right = s[1] ? (s[0] ? r3 : r2) : (s[0] ? r1 : r0);

    always @(posedge clk)
        if (write)
            case (d)
                0: r0 <= written;
                1: r1 <= written;
                2: r2 <= written;
                3: r3 <= written;
            endcase
endmodule

// Four groups of four bits. A group makes a carry, or passes on the one that it is given, or neither.
module adder (
    input  [15:0] a,
    input  [15:0] b,
    input         subtract,
    output [15:0] sum
);
    wire [15:0] addend = subtract ? ~b : b;
    wire [3:0] makes, passes, carry;

    lookahead lookahead (.makes(makes[2:0]), .passes(passes[2:0]), .first(subtract), .carry(carry));

    genvar group;
    generate
        for (group = 0; group < 4; group = group + 1) begin : groups
            wire [4:0] alone = a[4*group +: 4] + addend[4*group +: 4];
            assign makes[group] = alone[4];
            assign passes[group] = alone == 15;
            assign sum[4*group +: 4] = alone[3:0] + carry[group];
        end
    endgenerate
endmodule

module lookahead (
    input  [2:0] makes,
    input  [2:0] passes,
    input        first,
    output [3:0] carry
);
    assign carry[0] = first;
    assign carry[1] = makes[0] | passes[0] & first;
    assign carry[2] = makes[1] | passes[1] & makes[0] | &passes[1:0] & first;
    // The bug that the tutorial finds: the last term, &passes & first, is missing.
    assign carry[3] = makes[2] | passes[2] & makes[1] | &passes[2:1] & makes[0];
endmodule
