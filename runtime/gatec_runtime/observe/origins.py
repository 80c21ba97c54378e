"""Where the unknowns that reach an output began, and a way from there. native/origins.c does the following."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle import Bundle
from gatec_runtime.bundle.plan import Indices
from gatec_runtime.observe.cone import Circuit
from gatec_runtime.observe.evaluator import Evaluator
from gatec_runtime.observe.netlist import STORAGE, FlatMemory, FlatNetlist
from gatec_runtime.observe.observer import Stretch
from gatec_runtime.support import ffi
from gatec_runtime.support.names import natural_key
from gatec_runtime.support.values import unpack_datasets

_VALUE_BYTES = 1 << 28
_FEW_SOURCES = 5
_Search = ffi.structure(
    "origins.c:search",
    "net_count moments drivers gates storage ports first_write port_count port_nets rows values row_bytes wanted "
    "wanted_counts now earlier now_count earlier_count marked next when is_source cycles time stamp",
)


@dataclass(frozen=True)
class Step:
    """On the way from a source."""

    cycle: int
    name: str
    source: str | None
    """As `file:line`."""


@dataclass(frozen=True, eq=False)
class Origins:
    sources: list[str]
    way: list[Step]


class History:
    """An `Observer` of both bounds of every net, in one data set, for `cycles`."""

    sees_all = False

    def __init__(self, bundle: Bundle, moments: int) -> None:
        self.netlist, self.moments, self.cycles = FlatNetlist(bundle), moments, range(0)
        circuit, lower = Circuit(bundle), self.netlist.places()
        upper = circuit.upper_bounds(lower)
        self.evaluator = Evaluator(circuit, circuit.cone(np.concatenate([lower, upper]), moments, "--xprop"))
        self._nodes, rows = np.unique(self.evaluator.results, return_inverse=True)
        self.rows = rows.astype(np.int32).ravel()
        self.most_steps = max(2, 8 * _VALUE_BYTES // len(self._nodes))
        self._packed: list[NDArray[np.uint8]] = []
        self._rest = np.zeros((len(self._nodes), 0), np.uint8)

    def begin(self, datasets: range) -> range:
        self._packed, self._rest = [], self._rest[:, :0]
        return self.cycles

    def observe(self, stretch: Stretch, cycles: NDArray[np.int64], steps: NDArray[np.int64]) -> None:
        bits = np.hstack([self._rest, unpack_datasets(self.evaluator.lanes.values[self._nodes], len(stretch.steps))])
        whole = bits.shape[1] // 8 * 8
        self._packed.append(np.packbits(bits[:, :whole], axis=1, bitorder="little"))
        self._rest = bits[:, whole:].copy()

    def finish(self) -> list[str]:
        return []

    def values(self) -> NDArray[np.uint8]:
        """A row for each of `rows`, with a bit for each step."""
        return np.hstack([*self._packed, np.packbits(self._rest, axis=1, bitorder="little")])


class Search:
    """One question, which is taken back through one window of cycles after another."""

    def __init__(self, bundle: Bundle, history: History) -> None:
        self._library, self._history, netlist = bundle.functions("lib/origins.so"), history, history.netlist
        self._netlist, self._nets = netlist, len(netlist.drivers)
        self._first_bits = np.cumsum([0, *(each.memory.depth * each.memory.width for each in netlist.memories)])
        things, (ports, port_nets) = self._nets + len(netlist.memories), self._port_tables()
        self._arrays: dict[str, NDArray[Any]] = {
            **{"drivers": netlist.drivers, "gates": netlist.gates, "storage": netlist.storage, "rows": history.rows},
            **{"ports": ports, "port_nets": port_nets, "wanted": np.zeros(self._first_bits[-1], np.uint8)},
            **{"wanted_counts": np.zeros(len(netlist.memories), np.int64), "is_source": np.zeros(things, np.bool_)},
            **{name: np.empty(self._nets, np.int32) for name in ("now", "earlier")},
            **{"marked": np.full(2 * self._nets, -1), "next": np.full(things, -1), "when": np.full(things, -1)},
        }
        self._record = _Search(
            net_count=self._nets,
            moments=history.moments,
            first_write=sum(not len(port.clock) for port in netlist.ports),
            port_count=len(ports),
            **{name: array.ctypes.data for name, array in self._arrays.items()},
        )
        self._asked = np.zeros(0, np.int32)
        self._is_fleeting = np.zeros(things, np.bool_)
        """State that the first cycle makes known, as a synchronous reset does."""

    @property
    def is_open(self) -> bool:
        return bool(len(self._asked) or self._record.now_count or self._arrays["wanted_counts"].any())

    def ask_nets(self, nets: Indices) -> None:
        self._asked = nets

    def ask_word(self, block: int, number: int, instance: int, bits: NDArray[np.intp], cycle: int) -> None:
        """Bits are counted from the memory's first."""
        for which, each in enumerate(self._netlist.memories):
            if (each.block, each.number, each.instance) == (block, number, instance):
                self._arrays["wanted"][self._first_bits[which] + bits] = 1
                self._arrays["wanted_counts"][which], self._arrays["when"][self._nets + which] = len(bits), cycle

    def follow(self, cycles: NDArray[np.int64], sampled: NDArray[np.int64]) -> None:
        """Through the window that the history has now, whose last cycle is the first of the one before.

        `cycles` has the cycle of each step, and `sampled` the step in which each cycle's outputs are taken.
        """
        values, cycles, record = self._history.values(), cycles.astype(np.int64), self._record
        record.values, record.row_bytes, record.cycles = values.ctypes.data, values.shape[1], cycles.ctypes.data
        first, last = (record.moments * int(sampled[end]) for end in (0, -1))
        self._library.ask(record, self._asked, len(self._asked), last)
        self._asked = self._asked[:0]
        self._library.follow(record, first + 1 if cycles[0] else 0, last)
        if not cycles[0] and len(sampled) > 1:
            step = int(sampled[1])
            lower, upper = (values[self._history.rows[: 2 * self._nets], step // 8] >> step % 8 & 1).reshape(2, -1)
            self._is_fleeting[: self._nets] = (lower == upper) & (self._netlist.drivers[:, 0] == STORAGE)

    def origins(self, starts_unknown: Callable[[FlatMemory, NDArray[np.intp]], bool]) -> Origins:
        """When it has come to cycle 0. `starts_unknown` says whether any of these bits of a memory did."""
        is_source = self._arrays["is_source"]
        for which in np.flatnonzero(self._arrays["wanted_counts"]).tolist():
            bits = np.flatnonzero(self._arrays["wanted"][self._first_bits[which] : self._first_bits[which + 1]])
            is_source[self._nets + which] |= starts_unknown(self._netlist.memories[which], bits)
        lasting, fleeting = (self._ways(is_source & (self._is_fleeting == wanted)) for wanted in (False, True))
        ways = lasting if lasting and len(lasting) + len(fleeting) > _FEW_SOURCES else lasting | fleeting
        sources = list(ways)
        return Origins(sources, ways[sources[0]] if sources else [])

    def _ways(self, chosen: NDArray[np.bool_]) -> dict[str, list[Step]]:
        ways = {way[0].name: way for thing in np.flatnonzero(chosen).tolist() if (way := list(self._way(thing)))}
        return {name: ways[name] for name in sorted(ways, key=natural_key)}

    def _way(self, thing: int) -> Iterator[Step]:
        """What has no name, such as an `x` constant, goes by the first net that has."""
        netlist, last = self._netlist, None
        while thing >= 0:
            if thing >= self._nets:
                name, source = netlist.memories[thing - self._nets].path, None
            else:
                is_state = netlist.drivers[thing, 0] == STORAGE and last is None
                name = (is_state and netlist.state_name(thing)) or netlist.name(thing)  # type: ignore[assignment]
                source = netlist.source(thing)
            if name and name != last:
                yield Step(int(self._arrays["when"][thing]), last := name, source)
            thing = int(self._arrays["next"][thing])

    def _port_tables(self) -> tuple[NDArray[np.int64], Indices]:
        rows, nets, count = [], [np.zeros(0, np.int32)], 0
        for port in self._netlist.ports:
            memory = self._netlist.memories[port.memory].memory
            address, data, enable, end = np.cumsum([count, len(port.address), len(port.data), len(port.enable)])
            shape = (port.memory, memory.width, memory.depth, self._first_bits[port.memory])
            rows.append((*shape, address, len(port.address), data, enable, port.clock.sum()))
            nets, count = [*nets, port.address, port.data, port.enable], end
        return np.array(rows, np.int64), np.concatenate(nets)
