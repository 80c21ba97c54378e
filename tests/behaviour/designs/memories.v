// Memories whose addresses differ in every data set, and often lie past the end.
module bank (
    input clk,
    input [2:0] enable,
    input [4:0] address,
    input [39:0] data,
    output [39:0] chased,
    output reg [69:0] constant
);
  reg [39:0] ram[0:23];
  reg [69:0] rom[0:19];
  reg [4:0] pointers[0:31];

  wire [4:0] pointer = pointers[address];
  wire [39:0] first = ram[pointer];
  assign chased = ram[first[4:0]] ^ first;
  always @(posedge clk) constant <= rom[address];

  // Where the two ports meet, the later one wins.
  always @(posedge clk) begin
    if (enable[0]) ram[address] <= data;
    if (enable[1]) ram[{address[4:1], data[0]}][7:0] <= ~data[7:0];
    if (enable[2]) ram[{address[4:1], data[0]}][39:30] <= first[9:0];
  end
endmodule

module memories (
    input clk,
    input [11:0] enable,
    input [19:0] address,
    input [39:0] data,
    output [159:0] chased,
    output [279:0] constant
);
  genvar g;
  generate
    for (g = 0; g < 4; g = g + 1) begin : place
      bank b (
          .clk(clk), .enable(enable[3*g+:3]), .address(address[5*g+:5]), .data(data),
          .chased(chased[40*g+:40]), .constant(constant[70*g+:70])
      );
    end
  endgenerate
endmodule
