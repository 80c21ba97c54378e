"""Waveforms as vectors: `header` and `changes` read a dump, `scopes` finds the design, and `cycles` samples it."""
