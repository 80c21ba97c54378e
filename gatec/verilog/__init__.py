"""The front end: from Verilog and Liberty files to a tree of bit-level modules.

Reading: `preprocess` reads the files and `catalogue` finds their modules. `scanner` takes the bulk of a netlist as
tables and leaves the rest to `grammar`. Both give the nodes of `syntax`.

Building: `design` walks the hierarchy, and `elaborate` builds each module into a `draft`, through `generate`, `bulk`,
`instances` and `processes`. They share one interpreter, which is built up in layers: `expressions`, `references`,
`declarations` and `statements`. `resolve` then gives each wire one source, and `finish` makes the `Module`.
"""

from gatec.verilog.reader import Sources, read_design

__all__ = ["Sources", "read_design"]
