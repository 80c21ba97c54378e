"""Always blocks, arrays, generate and vendors' models, compiled and held to Icarus Verilog."""

import numpy as np

import gatec
from tests.icarus import agree
from tests.verilog.bench import flat, read

STATEMENTS = """
module top (input clk, input [7:0] a, b, input [2:0] s, output reg [7:0] picked, reversed, spread,
            output reg [7:0] q = 8'h5a,
            output reg [3:0] first, count, output [7:0] called, output reg [7:0] swapped, latched, both);
  initial {swapped, latched, both} = 0;
  integer i;
  reg [7:0] t, other = 8'hff;
  function [7:0] mix(input [7:0] x, input signed [3:0] y);
    reg [7:0] halves [0:1];
    begin
      halves[0] = x; halves[1] = ~x;
      mix = halves[y[0]] + y;
      if (y < 0) mix[7] = x[0];
    end
  endfunction
  task exchange(inout [7:0] x, y); {x, y} = {y, x}; endtask
  assign called = mix(mix(a, b[3:0]), b[7:4]);

  always @(a or b or s)
    casez (s)
      3'b1?1: picked = a;
      3'b1?0, 3'b000: picked = b;
      3'b001: casex (a[1:0]) 2'b1x: picked = 1; default picked = 2; endcase
      3'b01?: begin : local_sum reg [8:0] sum; sum = a + b; picked = sum[8:1]; end
    endcase
  always @* for (i = 0; i < 8; i = i + 1) reversed[i] = a[7 - i];
  always @* begin
    count = 0;
    for (i = 0; i < 8; i = i + 1) if (b[i]) count = count + 1;
    first = 0;
    while (first < 8 && !a[first]) first = first + 1;
  end
  always @* begin
    spread = 0;
    spread[s +: 2] = b[1:0];
    spread[a[2:0]] = 1;
    repeat (2) spread = {spread[6:0], spread[7]};
  end
  always @(posedge clk) begin
    t = q + a;
    q <= t;
    if (s[0]) q[3:0] <= t[7:4]; else if (s[1]) q <= q;
    if (s[2]) exchange(swapped, other); else other = b;
  end
  always @* if (clk) latched = a;
  always @(posedge clk) if (s[0]) both <= a;
  always @(negedge clk) if (s[1]) both <= both + b;
endmodule
"""

RESETS = """
module top (input clk, input [3:0] r, input [3:0] d, output reg [3:0] q, kept, output reg both, output [3:0] word, bus);
  initial kept = 0;
  wire rst_n = r != 0, set = r == 1;
  reg [3:0] file [1:4];
  reg [3:0] floating;
  integer i;
  always @(posedge clk or negedge rst_n)
    if (rst_n == 1'b0) begin
      q <= 4'h9;
      for (i = 1; i <= 4; i = i + 1) file[i] <= i;
    end else begin
      q <= q + d;
      kept <= d;
      file[d[1:0] + 1] <= q;
    end
  always @(posedge set, posedge clk, negedge rst_n) if (!rst_n) both <= 0; else if (set) both <= 1; else both <= d[0];
  always @(posedge clk, negedge rst_n) if (!rst_n) floating <= 4'bz; else floating <= d[3] ? 4'bz : d;
  assign word = file[q[1:0] + 1], bus = floating;
  pullup pulls [3:0] (bus);
endmodule
"""

MEMORIES = """
module top (input clk, input [2:0] wa, ra, input [1:0] be, input [15:0] d,
            output reg [15:0] old = 0, output reg [15:0] fresh = 0,
            output [15:0] now, cell_, output [7:0] rom_word, binary);
  reg [15:0] mem [11:4], through [0:7], grid [0:2][1:2];
  reg [7:0] rom [0:7], bits [0:7];
  integer i;
  initial begin
    for (i = 0; i < 8; i = i + 1) begin mem[i + 4] = i * 1000; through[i] = mem[i + 4] + 1; bits[i] = 0; end
    for (i = 0; i < 6; i = i + 1) grid[i / 2][i % 2 + 1] = i;
    $readmemh("rom.hex", rom);
    $readmemb("rom.bin", bits, 2, 4);
  end
  always @(posedge clk) begin
    if (be[0]) mem[wa + 4][7:0] <= d[7:0];
    if (be[1]) mem[wa + 4][15:8] <= d[15:8];
    if (&be) mem[{1'b0, ra}] <= ~d;
    old <= mem[ra + 4];
    if (be[0]) through[wa][d[0] * 8 +: 8] = d[15:8];
    fresh <= through[ra];
    grid[wa[1:0]][be[0] + 1] <= d;
  end
  assign now = mem[wa + 4], cell_ = grid[ra % 3][d[0] + 1], rom_word = rom[ra], binary = bits[wa];
endmodule
"""

