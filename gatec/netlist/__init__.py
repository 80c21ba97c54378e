"""The bit-level netlist that the front end builds."""
