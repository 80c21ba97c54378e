// Sends a known sequence through the queue, with both sides pausing at times, and checks what comes out.
`timescale 1ns / 1ps
module bench;
    localparam BYTES = 2000;

    reg reset = 0, write_clock = 0, read_clock = 0, write = 0, read = 0;
    reg [7:0] written = 1, expected = 1;
    reg [15:0] write_dice = 1, read_dice = 2;
    wire [7:0] oldest;
    wire full, empty;
    integer received = 0, times_full = 0;

    fifo dut (
        .reset(reset), .write_clock(write_clock), .write(write), .written(written), .full(full),
        .read_clock(read_clock), .read(read), .oldest(oldest), .empty(empty)
    );

    always #5 write_clock = !write_clock;
    always #7 read_clock = !read_clock;

    initial begin
        #1 reset = 1;
        #2 reset = 0;
        #1000000 $fatal(1, "only %0d bytes arrived", received);
    end

    always @(posedge write_clock) begin
        write_dice <= write_dice * 25173 + 13849;
        write <= write_dice[15];
        if (write && !full) written <= written * 5 + 3;
        if (full) times_full <= times_full + 1;
    end

    always @(posedge read_clock) begin
        read_dice <= read_dice * 25173 + 13849;
        read <= read_dice[15:14] != 0;
        if (read && !empty) begin
            if (oldest !== expected) $fatal(1, "byte %0d is %h, not %h", received, oldest, expected);
            expected <= expected * 5 + 3;
            received <= received + 1;
        end
    end

    initial begin
        wait (received == BYTES);
        #1 $display("passed: %0d bytes in %0d ns, full in %0d cycles", received, $time, times_full);
        $finish;
    end
endmodule
