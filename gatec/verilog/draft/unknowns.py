"""Give `x` and undriven wires a value that `--xprop` can follow: storage that has none, and never takes one."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from gatec.netlist.inline import join
from gatec.netlist.module import NO_INITIAL, STANDS_FOR_X, Nets, Storage
from gatec.support.digraph import Mask, joined, mask_of
from gatec.verilog.draft.module import X
from gatec.verilog.draft.units import Unit


def with_unknown_sources(unit: Unit, root: Nets, exists: Mask, undriven: Mask) -> tuple[Unit, Nets, Mask]:
    """The unit's nets are still those of its draft, which `root` and `exists` are about.

    Each gate that reads `x` gets its own, so that the net which it drives can be named as the source.
    """
    module, count = unit.module, len(root)
    inputs = module.gates.inputs.copy()
    uses = root[inputs] == X
    inputs[uses] = own = np.arange(count, count + uses.sum(), dtype=np.int32)
    storage, others = module.storage, [module.outputs, *(child.inputs for child in module.instances)]
    others += [storage.data, storage.control, storage.set, storage.clear, module.names.nets]
    for memory in module.memories:
        others += [port.address for port in memory.reads]
        others += [joined([[port.clock], port.address, port.data, port.enable]) for port in memory.writes]
    sources = joined([np.flatnonzero(undriven), [X] * bool((root[joined(others)] == X).any()), own])

    names, never = module.names, np.zeros_like(sources)
    variables = names.nets[np.repeat(mask_of(len(names.name), names.variables), np.diff(names.start))]
    initial = np.where(np.isin(sources, variables), NO_INITIAL, STANDS_FOR_X)  # one that only holds is still state
    held = Storage(never != 0, never, never, never, never, sources, initial.astype(np.int8))
    module = replace(module, gates=replace(module.gates, inputs=inputs), storage=join([storage, held]))
    exists = np.pad(exists, (0, len(own)))
    exists[sources] = True
    return replace(unit, module=module), joined([root, own]), exists
