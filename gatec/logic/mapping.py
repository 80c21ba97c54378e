"""From AND and XOR nodes to the operations of a target, in an order that keeps few values alive."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from gatec.logic.guards import Guards, find_guards, no_guards
from gatec.logic.kernel import Kernel
from gatec.logic.mapped import Mapped
from gatec.logic.network import Network, cover, fold_inversions, from_kernel, resubstitute, to_mapped
from gatec.logic.ordering import find_replaced, order

Result = TypeVar("Result")

_MORE_ROUNDS = 2
_WORTH_MORE_ROUNDS = range(100, 120_000)  # nodes


def _once(function: Callable[[Kernel], Result]) -> Callable[[Kernel], Result]:
    """Keep a kernel's result for as long as the kernel lives, so that the targets share it."""
    results: WeakKeyDictionary[Kernel, Result] = WeakKeyDictionary()

    @functools.wraps(function)
    def remembering(kernel: Kernel) -> Result:
        if kernel not in results:
            results[kernel] = function(kernel)
        return results[kernel]

    return remembering


@_once
def _two_input(kernel: Kernel) -> list[Network]:
    """After one round of restructuring and, for a kernel small enough to afford them, after more."""
    network = first = resubstitute(from_kernel(kernel), ternary=False)
    if len(first.kind) not in _WORTH_MORE_ROUNDS:
        return [first]
    for _ in range(_MORE_ROUNDS):
        network = resubstitute(network, ternary=False)
    return [first, network]


@_once
def _three_input(kernel: Kernel) -> Network:
    """The fewest two-input operations do not always give the fewest of three."""
    networks = [resubstitute(cover(network), ternary=True) for network in _two_input(kernel)]
    return fold_inversions(min(networks, key=lambda network: len(network.kind)), ternary=True)


@_once
def map_ternary(kernel: Kernel) -> Mapped:
    """Operations of up to three inputs, with any table."""
    network = _three_input(kernel)
    return to_mapped(order(network, find_replaced(network, kernel), no_guards(network))[0], kernel)


def map_guarded(kernel: Kernel, ternary: bool) -> tuple[Mapped, Guards]:
    """Operations grouped by their guards, for a target that can jump over them.

    Unless `ternary`, they are AND, OR, XOR, AND with either operand inverted, and NOT where a result needs it.
    """
    network = _three_input(kernel) if ternary else fold_inversions(_two_input(kernel)[-1], ternary=False)
    replaces = find_replaced(network, kernel)
    network, guards = order(network, replaces, find_guards(network, replaces))
    return to_mapped(network, kernel), guards
