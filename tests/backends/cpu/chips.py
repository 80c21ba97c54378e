"""A small plan with every kind of step and wiring, and a model that runs it lane by lane."""

import json

import numpy as np

from gatec.backends import emit
from gatec.optimise.mapping import optimise
from gatec_runtime.bundle import FORMAT, MANIFEST, PLAN, Bundle, digest, seal, tables
from gatec_runtime.bundle.plan import Block, Group, KernelShape, Memory, Part, Plan, Port, Run, Wiring
from tests.optimise.circuits import evaluate, literals, random_kernel

INPUT_WIDTHS = (7, 1, 13, 32, 64, 130)
OUTPUT_WIDTHS = (1, 5, 16, 20, 64, 150)
MEMORIES = ((9, 5), (70, 100), (67, 90), (3, 1))
SHARED = frozenset({(1, 2)})
INSTANCES = 11


def make_chip():
    """A top with one instance, and a block whose first kernel is a chain through its instances."""
    random = np.random.default_rng(1)
    kernels = [
        random_kernel(1, 12, 8, slots=20, gates=60, commits=False, name="chain"),
        random_kernel(2, 30, 25, slots=20, gates=4000, memories=MEMORIES, written=(0, 1, 3), name="block"),
        random_kernel(3, 200, 100, slots=40, gates=600, name="top"),
    ]
    ports = 2 + sum(INPUT_WIDTHS)
    chained = random.integers(ports, size=(12, INSTANCES))
    chained[:4, 1:] = ports + np.arange(4)[:, None] * INSTANCES + np.arange(INSTANCES - 1)
    after_chain = ports + 8 * INSTANCES
    block = random.integers(after_chain, size=(30, INSTANCES))
    block[:7] = 2 + np.arange(7)[:, None]  # the first port is an address
    block[7:12] = ports + np.arange(5)[:, None] * INSTANCES + np.arange(INSTANCES)
    after_block = after_chain + 25 * INSTANCES
    top = random.integers(after_block, size=(200, 1))
    part = Part(
        gates=0,
        signal_count=after_block + 100,
        groups=(
            Group(0, literals([0]), literals(range(40)), literals([])),
            Group(1, literals(range(INSTANCES)), literals(range(20)), literals(range(len(MEMORIES)))),
        ),
        wirings=(
            Wiring(0, 1, chained.astype(np.int32), ports),
            Wiring(1, 1, block.astype(np.int32), after_chain),
            Wiring(2, 0, top.astype(np.int32), after_block),
        ),
        steps=(
            *(Run(0, i, i + 1, i) for i in range(INSTANCES)),
            Run(1, 0, INSTANCES, INSTANCES),
            Run(2, 0, 1, INSTANCES + 1),
        ),
        input_ports=literals(range(len(INPUT_WIDTHS))),
        output_ports=literals(range(len(OUTPUT_WIDTHS))),
        output_signals=literals(random.integers(after_chain, after_block + 100, sum(OUTPUT_WIDTHS))),
    )
    no_rows = np.empty(0, np.int64), np.empty((0, 1), np.uint64)
    memories = tuple(Memory(f"m{i}", *shape, 0, i != 2, *no_rows) for i, shape in enumerate(MEMORIES))
    plan = Plan(
        top="top",
        clocks=(),
        inputs=tuple(Port(f"i{width}", width) for width in INPUT_WIDTHS),
        outputs=tuple(Port(f"o{width}", width) for width in OUTPUT_WIDTHS),
        blocks=(
            Block("top", ("",), 0, np.zeros(40, np.int8), ()),
            Block("block", ("b",) * INSTANCES, 0, np.zeros(20, np.int8), memories),
        ),
        kernels=tuple(KernelShape(k.name, k.input_count, k.name != "chain") for k in kernels),
        parts=(part,),
        crossing_signals=0,
    )
    return kernels, plan


