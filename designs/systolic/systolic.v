// A weight-stationary systolic array: sums = activations x weights + biases, with 8-bit values and 24-bit sums.
//
// While `load` is high the weights ride down the columns on the sum wires, last row first. After that, row r takes
// its element of each vector r cycles late, column c takes its bias c cycles late, and the sums leave the bottom
// SIZE cycles after their biases entered.
module systolic #(parameter SIZE = 128) (
    input                clk,
    input                load,
    input  [8*SIZE-1:0]  west,
    input  [24*SIZE-1:0] north,
    output [24*SIZE-1:0] south
);
    wire [7:0]  activation [0:SIZE-1][0:SIZE];
    wire [23:0] sum        [0:SIZE][0:SIZE-1];

    genvar r, c;
    generate
        for (r = 0; r < SIZE; r = r + 1) begin : rim
            assign activation[r][0] = west[8*r +: 8];
            assign sum[0][r] = north[24*r +: 24];
            assign south[24*r +: 24] = sum[SIZE][r];
        end
        for (r = 0; r < SIZE; r = r + 1) begin : row
            for (c = 0; c < SIZE; c = c + 1) begin : column
                systolic_element element (
                    .clk(clk), .load(load),
                    .west(activation[r][c]), .east(activation[r][c+1]), .north(sum[r][c]), .south(sum[r+1][c])
                );
            end
        end
    endgenerate
endmodule

module systolic_element (
    input             clk,
    input             load,
    input      [7:0]  west,
    input      [23:0] north,
    output reg [7:0]  east,
    output reg [23:0] south
);
    reg [7:0] weight;
    wire signed [15:0] product = $signed(west) * $signed(weight);

    always @(posedge clk) begin
        east <= west;
        south <= load ? north : north + {{8{product[15]}}, product};
        if (load) weight <= north[7:0];
    end
endmodule
