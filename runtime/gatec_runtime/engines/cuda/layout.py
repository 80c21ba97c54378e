"""The sizes of a part's buffers on the GPU. The engine allocates by them, and `memory_needed` adds them up."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.cuda_program import TILE, Program, load_program
from gatec_runtime.bundle.plan import Exchange, Memory, Part, Plan, Port
from gatec_runtime.engines.cuda.limbs import LIMB, limb_count
from gatec_runtime.engines.engine import Setup
from gatec_runtime.support.values import value_size, word_count

STAGING_BYTES = 16 << 20
"""About the most that one transfer moves."""

MAX_THREADS = 1 << 30
"""For one group: its kernels take the distance between two outputs as 32 bits."""

_MAX_STRETCH = 256
_ALIGNMENT = 512
_INSTRUCTION_BYTES = 16


@dataclass(frozen=True, eq=False)
class Layout:
    """Sizes are in bytes. A thread is one instance for one word of 32 data sets."""

    plan: Plan
    program: Program
    setup: Setup

    @cached_property
    def part(self) -> Part:
        return self.plan.parts[self.setup.part]

    @cached_property
    def words(self) -> int:
        return 2 * word_count(self.setup.datasets)

    @property
    def signal_bytes(self) -> int:
        return 4 * self.words

    def threads(self, group: int) -> int:
        return len(self.part.groups[group].instances) * self.words

    def memories(self, group: int) -> list[Memory]:
        held = self.part.groups[group]
        return [self.plan.blocks[held.block].memories[number] for number in held.memories]

    def is_shared(self, group: int, memory: int) -> bool:
        held = self.part.groups[group]
        return (held.block, int(held.memories[memory])) in self.setup.shared_memories

    def state_bytes(self, group: int) -> int:
        """Of one of the two copies."""
        return _tiled_bytes(self.threads(group), len(self.part.groups[group].slots))

    def scratch_bytes(self, wiring: int) -> int:
        wired = self.part.wirings[wiring]
        return _tiled_bytes(self.threads(wired.group), self.program.kernels[wired.kernel].scratch_slots)

    def memory_bytes(self, group: int) -> list[int]:
        instances, threads = len(self.part.groups[group].instances), self.threads(group)
        return [
            memory.depth * (instances * 8 * word_count(memory.width))
            if self.is_shared(group, number)
            else memory.depth * memory.width * threads * 4
            for number, memory in enumerate(self.memories(group))
        ]

    @cached_property
    def inputs(self) -> list[Port]:
        return [self.plan.inputs[number] for number in self.part.input_ports]

    @cached_property
    def outputs(self) -> list[Port]:
        return [self.plan.outputs[number] for number in self.part.output_ports]

    @cached_property
    def input_bits(self) -> int:
        return sum(port.width for port in self.inputs)

    @property
    def output_bits(self) -> int:
        return len(self.part.output_signals)

    @cached_property
    def widest_output_words(self) -> int:
        return max((word_count(port.width) for port in self.outputs), default=0)

    @cached_property
    def stretch(self) -> int:
        """The most cycles whose vectors cross to the GPU in one transfer."""
        values = sum(value_size(port.width) for port in self.inputs + 3 * self.outputs)
        return max(1, min(_MAX_STRETCH, STAGING_BYTES // max(1, values * self.words * 32)))

    @cached_property
    def upload_bytes(self) -> int:
        """Inputs, expected values and masks, and the limbs that describe those and the outputs."""
        limbs = sum(limb_count(port.width) for port in self.inputs + 3 * self.outputs)
        return self._vector_bytes(self.inputs + 2 * self.outputs) + limbs * LIMB.itemsize

    @cached_property
    def download_bytes(self) -> int:
        return self._vector_bytes(self.outputs)

    @cached_property
    def exchanges(self) -> list[Exchange]:
        return [step for step in self.part.steps if isinstance(step, Exchange)]

    @property
    def send_bytes(self) -> int:
        return max((len(exchange.send) for exchange in self.exchanges), default=0) * self.signal_bytes

    def total_bytes(self) -> int:
        sizes = [self.part.signal_count * self.signal_bytes, self.send_bytes, 4 * self.output_bits]
        sizes += [4 * len(exchange.send) for exchange in self.exchanges]
        sizes += [self.stretch * bits * self.signal_bytes for bits in (self.input_bits, self.output_bits)]
        sizes += 2 * [self.upload_bytes, self.download_bytes]
        sizes.append(8 * self.setup.datasets * (1 + self.widest_output_words) + 8 * len(self.plan.outputs))
        held = [0]
        for group in range(len(self.part.groups)):
            held += [self.state_bytes(group), self.state_bytes(group), *self.memory_bytes(group)]
        for number, wiring in enumerate(self.part.wirings):
            routine = self.program.kernels[wiring.kernel]
            sizes += [self.scratch_bytes(number), _tiled_bytes(wiring.inputs.shape[1], len(wiring.inputs))]
            sizes.append(routine.records.nbytes + _INSTRUCTION_BYTES * (routine.operations + routine.accesses))
        sizes.append(min(STAGING_BYTES, 64 * max(held)))  # a value on its way to a memory may have one bit in 64
        return sum(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes + held)

    def _vector_bytes(self, ports: list[Port]) -> int:
        return sum(8 + self.setup.datasets * self.stretch * value_size(port.width) for port in ports)


def _tiled_bytes(threads: int, slots: int) -> int:
    return -(-threads // TILE) * TILE * slots * 4


def memory_needed(bundle: Bundle, setup: Setup) -> int:
    """The bytes of GPU memory that an engine takes beside its context."""
    return Layout(bundle.plan, load_program(bundle), setup).total_bytes()
