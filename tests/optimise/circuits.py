"""Kernels for tests, random or built by hand, and their plain meaning in NumPy."""

import numpy as np

from gatec.kernel import Kernel
from gatec.optimise.mapped import OPERATION
from gatec_runtime.bundle.logic import AND, CONSTANT, INPUT, READ, STATE, XOR, Logic, Read, Write


def literals(values):
    return np.array(list(values), np.int32)


class Circuit:
    """Builds a kernel from literals."""

    def __init__(self, inputs, slots=0, memories=()):
        self.nodes, self.reads, self.memories = [(CONSTANT, 0, 0)], [], tuple(memories)
        self.inputs = [self.node(INPUT, i) for i in range(inputs)]
        self.state = [self.node(STATE, i) for i in range(slots)]

    def node(self, kind, a, b=0):
        self.nodes.append((kind, int(a), int(b)))
        return 2 * len(self.nodes) - 2

    def nand(self, a, b):
        return self.node(AND, a, b) ^ 1

    def choose(self, select, if_one, if_zero):
        return self.nand(self.nand(select, if_one), self.nand(select ^ 1, if_zero))

    def read(self, memory, address):
        self.reads.append(Read(memory, literals(address)))
        return [self.node(READ, len(self.reads) - 1, bit) for bit in range(self.memories[memory][0])]

    def kernel(self, outputs, next_state=None, writes=(), name="circuit"):
        kind, a, b = np.array(self.nodes, np.int32).T
        logic = Logic(kind.astype(np.uint8), a.copy(), b.copy(), tuple(self.reads))
        slots, values = literals(next_state or {}), literals((next_state or {}).values())
        counts = len(self.inputs), len(self.state)
        return Kernel(name, logic, *counts, self.memories, literals(outputs), slots, values, tuple(writes))


