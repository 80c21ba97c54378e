"""How much Verilog gatec takes. Each limit is far above real use, and turns a runaway input into a quick refusal."""

TEXT_BYTES = 2_000_000_000  # of all sources, decompressed; positions are 32-bit
INCLUDE_DEPTH = 64
MACRO_DEPTH = 64
MACRO_USES = 100_000  # inside one use
MACRO_BYTES = 1 << 24  # of one use
NESTING = 1_000  # brackets and blocks
HIERARCHY_DEPTH = 200
CALL_DEPTH = 200
WIDTH = 1 << 24  # bits in a vector, an expression or an array that is not a memory
MEMORY_DEPTH = 1 << 28
GENERATE_STEPS = 1 << 18  # of one loop
GENERATE_BLOCKS = 1 << 20  # in one module
LOOP_STEPS = 1 << 20  # in one always or initial block, or one function call
OPERATOR_GATES = 1 << 22  # for one operator or variable select
MODULE_NETS = 1 << 28
MODULES = 1 << 18  # counting each set of parameters
