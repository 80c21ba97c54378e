// Yosys's word-level cells, which `write_verilog` leaves in a netlist without defining them.
// This file is read as a last `-v` library. The one-bit cells are in gatec/cells/yosys.py.

`define UNARY(name, operator) \
  module name (input [A_WIDTH-1:0] A, output [Y_WIDTH-1:0] Y); \
    parameter integer A_SIGNED = 0, A_WIDTH = 1, Y_WIDTH = 1; \
    if (A_SIGNED) assign Y = operator $signed(A); \
    else assign Y = operator A; \
  endmodule

`define TWO_OPERANDS(name) \
  module name (input [A_WIDTH-1:0] A, input [B_WIDTH-1:0] B, output [Y_WIDTH-1:0] Y); \
    parameter integer A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;

`define BINARY(name, operator) `TWO_OPERANDS(name) \
    if (A_SIGNED && B_SIGNED) assign Y = $signed(A) operator $signed(B); \
    else assign Y = A operator B; \
  endmodule

`define SHIFT(name, operator) `TWO_OPERANDS(name) \
    if (A_SIGNED) assign Y = $signed(A) operator B; \
    else assign Y = A operator B; \
  endmodule

`UNARY(\$not , ~)
`UNARY(\$pos , +)
`UNARY(\$neg , -)
`UNARY(\$logic_not , !)
`UNARY(\$reduce_and , &)
`UNARY(\$reduce_or , |)
`UNARY(\$reduce_bool , |)
`UNARY(\$reduce_xor , ^)
`UNARY(\$reduce_xnor , ~^)

`BINARY(\$and , &)
`BINARY(\$or , |)
`BINARY(\$xor , ^)
`BINARY(\$xnor , ~^)
`BINARY(\$logic_and , &&)
`BINARY(\$logic_or , ||)
`BINARY(\$lt , <)
`BINARY(\$le , <=)
`BINARY(\$eq , ==)
`BINARY(\$ne , !=)
`BINARY(\$eqx , ===)
`BINARY(\$nex , !==)
`BINARY(\$ge , >=)
`BINARY(\$gt , >)
`BINARY(\$add , +)
`BINARY(\$sub , -)
`BINARY(\$mul , *)
`BINARY(\$div , /)
`BINARY(\$mod , %)

`SHIFT(\$shl , <<)
`SHIFT(\$shr , >>)
`SHIFT(\$sshl , <<<)
`SHIFT(\$sshr , >>>)

// To the right, or to the left if B is negative.
`TWO_OPERANDS(\$shift )
  wire leftwards = B_SIGNED && B[B_WIDTH-1];
  if (A_SIGNED) assign Y = leftwards ? $signed(A) << -B : $signed(A) >> B;
  else assign Y = leftwards ? A << -B : A >> B;
endmodule

`TWO_OPERANDS(\$shiftx )
  assign Y = B_SIGNED && B[B_WIDTH-1] ? A << -B : A >> B;
endmodule

module \$buf (input [WIDTH-1:0] A, output [WIDTH-1:0] Y);
  parameter WIDTH = 1;
  assign Y = A;
endmodule

// Adders

// The carry out of each bit, from where carries are propagated and generated.
module \$lcu (input [WIDTH-1:0] P, G, input CI, output [WIDTH-1:0] CO);
  parameter WIDTH = 1;
  wire [WIDTH:0] carry = {G | P & carry[WIDTH-1:0], CI};
  assign CO = carry[WIDTH:1];
endmodule

module \$alu (input [A_WIDTH-1:0] A, input [B_WIDTH-1:0] B, input CI, BI, output [Y_WIDTH-1:0] X, Y, CO);
  parameter integer A_SIGNED = 0, B_SIGNED = 0, A_WIDTH = 1, B_WIDTH = 1, Y_WIDTH = 1;
  wire [Y_WIDTH-1:0] first, second;
  if (A_SIGNED && B_SIGNED) assign first = $signed(A), second = $signed(B);
  else assign first = A, second = B;
  assign X = first ^ second ^ {Y_WIDTH{BI}};
  \$lcu #(Y_WIDTH) carries (X, first & ~X, CI, CO);
  assign Y = X ^ {CO, CI};
