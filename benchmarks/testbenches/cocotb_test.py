"""Drives bench.v's clock from Python, and looks at the bus in every cycle."""

from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge


@cocotb.test()
async def run(dut: Any) -> None:
    Clock(dut.clk, 10, "ns").start(start_high=False)
    accesses = 0
    for _ in range(int(cocotb.plusargs["cycles"])):
        await FallingEdge(dut.clk)
        accesses += dut.answers.value == 1
    print(f"checksum {int(dut.checksum.value)} of {int(dut.stores.value)} stores and {accesses} accesses")
