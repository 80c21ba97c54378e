"""Among the nets that differ in one cycle, one that no other explains; and the cell that drives it."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.observe.netlist import GATE, READ, STORAGE, FlatNetlist

_BUFFERS = (0xF0, 0xCC, 0xAA)
# What may lie behind a net, from the best evidence against its own driver to the worst.
_COPY_OF_AGREEING, _ONLY_AGREEING, _STATE, _DIFFERING = range(4)


@dataclass(frozen=True, eq=False)
class Driver:
    path: str | None
    source: str | None
    inputs: dict[str, int]
    """The nearest nets that have names."""
    is_clocked: bool
    """Whether they reach it through a flip-flop, and so in the cycle before."""


def first_cause(netlist: FlatNetlist, differing: Sequence[int], is_compared: NDArray[np.bool_]) -> int:
    """Gives a place in `differing`. Logic is blamed before state, which may have taken in a value between samples."""
    if min(differing) <= 1:  # it is constant here, or connected to nothing
        return differing.index(min(differing))
    # A block's pins bypass buffers, so what is known of a net must be known of the head of its chain.
    behind, wrong = dict[int, int](), set(differing)
    chains = [_chain(netlist, net, wrong, is_compared) for net in differing]
    wrong.update(head for head, _ in chains)
    for head, _ in chains:
        if _is_wire(netlist, head):
            behind[head] = _COPY_OF_AGREEING
        _look_behind(netlist, head, wrong, is_compared, behind)
    return min(range(len(chains)), key=lambda place: (behind[chains[place][0]], chains[place][1]))


def _chain(netlist: FlatNetlist, net: int, wrong: Collection[int], is_compared: NDArray[np.bool_]) -> tuple[int, int]:
    """Back through buffers, short of a net that agrees: where that ends, and how many differing nets it passes."""
    passed = 0
    while _is_wire(netlist, net) and ((feeder := _feeders(netlist, net)[0]) in wrong or not is_compared[feeder]):
        net, passed = feeder, passed + (feeder in wrong)
    return net, passed


def _look_behind(
    netlist: FlatNetlist, start: int, wrong: Collection[int], is_compared: NDArray[np.bool_], behind: dict[int, int]
) -> None:
    """Depth first, through the nets that are not compared."""
    stack = [(start, False)]
    while stack:
        net, is_return = stack.pop()
        feeders = [each for each in _feeders(netlist, net, clocked=False) if each in wrong or not is_compared[each]]
        if is_return:
            behind[net] = max([behind[net], *(_DIFFERING if each in wrong else behind[each] for each in feeders)])
        elif net not in behind:
            behind[net] = _STATE if netlist.drivers[net, 0] in (STORAGE, READ) else _ONLY_AGREEING
            stack += [(net, True), *((each, False) for each in feeders if each not in wrong)]


def driver_of(netlist: FlatNetlist, net: int, is_compared: NDArray[np.bool_]) -> Driver:
    if net <= 1:
        return Driver(None, None, {}, False)
    source = netlist.source(net)
    while not netlist.cell(net) and _is_wire(netlist, net) and not is_compared[feeder := _feeders(netlist, net)[0]]:
        net, source = feeder, netlist.source(feeder) or source
    inputs, seen, is_clocked = dict[str, int](), {net}, False
    for each in (queue := [net]):
        if each != net and (name := netlist.name(each)):
            inputs[name] = each
            continue
        is_clocked |= _is_flip_flop(netlist, each)
        fresh = [feeder for feeder in _feeders(netlist, each) if feeder not in seen]
        seen.update(fresh)
        queue += fresh
    return Driver(netlist.cell(net) or netlist.instance(net), source, inputs, is_clocked)


def _is_wire(netlist: FlatNetlist, net: int) -> bool:
    kind, row, _ = netlist.drivers[net]
    return bool(kind == GATE and netlist.gates[row, 0] in _BUFFERS and len(_feeders(netlist, net)) == 1)


def _is_flip_flop(netlist: FlatNetlist, net: int) -> bool:
    kind, row, _ = netlist.drivers[net]
    return bool(kind == STORAGE and not netlist.storage[row, 5])


def _feeders(netlist: FlatNetlist, net: int, clocked: bool = True) -> list[int]:
    """Without `clocked`, only those that act within a cycle. Constants are left out."""
    kind, row, _ = netlist.drivers[net].tolist()
    if kind == GATE:
        nets = netlist.gates[row, 1:4]
    elif kind == STORAGE:
        nets = netlist.storage[row, 1 if clocked or not _is_flip_flop(netlist, net) else 2 : 5]
    elif kind == READ:
        nets = netlist.ports[row].address
    else:
        return []
    return [each for each in dict.fromkeys(nets.tolist()) if each > 1]