endmodule

module \$fa (input [WIDTH-1:0] A, B, C, output [WIDTH-1:0] X, Y);
  parameter WIDTH = 1;
  assign Y = A ^ B ^ C, X = A & B | C & (A | B);
endmodule

`define OPERAND(name, port, first, size, is_signed) \
  wire [Y_WIDTH-1:0] name; \
  if (size == 0) assign name = 0; \
  else if (is_signed) assign name = $signed(port[first+:size]); \
  else assign name = port[first+:size];

// A sum of products and addends. Their operands lie end to end, and their widths take 16 bits each.
module \$macc_v2 (
  input [start(A_WIDTHS, NPRODUCTS)-1:0] A,
  input [start(B_WIDTHS, NPRODUCTS)-1:0] B,
  input [start(C_WIDTHS, NADDENDS)-1:0] C,
  output [Y_WIDTH-1:0] Y
);
  parameter NPRODUCTS = 0, NADDENDS = 0, Y_WIDTH = 1;
  parameter A_WIDTHS = 0, B_WIDTHS = 0, C_WIDTHS = 0, A_SIGNED = 0, B_SIGNED = 0, C_SIGNED = 0;
  parameter PRODUCT_NEGATED = 0, ADDEND_NEGATED = 0;

  function integer start(input [16*(NPRODUCTS+NADDENDS):0] widths, input integer operand);
    integer n;
    begin
      start = 0;
      for (n = 0; n < operand; n = n + 1) start = start + widths[16*n+:16];
    end
  endfunction

  wire [Y_WIDTH-1:0] sum[0:NPRODUCTS+NADDENDS];
  assign sum[0] = 0, Y = sum[NPRODUCTS+NADDENDS];
  genvar n;
  for (n = 0; n < NPRODUCTS; n = n + 1) begin : product
    `OPERAND(a, A, start(A_WIDTHS, n), A_WIDTHS[16*n+:16], A_SIGNED[n])
    `OPERAND(b, B, start(B_WIDTHS, n), B_WIDTHS[16*n+:16], B_SIGNED[n])
    assign sum[n+1] = PRODUCT_NEGATED[n] ? sum[n] - a * b : sum[n] + a * b;
  end
  for (n = 0; n < NADDENDS; n = n + 1) begin : addend
    `OPERAND(c, C, start(C_WIDTHS, n), C_WIDTHS[16*n+:16], C_SIGNED[n])
    assign sum[NPRODUCTS+n+1] = ADDEND_NEGATED[n] ? sum[NPRODUCTS+n] - c : sum[NPRODUCTS+n] + c;
  end
endmodule

// The older form. All operands lie in A, and each bit of B adds 1. CONFIG starts with 4 bits that give the size of a
// width, and then has for each term a bit for signed, a bit for negated, and two widths. An addend's second is 0.
module \$macc (input [A_WIDTH-1:0] A, input [B_WIDTH-1:0] B, output reg [Y_WIDTH-1:0] Y);
  parameter integer A_WIDTH = 0, B_WIDTH = 0, Y_WIDTH = 1, CONFIG_WIDTH = 4;
  parameter CONFIG = 0;
  localparam SIZE = CONFIG[3:0] ? CONFIG[3:0] : 1, STRIDE = 2 + 2 * SIZE, TERMS = (CONFIG_WIDTH - 4) / STRIDE;

  function integer width(input integer operand);
    width = CONFIG[6+operand/2*STRIDE+operand%2*SIZE+:SIZE];
  endfunction

  function integer start(input integer operand);
    integer n;
    begin
      start = 0;
      for (n = 0; n < operand; n = n + 1) start = start + width(n);
    end
  endfunction

  wire [Y_WIDTH-1:0] sum[0:TERMS];
  assign sum[0] = 0;
  genvar n;
  for (n = 0; n < TERMS; n = n + 1) begin : term
    `OPERAND(a, A, start(2 * n), width(2 * n), CONFIG[4+n*STRIDE])
    `OPERAND(b, A, start(2 * n + 1), width(2 * n + 1), CONFIG[4+n*STRIDE])
    wire [Y_WIDTH-1:0] value = width(2 * n + 1) ? a * b : a;
    assign sum[n+1] = CONFIG[5+n*STRIDE] ? sum[n] - value : sum[n] + value;
  end
  integer place;
  always @* begin
    Y = sum[TERMS];
    for (place = 0; place < B_WIDTH; place = place + 1) Y = Y + B[place];
  end
