"""Synthetic chips, as the partitioner sees them."""

import numpy as np

from gatec.partition.split import Hypergraph


class Builder:
    def __init__(self):
        self.weights, self.drivers, self.registered, self.signals, self.readers = [], [], [], [], []
        self.node_count = self.signal_count = 0

    def nodes(self, count, weight):
        self.weights.append(np.broadcast_to(np.asarray(weight, float), count))
        self.node_count += count
        return np.arange(self.node_count - count, self.node_count, dtype=np.int32)

    def connect(self, drivers, readers, width=1, registered=True):
        """A bus from each driver to its row of readers."""
        drivers = np.ravel(drivers)
        readers = np.repeat(np.reshape(readers, (len(drivers), -1)), width, axis=0)
        signals = self.signal_count + np.arange(len(readers), dtype=np.int32)
        self.signal_count += len(signals)
        self.drivers.append(np.repeat(drivers, width))
        self.registered.append(np.full(len(signals), registered))
        self.signals.append(np.repeat(signals, readers.shape[1]))
        self.readers.append(readers.ravel())

    def build(self):
        """The graph with its nodes shuffled, so that their numbers give nothing away, and each node's new number."""
        number = np.random.default_rng(1).permutation(self.node_count).astype(np.int32)
        weight = np.empty(self.node_count)
        weight[number] = np.concatenate(self.weights)

        def joined(arrays, dtype=np.int32):
            return np.concatenate([np.zeros(0, dtype), *arrays]).astype(dtype)

        driver, reader = number[joined(self.drivers)], number[joined(self.readers)]
        return Hypergraph(weight, driver, joined(self.registered, bool), joined(self.signals), reader), number


def layers(count, experts, width=16, control=0):
    """Layers of heavy experts, each behind a broadcast and before a tree of light routers. Gives the experts too."""
    chip = Builder()
    source, rows = None, []
    for _ in range(count):
        rows.append(level := chip.nodes(experts, 651_000))
        if source is not None:
            chip.connect(source, level, width)
        while len(level) > 1:
            routers = chip.nodes(len(level) // 2, 400)
            chip.connect(level, np.repeat(routers, 2), width + 8, registered=len(level) == experts)
            level = routers
        source = chip.nodes(1, 0)
        chip.connect(level, source, width, registered=False)
    if control:
        chip.connect(chip.nodes(1, 50), np.concatenate(rows), control)
    graph, number = chip.build()
    return graph, number[np.array(rows)]


def grid(size, east, south, both_ways=False):
    chip = Builder()
    cell = chip.nodes(size * size, 700).reshape(size, size)
    for one, other, width in ((cell[:, :-1], cell[:, 1:], east), (cell[:-1], cell[1:], south)):
        chip.connect(one, other, width)
        if both_ways:
            chip.connect(other, one, width)
    graph, number = chip.build()
    return graph, number[cell]


def chain(weights, ring=False):
    chip = Builder()
    nodes = chip.nodes(len(weights), weights)
    chip.connect(nodes[:-1], nodes[1:], 8)
    if ring:
        chip.connect(nodes[-1], nodes[0], 8)
    return chip.build()


def pipeline(stages, gates, width=64):
    """Flat logic: clouds of random gates with a register between each and the next. Gives each stage's gates too."""
    random = np.random.default_rng(2)
    stage = gates + width
    gate = np.arange(stages * stage).reshape(stages, stage)[:, width:]
    first = gate[:, :1] - width
    operands = [first + (random.random(gate.shape) * (gate - first)).astype(int), gate - 1]
    register = first[1:] + np.arange(width)
    signal = np.concatenate([*(operand.ravel() for operand in operands), gate[:-1, -width:].ravel()])
    reader = np.concatenate([gate.ravel(), gate.ravel(), register.ravel()])
    number = random.permutation(stages * stage).astype(np.int32)
    registered = np.arange(stages * stage) % stage < width
    return Hypergraph(np.ones(stages * stage), number, registered, signal.astype(np.int32), number[reader]), number[
        gate
    ]


def crossing(graph, part):
    """The signals that leave their part."""
    return np.unique(graph.signal[part[graph.driver[graph.signal]] != part[graph.reader]])


def imbalance(graph, part):
    weights = np.bincount(part, graph.weight)
    return np.abs(weights / weights.mean() - 1).max()
