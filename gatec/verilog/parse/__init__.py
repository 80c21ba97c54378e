"""From text to syntax: a scanner for the bulk of a netlist, and Pyverilog for the rest."""
