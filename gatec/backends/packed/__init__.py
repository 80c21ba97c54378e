"""The back end for one or a few data sets on a CPU, where the design's own gates fill the lanes."""

from pathlib import Path

import gatec_runtime

SOURCES = Path(gatec_runtime.__file__).parent / "native" / "packed"
"""The engine. It is the same for every design and target, and chip.h is its interface."""
