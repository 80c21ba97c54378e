"""Waveforms, switching activity, `peek` and `poke`, all worked out from a chip's state and the bundle's netlist."""

from gatec_runtime.observe.activity import Activity
from gatec_runtime.observe.by_path import peek, poke
from gatec_runtime.observe.trace import Trace

__all__ = ["Activity", "Trace", "peek", "poke"]
