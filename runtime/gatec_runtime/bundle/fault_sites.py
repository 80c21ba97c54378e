"""Where a bundle that was compiled with `--faults` can have faults.

A *unit* is a module with its small modules inlined. Each of its instances has a selector: flip-flops that never change,
of which a lane sets one among the first `COLUMNS` and one among the rest. Together they switch on one stuck-at fault.

A large design is compiled in several *variants*, each with the saboteurs of some faults. All have the same blocks and
storage, selectors too.

Sites are numbered through the instances, end to end. A stuck-at fault is twice its site's number, plus its value.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Indices
from gatec_runtime.bundle.tables import stored

FAULT_SITES = "faults.tables"

COLUMNS = 64
"""Few enough to stay in the first-level cache, while each row serves that many neighbouring faults."""

NO_CODE = -1

SITES, SELECTOR, FLIPS = " sites", " selector", " flips"
"""Names in each unit's scope, for the net that each site sees, the selector, and the storage that can be flipped.
The space keeps them apart from users' names."""


@stored("FaultUnit")
class Unit:
    sites: tuple[str, ...]
    timed: NDArray[np.bool_]
    """The sites at which a fault may matter though no delta shows another value: in a loop of gates, or tri-state."""
    variants: NDArray[np.int8]
    """For each fault, the one that has its saboteur."""
    codes: Indices
    """For each fault, its row times `COLUMNS` plus its column; `NO_CODE` if an equivalent one always stands for it."""
    flips: tuple[str, ...]


@stored("FaultSites")
class FaultSites:
    units: tuple[Unit, ...]
    paths: tuple[tuple[str, ...], ...]
    unit_of: Indices
    """Both have an entry for each instance."""
    leaders: Indices
    """For each fault, the one that is simulated for it and for all that are equivalent to it."""

    @property
    def variant_count(self) -> int:
        return 1 + max(int(unit.variants.max(initial=0)) for unit in self.units)
