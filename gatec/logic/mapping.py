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
def _two_input(kernel: Kernel) -> Network:
    return resubstitute(from_kernel(kernel), ternary=False)


@_once
def _three_input(kernel: Kernel) -> Network:
    return fold_inversions(resubstitute(cover(_two_input(kernel)), ternary=True), ternary=True)


@_once
def map_ternary(kernel: Kernel) -> Mapped:
    """Operations of up to three inputs, with any table."""
    network = _three_input(kernel)
    return to_mapped(order(network, find_replaced(network, kernel), no_guards(network))[0], kernel)


def map_guarded(kernel: Kernel, ternary: bool) -> tuple[Mapped, Guards]:
    """Operations grouped by their guards, for a target that can jump over them.

    Unless `ternary`, they are AND, OR, XOR, AND with either operand inverted, and NOT where a result needs it.
    """
    network = _three_input(kernel) if ternary else fold_inversions(_two_input(kernel), ternary=False)
    replaces = find_replaced(network, kernel)
    network, guards = order(network, replaces, find_guards(network, replaces))
    return to_mapped(network, kernel), guards
