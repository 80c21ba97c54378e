// A SIZE x SIZE mesh of sites, as on a wafer. Each has a core, a router, and a link each way to its four neighbours.
//
// Nothing is routed at run time. A site steps through its own `schedule` memory, whose words say what each link
// carries in that cycle and what the core does. schedule.py writes the schedules of a matrix product.
module mesh #(parameter SIZE = 32) (
    input                clk,
    input                rst,
    input  [24*SIZE-1:0] west,
    input  [24*SIZE-1:0] north,
    output [24*SIZE-1:0] east
);
    // Each link is indexed by its row or column, and then by the boundary that it crosses.
    wire [23:0] eastward  [0:SIZE-1][0:SIZE];
    wire [23:0] westward  [0:SIZE-1][0:SIZE];
    wire [23:0] southward [0:SIZE-1][0:SIZE];
    wire [23:0] northward [0:SIZE-1][0:SIZE];

    genvar r, c;
    generate
        for (r = 0; r < SIZE; r = r + 1) begin : rim
            assign eastward[r][0] = west[24*r +: 24];
            assign southward[r][0] = north[24*r +: 24];
            assign westward[r][SIZE] = 0;
            assign northward[r][SIZE] = 0;
            assign east[24*r +: 24] = eastward[r][SIZE];
        end
        for (r = 0; r < SIZE; r = r + 1) begin : row
            for (c = 0; c < SIZE; c = c + 1) begin : column
                mesh_site #(.STEPS(7 * SIZE)) site (
                    .clk(clk), .rst(rst),
                    .arriving({eastward[r][c], northward[c][r+1], westward[r][c+1], southward[c][r]}),
                    .leaving({westward[r][c], southward[c][r+1], eastward[r][c+1], northward[c][r]})
                );
            end
        end
    endgenerate
endmodule

// Links are in the order north, east, south, west, from the low bits up.
module mesh_site #(parameter STEPS = 2) (
    input         clk,
    input         rst,
    input  [95:0] arriving,
    output [95:0] leaving
);
    reg [19:0] schedule [0:STEPS-1];
    reg [$clog2(STEPS)-1:0] step;
    wire [19:0] word = schedule[step];
    wire [71:0] registers;
    wire [7:0] x, y;

    always @(posedge clk) step <= rst || step == STEPS - 1 ? 0 : step + 1'b1;

    mesh_router router (
        .clk(clk), .routes(word[17:0]), .sources({registers, arriving, 24'd0}), .leaving(leaving), .x(x), .y(y)
    );
    mesh_core core (.clk(clk), .load(word[18]), .multiply(word[19]), .x(x), .y(y), .registers(registers));
endmodule

// A crossbar from eight sources to the four links and to the core's two operands.
module mesh_router (
    input              clk,
    input      [17:0]  routes,
    input      [191:0] sources,
    output reg [95:0]  leaving,
    output     [7:0]   x,
    output     [7:0]   y
);
    function [23:0] pick(input [191:0] from, input [2:0] route);
        reg [95:0] four;
        reg [47:0] two;
        begin
            four = route[2] ? from[191:96] : from[95:0];
            two = route[1] ? four[95:48] : four[47:0];
            pick = route[0] ? two[47:24] : two[23:0];
        end
    endfunction

    integer link;
    always @(posedge clk)
        for (link = 0; link < 4; link = link + 1) leaving[24*link +: 24] <= pick(sources, routes[3*link +: 3]);

    assign x = pick(sources, routes[14:12]);
    assign y = pick(sources, routes[17:15]);
endmodule

module mesh_core (
    input               clk,
    input               load,
    input               multiply,
    input  signed [7:0] x,
    input  signed [7:0] y,
    output       [71:0] registers
);
    reg [7:0] a, b;
    reg signed [23:0] sum;
    wire signed [15:0] product = x * y;

    always @(posedge clk)
        if (load) begin
            a <= x;
            b <= y;
            sum <= 0;
        end else if (multiply) sum <= sum + product;

    assign registers = {sum, 16'd0, b, 16'd0, a};
endmodule
