"""The two sizes of the stage, and their netlists."""

from __future__ import annotations

import gzip
import logging
from dataclasses import dataclass
from pathlib import Path

from gatec import synth
from gatec.support.toolchain import cached

FOLDER = Path(__file__).parent
RTL = FOLDER / "stage.v"


@dataclass(frozen=True)
class Stage:
    """The parameters of stage.v."""

    name: str
    width: int
    key: int
    hidden: int
    context: int

    @property
    def parameters(self) -> dict[str, int]:
        return {"WIDTH": self.width, "KEY": self.key, "HIDDEN": self.hidden, "CONTEXT": self.context}

    @property
    def vectors(self) -> int:
        """The weights, in vectors: the bias, the three projections, the feed-forward block and the router."""
        return 1 + 2 * self.key + self.width + 2 * self.hidden + 1

    @property
    def depth(self) -> int:
        """The words of the weight memory, and so the cycles that loading takes."""
        return self.vectors // 2

    def synthesize(self) -> bytes:
        return synth.synthesize(synth.Rtl([RTL], "stage", {name: str(n) for name, n in self.parameters.items()}))

    def netlist(self) -> bytes:
        """The one that is shipped, or else the one in the cache, which is made if it is missing."""

        def make() -> bytes:
            logging.getLogger("gatec").info("synthesizing the %s stage, once; this takes a few minutes", self.name)
            return gzip.compress(self.synthesize(), compresslevel=3, mtime=0)

        file = FOLDER / f"stage_{self.name}.v.gz"
        if not file.exists():
            file = cached("netlists", [RTL.read_bytes(), repr(self), synth.RECIPE, synth.find_yosys().version], make)
        return gzip.decompress(file.read_bytes())


SMALL = Stage("small", width=4, key=2, hidden=2, context=2)
FULL = Stage("full", width=16, key=8, hidden=16, context=5)
STAGES = {stage.name: stage for stage in (SMALL, FULL)}
