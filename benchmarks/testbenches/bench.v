// A RISC-V core with a memory, running a loop of shifts, sums, loads and stores. It prints a checksum of the stores.
// With COCOTB the clock and the end come from cocotb_test.py.
`timescale 1ns / 1ps
module bench;
    reg clk = 0, reset_n = 1;
    reg [31:0] memory [0:1023];
    reg [31:0] checksum = 0, stores = 0, read_data = 0;
    wire [31:0] address, write_data;
    wire asks, accepts, writes;
    reg answers = 0;
    integer i;

    initial begin
        for (i = 0; i < 1024; i = i + 1) memory[i] = 0;
        memory[32] = 32'h123450b7; //       lui  x1, 0x12345
        memory[33] = 32'h00d09113; // loop: slli x2, x1, 13
        memory[34] = 32'h0020c0b3; //       xor  x1, x1, x2
        memory[35] = 32'h0110d113; //       srli x2, x1, 17
        memory[36] = 32'h0020c0b3; //       xor  x1, x1, x2
        memory[37] = 32'h00509113; //       slli x2, x1, 5
        memory[38] = 32'h0020c0b3; //       xor  x1, x1, x2
        memory[39] = 32'h0fc0f193; //       andi x3, x1, 0xfc
        memory[40] = 32'h4001a203; //       lw   x4, 0x400(x3)
        memory[41] = 32'h00120233; //       add  x4, x4, x1
        memory[42] = 32'h4041a023; //       sw   x4, 0x400(x3)
        memory[43] = 32'hfd9ff06f; //       j    loop
        memory[0] = 32'h0800006f;  //       j    0x80, which is where Ibex begins
        #1 reset_n = 0;
        #99 reset_n = 1;
    end

    always @(posedge clk) begin
        answers <= accepts;
        if (accepts) read_data <= memory[address[11:2]];
        if (accepts && writes) begin
            memory[address[11:2]] <= write_data;
            checksum <= checksum * 33 + write_data;
            stores <= stores + 1;
        end
    end

`ifdef ibex
    assign accepts = reset_n && asks;
    wire fetches;
    wire [31:0] fetch_address;
    reg fetched = 0;
    reg [31:0] instruction = 0;
    always @(posedge clk) {fetched, instruction} <= {reset_n && fetches, memory[fetch_address[11:2]]};

    ibex_core core (
        .clk_i(clk), .rst_ni(reset_n), .test_en_i(1'b0), .hart_id_i(32'd0), .boot_addr_i(32'd0), .fetch_enable_i(1'b1),
        .instr_req_o(fetches), .instr_gnt_i(1'b1), .instr_rvalid_i(fetched), .instr_addr_o(fetch_address),
        .instr_rdata_i(instruction), .instr_err_i(1'b0),
        .data_req_o(asks), .data_gnt_i(1'b1), .data_rvalid_i(answers), .data_we_o(writes), .data_addr_o(address),
        .data_wdata_o(write_data), .data_rdata_i(read_data), .data_err_i(1'b0),
        .irq_software_i(1'b0), .irq_timer_i(1'b0), .irq_external_i(1'b0), .irq_fast_i(15'd0), .irq_nm_i(1'b0),
        .debug_req_i(1'b0)
    );
`else
    assign accepts = reset_n && asks && !answers;
    wire [3:0] strobes;
    assign writes = |strobes;

    picorv32 core (
        .clk(clk), .resetn(reset_n), .mem_valid(asks), .mem_ready(answers), .mem_addr(address), .mem_wdata(write_data),
        .mem_wstrb(strobes), .mem_rdata(read_data), .pcpi_wr(1'b0), .pcpi_rd(32'd0), .pcpi_wait(1'b0),
        .pcpi_ready(1'b0), .irq(32'd0)
    );
`endif

`ifndef COCOTB
    integer cycles;
    always #5 clk = !clk;
    initial begin
        if ($value$plusargs("cycles=%d", cycles)) #(10 * cycles + 1);
        $display("checksum %0d of %0d stores", checksum, stores);
        $finish;
    end
`endif
endmodule
