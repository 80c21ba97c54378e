// A 32-bit processor whose program and data share one RAM. Every word is an instruction, so any image is a program.
//
// An instruction is {operation[2:0], d[2:0], s[2:0], 7'bx, value[15:0]}. Word 0 says how many to run before `done`.
module core (input clk, input rst, output done, output reg [31:0] digest);
  localparam SET = 0, ADD = 1, XOR = 2, MULTIPLY = 3, SHIFT = 4, LOAD = 5, STORE = 6, JUMP_IF_LESS = 7;

  reg [31:0] ram[0:255];
  reg [255:0] registers;
  reg [15:0] left;
  reg [6:0] pc;

  wire [31:0] instruction = ram[rst ? 8'd0 : {1'b0, pc}];
  wire [2:0] operation = instruction[31:29], d = instruction[28:26], s = instruction[25:23];
  wire [15:0] value = instruction[15:0];
  wire [31:0] a = registers[32*d+:32], b = registers[32*s+:32];
  wire [7:0] address = {1'b1, b[6:0] + value[6:0]};
  wire [31:0] result = operation == SET ? {value, ~value} : operation == ADD ? a + b : operation == XOR ? a ^ b ^ value
                     : operation == MULTIPLY ? a * b : operation == SHIFT ? a >> b[4:0] : ram[address];
  assign done = !rst && left == 0;

  always @(posedge clk)
    if (rst) begin
      {registers, digest} <= 0;
      pc <= 1;
      left <= value;
    end else if (!done) begin
      if (operation == STORE) ram[address] <= a;
      else if (operation != JUMP_IF_LESS) registers[32*d+:32] <= result;
      pc <= operation == JUMP_IF_LESS && a < b ? value[6:0] : pc + 7'd1;
      digest <= {digest[30:0], digest[31]} ^ result;
      left <= left - 16'd1;
    end
endmodule
