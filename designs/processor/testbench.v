// Runs one program on the RTL, stalling at random, and records rtl.vcd.
module testbench;
    reg clk = 0, rst = 1, stall = 0;
    wire [7:0] pc;
    wire [15:0] result;
    wire done, passed;

    processor dut (.clk(clk), .rst(rst), .stall(stall), .pc(pc), .result(result), .done(done), .passed(passed));

    always #5 clk = !clk;
    always @(negedge clk) stall <= $random % 4 == 0;

    initial begin
        $readmemh("programs/test0000.hex", dut.rom.words);
        $dumpfile("rtl.vcd");
        $dumpvars(0, testbench);
        #40 rst = 0;
        wait (done);
        #20 $display("passed = %b", passed);
        $finish;
    end
endmodule
