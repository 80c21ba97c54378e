"""Put a placeholder in the place of each modelled module.

A placeholder's output is a flip-flop that toggles, XORed with all the input bits that the output follows. It is never
run. It changes whenever the model's output could, so the later steps order it correctly and see when it is read.
"""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from gatec.models.library import DeclaredPort, Library
from gatec.netlist.module import ONE, ZERO, A, B, Gates, Memory, Model, Module, Names, Port, Storage, WritePort
from gatec.schedule.plan import memory_in_plan
from gatec.support.digraph import Nodes, joined
from gatec_runtime.engines.models import records
from gatec_runtime.errors import InputError, nearest
from gatec_runtime.support.names import natural_key
from gatec_runtime.support.values import word_count

_LARGEST_STATE = 1 << 24


def with_placeholders(top: Module, libraries: Mapping[str, Library]) -> Module:
    if top.name in libraries:
        raise InputError(f"--model: '{top.name}' is the top module; instantiate it in a top that holds its ports")
    seen = set()

    @cache
    def replaced(module: Module) -> Module:
        seen.add(module.name)
        if module.name in libraries:
            return _placeholder(module, libraries[module.name])
        instances = tuple(replace(instance, module=replaced(instance.module)) for instance in module.instances)
        return replace(module, instances=instances)

    top = replaced(top)
    for name in libraries:
        if name not in seen:
            hint = nearest(name, seen) or "; name one that is declared in Verilog, and used outside any other model"
            raise InputError(f"--model: '{top.name}' has no instance of a module '{name}'{hint}")
    return top


def _placeholder(module: Module, library: Library) -> Module:
    _check_ports(module, library)
    declared = {port.name: port for port in library.ports}
    logic = _Logic()
    inputs = {port.name: logic.nets(len(port.nets)) for port in module.ports if port.direction == "input"}
    parity = {name: logic.parity(nets) for name, nets in inputs.items()}
    clocks = [name for name in inputs if declared[name].role == records.CLOCK]

    outputs = [port for port in module.ports if port.direction == "output"]
    followed = [logic.parity(joined([sorted({parity[name] for name in declared[p.name].follows})])) for p in outputs]
    held = logic.nets(len(module.outputs))
    widths = [len(port.nets) for port in outputs]
    shown = np.split(logic.xor(held, np.repeat(joined([followed]), widths)), np.cumsum(widths, dtype=np.int64))
    nets = inputs | {port.name: each for port, each in zip(outputs, shown, strict=False)}
    ports = tuple(Port(port.name, port.direction, nets[port.name]) for port in module.ports)
    never = np.zeros_like(held)
    clock = never + (inputs[clocks[0]][0] if clocks else ZERO)
    storage = Storage(never != 0, clock, logic.xor(held, never + ONE), never, never, held, never.astype(np.int8))

    memories = tuple(sorted(_memories(module, ()), key=lambda memory: natural_key(".".join(memory.path))))
    return Module(
        name=module.name,
        net_count=logic.net_count,
        ports=ports,
        gate_count=0,
        gates=logic.gates(),
        storage=storage,
        memories=memories,
        names=_names(ports),
        files=(str(library.file),),
        model=_model(module, library, memories),
    )


def _check_ports(module: Module, library: Library) -> None:
    def refuse(fault: str) -> InputError:
        return InputError(f"{library.file} does not fit module '{module.name}': {fault}")

    actual = {port.name: port for port in module.ports}
    names = [port.name for port in library.ports]
    for port in library.ports:
        if port.name not in actual:
            raise refuse(f"the module has no port '{port.name}'{nearest(port.name, actual)}")
        if fault := _port_fault(port, actual[port.name], library.ports):
            raise refuse(fault)
    if len(actual) < len(module.ports) or any(" " in name for name in actual):
        raise refuse("a model cannot have inout or tri-state ports; split each into inputs and outputs")
    for name in actual:
        if names.count(name) != 1:
            raise refuse(f"the model must list the port '{name}' once, and lists it {names.count(name)} times")
    if bool(library.record.tick) != any(port.role == records.CLOCK for port in library.ports):
        raise refuse("a model has both a GATEC_CLOCK port and a 'tick', or neither")


