"""The front end: from Verilog and Liberty files to a tree of bit-level modules.

`preprocess` reads the files and `catalogue` finds their modules. `scanner` takes the bulk of a netlist as tables and leaves
the rest to `grammar`. `design` then walks the hierarchy, and `elaborate` builds each module into a `draft` for `finish`.
"""

from gatec.verilog.reader import Sources, read_design

__all__ = ["Sources", "read_design"]
