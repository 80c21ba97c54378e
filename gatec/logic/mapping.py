"""From AND and XOR nodes to the operations of a target."""

from __future__ import annotations

import numpy as np

from gatec.logic.kernel import Kernel
from gatec.logic.mapped import OPERATION, Mapped, Nodes
from gatec_runtime.logic import AND, CONSTANT, XOR, Literals, Read, Write


def map_ternary(kernel: Kernel) -> Mapped:
    """Three-input operations, in an order that keeps few values alive. A kernel is mapped only once."""
    logic = kernel.logic
    kind, operands, table = [CONSTANT, CONSTANT], [(0, 0, 0), (0, 0, 0)], [0, 0xFF]
    node_of = {0: 0, 1: 1}

    def add(new_kind: int, new_operands: tuple[int, int, int], new_table: int = 0) -> int:
        kind.append(new_kind)
        operands.append(new_operands)
        table.append(new_table)
        return len(kind) - 1

    plain = [*(r.address for r in logic.reads), kernel.outputs, kernel.next_values]
    plain += [part for w in kernel.writes for part in (w.address, w.data, w.enable)]
    wanted = set(np.concatenate(plain).tolist())
    for node, (k, a, b) in enumerate(zip(logic.kind.tolist(), logic.a.tolist(), logic.b.tolist(), strict=True)):
        if k in (AND, XOR):
            left, right = 0xF0 ^ (a & 1) * 0xFF, 0xCC ^ (b & 1) * 0xFF
            function = left & right if k == AND else left ^ right
            node_of[2 * node] = add(OPERATION, (node_of[a & ~1], node_of[b & ~1], 0), function)
        elif k != CONSTANT:
            node_of[2 * node] = add(k, (a, b, 0))
        if node and 2 * node + 1 in wanted:
            node_of[2 * node + 1] = add(OPERATION, (node_of[2 * node], 0, 0), 0x0F)

    def nodes(literals: Literals) -> Nodes:
        return np.array([node_of[literal] for literal in literals.tolist()], np.int32)

    return Mapped(
        np.array(kind, np.uint8),
        np.array(operands, np.int32),
        np.array(table, np.uint8),
        tuple(Read(read.memory, nodes(read.address)) for read in logic.reads),
        nodes(kernel.outputs),
        kernel.next_slots,
        nodes(kernel.next_values),
        tuple(Write(w.memory, nodes(w.address), nodes(w.data), nodes(w.enable)) for w in kernel.writes),
    )
