"""The parts and copies of a running chip as one thing, with data sets, instances and ports under their own numbers."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gatec_runtime.bundle.plan import Group, Indices, Plan
from gatec_runtime.engines import host
from gatec_runtime.engines.engine import Burst, Expected, Mismatches
from gatec_runtime.errors import InputError
from gatec_runtime.support.values import Values, Words, pack_datasets, slice_datasets, unpack_datasets, word_count
from gatec_runtime.workers.crew import Crew
from gatec_runtime.workers.initial import Fill
from gatec_runtime.workers.placement import Seat, SharedMemories, share_out
from gatec_runtime.workers.sources import Compared, Source
from gatec_runtime.workers.worker import Request, Worker


@dataclass(frozen=True, eq=False)
class Holding:
    """What one part holds of some instances of a block."""

    part: int
    number: int
    group: Group
    which: NDArray[np.intp]
    """Of the instances asked for."""
    places: Indices
    """Theirs in the group."""


class LoadedChip:
    """It is the `ChipState` of observer.py."""

    def __init__(self, plan: Plan, crew: Crew, seats: Sequence[Seat], shared: SharedMemories) -> None:
        self.plan = plan
        self.datasets = range(0)
        self.cycle: int | None = None
        """The next cycle to run, once that is known."""
        self.latches = self.records = False
        """Whether every engine is `Latching`, and `Recording`."""
        self.is_on_gpu = any(seat.gpu for seat in seats)
        self._crew = crew
        self._seats = seats
        self._shared = shared
        self.shares: dict[int, range] = {}
        self._groups: dict[int, list[tuple[int, int, Group, Indices]]] = {}
        self._ports = [(part.input_ports.tolist(), part.output_ports.tolist()) for part in plan.parts]

    def load(self, datasets: range, fill: Fill) -> None:
        """Start over with these data sets, in their initial state."""
        shares = share_out(datasets, self._seats[-1].copy + 1)
        self.datasets, self.cycle = datasets, None
        self.shares = {copy: share for copy, share in enumerate(shares) if share}
        abilities = self.call(
            {i: (Worker.load, seat, shares[seat.copy], self._shared, fill) for i, seat in enumerate(self._seats)}
        )
        self.latches, self.records = map(all, zip(*abilities.values(), strict=True))

    def unload(self) -> None:
        self.call(dict.fromkeys(range(len(self._seats)), (Worker.unload,)))

    def peak_memory(self) -> int:
        """The sum over all the run's processes."""
        others = [index for index in range(len(self._seats)) if index != self._crew.resident]
        return host.peak_memory() + sum(self.call(dict.fromkeys(others, (Worker.peak_memory,))).values())

    def run(
        self,
        cycles: range,
        inputs: Mapping[int, Source],
        outputs: Mapping[int, Values],
        expected: Mapping[int, Compared],
        commit: bool = True,
        record: bool = False,
    ) -> list[tuple[range, Mismatches]]:
        """Run some cycles and fill `outputs`. Gives what each worker found wrong, with the data sets that it holds."""
        requests: dict[int, Request] = {}
        for copy, share in self.shares.items():
            for part, (input_ports, output_ports) in enumerate(self._ports):
                index = self.index(copy, part)
                given = {port: inputs[port].window(share, cycles) for port in input_ports}
                compared: dict[int, Expected] = {
                    p: expected[p].window(share, cycles) for p in output_ports if p in expected
                }
                wanted = [port for port in output_ports if port in outputs]
                if index == self._crew.resident:
                    filled, wanted = {port: outputs[port][self.rows(share)] for port in wanted}, []
                else:
                    filled = {}
                requests[index] = (
                    Worker.run,
                    Burst(cycles.start, len(cycles), given, filled, compared, commit, record),
                    wanted,
                )
        self.cycle = cycles.start
        found = []
        for index, (mismatches, sent) in self.call(requests).items():
            share = self.shares[self._seats[index].copy]
            for port, values in sent.items():
                outputs[port][self.rows(share)] = values
            if mismatches is not None:
                found.append((share, mismatches))
        self.cycle = cycles.stop if commit else cycles.start
        return found

    def evaluate_models(self, cycle: int, inputs: Mapping[int, Source]) -> None:
        """Make the slots of models show their outputs in this cycle, which no netlist can work out."""
        if self.plan.has_models:
            self.run(range(cycle, cycle + 1), inputs, {}, {}, commit=False)

    def number_datasets(self, numbers: NDArray[np.int64]) -> None:
        """Until the next load, models take the data sets to be these, of which they are repeats."""
        parts = [number for number, part in enumerate(self.plan.parts) if part.calls]
        shares = {self.index(copy, part): share for copy, share in self.shares.items() for part in parts}
        if shares:
            self.call({index: (Worker.number_datasets, numbers[self.rows(share)]) for index, share in shares.items()})

    def read_state(self, block: int, instances: Indices) -> Words:
        slots = len(self.plan.blocks[block].initial)
        states = {
            copy: np.zeros((len(instances), slots, word_count(len(share))), np.uint64)
            for copy, share in self.shares.items()
        }
        holdings = [holding for holding in self.holdings(block, instances) if len(holding.group.slots)]
        replies = self.call(
            {self.index(copy, h.part): (Worker.read_state, h.number, h.places) for copy in states for h in holdings}
        )
        for copy, state in states.items():
            for holding in holdings:
                state[np.ix_(holding.which, holding.group.slots)] = replies[self.index(copy, holding.part)]
        if all(self.rows(share).start % 64 == 0 for share in self.shares.values()):
            return np.concatenate(list(states.values()), axis=-1)
        bits = [unpack_datasets(states[copy], len(share)) for copy, share in self.shares.items()]
        return pack_datasets(np.concatenate(bits, axis=-1))

    def write_state(self, block: int, instances: Indices, state: Words) -> None:
        requests: dict[int, Request] = {}
        for holding in self.holdings(block, instances):
            own = state[np.ix_(holding.which, holding.group.slots)]
            for copy, share in self.shares.items() if own.size else ():
                words = slice_datasets(own, self.rows(share).start, len(share))
                requests[self.index(copy, holding.part)] = (Worker.write_state, holding.number, holding.places, words)
        self.call(requests)

    def read_memory(
        self, block: int, memory: int, instances: Indices, rows: range, datasets: range | None = None
    ) -> Words:
        datasets = datasets or self.datasets
        if (block, memory) in self._shared:
            datasets = datasets[:1]
        words = word_count(self.plan.blocks[block].memories[memory].width)
        contents = np.empty((len(instances), len(datasets), len(rows), words), np.uint64)
        requests: dict[int, Request] = {}
        homes = {}
        for holding, number in self.memory_holdings(block, memory, instances):
            for copy, share in self.shares.items():
                if both := range(max(share.start, datasets.start), min(share.stop, datasets.stop)):
                    index = self.index(copy, holding.part)
                    own = range(both.start - share.start, both.stop - share.start)
                    requests[index] = (Worker.read_memory, holding.number, number, holding.places, rows, own)
                    homes[index] = (holding.which, slice(both.start - datasets.start, both.stop - datasets.start))
        for index, reply in self.call(requests).items():
            contents[homes[index]] = reply
        return contents

    def write_memory(
        self,
        block: int,
        memory: int,
        instances: Indices,
        first_row: int,
        contents: Values,
        given: NDArray[np.bool_] | None = None,
    ) -> None:
        """As in `ChipState`. `given`, of shape (1 or datasets, rows), marks the words to write if not all are."""
        if (block, memory) in self._shared and contents.shape[1] > 1:
            if (contents != contents[:, :1]).any():
                raise InputError(
                    f"the memory '{self.plan.blocks[block].memories[memory].name}' has no write port, and is held once "
                    "for all data sets; to make them differ, start it from an image of shape (matches, datasets, depth)"
                )
            contents = contents[:, :1]
        requests: dict[int, Request] = {}
        for holding, number in self.memory_holdings(block, memory, instances):
            own = contents[holding.which] if len(contents) > 1 else contents
            for copy, share in self.shares.items():
                words = own[:, self.rows(share)] if own.shape[1] > 1 else own
                marks = given[self.rows(share)] if given is not None and len(given) > 1 else given
                request = (Worker.write_memory, holding.number, number, holding.places, first_row, words, marks)
                requests[self.index(copy, holding.part)] = request
        self.call(requests)

    def is_shared(self, block: int, memory: int) -> bool:
        return (block, memory) in self._shared

    def call(self, requests: Mapping[int, Request]) -> dict[int, Any]:
        return self._crew.call(requests, self.cycle)

    def index(self, copy: int, part: int) -> int:
        return copy * len(self.plan.parts) + part

    def rows(self, share: range) -> slice:
        return slice(share.start - self.datasets.start, share.stop - self.datasets.start)

    def holdings(self, block: int, instances: Indices) -> Iterator[Holding]:
        if block not in self._groups:
            self._groups[block] = list(self._find_groups(block))
        for part, number, group, place_of in self._groups[block]:
            places = place_of[np.asarray(instances)]
            which = np.flatnonzero(places >= 0)
            if len(which):
                yield Holding(part, number, group, which, places[which])

    def _find_groups(self, block: int) -> Iterator[tuple[int, int, Group, Indices]]:
        for index, part in enumerate(self.plan.parts):
            for number, group in enumerate(part.groups):
                if group.block == block:
                    place_of = np.full(len(self.plan.blocks[block].paths), -1, np.int32)
                    place_of[group.instances] = np.arange(len(group.instances))
                    yield index, number, group, place_of

    def memory_holdings(self, block: int, memory: int, instances: Indices) -> Iterator[tuple[Holding, int]]:
        """The holdings that have the memory, each with its number in their group."""
        for holding in self.holdings(block, instances):
            for number in np.flatnonzero(holding.group.memories == memory):
                yield holding, int(number)
