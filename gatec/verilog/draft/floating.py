"""The ways in which a `z` gets from one net to another: by a connection, a multiplexer or an instance."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from gatec.netlist.module import MUX, Instance, Module, Nets, no_nets
from gatec.support.digraph import Digraph, Edges, Mask
from gatec.verilog.draft.module import Draft


class PassesZ(Exception):
    """A `z` can reach an input of these modules and come out of a multiplexer, and they were not built to say when."""

    def __init__(self, modules: set[str]) -> None:
        super().__init__(", ".join(sorted(modules)))
        self.modules = modules


class Passages:
    """Those of a draft, but for the drivers of its wires."""

    def __init__(self, draft: Draft) -> None:
        gates, self._instances = draft.gates.table(), draft.instances
        self.muxes = gates[gates[:, 0] == MUX, 1:5]
        self._outputs = np.concatenate([no_nets(), *(through.outputs for through in draft.through)])
        self._sources = np.concatenate([no_nets(), *(through.sources for through in draft.through)])
        self._insides: dict[Module, _Inside] = {}

    @cached_property
    def mux_inputs(self) -> dict[int, list[int]]:
        return {output: inputs for *inputs, output in self.muxes.tolist()}

    @cached_property
    def through(self) -> dict[int, int]:
        return dict(zip(self._outputs.tolist(), self._sources.tolist(), strict=True))

    def reached(self, starts: Mask, connections: list[Edges]) -> Mask:
        """The nets that a `z` on `starts` can get to. Each connection is some nets and those that they copy."""
        edges = [*connections, (self.muxes[:, 3:], self.muxes[:, 1:3]), (self._outputs, self._sources)]
        return Digraph(len(starts), edges).cone(np.flatnonzero(starts))

    def chosen_inside(self, net: int) -> tuple[str, list[int]]:
        """For an instance's output: its module, and the nets on the inputs that multiplexers in it choose from."""
        if net not in self._by_output:
            return "", []
        instance, bit = self._by_output[net]
        return instance.module.name, _passed(instance, bit, self._insides)

    @cached_property
    def _by_output(self) -> dict[int, tuple[Instance, int]]:
        return _by_output(self._instances)


class _Inside:
    def __init__(self, module: Module) -> None:
        gates, rows = module.gates, module.gates.table == MUX
        self.legs = dict(zip(gates.output[rows].tolist(), gates.inputs[rows, 1:].tolist(), strict=True))
        self.by_output = _by_output(module.instances)
        self.input_bits = {net: bit for bit, net in enumerate(module.inputs.tolist())}
        self.outputs = module.outputs.tolist()
        self.passed: dict[int, Nets] = {}


def _by_output(instances: list[Instance] | tuple[Instance, ...]) -> dict[int, tuple[Instance, int]]:
    return {net: (instance, bit) for instance in instances for bit, net in enumerate(instance.outputs.tolist())}


def _passed(instance: Instance, bit: int, insides: dict[Module, _Inside]) -> list[int]:
    inside = insides.get(instance.module) or insides.setdefault(instance.module, _Inside(instance.module))
    if bit not in inside.passed:
        found, pending = set(), [inside.outputs[bit]]
        while pending:
            if (net := pending.pop()) not in found:
                found.add(net)
                pending += _passed(*inside.by_output[net], insides) if net in inside.by_output else ()
                pending += inside.legs.get(net, ())
        inside.passed[bit] = np.array([inside.input_bits[net] for net in found if net in inside.input_bits], np.int32)
    return instance.inputs[inside.passed[bit]].tolist()
