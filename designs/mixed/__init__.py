"""The transformer chip with one layer that is not gates: a C model, or its RTL in Verilator."""
