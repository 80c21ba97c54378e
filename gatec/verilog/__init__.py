"""The front end: from Verilog and Liberty files to a tree of bit-level modules.

`source` reads the files and `parse` gives their syntax. `elaborate` walks the hierarchy and builds each module into a
`draft`, with `behaviour` for its expressions and always blocks. A finished draft is a `gatec.netlist.module.Module`.
"""

from gatec.verilog.draft.units import supply_level
from gatec.verilog.reader import Sources, read_design

__all__ = ["Sources", "read_design", "supply_level"]
