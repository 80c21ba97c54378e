"""A stand-in for a netlist, for the simulator that a user already has. docs/export.md describes it.

`wires` finds what the stand-in must show, and `rounds` lowers the netlist to a machine that can be stepped in the order
of a simulator's events, with the help of `unknowns` for `--xprop`. `library` builds that into native code, and `model`
writes the Verilog module that calls it. `directions` warns of the ports where that differs from the netlist.
"""
