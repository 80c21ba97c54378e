"""Cells from Liberty libraries, from user-defined primitives and from Yosys."""
