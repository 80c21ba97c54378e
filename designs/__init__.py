"""Example chips, each with its RTL and an independent model."""
