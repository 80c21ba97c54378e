"""Small helpers for the front end's tests: read a piece of Verilog, and run the result without compiling it."""

import pytest

from gatec.netlist.inline import inline
from gatec.netlist.module import ONE, ZERO
from gatec.verilog import Sources, read_design
from gatec_runtime.errors import InputError


def read(folder, verilog, fast=True, **options):
    (folder / "chip.v").write_text(verilog)
    return read_design(Sources((folder / "chip.v",), **options), fast=fast)


def refusal(folder, verilog, **options):
    with pytest.raises(InputError) as caught:
        read(folder, verilog, **options)
    return str(caught.value)


def flat(module):
    return inline(module, lambda _: False)


def evaluate(module, **inputs):
    """The outputs of a design without state, as a list of integers for each port. Inputs are lists of one length."""
    module, count = flat(module), max(map(len, inputs.values()), default=1)
    everywhere = (1 << count) - 1
    values = {ZERO: 0, ONE: everywhere}
    for port in module.ports:
        for place, net in enumerate(port.nets.tolist() if port.direction == "input" else ()):
            given = inputs.get(port.name, [port.default] * count)
            values[net] = sum((value >> place & 1) << lane for lane, value in enumerate(given))
    gates = module.gates
    rows = zip(gates.table.tolist(), gates.inputs.tolist(), strict=True)
    drivers = dict(zip(gates.output.tolist(), rows, strict=True))
    pending = module.outputs.tolist()
    longest = len(pending) + 4 * module.net_count
    while pending:
        assert len(pending) <= longest, "a loop"
        net = pending[-1]
        if net in values:
            pending.pop()
        elif missing := [other for other in drivers[net][1] if other not in values]:
            pending += missing
        else:
            table, (a, b, c) = drivers[net][0], (values[other] for other in drivers[net][1])
            values[net] = 0
            for row in (row for row in range(8) if table >> row & 1):
                values[net] |= (a if row & 4 else ~a) & (b if row & 2 else ~b) & (c if row & 1 else ~c) & everywhere
    return {
        port.name: [
            sum((values[net] >> lane & 1) << place for place, net in enumerate(port.nets.tolist()))
            for lane in range(count)
        ]
        for port in module.ports
        if port.direction == "output"
    }