endmodule

// Multiplexers and tables

module \$mux (input [WIDTH-1:0] A, B, input S, output [WIDTH-1:0] Y);
  parameter WIDTH = 1;
  assign Y = S ? B : A;
endmodule

module \$bwmux (input [WIDTH-1:0] A, B, S, output [WIDTH-1:0] Y);
  parameter WIDTH = 1;
  assign Y = S & B | ~S & A;
endmodule

// The word of B that the one-hot S picks, or A if it picks none.
module \$pmux (input [WIDTH-1:0] A, input [WIDTH*S_WIDTH-1:0] B, input [S_WIDTH-1:0] S, output reg [WIDTH-1:0] Y);
  parameter WIDTH = 1, S_WIDTH = 1;
  integer word;
  always @* begin
    Y = A;
    for (word = S_WIDTH - 1; word >= 0; word = word - 1) if (S[word]) Y = B[word*WIDTH+:WIDTH];
  end
endmodule

module \$bmux (input [(WIDTH<<S_WIDTH)-1:0] A, input [S_WIDTH-1:0] S, output [WIDTH-1:0] Y);
  parameter WIDTH = 1, S_WIDTH = 1;
  assign Y = A[S*WIDTH+:WIDTH];
endmodule

module \$demux (input [WIDTH-1:0] A, input [S_WIDTH-1:0] S, output [(WIDTH<<S_WIDTH)-1:0] Y);
  parameter WIDTH = 1, S_WIDTH = 1;
  genvar word;
  for (word = 0; word < 1 << S_WIDTH; word = word + 1) assign Y[word*WIDTH+:WIDTH] = S == word ? A : 0;
endmodule

