"""Cells from Liberty libraries, from user-defined primitives and from Yosys."""

from gatec.cells.cell import Cell
from gatec.cells.liberty.library import Library, read_liberty
from gatec.cells.udp import udp_cell
from gatec.cells.yosys import yosys_cell

__all__ = ["Cell", "Library", "read_liberty", "udp_cell", "yosys_cell"]