GENERATE = """
module tree #(parameter N = 4, W = 4) (input [N*W-1:0] x, output [W+$clog2(N)-1:0] sum);
  if (N == 1) assign sum = x;
  else begin : halves
    wire [W+$clog2(N/2)-1:0] low;
    wire [W+$clog2(N-N/2)-1:0] high;
    tree #(N / 2, W) l (x[N/2*W-1:0], low);
    tree #(.N(N - N / 2), .W(W)) h (.x(x[N*W-1:N/2*W]), .sum(high));
    assign sum = low + high;
  end
endmodule
module top (input clk, input [19:0] x, output [6:0] sum, output [3:0] last, late, corner);
  wire [3:0] grid [0:2][0:2];
  reg [3:0] pipe [0:2];
  initial begin pipe[0] = 0; pipe[1] = 1; pipe[2] = 2; end
  genvar g, h;
  tree #(5) total (x, sum);
  generate
    for (g = 0; g < 3; g = g + 1) begin : row
      localparam [3:0] K = g * 5;
      wire [3:0] out;
      case (g)
        0: assign out = x[3:0];
        default: assign out = row[g-1].out * x[g*4 +: 4] + K;
      endcase
      for (h = 2; h >= 0; h = h - 1) assign grid[g][h] = h == 0 ? out : grid[g][h == 0 ? 0 : h - 1] + h;
      always @(posedge clk) pipe[g] <= g == 0 ? x[7:4] : pipe[g == 0 ? 0 : g - 1];
    end
  endgenerate
  assign last = row[2].out, late = pipe[2], corner = grid[x[1]][2];
endmodule
"""

VENDOR_CELLS = """
primitive dff_udp (q, d, ck, notifier);
  output q; reg q; input d, ck, notifier;
  initial q = 0;
  table 0 r ? : ? : 0; 1 r ? : ? : 1; ? (?0) ? : ? : -; * ? ? : ? : -; ? ? * : ? : x; endtable
endprimitive
module FLOP (Q, D, CK, VPWR, VGND);
  output Q; input D, CK, VPWR, VGND;
  reg notifier;
  wire awake = VPWR === 1'b1 && !VGND;
  dff_udp #(0.1, 0.2) (state, D_delayed, CK_delayed, notifier);
  and (Q, state, awake);
  specify
    (posedge CK => (Q +: D)) = (0:0:0, 0:0:0);
    $setuphold (posedge CK &&& awake, posedge D, 0:0:0, 0:0:0, notifier, , , CK_delayed, D_delayed);
    $setuphold (posedge CK &&& awake, negedge D, 0:0:0, 0:0:0, notifier, , , CK_delayed, D_delayed);
  endspecify
endmodule
module INV (output Y, input A);
  supply1 vdd; supply0 vss;
  pmos (Y, vdd, A);
  nmos (Y, vss, A);
endmodule
module FILL; endmodule
module UNUSED (inout a, b, input c); tranif1 (a, b, c); endmodule
"""

