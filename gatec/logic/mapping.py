"""From AND and XOR nodes to the operations of a target, in an order that keeps few values alive."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from gatec.logic.arithmetic import rebuild_sums
from gatec.logic.guards import Guards, find_guards, no_guards
from gatec.logic.kernel import Kernel
from gatec.logic.mapped import Mapped
from gatec.logic.network import Network, cover, fold_inversions, from_kernel, resubstitute, smallest, to_mapped
from gatec.logic.ordering import find_replaced, order
from gatec.logic.resets import Resets, find_resets, without_resets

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
    network = first = resubstitute(rebuild_sums(from_kernel(kernel)), ternary=False)
    if len(first.kind) not in _WORTH_MORE_ROUNDS:
        return [first]
    for _ in range(_MORE_ROUNDS):
        network = resubstitute(network, ternary=False)
    return [first, network]


@_once
def _three_input(kernel: Kernel) -> Network:
    return _covered(_two_input(kernel))


def _covered(networks: list[Network]) -> Network:
    """The fewest two-input operations do not always give the fewest of three."""
    return fold_inversions(smallest(resubstitute(cover(network), ternary=True) for network in networks), ternary=True)


def _for_target(kernel: Kernel, ternary: bool) -> Network:
    return _three_input(kernel) if ternary else fold_inversions(_two_input(kernel)[-1], ternary=False)


def _without_guards(network: Network, kernel: Kernel, divided: bool = True) -> Mapped:
    return to_mapped(order(network, find_replaced(network, kernel), no_guards(network), divided)[0], kernel)


@_once
def map_ternary(kernel: Kernel) -> Mapped:
    """Operations of up to three inputs, with any table. They are in depth-first order, for a back end to cut up."""
    return _without_guards(_three_input(kernel), kernel, divided=False)


def map_guarded(kernel: Kernel, ternary: bool) -> tuple[Mapped, Guards]:
    """Operations grouped by their guards, for a target that can jump over them.

    Unless `ternary`, they are AND, OR, XOR, AND with either operand inverted, and NOT where a result needs it.
    """
    network = _for_target(kernel, ternary)
    replaces = find_replaced(network, kernel)
    network, guards = order(network, replaces, find_guards(network, replaces))
    return to_mapped(network, kernel), guards


@_once
def resets_of(kernel: Kernel) -> Resets:
    return find_resets(_two_input(kernel)[-1], kernel)


def map_busy(kernel: Kernel, ternary: bool) -> Mapped:
    """For cycles in which little is idle and no reset is on: the same kinds of operation, in their best order."""
    resets = resets_of(kernel)
    if not resets:
        return _without_guards(_for_target(kernel, ternary), kernel)
    networks = _two_input(kernel)[0 if ternary else -1 :]
    networks = [resubstitute(without_resets(network, resets), ternary=False) for network in networks]
    return _without_guards(_covered(networks) if ternary else fold_inversions(networks[0], ternary), kernel)