def side_by_side(kernels):
    """A plan with one instance of each kernel. All read the one input port, and the one output port has all results."""
    inputs = max(kernel.input_count for kernel in kernels)
    starts = np.cumsum([2 + inputs, *(len(kernel.outputs) for kernel in kernels)]).tolist()
    part = Part(
        gates=0,
        signal_count=starts[-1],
        groups=tuple(
            Group(i, literals([0]), literals(range(k.slot_count)), literals([])) for i, k in enumerate(kernels)
        ),
        wirings=tuple(
            Wiring(i, i, 2 + literals(range(k.input_count))[:, None], starts[i]) for i, k in enumerate(kernels)
        ),
        steps=tuple(Run(i, 0, 1, 0) for i in range(len(kernels))),
        input_ports=literals([0]),
        output_ports=literals([0]),
        output_signals=literals(range(starts[0], starts[-1])),
    )
    blocks = tuple(Block(kernel.name, ("",), 0, np.zeros(kernel.slot_count, np.int8), ()) for kernel in kernels)
    shapes = tuple(KernelShape(kernel.name, kernel.input_count, True) for kernel in kernels)
    return Plan("top", (), (Port("in", inputs),), (Port("out", starts[-1] - starts[0]),), blocks, shapes, (part,), 0)


def write_bundle(folder, kernels, plan, targets):
    files = emit(list(map(optimise, kernels)), targets) | {PLAN: tables.dump(plan)}
    manifest = {"format": FORMAT, "targets": targets, "files": {name: digest(data) for name, data in files.items()}}
    files[MANIFEST] = json.dumps(manifest | {"identity": seal(manifest)}).encode()
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    return Bundle(folder)


def packed(bits, size=None):
    """Booleans along the last axis as numbers of `size` bytes: by default, the form of a port's values."""
    width = bits.shape[-1]
    item = size or next(size for size in (1, 2, 4, 8) if width <= 8 * size or size == 8)
    padded = np.zeros((*bits.shape[:-1], width + -width % (8 * item)), bool)
    padded[..., :width] = bits
    values = np.packbits(padded, axis=-1, bitorder="little").view(f"u{item}")
    return values if size or width > 64 else values[..., 0]


class Model:
    """State is of shape (slots, instances, datasets), and a memory of shape (instances, datasets, rows, bits)."""

    def __init__(self, kernels, plan, datasets):
        random = np.random.default_rng(datasets)
        self.kernels, self.part, self.datasets = kernels, plan.parts[0], datasets
        self.state = [random.random((len(g.slots), len(g.instances), datasets)) < 0.5 for g in self.part.groups]
        self.memories = [
            random.integers(2, size=(INSTANCES, 1 if (1, i) in SHARED else datasets, depth, width), dtype=bool)
            for i, (width, depth) in enumerate(MEMORIES)
        ]

    def load(self, engine):
        for group, state in enumerate(self.state):
            engine.write_state(group, 0, packed(state.transpose(1, 0, 2), 8))
        for number, memory in enumerate(self.memories):
            engine.write_memory(1, number, range(INSTANCES), 0, packed(memory, 8))

    def cycle(self, inputs):
        """From booleans of shape (input bits, datasets) to those of the outputs."""
        signals = np.zeros((self.part.signal_count, self.datasets), bool)
        signals[1] = True
        signals[2 : 2 + len(inputs)] = inputs
        for run in self.part.steps:
            wiring = self.part.wirings[run.wiring]
            kernel, instances = self.kernels[wiring.kernel], np.arange(run.start, run.stop)
            lanes = len(instances) * self.datasets
            memories = [
                np.broadcast_to(m, (INSTANCES, self.datasets, *m.shape[2:])).reshape(lanes, *m.shape[2:])
                if (1, i) in SHARED
                else m.reshape(lanes, *m.shape[2:])
                for i, m in enumerate(self.memories if kernel.memories else ())
            ]
            state = self.state[wiring.group][:, run.start : run.stop].reshape(-1, lanes)
            outputs = evaluate(kernel, signals[wiring.inputs[:, instances]].reshape(-1, lanes), state, memories)
            rows = wiring.first_output + np.arange(len(outputs))[:, None] * wiring.inputs.shape[1] + instances
            signals[rows] = outputs.reshape(len(outputs), -1, self.datasets)
        return signals[self.part.output_signals]
