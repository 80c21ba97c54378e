"""From AND and XOR nodes to the operations of a target, in an order that keeps few values alive."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import TypeVar
from weakref import WeakKeyDictionary

from gatec.logic.kernel import Kernel
from gatec.logic.mapped import Mapped
from gatec.logic.network import Network, cover, fold_inversions, from_kernel, order, resubstitute, to_mapped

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
def _restructured(kernel: Kernel) -> Network:
    return resubstitute(from_kernel(kernel), ternary=False)


def _finished(network: Network, kernel: Kernel, ternary: bool) -> Mapped:
    return to_mapped(order(fold_inversions(network, ternary), kernel, thorough=True), kernel)


@_once
def map_ternary(kernel: Kernel) -> Mapped:
    """Operations of up to three inputs, with any table."""
    network = resubstitute(cover(_restructured(kernel)), ternary=True)
    return _finished(network, kernel, ternary=True)


@_once
def map_binary(kernel: Kernel) -> Mapped:
    """AND, OR, XOR, and AND with either operand inverted; NOT only for a result that cannot be had otherwise."""
    return _finished(_restructured(kernel), kernel, ternary=False)