SRAM = """
module sram (clk0, csb0, web0, wmask0, addr0, din0, dout0);
  parameter DATA_WIDTH = 16, ADDR_WIDTH = 3;
  parameter RAM_DEPTH = 1 << ADDR_WIDTH;
  parameter DELAY = 0.3, VERBOSE = 1, T_HOLD = 1;
  input clk0, csb0, web0;
  input [1:0] wmask0;
  input [ADDR_WIDTH-1:0] addr0;
  input [DATA_WIDTH-1:0] din0;
  output [DATA_WIDTH-1:0] dout0;
  reg csb0_reg, web0_reg;
  reg [1:0] wmask0_reg;
  reg [ADDR_WIDTH-1:0] addr0_reg;
  reg [DATA_WIDTH-1:0] din0_reg, dout0;
  always @(posedge clk0) begin
    csb0_reg = csb0; web0_reg = web0; wmask0_reg = wmask0; addr0_reg = addr0; din0_reg = din0;
    #(T_HOLD) dout0 = 16'bx;
    if (!csb0_reg && web0_reg && VERBOSE) $display($time, " read %m %b", mem[addr0_reg]);
  end
  reg [DATA_WIDTH-1:0] mem [0:RAM_DEPTH-1];
  always @(negedge clk0) begin : WRITE
    if (!csb0_reg && !web0_reg) begin
      if (wmask0_reg[0]) mem[addr0_reg][7:0] = din0_reg[7:0];
      if (wmask0_reg[1]) mem[addr0_reg][15:8] = din0_reg[15:8];
    end
  end
  always @(negedge clk0) begin : READ
    if (!csb0_reg && web0_reg) dout0 <= #(DELAY) mem[addr0_reg];
  end
endmodule
module top (input clk, csb, web, input [1:0] mask, input [2:0] address, input [15:0] d, output [15:0] q);
  sram ram (.clk0(clk), .csb0(csb), .web0(web), .wmask0(mask), .addr0(address), .din0(d), .dout0(q), .vccd1());
endmodule
"""


def test_statements_functions_and_tasks(tmp_path):
    agree(tmp_path, STATEMENTS)


def test_a_full_case_and_a_loop_counter_make_no_state(tmp_path):
    storage = read(tmp_path, STATEMENTS).storage
    assert storage.is_latch.sum() == 8 + 9  # `latched`, and the sum that only one arm assigns


def test_asynchronous_controls_and_registers_that_hold_z(tmp_path):
    agree(tmp_path, RESETS, first={"r": 0})


def test_memories(tmp_path):
    (tmp_path / "rom.hex").write_text("@4 0a 0b // the top half\n0c 0d @0 1_1 22 33 44")
    (tmp_path / "rom.bin").write_text("101\n1111\n10000001\n")
    agree(tmp_path, MEMORIES)
    memories = {memory.path: memory for memory in read(tmp_path, MEMORIES).memories}
    assert len(memories) == 5
    assert (memories["mem",].first_address, len(memories["mem",].writes)) == (4, 2)


def test_generate_recursion_and_arrays_of_wires(tmp_path):
    agree(tmp_path, GENERATE)
    module = flat(read(tmp_path, GENERATE))
    assert not module.memories
    assert ("total", "halves", "l") in module.names.scopes


def test_a_vendor_library_with_timing_checks_switches_and_power_pins(tmp_path):
    (tmp_path / "cells.v").write_text(VENDOR_CELLS)
    netlist = """module top (input clk, d, VPWR, VGND, output q);
      INV i (.A(d), .Y(n), .VPWR(VPWR)); FLOP f (.Q(q), .D(n), .CK(clk), .VPWR(VPWR), .VGND(VGND));
      FILL fill (); TAP tap (.VPWR(VPWR), .VGND(VGND));
    endmodule"""
    assert read(tmp_path, netlist, libraries=(tmp_path / "cells.v",)).gate_count == 2
    chip = gatec.compile(tmp_path / "chip.v", libraries=[tmp_path / "cells.v"], clocks=["clk"], output=tmp_path / "b")
    assert chip.run({"d": np.array([[0, 1, 1, 0, 0]])})["q"].tolist() == [[0, 1, 0, 0, 1]]


def test_an_sram_model_runs_unedited_and_takes_an_image(tmp_path, caplog):
    (tmp_path / "chip.v").write_text(SRAM)
    chip = gatec.compile(tmp_path / "chip.v", clocks=["clk"], output=tmp_path / "bundle")
    assert "$display is dropped" in caplog.text
    assert "delays in 'sram' are ignored" in caplog.text
    cycles = {"csb": [0, 0, 0, 1, 1], "web": [1, 0, 1, 1, 1], "mask": [0, 2, 0, 0, 0], "address": [5] * 5}
    stimulus = {name: np.array([values]) for name, values in cycles.items()} | {"d": np.array([[0xABCD]])}
    outputs = chip.run(stimulus, images={"ram.mem": np.arange(8) * 0x101})
    assert outputs["q"].tolist() == [[0, 0x0505, 0, 0xAB05, 0]]
