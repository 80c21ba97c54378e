"""Cut the blocks' functions into kernels, by part and level."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from gatec.kernel import Kernel
from gatec.partition.placement import Placement, committed_by
from gatec.support.digraph import Digraph, Mask, Nodes, joined, mask_of
from gatec.unroll.excerpt import excerpt, local_memory
from gatec.unroll.function import Cycle, Function, literals_of
from gatec.unroll.slices import Tasks
from gatec_runtime.bundle.logic import AND, INPUT, READ, STATE, Literals, Write

_GATES_WORTH_A_SIGNAL = 8


@dataclass(frozen=True, eq=False)
class Piece:
    """A kernel, yet to be named, with its signals, level and part in each instance of its block."""

    block: int
    kernel: Kernel
    inputs: Nodes
    outputs: Nodes
    level: Nodes
    part: Nodes


def cut_pieces(cycle: Cycle, tasks: Tasks, placement: Placement, levels: Nodes, last: int) -> tuple[list[Piece], int]:
    """The pieces, and the number of signals with those that pass between the pieces of one block."""
    # Slices that run at the same level in every instance become one kernel.
    merged: dict[int, dict[bytes, list[Nodes]]] = defaultdict(lambda: defaultdict(list))
    for index, each in enumerate(tasks.slices):
        merged[each.block][levels[tasks.of(index)].tobytes()].append(each.outputs)

    pieces: list[Piece] = []
    signal_count = cycle.signal_count
    for block, function in enumerate(cycle.functions):
        cutter = _Cutter(block, function, tasks.logic_graphs[block], signal_count)
        if block == 0:
            pieces += _top_pieces(cutter, placement, levels[: len(function.live)], last)
        elif not len(function.ports):
            slices = [(np.frombuffer(level, np.int32), joined(outputs)) for level, outputs in merged[block].items()]
            pieces += _block_pieces(cutter, slices, placement.instances[block], last)
        signal_count = cutter.signal_count
    return pieces, signal_count


class _Cutter:
    """Makes pieces of one function, and knows which signals carry which of its literals."""

    def __init__(self, block: int, function: Function, graph: Digraph, signal_count: int) -> None:
        self.block, self.function, self.graph, self.signal_count = block, function, graph, signal_count
        self._first_signal = np.full(2 * graph.count, -1, np.int32)
        self._first_signal[function.outputs] = function.output_signals[:, 0]

    def share(self, nodes: Nodes) -> Literals:
        """Let other pieces read these nodes. Gives the literals that this makes into outputs."""
        literals = 2 * nodes[self._first_signal[2 * nodes] < 0]
        self._first_signal[literals] = self.signal_count + self.function.count * np.arange(len(literals))
        self.signal_count += self.function.count * len(literals)
        return literals

    def piece(
        self, inside: Nodes, outputs: Literals, level: Nodes, part: Nodes, slots: Nodes, memories: Nodes, commits: bool
    ) -> Piece:
        function = self.function
        changed = np.isin(function.next_slots, slots) & commits
        writes = [write for write in function.writes if commits and write.memory in memories]
        roots = joined([outputs, function.next_values[changed], *map(literals_of, writes)])
        cut = excerpt(function.logic, self.graph, inside, roots, slots, memories)
        kernel = Kernel(
            name="",
            logic=cut.logic,
            input_count=len(cut.borrowed),
            slot_count=len(slots),
            memories=tuple(function.memories[memory] for memory in memories),
            outputs=cut.literals(outputs),
            next_slots=joined([np.searchsorted(slots, function.next_slots[changed])]),
            next_values=cut.literals(function.next_values[changed]),
            writes=tuple(
                Write(local_memory(w.memory, memories), *map(cut.literals, (w.address, w.data, w.enable)))
                for w in writes
            ),
        )
        inputs = self._signals(2 * cut.borrowed)
        is_pin = function.logic.kind[cut.borrowed] == INPUT
        inputs[is_pin] = function.input_signals[function.logic.a[cut.borrowed[is_pin]]]
        return Piece(self.block, kernel, inputs, self._signals(outputs), level, part)

    def _signals(self, literals: Literals) -> Nodes:
        return np.add.outer(self._first_signal[literals], np.arange(self.function.count, dtype=np.int32))


def _block_pieces(cutter: _Cutter, slices: list[tuple[Nodes, Nodes]], part: Nodes, last: int) -> Iterator[Piece]:
    """Slices run in any order, so each has its whole cone. The last piece takes from them what is dear to repeat."""
    function, graph = cutter.function, cutter.graph
    slots, memories = (np.arange(count, dtype=np.int32) for count in (function.slot_count, len(function.memories)))
    committed = function.committed >> 1
    taken = np.zeros(graph.count, np.bool_)
    rest = graph.cone(committed)
    for level, outputs in slices:
        cone = graph.cone(function.outputs[outputs] >> 1)
        common = cone & rest & ~taken & _is_computed(function)
        border = _members(
            mask_of(graph.count, joined([graph.read_by(_members(rest & ~cone & ~taken)), committed])) & common
        )
        literals = function.outputs[outputs]
        if np.count_nonzero(common) > _GATES_WORTH_A_SIGNAL * len(border):
            literals = joined([literals, cutter.share(border)])
            taken[border] = True
            rest = graph.cone(committed, stop=taken)
        yield cutter.piece(_members(cone), literals, level, part, slots, memories, commits=False)
    if len(committed):
        level = np.full(function.count, last, np.int32)
        yield cutter.piece(_members(rest & ~taken), joined([]), level, part, slots, memories, commits=True)


def _top_pieces(cutter: _Cutter, placement: Placement, level: Nodes, last: int) -> Iterator[Piece]:
    """Each node is in one piece, and a value that another piece needs becomes a signal."""
    function, graph = cutter.function, cutter.graph
    home = placement.nodes.astype(np.int64) * (last + 1) + level
    committed, holder = committed_by(function, placement.slots, placement.memories)
    commit_home = holder.astype(np.int64) * (last + 1) + last

    live = function.live[graph.heads]
    read, reader_home = joined([graph.tails[live], committed]), np.concatenate([home[graph.heads[live]], commit_home])
    from_afar = _is_computed(function)[read] & (home[read] != reader_home)
    from_afar |= (function.logic.kind[read] == STATE) & (placement.nodes[read] != reader_home // (last + 1))
    outputs = joined([function.outputs, cutter.share(np.unique(read[from_afar]))])

    computed = _members(function.live & _is_computed(function))
    nodes_at, outputs_at = _by_key(computed, home[computed]), _by_key(outputs, home[outputs >> 1])
    for key in sorted({*outputs_at, *np.unique(commit_home).tolist()}):
        part, at = divmod(key, last + 1)
        inside, leaving = nodes_at.get(key, joined([])), outputs_at.get(key, joined([]))
        slots, memories = _members(placement.slots == part), _members(placement.memories == part)
        yield cutter.piece(inside, leaving, joined([at]), joined([part]), slots, memories, commits=at == last)


def _is_computed(function: Function) -> Mask:
    return (function.logic.kind >= AND) | (function.logic.kind == READ)


def _members(mask: Mask) -> Nodes:
    return np.flatnonzero(mask).astype(np.int32)


def _by_key(values: Nodes, keys: np.ndarray) -> dict[int, Nodes]:
    order = np.argsort(keys, kind="stable")
    distinct, starts = np.unique(keys[order], return_index=True)
    return dict(zip(distinct.tolist(), np.split(values[order], starts[1:]), strict=False))
