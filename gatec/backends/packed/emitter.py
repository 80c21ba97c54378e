"""Each kernel as tables of six inputs. The engine puts those into groups itself, as it learns which are active."""

from __future__ import annotations

import ctypes
import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gatec.backends.packed import SOURCES
from gatec.optimise.mapped import OPERATION
from gatec.optimise.mapping import Optimised
from gatec.optimise.network import NATIVE, Network
from gatec.support.toolchain import library_from, native
from gatec_runtime.bundle import packed_program as program
from gatec_runtime.bundle import tables
from gatec_runtime.bundle.logic import Read, Write
from gatec_runtime.errors import RunError
from gatec_runtime.support import ffi

_MAPPER = Path(__file__).with_name("native") / "tables.c"
_Record = ffi.structure("network.h:network", "node_count kind operands table root_count roots read_count address_start")


def emit(kernels: Sequence[Optimised], targets: Sequence[str]) -> dict[str, bytes]:
    mapped = {logic.kernel.name: _map_tables(logic) for logic in kernels}
    sizes = {
        name: {"tables": int(np.count_nonzero(each.kind == program.TABLE)), "depth": depth}
        for name, (each, depth) in mapped.items()
    }
    return {
        program.PROGRAM: tables.dump([each for each, _ in mapped.values()]),
        program.SIZES: json.dumps(sizes, indent=1).encode(),
        program.ENGINE: library_from(SOURCES, ["-Wl,-Bsymbolic"]).read_bytes(),
    }


def _map_tables(logic: Optimised) -> tuple[program.Tables, int]:
    """Also gives the depth."""
    kernel, network = logic.kernel, logic.two_input[-1]
    leaves, table, depths = _cover(network)
    kept = depths > 0
    kept[:2] = True, False
    literal = 2 * (np.cumsum(kept, dtype=np.int32) - 1)
    literal[1] = 1
    is_table = network.kind == OPERATION
    operands = np.where(is_table[:, None], literal[leaves], np.pad(network.operands, ((0, 0), (0, 3))))
    sizes = [len(kernel.outputs), len(kernel.next_values)]
    sizes += [len(part) for write in kernel.writes for part in (write.address, write.data, write.enable)]
    sizes += [len(read.address) for read in kernel.logic.reads]
    roots = iter(np.split(literal[network.roots >> 1] ^ network.roots & 1, np.cumsum(sizes)))
    return program.Tables(
        kind=np.where(is_table, program.TABLE, network.kind).astype(np.uint8)[kept],
        operands=operands[kept],
        table=table[kept],
        outputs=next(roots),
        next_slots=kernel.next_slots,
        next_values=next(roots),
        writes=tuple(Write(write.memory, next(roots), next(roots), next(roots)) for write in kernel.writes),
        reads=tuple(Read(read.memory, next(roots)) for read in kernel.logic.reads),
    ), int(depths.max())


def _cover(network: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    count = len(network.kind)
    arrays = {name: getattr(network, name).ctypes.data for name in ("kind", "operands", "table", "roots")}
    record: ctypes.Structure = _Record(node_count=count, root_count=len(network.roots), **arrays)
    results = np.zeros((count, 6), np.int32), np.zeros(count, np.uint64), np.zeros(count, np.int32)
    if native(_MAPPER, NATIVE / "network.h").cover(record, *results):
        raise RunError("out of memory while mapping the logic")
    return results
