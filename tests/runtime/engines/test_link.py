"""A part runs ahead of the parts that read it, and never overwrites what they have yet to read."""

import contextlib
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import gatec
from gatec_runtime.bundle import Bundle
from gatec_runtime.engines import link
from tests.runtime.processes import wait_for

CHAIN = """
module cell8 (input clk, input [7:0] d, output reg [7:0] q = 0);
  always @(posedge clk) q <= q * 8'd13 + d + (q >> 3);
endmodule
module top (input clk, input [7:0] a, output [95:0] all, output [23:0] ends);
  cell8 stage[11:0] (clk, {all[87:0], a}, all);
  assign ends = {all[95:88], all[15:0]};
endmodule
"""
PARTS = 3


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    folder = tmp_path_factory.mktemp("chain")
    (folder / "chain.v").write_text(CHAIN)
    gatec.compile([folder / "chain.v"], clocks=["clk"], output=folder / "bundle", parts=PARTS, targets=["cpu"])
    return Bundle(folder / "bundle")


def senders(bundle):
    """For each part, those that it reads."""
    steps = [link.exchanges(part) for part in bundle.plan.parts]
    return [{part for part, theirs in enumerate(steps) if any(map(link.rows_passed, theirs, own))} for own in steps]


def test_ports_that_several_parts_make_send_nothing_upstream(chain):
    assert sorted(map(len, senders(chain))) == [0, 1, 2]


def test_the_first_part_runs_ahead_until_the_ring_is_full(chain):
    cycles = 3 * link._MOST_ROUNDS
    first = senders(chain).index(set())
    exchanges = len(link.exchanges(chain.plan.parts[0]))

    def run(part):
        own = link.SharedLink(chain, memory, part, words=2, has_own_cores=False)
        for cycle in range(cycles):
            for step in link.exchanges(chain.plan.parts[part]):
                stamps = 1000 * (cycle * exchanges + step.number) + np.arange(step.rows)[:, None]
                rows = slice(step.first_row, step.first_row + len(step.send))
                mailbox = own.open(step.number)
                mailbox[rows] = stamps[rows]
                own.meet(step.number)
                if (mailbox[step.receive_rows] != stamps[step.receive_rows]).any():
                    wrong.append((part, cycle))

    wrong, memory = [], link.create_memory(PARTS)
    with contextlib.ExitStack() as stack, ThreadPoolExecutor(PARTS) as pool:
        stack.callback(os.close, memory)
        runs = [pool.submit(run, first)]
        try:
            wait_for(lambda: link.meetings(memory, first) >= link._MOST_ROUNDS * exchanges)
            ahead = link.meetings(memory, first)
        finally:
            runs += [pool.submit(run, part) for part in range(PARTS) if part != first]
        for each in runs:
            each.result()
    assert ahead == link._MOST_ROUNDS * exchanges and not wrong
