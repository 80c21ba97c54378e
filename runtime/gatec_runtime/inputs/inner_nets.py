"""The inner nets of an expected waveform, for `--compare-nets`, sampled in the cycles that its ports were cut into.

There may be many thousands, so all their changes are handled together, and not signal by signal as ports' are.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Plan, Port
from gatec_runtime.errors import InputError
from gatec_runtime.formats.digits import NOT_A_DIGIT, Bytes
from gatec_runtime.formats.spool import Spool
from gatec_runtime.formats.text import Cursor, byte_pieces, text_pieces
from gatec_runtime.formats.vcd import fst
from gatec_runtime.formats.vcd.cycles import Dump
from gatec_runtime.formats.vcd.header import Header, Scope, Variable, read_header
from gatec_runtime.formats.vcd.scan import UNKNOWN, Found, Scanner
from gatec_runtime.formats.vcd.scopes import candidates

_RANGED = re.compile(r"(.+)\[(-?\d{1,9})(?::(-?\d{1,9}))?\]")
_BLOCK_BYTES = 1 << 22

_Bit = tuple[Variable, int]


class Wanted(NamedTuple):
    """A net of the design."""

    path: str
    indices: range | None
    """Of a vector's bits, rightmost first."""

    def bits(self) -> list[str]:
        return [self.path] if self.indices is None else [f"{self.path}[{index}]" for index in self.indices]


