"""Fill the queue, and then empty it. For cocotb 1.9 and 2."""

from typing import Any

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles, FallingEdge, Timer

DEPTH = 8


@cocotb.test()
async def the_first_eight_bytes_come_out_in_order(dut: Any) -> None:
    dut.reset.value = dut.write.value = dut.read.value = dut.written.value = 0
    for clock, period in ((dut.write_clock, 10), (dut.read_clock, 14)):
        cocotb.start_soon(Clock(clock, period, "ns").start())  # type: ignore[arg-type]
    for level in (1, 0):
        await Timer(1, "ns")
        dut.reset.value = level

    offered = [17 * number + 5 for number in range(DEPTH + 3)]
    for byte in offered:
        await FallingEdge(dut.write_clock)
        dut.write.value, dut.written.value = 1, byte
    await FallingEdge(dut.write_clock)
    dut.write.value = 0
    assert dut.full.value == 1

    received = []
    await FallingEdge(dut.read_clock)
    while dut.empty.value == 0:
        received.append(int(dut.oldest.value))
        dut.read.value = 1
        await FallingEdge(dut.read_clock)
    assert received == offered[:DEPTH]
    await ClockCycles(dut.write_clock, 3)
    assert dut.full.value == 0
