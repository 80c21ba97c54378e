"""RTL to a netlist, through Yosys: `flat` for what its own Verilog reader takes, and `slang` for SystemVerilog."""

from __future__ import annotations

from gatec.synth import flat, slang
from gatec.synth.flat import RECIPE
from gatec.synth.rtl import Rtl, check, is_systemverilog
from gatec.synth.yosys import find_yosys
from gatec_runtime.errors import GatecError

__all__ = ["RECIPE", "Rtl", "find_yosys", "synthesize"]


def synthesize(rtl: Rtl) -> bytes:
    """The netlist, as Verilog in Yosys's default gates. Memories stay memories, and black boxes stay instances."""
    check(rtl)
    if rtl.top and not rtl.folders and not rtl.cells.liberty:
        try:
            return flat.synthesize(rtl)
        except GatecError:
            if not any(map(is_systemverilog, [*rtl.files, *rtl.libraries])):
                raise
    with slang.elaborated(rtl) as design:
        return design.mapped()