class DumpedNets:
    """Paths are compared as text, so a flat netlist's `\\u1.q[3]` is bit 3 of `q` in the RTL's `u1`."""

    def __init__(self, dump: Dump, plan: Plan, scope_name: str | None, wanted: Sequence[Wanted], spool: Spool) -> None:
        if not os.path.isfile(dump.path):
            raise InputError(f"--compare-nets reads {dump.path} a second time, so it must be a file and not a pipe")
        pieces = byte_pieces(dump.path)
        start = next(pieces, b"")
        text = fst.vcd_pieces(dump.path) if fst.is_fst(start) else text_pieces(dump.path, chain([start], pieces))
        cursor = Cursor(dump.path, text)
        header = read_header(cursor, {tail for net in wanted for tail in _tails(net.path)}, scope_name, all_scopes=True)
        # A testbench may have all the ports as well, but only the design has the nets.
        found = max((_held(header, root, wanted) for root in design_scopes(dump, plan, scope_name)), key=len)
        self.bits = np.array(list(found), np.intp)
        """Those that it holds, counted through all the wanted nets."""
        self._block = max(1, _BLOCK_BYTES // max(1, len(found)))
        blocks = _sampled(cursor, header, list(found.values()), _ends(dump, plan), self._block) if found else ()
        self._blocks = [spool.keep(np.packbits([levels == 1, levels != UNKNOWN], axis=2)) for levels in blocks]

    def window(self, cycles: range) -> Bytes:
        """Values, and which are known, of shape (2, cycles, bits). Before and after the dump's cycles, none is."""
        planes = np.zeros((2, len(cycles), -(-len(self.bits) // 8)), np.uint8)
        for number in range(
            max(0, cycles.start // self._block), min(len(self._blocks), -(-cycles.stop // self._block))
        ):
            offset = number * self._block - cycles.start
            rows = self._blocks[number]()[:, max(0, -offset) : len(cycles) - offset]
            planes[:, max(0, offset) :][:, : rows.shape[1]] = rows
        return np.unpackbits(planes, axis=2, count=len(self.bits))


def design_scopes(dump: Dump, plan: Plan, scope_name: str | None) -> Sequence[Scope]:
    """Those that have its ports."""
    ports = {port.name: port for port in (*plan.outputs, *plan.inputs, *(Port(name, 1) for name in plan.clocks))}
    return list(candidates(dump.path, dump.header, ports, plan.top, scope_name))


def _tails(path: str) -> list[str]:
    """What a dump may call it, depending on how much of the path is scopes there."""
    names = path.split(".")
    return [".".join(names[start:]) for start in range(len(names))]


def _held(header: Header, root: Scope, wanted: Sequence[Wanted]) -> dict[int, _Bit]:
    bits, unranged = dict[str, _Bit](), dict[tuple[str, int], Variable]()
    for scope, variables in header.scopes.items():
        for variable in variables if scope[: len(root)] == root else ():
            path = ".".join((*scope[len(root) :], variable.name))
            ranged = _RANGED.fullmatch(path)
            left, right = (int(ranged[2]), int(ranged[3] or ranged[2])) if ranged else (0, 0)
            if ranged and abs(left - right) + 1 == variable.width:
                step = 1 if left >= right else -1
                bits |= {f"{ranged[1]}[{right + step * bit}]": (variable, bit) for bit in range(variable.width)}
            else:
                unranged[path, variable.width] = variable
                bits |= {f"{path}[{bit}]": (variable, bit) for bit in range(variable.width)}
    found, first = dict[int, _Bit](), 0
    for net in wanted:
        names = net.bits()
        if whole := unranged.get((net.path, len(names))):
            found |= {first + bit: (whole, bit) for bit in range(len(names))}
        else:
            found |= {first + bit: bits[name] for bit, name in enumerate(names) if name in bits}
        first += len(names)
    return found


def _ends(dump: Dump, plan: Plan) -> NDArray[np.float64]:
    """The times just before which cycles are sampled. With no clock, the last is only if its outputs were."""
    times = np.concatenate([stretch.values() for stretch in dump.times])
    if plan.clocks:
        return times
    lasts = [dump.columns[port.name][-1] for port in plan.outputs if port.name in dump.columns]
    has_settled = any(not last.known or last.known()[-1].any() for last in lasts)
    return np.append(times[1:], [np.inf] * has_settled)


def _sampled(
    cursor: Cursor, header: Header, bits: Sequence[_Bit], ends: NDArray[np.float64], block: int
) -> Iterator[Bytes]:
    """The levels of these bits, a row for each cycle and `block` rows at a time."""
    by_code = {variable.code: variable.width for variable, _ in sorted(bits, key=lambda bit: bit[0].width)}
    widths = np.array(list(by_code.values()))
    firsts = np.cumsum(widths) - widths
    first_of = dict(zip(by_code, firsts.tolist(), strict=True))
    columns = np.array([first_of[variable.code] + bit for variable, bit in bits])
    scanner = Scanner(cursor, list(by_code), header.is_extended)
    state, rows, cycle = np.full(widths.sum(), UNKNOWN, np.uint8), list[Bytes](), 0
    for found in scanner.pieces():
        changes, places, levels = _bit_changes(scanner, found, widths)
        places += firsts[found.signals][changes]
        times = found.times[found.moments - found.last_moment - 1][changes]
        stop = len(ends) if cursor.is_last else int(ends.searchsorted(found.times[-1], "right"))
        cuts = [0, *times.searchsorted(ends[cycle:stop]).tolist()]
        for start, end in pairwise(cuts):
            state[places[start:end]] = levels[start:end]
            rows.append(state[columns])
            if len(rows) == block:
                yield np.array(rows)
                rows = []
        state[places[cuts[-1] :]], cycle = levels[cuts[-1] :], stop
    if rows:
        yield np.array(rows)


def _bit_changes(
    scanner: Scanner, found: Found, widths: NDArray[np.intp]
) -> tuple[NDArray[np.intp], NDArray[np.intp], Bytes]:
    """For each bit of each change: which change, which bit, and its level. A short value is filled out with 0 or x."""
    sizes, lengths = widths[found.signals], found.ends - found.starts
    scanner.refuse((lengths > sizes) | (lengths < 1), found.starts, "is not a value of its signal's width")
    changes = np.repeat(np.arange(len(sizes)), sizes)
    bits = np.arange(len(changes)) - (np.cumsum(sizes) - sizes)[changes]
    starts, digits = found.starts[changes], found.ends[changes] - 1 - bits
    levels = found.levels[np.maximum(digits, starts)]
    scanner.refuse(levels == NOT_A_DIGIT, starts, "is not a binary value")
    levels[(digits < starts) & (levels == 1)] = 0
    return changes, bits, levels