def random_kernel(seed, inputs, outputs, slots=0, gates=200, memories=(), written=(), commits=True, name="random"):
    """Much reconvergence, constants and repeats among the results, slots that swap, and reads that feed addresses."""
    random = np.random.default_rng(seed)
    circuit = Circuit(inputs, slots, memories)
    pool = [0, *circuit.inputs, *circuit.state]

    def pick(count, reach=None):
        return [
            pool[-1 - random.integers(min(reach or len(pool), len(pool)))] ^ random.integers(2) for _ in range(count)
        ]

    def address(memory):
        bits = (memories[memory][1] - 1).bit_length()
        return circuit.inputs[:bits] if random.integers(2) else pick(bits)

    for gate in range(gates):
        if memories and gate % (gates // (2 * len(memories))) == 0:
            memory = len(circuit.reads) % len(memories)
            pool += circuit.read(memory, address(memory))
        pool.append(circuit.node(random.choice([AND, XOR]), *pick(1, 6), *pick(1, random.choice([8, 30, 10**6]))))
    next_state = {slot: pick(1)[0] for slot in range(slots) if slot % 7 != 6}
    if slots > 5:
        next_state |= {slot: circuit.state[(slot + 1) % 3] for slot in range(3)} | {3: 1, 4: circuit.state[4] ^ 1}
    writes = [
        Write(memory, literals(address(memory)), *(literals(pick(memories[memory][0])) for _ in range(2)))
        for memory in (*written, *written)
    ]
    results = [*pick(outputs - 3), 0, 1, circuit.inputs[0] ^ 1]
    return circuit.kernel(results, *((next_state, writes) if commits else ()), name=name)


def gated_kernel(seed, inputs=8, slots=24, name="gated"):
    """Cones of logic behind enables, which come from inputs, slots and other cones, and share some of their gates."""
    random = np.random.default_rng(seed)
    circuit = Circuit(inputs, slots)
    shared = [*circuit.inputs, *circuit.state]

    def pick(pool):
        return pool[random.integers(len(pool))] ^ random.integers(2)

    def cone():
        own = [pick(shared) for _ in range(4)]
        for _ in range(random.integers(12)):
            own.append(circuit.node(random.choice([AND, XOR]), own[-1], pick(own if random.integers(3) else shared)))
        if not random.integers(4):
            shared.append(pick(own))
        return own[-1]

    enables = [pick(shared) for _ in range(3)]
    enables += [cone(), circuit.nand(enables[0], cone()), circuit.choose(enables[1], cone(), cone())]
    next_state = {}
    for slot, value in enumerate(circuit.state):
        for _ in range(random.integers(3)):
            value = circuit.choose(pick(enables), cone() if random.integers(4) else pick(circuit.state), value)
        next_state[slot] = value if random.integers(8) else pick([*circuit.state, *next_state.values()])
        if not random.integers(6):
            shared.append(value)
    outputs = [circuit.nand(pick(enables), cone()), pick([*next_state.values()]), pick(shared)]
    return circuit.kernel(outputs, next_state, name=name)


def number(bits):
    return sum((bit.astype(np.int64) << i for i, bit in enumerate(bits)), np.int64(0))


def evaluate(kernel, inputs, state, memories):
    """Inputs and state are booleans of shape (bits, lanes), and memories of shape (lanes, rows, bits).

    Gives the outputs, and changes state and memories in place.
    """
    lanes = np.arange(inputs.shape[1])
    values = np.zeros((len(kernel.logic.kind), len(lanes)), bool)

    def of(literal):
        return values[literal >> 1] ^ np.asarray(literal & 1, bool)[..., None]

    def rows(port):
        address, depth = np.broadcast_to(number(of(port.address)), lanes.shape), kernel.memories[port.memory][1]
        return np.minimum(address, depth - 1), address < depth

    for node, (kind, a, b) in enumerate(zip(kernel.logic.kind, kernel.logic.a, kernel.logic.b, strict=True)):
        if kind in (AND, XOR):
            values[node] = of(a) & of(b) if kind == AND else of(a) ^ of(b)
        elif kind in (INPUT, STATE):
            values[node] = inputs[a] if kind == INPUT else state[a]
        elif kind == READ:
            if b == 0:
                row, inside = rows(kernel.logic.reads[a])
            values[node] = memories[kernel.logic.reads[a].memory][lanes, row, b] & inside
    state[kernel.next_slots] = of(kernel.next_values)
    for write in kernel.writes:
        (row, inside), memory = rows(write), memories[write.memory]
        memory[lanes, row] = np.where((of(write.enable) & inside).T, of(write.data).T, memory[lanes, row])
    return of(kernel.outputs)


def values_of(mapped, inputs, state):
    values = np.zeros((len(mapped.kind), inputs.shape[1]), np.uint8)
    values[1] = 1
    for node, (kind, operands, table) in enumerate(zip(mapped.kind, mapped.operands, mapped.table, strict=True)):
        if kind == OPERATION:
            assert (operands < node).all()
            a, b, c = values[operands]
            values[node] = table >> (4 * a + 2 * b + c) & 1
        elif kind in (INPUT, STATE):
            values[node] = (inputs if kind == INPUT else state)[operands[0]]
    return values


def full_adder_of_nands(circuit, a, b, c):
    def half(x, y):
        both = circuit.nand(x, y)
        return circuit.nand(circuit.nand(x, both), circuit.nand(y, both)), both

    partial, first = half(a, b)
    total, second = half(partial, c)
    return total, circuit.nand(first, second)


def multiply_accumulate(products=4, width=8):
    """A sum of products of inputs and slots, added to an accumulator, with every adder made of nine NANDs."""
    bits = 2 * width + 4
    circuit = Circuit(products * width, products * width + bits)
    total = circuit.state[-bits:]
    for start in range(0, products * width, width):
        for row, factor in enumerate(circuit.inputs[start : start + width]):
            carry, terms = 0, [circuit.nand(factor, weight) ^ 1 for weight in circuit.state[start : start + width]]
            for place in range(row, bits):
                term = terms[place - row] if place - row < width else 0
                total[place], carry = full_adder_of_nands(circuit, total[place], term, carry)
    return circuit.kernel([], dict(enumerate(total, products * width)), name="accumulate")


def resettable_kernel(flip_flops=150, name="resettable"):
    """Input 0 clears the first slots at once while it is 0. The last slot sets the next ones while it is 1."""
    circuit = Circuit(8, 2 * flip_flops + 1)
    running, setting = circuit.inputs[0], circuit.state[-1]
    seen = [circuit.node(AND, slot, running) for slot in circuit.state[:flip_flops]] + circuit.state[flip_flops:-1]
    mixed = [
        circuit.node(XOR, circuit.nand(seen[i - 1], circuit.inputs[2 + i % 6]), seen[i - 7]) for i in range(len(seen))
    ]
    values = [circuit.node(AND, value, running) for value in mixed[:flip_flops]]
    values += [circuit.nand(value ^ 1, setting ^ 1) for value in mixed[flip_flops:]]
    return circuit.kernel(mixed[::20], dict(enumerate([*values, circuit.inputs[1]])), name=name)
