"""gatec beside Verilator, ABC and Icarus Verilog, on one core."""
