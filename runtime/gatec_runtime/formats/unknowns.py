"""With `--xprop`, arrays keep a port's unknown bits in a twin, `PORT.unknown`. Text has `x` in the port itself."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from gatec_runtime.bundle.plan import UNKNOWN, Plan, Port
from gatec_runtime.support.values import Values


def without_twins(plan: Plan) -> Plan:
    def own(ports: tuple[Port, ...]) -> tuple[Port, ...]:
        return tuple(port for port in ports if not port.name.endswith(UNKNOWN))

    return replace(plan, inputs=own(plan.inputs), outputs=own(plan.outputs)) if plan.has_unknowns else plan


def split_twins(arrays: Mapping[str, Values], plan: Plan) -> tuple[dict[str, Values], dict[str, Values]]:
    """The values and the unknown bits, both under the ports' own names."""
    twins = [name for name in arrays if plan.has_unknowns and name.endswith(UNKNOWN)]
    values = {name: array for name, array in arrays.items() if name not in twins}
    unknowns = {port: arrays[name] for name in twins if (port := name.removesuffix(UNKNOWN)) not in plan.clocks}
    for port, array in unknowns.items():  # an input may reach logic only by being unknown
        values.setdefault(port, np.broadcast_to(array.dtype.type(0), array.shape))
    return values, unknowns


def binary_digits(value: int, unknown: int, width: int) -> str:
    """All of them, since readers fill out a leading `x`, or else a lone `x`."""
    if unknown.bit_count() == width:
        return "x"
    bits = zip(f"{value:0{width}b}", f"{unknown:0{width}b}", strict=True)
    return "".join("x" if is_unknown == "1" else digit for digit, is_unknown in bits)
