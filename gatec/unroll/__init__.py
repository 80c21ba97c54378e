"""Unrolling: the steps of a cycle, evaluated symbolically, become one pure function for each block."""
