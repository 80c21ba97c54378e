"""Runs one or a few data sets on the CPU, with the design's own gates in the lanes. See native/packed/packing.h."""
