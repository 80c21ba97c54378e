"""From AND and XOR nodes to the operations of a target, in an order that keeps few values alive."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from gatec.kernel import Kernel
from gatec.optimise.guards import Guards, find_guards, no_guards
from gatec.optimise.mapped import Mapped
from gatec.optimise.network import Network, cover, fold_inversions, from_kernel, resubstitute, smallest, to_mapped
from gatec.optimise.ordering import find_replaced, order
from gatec.optimise.resets import Resets, find_resets, without_resets
from gatec.optimise.sums.rebuild import rebuild_sums

_MORE_ROUNDS = 2
_WORTH_MORE_ROUNDS = range(100, 120_000)  # nodes


@dataclass(frozen=True, eq=False)
class Optimised:
    """A kernel with its restructured logic, which all the targets share."""

    kernel: Kernel
    two_input: list[Network]
    """After one round of restructuring and, for a kernel small enough to afford them, after more."""

    @cached_property
    def three_input(self) -> Network:
        return _covered(self.two_input)

    @cached_property
    def resets(self) -> Resets:
        return find_resets(self.two_input[-1], self.kernel)


def optimise(kernel: Kernel) -> Optimised:
    network = first = resubstitute(rebuild_sums(from_kernel(kernel)), ternary=False)
    if len(first.kind) not in _WORTH_MORE_ROUNDS:
        return Optimised(kernel, [first])
    for _ in range(_MORE_ROUNDS):
        network = resubstitute(network, ternary=False)
    return Optimised(kernel, [first, network])


def _covered(networks: list[Network]) -> Network:
    """The fewest two-input operations do not always give the fewest of three."""
    return fold_inversions(smallest(resubstitute(cover(network), ternary=True) for network in networks), ternary=True)


def _for_target(logic: Optimised, ternary: bool) -> Network:
    return logic.three_input if ternary else fold_inversions(logic.two_input[-1], ternary=False)


def _without_guards(network: Network, kernel: Kernel) -> Mapped:
    return to_mapped(order(network, find_replaced(network, kernel), no_guards(network))[0], kernel)


def map_guarded(logic: Optimised, ternary: bool) -> tuple[Mapped, Guards]:
    """Operations grouped by their guards, for a target that can jump over them.

    Unless `ternary`, they are AND, OR, XOR, AND with either operand inverted, and NOT where a result needs it.
    """
    network = _for_target(logic, ternary)
    replaces = find_replaced(network, logic.kernel)
    network, guards = order(network, replaces, find_guards(network, replaces))
    return to_mapped(network, logic.kernel), guards


def map_busy(logic: Optimised, ternary: bool) -> Mapped:
    """For cycles in which little is idle and no reset is on: the same kinds of operation, in their best order."""
    resets = logic.resets
    if not resets:
        return _without_guards(_for_target(logic, ternary), logic.kernel)
    networks = logic.two_input[0 if ternary else -1 :]
    networks = [resubstitute(without_resets(network, resets), ternary=False) for network in networks]
    return _without_guards(_covered(networks) if ternary else fold_inversions(networks[0], ternary), logic.kernel)