def _port_fault(port: DeclaredPort, actual: Port, all_ports: Sequence[DeclaredPort]) -> str:
    is_output = actual.direction == "output"
    if port.role not in ((records.OUTPUT,) if is_output else (records.INPUT, records.CLOCK)):
        return (
            f"'{port.name}' is an {actual.direction} of the module; give it the role GATEC_{actual.direction.upper()}"
        )
    width = 1 if port.role == records.CLOCK else port.width
    if width not in (0, len(actual.nets)):
        return f"the width of '{port.name}' is {len(actual.nets)} in the module and {width} in the model"
    inputs = [other.name for other in all_ports if other.role == records.INPUT]
    for name in port.follows:
        if not is_output or name not in inputs:
            return f"'{port.name}' cannot follow '{name}'; a GATEC_OUTPUT follows GATEC_INPUTs{nearest(name, inputs)}"
    return ""


def _model(module: Module, library: Library, memories: Sequence[Memory]) -> Model:
    width_of = {port.name: len(port.nets) for port in module.ports}
    widths = tuple(width_of[port.name] for port in library.ports)
    starts = dict(zip((p.name for p in library.ports), 64 * np.cumsum([0, *map(word_count, widths)]), strict=False))
    inputs = [port.name for port in module.ports if port.direction == "input"]
    outputs = [port.name for port in module.ports if port.direction == "output"]

    def bits(names: Sequence[str]) -> Nodes:
        return joined(starts[name] + np.arange(width_of[name]) for name in names)

    return Model(
        library=library.name,
        widths=widths,
        output_bits=bits(outputs),
        state_size=_state_size(module, library, widths, memories),
        input_bits=bits(inputs),
        clocks=tuple(port.name for port in library.ports if port.role == records.CLOCK),
        weight=max(_gates_within(module), sum(widths)),
    )


def _state_size(module: Module, library: Library, widths: Sequence[int], memories: Sequence[Memory]) -> int:
    size = ctypes.c_size_t(library.record.state_size)
    if library.record.fit:
        shape = records.shape_of(widths, list(map(memory_in_plan, memories)))
        if (refusal := library.record.fit(shape, size)) is not None:
            raise InputError(f"{library.file} does not fit module '{module.name}': {refusal.decode(errors='replace')}")
    if size.value > _LARGEST_STATE:
        raise InputError(
            f"{library.file}: the state is {size.value:,} bytes, and the limit is {_LARGEST_STATE:,}; "
            "keep large arrays in memories of the module"
        )
    return size.value


def _gates_within(top: Module) -> int:
    @cache
    def gates(module: Module) -> int:
        return module.gate_count + sum(gates(instance.module) for instance in module.instances)

    return gates(top)


def _memories(module: Module, path: tuple[str, ...]) -> Iterator[Memory]:
    """All the memories within, with no ports but one that never writes, on those that the model may write."""
    for memory in module.memories:
        zeros = np.zeros(memory.width, np.int32)
        writes = (WritePort(ZERO, zeros[:0], zeros, zeros),) if memory.writes else ()
        yield replace(memory, path=path + memory.path, reads=(), writes=writes)
    for instance in module.instances:
        yield from _memories(instance.module, path + instance.path)


def _names(ports: Sequence[Port]) -> Names:
    widths = joined([[len(port.nets) for port in ports]])
    return Names(
        name=tuple(port.name for port in ports),
        scope=np.zeros_like(widths),
        is_vector=widths > 1,
        left=widths - 1,
        right=np.zeros_like(widths),
        start=np.cumsum([0, *widths]),
        nets=joined(port.nets for port in ports),
    )


class _Logic:
    """XOR gates, as they are added."""

    def __init__(self) -> None:
        self.net_count = ONE + 1
        self._rows: list[Nodes] = [np.zeros((0, 4), np.int32)]

    def nets(self, count: int) -> Nodes:
        self.net_count += count
        return np.arange(self.net_count - count, self.net_count, dtype=np.int32)

    def xor(self, a: Nodes, b: Nodes) -> Nodes:
        outputs = self.nets(len(a))
        self._rows.append(np.stack([a, b, np.zeros_like(a), outputs], axis=1))
        return outputs

    def parity(self, nets: Nodes) -> int:
        nets = joined([nets, [ZERO]])
        while len(nets) > 1:
            nets = self.xor(*np.pad(nets, (0, len(nets) % 2)).reshape(2, -1))
        return int(nets[0])

    def gates(self) -> Gates:
        rows = np.concatenate(self._rows)
        nowhere = np.zeros(len(rows), np.int32)
        return Gates(np.full(len(rows), A ^ B, np.uint8), rows[:, :3], rows[:, 3], nowhere, nowhere)
