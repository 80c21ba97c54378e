"""The sizes of a part's buffers on the GPU. The engine allocates by them, and `memory_needed` adds them up."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.cuda_program import LIMB_BITS, TILE, Program, load_program
from gatec_runtime.bundle.plan import Exchange, Memory, Part, Plan, Port
from gatec_runtime.engines.cuda import ways
from gatec_runtime.engines.cuda.limbs import LIMB, limb_count
from gatec_runtime.engines.engine import Setup
from gatec_runtime.support.values import value_size, word_count

STAGING_BYTES = 16 << 20
"""About the most that one transfer moves."""

MAX_THREADS = 1 << 30
"""For one group: its kernels take the distance between two outputs as 32 bits."""

_MAX_STRETCH = 1024  # one launch may run them all, and a display allows it about two seconds
_MANY_INSTANCES = 16  # these three are reasoned from counts of instructions, and not timed
_SHALLOW = 32
_WIDE_TABLE = 128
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

    def by_lane(self, group: int, memory: int) -> bool:
        """Whether each lane has a thread for its accesses. That takes 32 times the warps, and pays if addresses differ.

        They seldom do in the tables and small buffers of a block that is repeated many times.
        """
        shape, few = self.memories(group)[memory], len(self.part.groups[group].instances) < _MANY_INSTANCES
        if self.is_shared(group, memory):
            return ways.chosen(ways.BY_LANE, few and shape.width <= _WIDE_TABLE)
        wasteful = shape.width < 4 and shape.depth > _SHALLOW**2  # a cell is a byte at least
        return ways.chosen(ways.BY_LANE, (few or shape.depth > _SHALLOW) and not wasteful)

    def memory_bytes(self, group: int) -> list[int]:
        instances, threads = len(self.part.groups[group].instances), self.threads(group)
        sizes = []
        for number, memory in enumerate(self.memories(group)):
            if self.is_shared(group, number):
                sizes.append(memory.depth * instances * 8 * word_count(memory.width))
            elif self.by_lane(group, number):
                sizes.append(memory.depth * -(-memory.width // LIMB_BITS) * cell_bytes(memory.width) * threads * 32)
            else:
                sizes.append(memory.depth * memory.width * threads * 4)
        return sizes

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
        """The most cycles that are started at once, whose packed inputs and outputs the GPU holds."""
        packed = (self.input_bits + self.output_bits) * self.signal_bytes
        return max(1, min(_MAX_STRETCH, STAGING_BYTES // max(1, packed)))

    @cached_property
    def crowded_stretch(self) -> int:
        """The same if every port's values, expected values and masks must cross."""
        values = sum(value_size(port.width) for port in self.inputs + 3 * self.outputs)
        return max(1, min(self.stretch, STAGING_BYTES // max(1, values * self.words * 32)))

    def room(self, ports: list[Port]) -> int:
        return sum(self.setup.datasets * self.crowded_stretch * value_size(port.width) for port in ports)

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
        held, code = [0], _INSTRUCTION_BYTES * (1 + self.program.resident)
        for group in range(len(self.part.groups)):
            held += [self.state_bytes(group), self.state_bytes(group), *self.memory_bytes(group)]
        for number, wiring in enumerate(self.part.wirings):
            routine = self.program.kernels[wiring.kernel]
            sizes += [self.scratch_bytes(number), _tiled_bytes(wiring.inputs.shape[1], len(wiring.inputs))]
            sizes.append(routine.records.nbytes + code * (routine.operations + routine.accesses))
        sizes.append(min(STAGING_BYTES, 64 * max(held)))  # a value on its way to a memory may have one bit in 64
        return sum(-(-size // _ALIGNMENT) * _ALIGNMENT for size in sizes + held)

    def _vector_bytes(self, ports: list[Port]) -> int:
        return 8 * len(ports) + self.room(ports)


def cell_bytes(width: int) -> int:
    return min(value_size(width), LIMB_BITS // 8)


def _tiled_bytes(threads: int, slots: int) -> int:
    return -(-threads // TILE) * TILE * slots * 4


def memory_needed(bundle: Bundle, setup: Setup) -> int:
    """The bytes of GPU memory that an engine takes beside its context."""
    return Layout(bundle.plan, load_program(bundle), setup).total_bytes()
