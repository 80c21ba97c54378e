// A queue of eight bytes between two unrelated clocks. Each side sees the other's pointer in Gray code, two edges late.
module fifo (
    input        reset,
    input        write_clock,
    input        write,
    input  [7:0] written,
    output       full,
    input        read_clock,
    input        read,
    output [7:0] oldest,
    output       empty
);
    reg  [7:0] slots [0:7];
    wire [2:0] head, tail;
    wire [3:0] head_gray, tail_gray, head_seen, tail_seen;

    pointer writer (reset, write_clock, write && !full, head, head_gray, tail_gray, tail_seen);
    pointer reader (reset, read_clock, read && !empty, tail, tail_gray, head_gray, head_seen);

    assign full = head_gray == (tail_seen ^ 4'b1100);
    assign empty = tail_gray == head_seen;
    assign oldest = empty ? 8'd0 : slots[tail];

    always @(posedge write_clock) if (write && !full) slots[head] <= written;
endmodule

module pointer (
    input            reset,
    input            clock,
    input            advance,
    output     [2:0] slot,
    output reg [3:0] gray,
    input      [3:0] other,
    output reg [3:0] other_seen
);
    reg  [3:0] count, crossing;
    wire [3:0] next = count + {3'd0, advance};
    assign slot = count[2:0];

    always @(posedge clock or posedge reset)
        if (reset) {count, gray, other_seen, crossing} <= 0;
        else {count, gray, other_seen, crossing} <= {next, next ^ (next >> 1), crossing, other};
endmodule