module \$tribuf (input [WIDTH-1:0] A, input EN, output [WIDTH-1:0] Y);
  parameter WIDTH = 1;
  assign Y = EN ? A : {WIDTH{1'bz}};
endmodule

module \$lut (input [WIDTH-1:0] A, output Y);
  parameter WIDTH = 1;
  parameter [(1<<WIDTH)-1:0] LUT = 0;
  assign Y = LUT[A];
endmodule

// A sum of products. For each product and input, TABLE has two bits: the input must be 0, and it must be 1.
module \$sop (input [WIDTH-1:0] A, output Y);
  parameter WIDTH = 1, DEPTH = 1;
  parameter [2*WIDTH*DEPTH-1:0] TABLE = 0;
  wire [2*WIDTH-1:0] broken;
  wire [DEPTH-1:0] products;
  genvar n;
  for (n = 0; n < WIDTH; n = n + 1) assign broken[2*n+:2] = {~A[n], A[n]};
  for (n = 0; n < DEPTH; n = n + 1) assign products[n] = ~|(broken & TABLE[2*WIDTH*n+:2*WIDTH]);
  assign Y = |products;
endmodule

// Flip-flops and latches, as rows of one-bit cells

`define STORAGE_PARAMETERS \
  parameter WIDTH = 1; \
  parameter [0:0] CLK_POLARITY = 1, EN_POLARITY = 1, ARST_POLARITY = 1, SRST_POLARITY = 1, ALOAD_POLARITY = 1; \
  parameter [0:0] SET_POLARITY = 1, CLR_POLARITY = 1; \
  parameter [WIDTH-1:0] ARST_VALUE = 0, SRST_VALUE = 0;

`define CLOCK (CLK == CLK_POLARITY)
`define ENABLED (EN == EN_POLARITY)
`define SRST_OR(data) (SRST == SRST_POLARITY ? SRST_VALUE : data)
`define FORCED(active, value) .S({WIDTH{active}} & value), .R({WIDTH{active}} & ~value)
`define SET_AND_CLEAR .S(SET_POLARITY ? SET : ~SET), .R(CLR_POLARITY ? CLR : ~CLR)

module \$dff (input CLK, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFF_P_ bits [WIDTH-1:0] (.C(`CLOCK), .D(D), .Q(Q));
endmodule

module \$dffe (input CLK, EN, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFE_PP_ bits [WIDTH-1:0] (.C(`CLOCK), .E(`ENABLED), .D(D), .Q(Q));
endmodule

module \$sdff (input CLK, SRST, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFF_P_ bits [WIDTH-1:0] (.C(`CLOCK), .D(`SRST_OR(D)), .Q(Q));
endmodule

module \$sdffe (input CLK, SRST, EN, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFF_P_ bits [WIDTH-1:0] (.C(`CLOCK), .D(`SRST_OR(`ENABLED ? D : Q)), .Q(Q));
endmodule

module \$sdffce (input CLK, SRST, EN, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFE_PP_ bits [WIDTH-1:0] (.C(`CLOCK), .E(`ENABLED), .D(`SRST_OR(D)), .Q(Q));
endmodule

module \$adff (input CLK, ARST, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFSR_PPP_ bits [WIDTH-1:0] (.C(`CLOCK), `FORCED(ARST == ARST_POLARITY, ARST_VALUE), .D(D), .Q(Q));
endmodule

module \$adffe (input CLK, ARST, EN, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFSRE_PPPP_ bits [WIDTH-1:0] (.C(`CLOCK), .E(`ENABLED), `FORCED(ARST == ARST_POLARITY, ARST_VALUE), .D(D), .Q(Q));
endmodule

module \$aldff (input CLK, ALOAD, input [WIDTH-1:0] AD, D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFSR_PPP_ bits [WIDTH-1:0] (.C(`CLOCK), `FORCED(ALOAD == ALOAD_POLARITY, AD), .D(D), .Q(Q));
endmodule

module \$aldffe (input CLK, ALOAD, EN, input [WIDTH-1:0] AD, D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFSRE_PPPP_ bits [WIDTH-1:0] (.C(`CLOCK), .E(`ENABLED), `FORCED(ALOAD == ALOAD_POLARITY, AD), .D(D), .Q(Q));
endmodule

module \$dffsr (input CLK, input [WIDTH-1:0] SET, CLR, D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFSR_PPP_ bits [WIDTH-1:0] (.C(`CLOCK), `SET_AND_CLEAR, .D(D), .Q(Q));
endmodule

module \$dffsre (input CLK, EN, input [WIDTH-1:0] SET, CLR, D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DFFSRE_PPPP_ bits [WIDTH-1:0] (.C(`CLOCK), .E(`ENABLED), `SET_AND_CLEAR, .D(D), .Q(Q));
endmodule

module \$dlatch (input EN, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DLATCH_P_ bits [WIDTH-1:0] (.E(`ENABLED), .D(D), .Q(Q));
endmodule

module \$adlatch (input EN, ARST, input [WIDTH-1:0] D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DLATCHSR_PPP_ bits [WIDTH-1:0] (.E(`ENABLED), `FORCED(ARST == ARST_POLARITY, ARST_VALUE), .D(D), .Q(Q));
endmodule

module \$dlatchsr (input EN, input [WIDTH-1:0] SET, CLR, D, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_DLATCHSR_PPP_ bits [WIDTH-1:0] (.E(`ENABLED), `SET_AND_CLEAR, .D(D), .Q(Q));
endmodule

module \$sr (input [WIDTH-1:0] SET, CLR, output [WIDTH-1:0] Q);
  `STORAGE_PARAMETERS
  \$_SR_PP_ bits [WIDTH-1:0] (`SET_AND_CLEAR, .Q(Q));
endmodule
